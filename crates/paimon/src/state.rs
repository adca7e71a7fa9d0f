//! Opening a table, and what it then keeps.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::Result;
use pagehop_paimon_format::{Snapshot, TableSchema};
use pagehop_storage::{Account, Files, Location, Storage};

use crate::branches::with_other_branch;
use crate::data_file::ListedBucket;
use crate::error::ErrorLocation;
use crate::folders::FolderSearch;
use crate::history::{CONCURRENT_READS, History, branch_folder};
use crate::lookup::KeptLookups;
use crate::plan::{Listing, Pruner};
use crate::query::{BoundQuery, FileSchemas};
use crate::{DataFile, Revision, Table};

/// What the clones of a [`Table`] share.
pub(crate) struct State {
    storage: Storage,
    pub(crate) root: Location,
    /// The folder of the schemas and snapshots, which for the main branch is the root.
    pub(crate) branch: Location,
    /// What it was opened as.
    pub(crate) revision: Revision,
    pub(crate) schema: Arc<TableSchema>,
    pub(crate) snapshot: Option<Snapshot>,
    pub(crate) search: Arc<FolderSearch>,
    pub(crate) lookups: KeptLookups,
    /// The requests and bytes that opening took, until the first scan adds them to its own metrics.
    pub(crate) opening: Arc<Account>,
    /// The fallback or primary branch, if the options name one that exists.
    pub(crate) other_branch: Option<Arc<State>>,
    /// The one level that `$ro` reads.
    pub(crate) only_level: Option<i32>,
}

/// Opens a table. The requests that `files` has counted by then are added to the metrics of its first scan.
pub async fn open_table(files: Files, location: &Location, revision: &Revision) -> Result<Table> {
    let state = State::open(&files, location, revision).await.at(location)?;
    let state = with_other_branch(state, &files).await.at(location)?;
    Ok(Table(Arc::new(state)))
}

impl Table {
    /// The storage that it reads through, which its splits need too. That of a catalog's table has the table's keys.
    pub fn storage(&self) -> &Storage {
        &self.0.storage
    }

    /// The names of its columns, in order. Unlike a schema, they can be had even if some column cannot be read.
    pub fn column_names(&self) -> Vec<&str> {
        self.0.schema.fields.iter().map(|field| field.name.as_str()).collect()
    }

    /// Its folder.
    pub fn location(&self) -> &Location {
        &self.0.root
    }
}

impl State {
    async fn open(files: &Files, location: &Location, revision: &Revision) -> Result<Self> {
        Self::open_unchecked(files, location, revision).await?.checked()
    }

    /// Does not refuse unsupported options, so only the metadata of the result may be read.
    pub(crate) async fn open_unchecked(
        files: &Files,
        location: &Location,
        revision: &Revision,
    ) -> Result<Self> {
        let root = files.absolute(location)?;
        let branch = branch_folder(&root, revision)?;
        let (schema, snapshot) = History { files, folder: &branch }.resolve(revision).await?;
        Self::unchecked(files, root, revision, Arc::new(schema), snapshot)
    }

    /// The same table at a revision of another branch, without that one's own fallback or primary branch.
    pub(crate) async fn open_branch(&self, files: &Files, revision: &Revision) -> Result<Self> {
        Self::open(files, &self.root, revision).await
    }

    /// What `files` has counted so far is the cost of opening it.
    pub(crate) fn new(
        files: &Files,
        root: Location,
        revision: &Revision,
        schema: Arc<TableSchema>,
        snapshot: Option<Snapshot>,
    ) -> Result<Self> {
        Self::unchecked(files, root, revision, schema, snapshot)?.checked()
    }

    fn checked(self) -> Result<Self> {
        self.schema.options().check_supported()?;
        Ok(self)
    }

    fn unchecked(
        files: &Files,
        root: Location,
        revision: &Revision,
        schema: Arc<TableSchema>,
        snapshot: Option<Snapshot>,
    ) -> Result<Self> {
        Ok(Self {
            storage: files.storage().clone(),
            branch: branch_folder(&root, revision)?,
            root,
            revision: revision.clone(),
            search: Arc::new(FolderSearch::new(schema.clone())),
            schema,
            snapshot,
            lookups: KeptLookups::default(),
            opening: files.account().clone(),
            other_branch: None,
            only_level: None,
        })
    }

    /// The same branch in the same schema, at another snapshot.
    pub(crate) fn at_snapshot(&self, snapshot: Option<Snapshot>) -> Self {
        Self {
            storage: self.storage.clone(),
            root: self.root.clone(),
            branch: self.branch.clone(),
            revision: self.revision.clone(),
            schema: self.schema.clone(),
            snapshot,
            search: self.search.clone(),
            lookups: KeptLookups::default(),
            opening: self.opening.clone(),
            other_branch: None,
            only_level: self.only_level,
        }
    }

    /// Every live data file, by partition and bucket.
    pub(crate) async fn data_files(&self, files: &Files) -> Result<Vec<DataFile>> {
        let bound = BoundQuery::without_columns(&self.schema)?;
        let pruner = Pruner { keeps_invisible: true, ..Pruner::new(&bound) };
        let listing = Listing::with_entries(self, files, &pruner).await?;
        Ok(ListedBucket::all_of(self, listing).iter().flat_map(ListedBucket::files).collect())
    }

    /// Whether both are one branch of one table, read in the same schema.
    pub(crate) fn has_schema_of(&self, other: &Self) -> bool {
        self.branch.as_str() == other.branch.as_str()
            && self.schema.id == other.schema.id
            && self.schema.fields == other.schema.fields
            && self.schema.raw_options() == other.schema.raw_options()
    }

    pub(crate) fn files(&self, account: Arc<Account>) -> Files {
        Files::new(&self.storage, account)
    }

    /// Reads the schemas with these ids.
    pub(crate) async fn file_schemas(&self, files: &Files, ids: BTreeSet<i64>) -> Result<FileSchemas> {
        let history = &History { files, folder: &self.branch };
        let load = |id| async move {
            if id == self.schema.id {
                return Ok((id, self.schema.clone()));
            }
            let schema = history.schema(id).await?;
            Ok((id, Arc::new(schema)))
        };
        stream::iter(ids).map(load).buffered(CONCURRENT_READS).try_collect().await
    }
}
