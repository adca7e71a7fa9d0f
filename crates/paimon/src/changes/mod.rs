//! What has changed in a table.
//!
//! | Module | Job |
//! |---|---|
//! | `mode`, `extent` | Which changes are meant, and their plan |
//! | `feed` | The columns of the changes, and a query bound to them |
//! | `read` | From planned parts to batches |
//! | `keyed`, `unkeyed` | The exact difference of two sets of rows, with a primary key and without |
//! | `comparable` | Columns in the form in which rows are compared |
//! | `twins` | What differs in a file that both snapshots have |
//! | `binlog` | An update's two rows as one |
//! | `narrowing` | The columns and filters that a split of exact changes is given after planning |
//! | `follow`, `continuity` | [`Follower`], for the changes of each new snapshot, and when it cannot go on |

mod binlog;
mod comparable;
mod continuity;
mod extent;
mod feed;
mod follow;
mod keyed;
mod mode;
mod narrowing;
mod read;
mod twins;
mod unkeyed;

use std::fmt;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use futures::try_join;
use pagehop_base::{Error, Result};
use pagehop_dataset::{Batches, Order, ScanOptions, Task, pack, task};
use pagehop_paimon_format::ChangelogProducer;
use pagehop_storage::Files;

use self::extent::Extent;
pub use self::feed::ChangeLayout;
pub(crate) use self::feed::{BoundFeed, Feed};
pub use self::follow::Follower;
pub use self::mode::ChangeMode;
pub(crate) use self::narrowing::Narrowing;
use crate::error::ErrorLocation;
use crate::history::{History, id_of};
use crate::plan::{ChangePart, ChangePlan, StoredList, may_divide};
use crate::split::PlannedScan;
use crate::state::State;
use crate::{Revision, Split, Table};

/// The changes of a table between two snapshots, which are read much as a table is.
///
/// The first column tells each row's kind: `+I`, `-U`, `+U` or `-D`. Clones are cheap.
#[derive(Clone)]
pub struct Changes {
    /// At the snapshot that the changes lead to, in the schema that they are read in.
    table: Table,
    extent: Arc<Extent>,
    layout: ChangeLayout,
}

impl Table {
    /// The changes after `from`, up to and with `to`, on this table's branch. Snapshot 0 is the table before its first
    /// commit. The table's own snapshot plays no part.
    ///
    /// They are read in the schema in which `to` would be opened. A snapshot that has expired is an error of the kind
    /// [`Expired`](pagehop_base::ErrorKind::Expired).
    pub fn changes(&self, from: &Revision, to: &Revision, mode: ChangeMode) -> Task<Changes> {
        let table = self.0.clone();
        let from = from.on_branch_of(&table.revision);
        let to = to.on_branch_of(&table.revision);
        task(async move {
            let (Some(from), Some(to)) = (from, to) else {
                return Err(Error::unsupported("a change from one branch to another")).at(&table.root);
            };
            Changes::between(&table, &from, &to, mode).await.at(&table.root)
        })
    }

    /// Paimon's system table `$audit_log` of this snapshot: the record that each key ends in, even if it is a retraction.
    pub fn audit_log(&self) -> Changes {
        Changes { table: self.clone(), extent: Arc::new(Extent::Records), layout: ChangeLayout::AuditLog }
    }

    /// Its system table `$binlog`: the same, with each value in a list.
    pub fn binlog(&self) -> Changes {
        self.audit_log().with_layout(ChangeLayout::Binlog)
    }
}

impl Changes {
    /// The snapshot that they start from.
    pub fn from_snapshot(&self) -> i64 {
        match &*self.extent {
            Extent::Exact(before) => id_of(before.as_ref()),
            Extent::Stored { after, .. } => *after,
            Extent::Rows { .. } | Extent::Records => 0,
        }
    }

    /// The snapshot that they lead to. Once they are dealt with, [`Table::follow_after`] resumes with this id.
    pub fn to_snapshot(&self) -> i64 {
        id_of(self.table.0.snapshot.as_ref())
    }

    /// The table at that snapshot, in the schema that the changes are read in.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Which columns they have.
    pub fn layout(&self) -> ChangeLayout {
        self.layout
    }

    /// The same changes with other columns.
    #[must_use]
    pub fn with_layout(&self, layout: ChangeLayout) -> Self {
        Self { layout, ..self.clone() }
    }

    /// The schema of the batches that a scan with these options gives.
    pub fn schema(&self, options: &ScanOptions) -> Result<SchemaRef> {
        Ok(self.bind(options)?.arrow)
    }

    /// Starts to read them. The options are checked now; planning happens when the first batch is asked for.
    ///
    /// Exact changes are those of the rows that a scan with the same columns and filter gives. So a row whose chosen
    /// columns are the same is no change, and one that leaves the filter is deleted. They come in no promised order,
    /// except that `+U` follows its `-U`. Stored records come in the order of their commits, and are filtered one by one.
    ///
    /// The first column is always there. A filter may test it, in conditions of its own that are joined with `AND`.
    pub fn scan(&self, options: &ScanOptions) -> Result<Batches> {
        let feed = self.bind(options)?;
        let extent = self.extent.clone();
        let limit = options.query().limit;
        let schema = feed.arrow.clone();
        Ok(self.table.start(
            schema,
            options.budget()?,
            options.host(),
            limit,
            move |table, context| async move {
                let plan = extent.plan(&table, &context.files, &feed.bound).await?;
                let order = if extent.is_ordered(&table) { Order::ByTask } else { Order::AsReady };
                Ok(feed.rows(plan.parts, Arc::new(plan.schemas), context, order))
            },
        ))
    }

    /// Plans them as splits of about [`split_size`](ScanOptions::split_size). All changes of a key are in one split.
    pub fn plan(&self, options: &ScanOptions) -> Task<Vec<Split>> {
        let feed = match self.bind(options) {
            Ok(feed) => feed,
            Err(error) => return task(async { Err(error) }),
        };
        let table = self.table.0.clone();
        let extent = self.extent.clone();
        let query = options.query().clone();
        self.table.metered_as(options, &feed.bound.query.clone(), async move |bound, context| {
            let ChangePlan { mut parts, schemas } = extent.plan(&table, &context.files, &bound).await?;
            let splits = if extent.is_ordered(&table) && bound.rules.is_some() {
                ChangePart::pack_by_key(parts, extent.has_overwrite(), &table.schema, query.split_size)
            } else {
                if may_divide(&bound, &schemas) {
                    for part in &mut parts {
                        part.allow_cutting();
                    }
                }
                pack(parts, query.split_size)
            };
            let scan = Arc::new(PlannedScan {
                schema: table.schema.clone(),
                file_schemas: Arc::new(schemas),
                query,
            });
            Ok(splits.into_iter().map(|parts| Split::of_changes(scan.clone(), feed.feed, parts)).collect())
        })
    }

    fn bind(&self, options: &ScanOptions) -> Result<BoundFeed> {
        let state = &self.table.0;
        let is_exact = matches!(*self.extent, Extent::Exact(_));
        let has_sequence_numbers =
            !is_exact && self.layout != ChangeLayout::RowKind && state.schema.shows_sequence_numbers();
        let feed = Feed { layout: self.layout, is_exact, has_sequence_numbers };
        options.budget()?;
        options.refuse_positions("table").at(&state.root)?;
        feed.bind(&state.schema, options.query()).at(&state.root)
    }

    async fn between(table: &State, from: &Revision, to: &Revision, mode: ChangeMode) -> Result<Self> {
        let files = &table.files(Arc::default());
        let history = History { files, folder: &table.branch };
        let Some(list) = mode.stored_list() else {
            let (before, after) = try_join!(history.end(from), history.end(to))?;
            // Going back in time, only the later schema has every column that either side's files may hold.
            let newer = [&before, &after].into_iter().flatten().max_by_key(|snapshot| snapshot.schema_id);
            let schema = Arc::new(history.schema_of(to, newer).await?);
            let state = State::new(files, table.root.clone(), to, schema, after)?;
            return Ok(Self::new(state, Extent::Exact(before)));
        };

        let (after, last) = try_join!(history.end_id(from), history.end(to))?;
        if after > id_of(last.as_ref()) {
            let last = id_of(last.as_ref());
            return Err(Error::invalid(format!(
                "only exact changes can go back, from snapshot {after} to {last}"
            )));
        }
        let schema = Arc::new(history.schema_of(to, last.as_ref()).await?);
        let state = State::new(files, table.root.clone(), to, schema, last)?;
        warn_if_never_stored(&state, list, files)?;
        Self::stored(state, after, list, false, files).await
    }

    fn new(table: State, extent: Extent) -> Self {
        Self { table: Table(Arc::new(table)), extent: Arc::new(extent), layout: ChangeLayout::default() }
    }

    /// The records of the commits after snapshot `after`, up to that of `table`.
    async fn stored(
        table: State,
        after: i64,
        list: StoredList,
        is_stream: bool,
        files: &Files,
    ) -> Result<Self> {
        let commits = match &table.snapshot {
            Some(last) => History { files, folder: &table.branch }.commits(after, last).await?,
            None => Vec::new(),
        };
        Ok(Self::new(table, Extent::Stored { after, commits, list, is_stream }))
    }
}

/// An empty changelog would otherwise pass for a table without changes.
fn warn_if_never_stored(table: &State, list: StoredList, files: &Files) -> Result<()> {
    if list == StoredList::Changelog && table.schema.changelog_producer()? == ChangelogProducer::None {
        files.warn(&format!(
            "{}: the table has no `changelog-producer`, so its commits store no changelog",
            table.root
        ));
    }
    Ok(())
}

impl fmt::Debug for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Changes")
            .field("location", &self.table.0.root)
            .field("from", &self.from_snapshot())
            .field("to", &self.to_snapshot())
            .finish_non_exhaustive()
    }
}
