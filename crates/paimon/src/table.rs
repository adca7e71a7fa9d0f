use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::Result;
use pagehop_paimon_format::{Snapshot, TableSchema};
use pagehop_reader::{Query, ScanOptions};
use pagehop_scan::{Batches, Meter, Task, batches, task};
use pagehop_storage::{Account, Files, Location, Storage};

use crate::error::Place;
use crate::history::{CONCURRENT_READS, History, branch_folder};
use crate::plan::{Listing, Part, Plan, Pruner};
use crate::query::{Bound, FileSchemas};
use crate::read::{Reading, Rows, in_parallel, limited};
use crate::split::{PlannedScan, pack};
use crate::{DataFile, Revision, SnapshotSummary, Split};

/// When threads share a scan, each gets about this many splits, so that they end together.
const SPLITS_PER_THREAD: u64 = 4;
/// Smaller splits spend too much of their time on dictionaries.
const MIN_THREAD_SPLIT: u64 = 32 << 20;

/// An Apache Paimon table at one snapshot. Later commits do not change it, and it never writes.
///
/// Clones are cheap, and scans may run at once.
#[derive(Clone)]
pub struct Table(pub(crate) Arc<State>);

pub(crate) struct State {
    storage: Storage,
    pub(crate) root: Location,
    branch: Location,
    pub(crate) schema: Arc<TableSchema>,
    pub(crate) snapshot: Option<Snapshot>,
    /// What opening cost, until a scan takes it over.
    opening: Arc<Account>,
}

/// Opens a table on an account that its first scan takes over.
pub async fn open_table(files: Files, location: &Location, revision: &Revision) -> Result<Table> {
    State::open(files, location, revision).await.map(Arc::new).map(Table).at(location)
}

impl Table {
    /// Opens the latest snapshot of the table in a folder, given as a path or URL.
    pub fn open(location: impl Into<Location>) -> Result<Self> {
        Self::open_in(&Storage::default(), location, &Revision::latest()).wait()
    }

    /// Opens any revision, with the settings and the cache of `storage`.
    pub fn open_in(storage: &Storage, location: impl Into<Location>, revision: &Revision) -> Task<Self> {
        let (files, location, revision) =
            (Files::new(storage, Arc::default()), location.into(), revision.clone());
        task(async move { open_table(files, &location, &revision).await })
    }

    /// The schema of the batches that a scan with these options gives.
    pub fn schema(&self, options: &ScanOptions) -> Result<SchemaRef> {
        Ok(self.bind(Query::of(options)?)?.arrow.clone())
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
        self.0.snapshot.as_ref().map_or(Some(0), |snapshot| snapshot.total_record_count?.try_into().ok())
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
        &self.0.schema.options
    }

    /// Starts a scan. The options are checked now; planning happens when the first batch is asked for.
    ///
    /// Rows come in no promised order. With one thread or a limit, the order is the same every time.
    pub fn scan(&self, options: &ScanOptions) -> Result<Batches> {
        let bound = self.bind(Query::of(options)?)?;
        let (schema, limit) = (bound.arrow.clone(), bound.query.limit);
        Ok(self.start(schema, limit, move |table, files, meter| async move {
            let plan = Plan::new(&table, &files, &Pruner::new(&bound)).await?;
            read_plan(Reading::new(bound, Arc::new(plan.schemas), files, meter), plan.parts)
        }))
    }

    /// Plans a scan as splits of about [`split_size`](ScanOptions::split_size). Each applies the limit
    /// to its own rows.
    pub fn plan(&self, options: &ScanOptions) -> Task<Vec<Split>> {
        self.planned(options, async |_, bound, _, plan| {
            let (schema, query) = (bound.schema.clone(), bound.query.clone());
            let scan = Arc::new(PlannedScan { schema, file_schemas: Arc::new(plan.schemas), query });
            let splits = pack(plan.parts, bound.query.split_size).into_iter();
            Ok(splits.map(|parts| Split { scan: scan.clone(), parts }).collect())
        })
    }

    /// How many rows a scan would give. Files whose metadata tells are not opened.
    pub fn count(&self, options: &ScanOptions) -> Task<u64> {
        self.planned(&options.clone().columns([""; 0]), async |_, bound, files, plan| {
            let (known, unknown): (Vec<_>, _) =
                plan.parts.into_iter().partition(|part| part.exact_rows().is_some());
            let known = known.iter().filter_map(Part::exact_rows).fold(0, u64::saturating_add);
            let (limit, meter) =
                (bound.query.limit, Meter { account: files.account().clone(), ..Meter::default() });
            let rows = read_plan(Reading::new(bound, Arc::new(plan.schemas), files, meter.clone()), unknown)?;
            let rows = limited(rows, limit.map(|limit| limit.saturating_sub(known)), meter);
            let all = rows
                .try_fold(known, async |sum, batch| Ok(sum.saturating_add(batch.num_rows() as u64)))
                .await?;
            Ok(all.min(limit.unwrap_or(u64::MAX)))
        })
    }

    /// Every live data file, by partition and bucket, along with those that no read sees before a compaction.
    pub fn files(&self) -> Task<Vec<DataFile>> {
        let (table, bound) =
            (self.0.clone(), self.bind(&Query { columns: Some(Vec::new()), ..Query::default() }));
        task(async move {
            let (bound, files) = (bound?, table.files(Arc::default()));
            let listing =
                Listing::new(&table, &files, &Pruner { keeps_invisible: true, ..Pruner::new(&bound) }).await;
            Ok(listing
                .at(&table.root)?
                .buckets
                .into_iter()
                .flatten()
                .map(|candidate| candidate.file)
                .collect())
        })
    }

    /// The snapshots that the branch has now, oldest first.
    pub fn snapshots(&self) -> Task<Vec<SnapshotSummary>> {
        let table = self.0.clone();
        task(async move {
            History { files: &table.files(Arc::default()), folder: &table.branch }.summaries().await
        })
    }

    pub(crate) fn bind(&self, query: &Query) -> Result<Arc<Bound>> {
        Bound::new(&self.0.schema, query).map(Arc::new).at(&self.0.root)
    }

    /// A task that plans a scan and goes on from there.
    pub(crate) fn planned<T, F: Future<Output = Result<T>> + Send>(
        &self,
        options: &ScanOptions,
        then: impl FnOnce(Arc<State>, Arc<Bound>, Files, Plan) -> F + Send + 'static,
    ) -> Task<T> {
        let (table, bound) = (self.0.clone(), Query::of(options).and_then(|query| self.bind(query)));
        task(async move {
            let (bound, files) = (bound?, table.files(Arc::default()));
            let plan = Plan::new(&table, &files, &Pruner::new(&bound)).await.at(&table.root)?;
            then(table.clone(), bound, files, plan).await.at(&table.root)
        })
    }

    /// Batches whose rows are worked out when the first is asked for.
    pub(crate) fn start<F: Future<Output = Result<Rows>> + Send + 'static>(
        &self,
        schema: SchemaRef,
        limit: Option<u64>,
        rows: impl FnOnce(Arc<State>, Files, Meter) -> F,
    ) -> Batches {
        let (meter, root) = (
            Meter { account: Arc::new(self.0.opening.hand_over()), ..Meter::default() },
            self.0.root.clone(),
        );
        let rows = stream::once(rows(self.0.clone(), self.0.files(meter.account.clone()), meter.clone()))
            .try_flatten();
        batches(schema, meter.clone(), limited(rows.map(move |batch| batch.at(&root)).boxed(), limit, meter))
    }
}

fn read_plan(reading: Reading, parts: Vec<Part>) -> Result<Rows> {
    if reading.threads == 1 || reading.bound.query.limit.is_some() {
        return Ok(reading.rows(parts));
    }
    let bytes = parts.iter().map(Part::bytes).fold(0, u64::saturating_add);
    let even = bytes / (reading.threads as u64).saturating_mul(SPLITS_PER_THREAD);
    // Many small files are worth several splits, however few bytes they have.
    let is_small = parts.iter().all(|part| part.bytes() < MIN_THREAD_SPLIT);
    let size = if is_small {
        even.max(parts.iter().map(Part::bytes).max().unwrap_or(0))
    } else {
        even.max(MIN_THREAD_SPLIT)
    };
    let splits = pack(parts, size.min(reading.bound.query.split_size));
    in_parallel(reading, splits)
}

impl State {
    async fn open(files: Files, location: &Location, revision: &Revision) -> Result<Self> {
        let root = files.absolute(location)?;
        let branch = branch_folder(&root, revision)?;
        let (schema, snapshot) = History { files: &files, folder: &branch }.resolve(revision).await?;
        schema.check_supported().lift()?;
        let (storage, opening) = (files.storage().clone(), files.account().clone());
        Ok(Self { storage, root, branch, schema: Arc::new(schema), snapshot, opening })
    }

    fn files(&self, account: Arc<Account>) -> Files {
        Files::new(&self.storage, account)
    }

    pub(crate) async fn file_schemas(&self, files: &Files, ids: BTreeSet<i64>) -> Result<FileSchemas> {
        let history = &History { files, folder: &self.branch };
        let load = |id| async move {
            Ok((
                id,
                if id == self.schema.id { self.schema.clone() } else { Arc::new(history.schema(id).await?) },
            ))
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
