//! A table at one snapshot, and its scans.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Budget, Result};
use pagehop_dataset::{
    Batches, Host, Meter, Query, Rows, ScanContext, ScanOptions, Task, batches, count_rows, limited,
    metered_task, pack, task,
};
use pagehop_paimon_format::{Snapshot, TableSchema};
use pagehop_storage::{Account, Files, Location, Storage};

use crate::data_file::ListedBucket;
use crate::error::ErrorLocation;
use crate::folders::FolderSearch;
use crate::history::{CONCURRENT_READS, History, branch_folder};
use crate::lookup::KeptLookups;
use crate::plan::{Listing, Part, Plan, Pruner};
use crate::query::{BoundQuery, FileSchemas};
use crate::read::Reading;
use crate::split::PlannedScan;
use crate::{DataFile, Pruned, Revision, SnapshotSummary, Split};

/// An Apache Paimon table at one snapshot. Later commits do not change it, and it never writes.
///
/// Clones are cheap, and scans may run at once.
#[derive(Clone)]
pub struct Table(pub(crate) Arc<State>);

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
    /// What opening cost, until a scan takes it over.
    opening: Arc<Account>,
}

/// Opens a table on an account that its first scan takes over.
pub async fn open_table(files: Files, location: &Location, revision: &Revision) -> Result<Table> {
    let state = State::open(files, location, revision).await.at(location)?;
    Ok(Table(Arc::new(state)))
}

impl Table {
    /// Opens the latest snapshot of the table in a folder, given as a path or URL.
    pub fn open(location: impl Into<Location>) -> Result<Self> {
        Self::open_in(&Storage::default(), location, &Revision::latest()).wait()
    }

    /// Opens any revision, with the settings and the cache of `storage`.
    pub fn open_in(storage: &Storage, location: impl Into<Location>, revision: &Revision) -> Task<Self> {
        let files = Files::new(storage, Arc::default());
        let location = location.into();
        let revision = revision.clone();
        task(async move { open_table(files, &location, &revision).await })
    }

    /// The schema of the batches that a scan with these options gives.
    pub fn schema(&self, options: &ScanOptions) -> Result<SchemaRef> {
        let (bound, _) = self.bind(options)?;
        Ok(bound.arrow.clone())
    }

    /// The snapshot's id. `None` before the table's first commit.
    pub fn snapshot_id(&self) -> Option<i64> {
        self.0.snapshot.as_ref().map(|snapshot| snapshot.id)
    }

    /// The id of the schema that it is read in.
    pub fn schema_id(&self) -> i64 {
        self.0.schema.id
    }

    /// How many records the snapshot stores, before merging and deletion vectors, if it says.
    pub fn stored_rows(&self) -> Option<u64> {
        let Some(snapshot) = &self.0.snapshot else { return Some(0) };
        snapshot.total_record_count?.try_into().ok()
    }

    /// The columns of the primary key. None for an append table.
    pub fn primary_keys(&self) -> &[String] {
        &self.0.schema.primary_keys
    }

    /// The columns that the table is partitioned by.
    pub fn partition_keys(&self) -> &[String] {
        &self.0.schema.partition_keys
    }

    /// The table's options.
    pub fn options(&self) -> &BTreeMap<String, String> {
        self.0.schema.raw_options()
    }

    /// Starts a scan. The options are checked now; planning happens when the first batch is asked for.
    ///
    /// Rows come in no promised order. With one thread or a limit, the order is the same every time.
    pub fn scan(&self, options: &ScanOptions) -> Result<Batches> {
        let steering = options.steering().clone();
        let (bound, budget) = self.bind_query(options, &options.query().under(&steering))?;
        let schema = bound.arrow.clone();
        let limit = options.query().limit;
        Ok(self.start(schema, budget, options.host(), limit, move |table, context| async move {
            let context = context.steered_by(&steering);
            let plan = Plan::new(&table, &context.files, &Pruner::new(&bound)).await?;
            Ok(Reading::new(bound, Arc::new(plan.schemas), context).rows_on_threads(plan.parts))
        }))
    }

    /// Plans a scan as splits of about [`split_size`](ScanOptions::split_size). Each applies the limit
    /// to its own rows.
    pub fn plan(&self, options: &ScanOptions) -> Task<Vec<Split>> {
        self.planned(options, async |reading, mut parts, _| {
            if reading.may_divide() {
                parts.iter_mut().for_each(Part::allow_cutting);
            }
            let BoundQuery { schema, query, .. } = &*reading.bound;
            let file_schemas = reading.shapes.file_schemas().clone();
            let scan = Arc::new(PlannedScan { schema: schema.clone(), file_schemas, query: query.clone() });
            let splits = pack(parts, query.split_size).into_iter();
            Ok(splits.map(|parts| Split::of_rows(scan.clone(), parts)).collect())
        })
    }

    /// How many rows a scan would give. Files whose metadata tells are not opened.
    pub fn count(&self, options: &ScanOptions) -> Task<u64> {
        // Which rows are ignored as corrupt depends on the columns that are read.
        let needs_columns = self.0.schema.options().ignores_corrupt_files;
        let options = if needs_columns { options.clone() } else { options.clone().column_paths([]) };
        self.planned(&options, async |reading, mut parts, _| {
            let limit = reading.bound.query.limit;
            let known = parts.iter().filter_map(Part::exact_rows).fold(0, u64::saturating_add);
            parts.retain(|part| part.exact_rows().is_none());
            count_rows(known, reading.rows_on_threads(parts), limit).await
        })
    }

    /// Every live data file, by partition and bucket, along with those that no read sees before a compaction.
    pub fn files(&self) -> Task<Vec<DataFile>> {
        let table = self.0.clone();
        task(async move { table.data_files(&table.files(Arc::default())).await.at(&table.root) })
    }

    /// The snapshots that the branch has now, oldest first.
    pub fn snapshots(&self) -> Task<Vec<SnapshotSummary>> {
        let table = self.0.clone();
        task(async move {
            History { files: &table.files(Arc::default()), folder: &table.branch }.summaries().await
        })
    }

    /// Checks the options against the table's schema.
    pub(crate) fn bind(&self, options: &ScanOptions) -> Result<(Arc<BoundQuery>, Budget)> {
        self.bind_query(options, options.query())
    }

    fn bind_query(&self, options: &ScanOptions, query: &Query) -> Result<(Arc<BoundQuery>, Budget)> {
        let budget = options.budget()?;
        options.refuse_positions("table").at(&self.0.root)?;
        let bound = BoundQuery::new(&self.0.schema, query).at(&self.0.root)?;
        Ok((Arc::new(bound), budget))
    }

    /// A task that plans a scan and goes on from there.
    pub(crate) fn planned<T: 'static, F: Future<Output = Result<T>> + Send>(
        &self,
        options: &ScanOptions,
        then: impl FnOnce(Reading, Vec<Part>, Pruned) -> F + Send + 'static,
    ) -> Task<T> {
        let table = self.0.clone();
        self.metered(options, async move |bound, context| {
            let plan = Plan::new(&table, &context.files, &Pruner::new(&bound)).await?;
            let reading = Reading::new(bound, Arc::new(plan.schemas), context);
            then(reading, plan.parts, plan.pruned).await
        })
    }

    /// A task that reads under `options`, and is counted as a scan is.
    pub(crate) fn metered<T: 'static, F: Future<Output = Result<T>> + Send>(
        &self,
        options: &ScanOptions,
        work: impl FnOnce(Arc<BoundQuery>, ScanContext) -> F + Send + 'static,
    ) -> Task<T> {
        self.metered_as(options, options.query(), work)
    }

    /// The same with another query than that of `options`.
    pub(crate) fn metered_as<T: 'static, F: Future<Output = Result<T>> + Send>(
        &self,
        options: &ScanOptions,
        query: &Query,
        work: impl FnOnce(Arc<BoundQuery>, ScanContext) -> F + Send + 'static,
    ) -> Task<T> {
        let table = self.0.clone();
        let bound = self.bind_query(options, query);
        let meter = Meter { host: options.host().for_new_scan(), ..Meter::default() };
        metered_task(meter.clone(), table.opening.clone(), async move {
            let (bound, budget) = bound?;
            let mut context = ScanContext::new(table.files(meter.account), budget, bound.query.limit);
            context.metrics = meter.metrics;
            context.host = meter.host;
            work(bound, context).await.at(&table.root)
        })
    }

    /// Batches whose rows are worked out when the first is asked for.
    pub(crate) fn start<F: Future<Output = Result<Rows>> + Send + 'static>(
        &self,
        schema: SchemaRef,
        budget: Budget,
        host: &Host,
        limit: Option<u64>,
        rows: impl FnOnce(Arc<State>, ScanContext) -> F,
    ) -> Batches {
        self.start_on(Account::default(), schema, budget, host, limit, rows)
    }

    /// The same, counted on `account`.
    pub(crate) fn start_on<F: Future<Output = Result<Rows>> + Send + 'static>(
        &self,
        account: Account,
        schema: SchemaRef,
        budget: Budget,
        host: &Host,
        limit: Option<u64>,
        rows: impl FnOnce(Arc<State>, ScanContext) -> F,
    ) -> Batches {
        account.take_over(&self.0.opening);
        let context = ScanContext::new(self.0.files(Arc::new(account)), budget, limit).hosted_by(host);
        let meter = context.meter();
        let table = self.0.clone();
        let rows = stream::once(rows(self.0.clone(), context)).try_flatten();
        let rows = rows.map(move |batch| batch.at(&table.root));
        batches(schema, meter.clone(), limited(rows.boxed(), limit, meter.metrics))
    }
}

impl State {
    async fn open(files: Files, location: &Location, revision: &Revision) -> Result<Self> {
        let root = files.absolute(location)?;
        let branch = branch_folder(&root, revision)?;
        let (schema, snapshot) = History { files: &files, folder: &branch }.resolve(revision).await?;
        Self::new(&files, root, revision, Arc::new(schema), snapshot)
    }

    /// What `files` has counted so far is the cost of opening it.
    pub(crate) fn new(
        files: &Files,
        root: Location,
        revision: &Revision,
        schema: Arc<TableSchema>,
        snapshot: Option<Snapshot>,
    ) -> Result<Self> {
        schema.options().check_supported()?;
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
        })
    }

    /// The same table in the same schema, at another snapshot.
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
        }
    }

    /// Every live data file, by partition and bucket.
    pub(crate) async fn data_files(&self, files: &Files) -> Result<Vec<DataFile>> {
        let bound = BoundQuery::new(&self.schema, ScanOptions::new().column_paths([]).query())?;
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

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table")
            .field("location", &self.0.root)
            .field("snapshot", &self.snapshot_id())
            .finish_non_exhaustive()
    }
}
