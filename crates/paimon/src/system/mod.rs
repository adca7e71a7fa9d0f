//! Paimon's system tables, which show a table's metadata as rows.
//!
//! | Module | Job |
//! |---|---|
//! | `definition` | A system table as columns over a stream of records, and its scan |
//! | `history`, `schemas` | `$snapshots`, `$tags` and `$branches`; `$schemas` and `$options` |
//! | `manifests`, `totals`, `files` | `$manifests`; `$partitions` and `$buckets`; `$files` |
//! | `statistics`, `spelling` | A file's statistics, and keys and partitions, as Java's text |
//! | `view` | The names of all system tables, those that show rows included |

mod definition;
mod files;
mod history;
mod manifests;
mod schemas;
mod spelling;
mod statistics;
mod totals;
mod view;

use std::fmt;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use pagehop_base::Result;
use pagehop_dataset::{Batches, Meter, ScanContext, ScanOptions, Task, count_rows, metered_task, task};
use pagehop_storage::{Files, Location, Storage};

use self::definition::{AnyDefinition, Request};
pub(crate) use self::history::tags_and_branches;
pub use self::view::SystemView;
use crate::branches::with_other_branch;
use crate::error::ErrorLocation;
use crate::history::refuse_query_authorization;
use crate::state::State;
use crate::{Revision, Table};

/// Which of a table's metadata a [`SystemTable`] shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SystemTableKind {
    /// `$snapshots`: the commits that have not expired.
    Snapshots,
    /// `$schemas`: every version of the schema.
    Schemas,
    /// `$options`: the options of the newest schema.
    Options,
    /// `$tags`: the tags of the branch.
    Tags,
    /// `$branches`: the branches other than the main one.
    Branches,
    /// `$partitions`: the files, records and bytes of each of the snapshot's partitions.
    Partitions,
    /// `$buckets`: the same for each bucket.
    Buckets,
    /// `$files`: the snapshot's data files, with their keys and statistics.
    Files,
    /// `$manifests`: the snapshot's manifests.
    Manifests,
}

impl SystemTableKind {
    /// All of them.
    pub const ALL: &[Self] = &[
        Self::Snapshots,
        Self::Schemas,
        Self::Options,
        Self::Tags,
        Self::Branches,
        Self::Partitions,
        Self::Buckets,
        Self::Files,
        Self::Manifests,
    ];

    /// The one with this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name().eq_ignore_ascii_case(name))
    }

    /// What follows the `$`.
    pub fn name(self) -> &'static str {
        self.definition().name()
    }

    fn definition(self) -> &'static dyn AnyDefinition {
        match self {
            Self::Snapshots => &history::SNAPSHOTS,
            Self::Schemas => &schemas::SCHEMAS,
            Self::Options => &schemas::OPTIONS,
            Self::Tags => &history::TAGS,
            Self::Branches => &history::BRANCHES,
            Self::Partitions => &totals::PARTITIONS,
            Self::Buckets => &totals::BUCKETS,
            Self::Files => &files::FILES,
            Self::Manifests => &manifests::MANIFESTS,
        }
    }
}

/// Some of a Paimon table's metadata as rows, with the columns that Java gives them. Clones are cheap.
///
/// Partitions, buckets, files and manifests are those of the snapshot that was opened. The others are those that the
/// branch has when it is scanned.
#[derive(Clone)]
pub struct SystemTable {
    /// Its rows may need what is not supported, so it is never handed out.
    table: Table,
    kind: SystemTableKind,
}

impl Table {
    /// One of its system tables. A table with query authorization has none, since statistics reveal rows.
    pub fn system_table(&self, kind: SystemTableKind) -> Result<SystemTable> {
        refuse_query_authorization(&self.0.schema).at(&self.0.root)?;
        Ok(SystemTable { table: self.clone(), kind })
    }
}

/// Opens a system table. The requests that `files` has counted by then are added to the metrics of its first scan.
pub async fn open_system_table(
    files: &Files,
    location: &Location,
    revision: &Revision,
    kind: SystemTableKind,
) -> Result<SystemTable> {
    let mut state = State::open_unchecked(files, location, revision).await.at(location)?;
    if kind == SystemTableKind::Partitions {
        state = with_other_branch(state, files).await.at(location)?;
    }
    Table(Arc::new(state)).system_table(kind)
}

impl SystemTable {
    /// Opens a system table of the table in a folder. It works even if that table's rows cannot be read.
    pub fn open_in(
        storage: &Storage,
        location: impl Into<Location>,
        revision: &Revision,
        kind: SystemTableKind,
    ) -> Task<Self> {
        let files = Files::new(storage, Arc::default());
        let location = location.into();
        let revision = revision.clone();
        task(async move { open_system_table(&files, &location, &revision, kind).await })
    }

    /// Which one it is.
    pub fn kind(&self) -> SystemTableKind {
        self.kind
    }

    /// The folder of the table that it describes.
    pub fn location(&self) -> &Location {
        self.table.location()
    }

    /// The snapshot that was opened. `None` before the table's first commit.
    pub fn snapshot_id(&self) -> Option<i64> {
        self.table.snapshot_id()
    }

    /// The id of the schema in which that is described.
    pub fn schema_id(&self) -> i64 {
        self.table.schema_id()
    }

    /// Whether it also shows a fallback or primary branch, so that those two ids do not tell its rows.
    #[doc(hidden)]
    pub fn has_two_branches(&self) -> bool {
        self.kind == SystemTableKind::Partitions && self.table.has_two_branches()
    }

    /// The schema of the batches that a scan with these options gives.
    pub fn schema(&self, options: &ScanOptions) -> Result<SchemaRef> {
        Ok(self.bind(options)?.schema())
    }

    /// Starts a scan. The options are checked now; reading begins when the first batch is asked for.
    pub fn scan(&self, options: &ScanOptions) -> Result<Batches> {
        let request = self.bind(options)?;
        let definition = self.kind.definition();
        let schema = request.schema();
        let rows = move |table, context| async move { Ok(definition.rows(table, request, context)) };
        Ok(self.table.start(schema, options.budget()?, options.host(), options.query().limit, rows))
    }

    /// How many rows a scan would give.
    pub fn count(&self, options: &ScanOptions) -> Task<u64> {
        let request = self.bind(&options.clone().column_paths([]));
        let budget = options.budget();
        let limit = options.query().limit;
        let definition = self.kind.definition();
        let table = self.table.0.clone();
        let meter = Meter { host: options.host().for_new_scan(), ..Meter::default() };
        metered_task(meter.clone(), table.opening.clone(), async move {
            let context = ScanContext::new(table.files(meter.account), budget?, limit);
            count_rows(0, definition.rows(table.clone(), request?, context), limit).await.at(&table.root)
        })
    }

    fn bind(&self, options: &ScanOptions) -> Result<Request> {
        options.budget()?;
        let name = format!("{}${}", self.table.0.root, self.kind.name());
        Request::new(self.kind.definition(), options).at(&name)
    }
}

impl fmt::Debug for SystemTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SystemTable").field("table", &self.table).field("kind", &self.kind).finish()
    }
}
