//! A table at one snapshot, and its scans.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Budget, Error, Result};
use pagehop_dataset::{
    Batches, Host, Meter, Query, Rows, ScanContext, ScanOptions, Task, batches, count_rows, limited,
    metered_task, task,
};
use pagehop_storage::{Account, Files, Location, Storage};

use crate::branches::plan_branches;
use crate::error::ErrorLocation;
use crate::history::History;
use crate::plan::{Part, pack_parts};
use crate::query::BoundQuery;
use crate::read::Reading;
use crate::split::PlannedScan;
use crate::state::{State, open_table};
use crate::{DataFile, Pruned, Revision, SnapshotSummary, Split};

/// An Apache Paimon table at one snapshot. Later commits do not change it, and it never writes.
///
/// Clones are cheap, and scans may run at once.
#[derive(Clone)]
pub struct Table(pub(crate) Arc<State>);

/// What a scan has to read of one branch. A table has two if it has a fallback or primary branch.
pub(crate) struct BranchScan {
    pub(crate) reading: Reading,
    pub(crate) parts: Vec<Part>,
    pub(crate) pruned: Pruned,
}

impl BranchScan {
    pub(crate) async fn plan_all(
        table: &State,
        bound: Arc<BoundQuery>,
        context: ScanContext,
    ) -> Result<Vec<Self>> {
        let mut scans = Vec::new();
        for (bound, plan) in plan_branches(table, bound, &context.files).await? {
            let reading = Reading::new(bound, Arc::new(plan.schemas), context.clone());
            scans.push(Self { reading, parts: plan.parts, pruned: plan.pruned });
        }
        Ok(scans)
    }

    fn rows_of_all(scans: Vec<Self>, is_ordered: bool) -> Rows {
        stream::iter(scans)
            .flat_map(move |scan| scan.reading.ordered(is_ordered).rows_on_threads(scan.parts))
            .boxed()
    }

    fn into_splits(self) -> Vec<Split> {
        let Self { reading, mut parts, .. } = self;
        if reading.may_divide() {
            for part in &mut parts {
                part.allow_cutting();
            }
        }
        let BoundQuery { schema, query, .. } = &*reading.bound;
        let file_schemas = reading.shapes.file_schemas().clone();
        let scan = Arc::new(PlannedScan { schema: schema.clone(), file_schemas, query: query.clone() });
        let splits = pack_parts(parts, &reading.bound).into_iter();
        splits.map(|parts| Split::of_rows(scan.clone(), parts)).collect()
    }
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
        // Only a plan tells which partitions or levels count.
        if self.0.other_branch.is_some() || self.0.only_level.is_some() {
            return None;
        }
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
    /// Rows come in no promised order. With one thread, a limit or [`ordered`](ScanOptions::ordered), it is the same
    /// every time.
    pub fn scan(&self, options: &ScanOptions) -> Result<Batches> {
        let steering = options.steering().clone();
        let (bound, budget) = self.bind_query(options, &options.query().under(&steering))?;
        let schema = bound.arrow.clone();
        let limit = options.query().limit;
        let is_ordered = options.is_ordered();
        Ok(self.start(schema, budget, options.host(), limit, move |table, context| async move {
            let scans = BranchScan::plan_all(&table, bound, context.steered_by(&steering)).await?;
            Ok(BranchScan::rows_of_all(scans, is_ordered))
        }))
    }

    /// Plans a scan as splits of about [`split_size`](ScanOptions::split_size). Each applies the limit
    /// to its own rows.
    pub fn plan(&self, options: &ScanOptions) -> Task<Vec<Split>> {
        self.planned(options, async |scans| Ok(scans.into_iter().flat_map(BranchScan::into_splits).collect()))
    }

    /// How many rows a scan would give. Files whose metadata tells are not opened.
    pub fn count(&self, options: &ScanOptions) -> Task<u64> {
        // Which rows are ignored as corrupt depends on the columns that are read.
        let needs_columns = self.0.schema.options().ignores_corrupt_files;
        let options = if needs_columns { options.clone() } else { options.clone().column_paths([]) };
        let limit = options.query().limit;
        self.planned(&options, async move |mut scans| {
            let mut known = 0_u64;
            for BranchScan { parts, .. } in &mut scans {
                known = parts.iter().filter_map(Part::exact_rows).fold(known, u64::saturating_add);
                parts.retain(|part| part.exact_rows().is_none());
            }
            count_rows(known, BranchScan::rows_of_all(scans, false), limit).await
        })
    }

    /// Paimon's system table `$ro`: the rows as of each bucket's last full compaction, which need no merge.
    ///
    /// An append table is its own.
    pub fn read_optimized(&self) -> Result<Self> {
        fn at_top_level(table: &State) -> Result<State> {
            let mut state = table.at_snapshot(table.snapshot.clone());
            if !table.schema.primary_keys.is_empty() {
                state.only_level = Some(table.schema.top_level()?);
            }
            if let Some(other) = &table.other_branch {
                state.other_branch = Some(Arc::new(at_top_level(other)?));
            }
            Ok(state)
        }
        Ok(Self(Arc::new(at_top_level(&self.0).at(&self.0.root)?)))
    }

    /// Paimon's system table `$row_tracking`: all columns, and then `_ROW_ID` and `_SEQUENCE_NUMBER`.
    ///
    /// A scan of the table itself can name these two as well.
    pub fn row_tracking(&self) -> Result<Self> {
        if !self.0.schema.options().row_tracking {
            return Err(Error::invalid("the table does not have `row-tracking.enabled`")).at(&self.0.root);
        }
        let mut state = self.0.at_snapshot(self.0.snapshot.clone());
        Arc::make_mut(&mut state.schema).shows_row_tracking = true;
        state.other_branch = self.0.other_branch.clone();
        Ok(Self(Arc::new(state)))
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
        then: impl FnOnce(Vec<BranchScan>) -> F + Send + 'static,
    ) -> Task<T> {
        let table = self.0.clone();
        self.metered(options, async move |bound, context| {
            then(BranchScan::plan_all(&table, bound, context).await?).await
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

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table")
            .field("location", &self.0.root)
            .field("snapshot", &self.snapshot_id())
            .finish_non_exhaustive()
    }
}
