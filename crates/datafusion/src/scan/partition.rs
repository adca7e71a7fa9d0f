//! Reading one partition's splits, one after another, on the task that polls it.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::projection::Projector;
use datafusion::physical_expr::utils::reassign_expr_columns;
use datafusion::physical_plan::metrics::RecordOutput;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt, future, stream};
use pagehop::{BatchStream, ScanOptions};

use super::columns::ReadColumns;
use super::metrics::PartitionMetrics;
use super::run_time::RunTimeFilters;
use super::{PagehopDataSource, ScanSplit, memory};
use crate::external;

/// While a run-time filter may still tighten, a partition looks at it again after this many rows.
const FIRST_REFRESH_ROWS: u64 = 1 << 15;
/// Each interval is this many times the one before, because starting a read anew has a cost.
const REFRESH_GROWTH: u64 = 4;

/// Nothing is reserved or read before the first poll, by when the joins above have made their filters.
pub(super) fn read(
    source: PagehopDataSource,
    partition: usize,
    context: Arc<TaskContext>,
) -> SendableRecordBatchStream {
    let schema = source.output_schema.clone();
    let metrics = PartitionMetrics::new(&source.metrics, partition);
    let start = async move {
        let reader = PartitionReader::new(source, partition, &context, metrics)?;
        Result::<_>::Ok(stream::try_unfold(reader, async |mut reader: PartitionReader| {
            let batch = reader.next_batch().await?;
            Ok(batch.map(|batch| (batch, reader)))
        }))
    };
    Box::pin(RecordBatchStreamAdapter::new(schema, stream::once(start).try_flatten()))
}

struct PartitionReader {
    source: PagehopDataSource,
    columns: ReadColumns,
    /// Makes the scan's output from `columns`.
    projector: Projector,
    batch_size: usize,
    budget: MemoryReservation,
    metrics: PartitionMetrics,
    unread_splits: VecDeque<ScanSplit>,
    /// The batches of the split that is being read.
    current: Option<BatchStream>,
    run_time_filters: RunTimeFilters,
    rows_until_limit: Option<usize>,
    rows_until_refresh: u64,
}

impl PartitionReader {
    fn new(
        source: PagehopDataSource,
        partition: usize,
        context: &TaskContext,
        metrics: PartitionMetrics,
    ) -> Result<Self> {
        let projection = source.request.projection.clone();
        let columns = ReadColumns::new(&projection, &source.request.table_schema)?;
        let projection = projection.try_map_exprs(|output| reassign_expr_columns(output, &columns.schema))?;
        let projector =
            projection.make_projector_with_schema_metadata(&columns.schema, &source.output_schema)?;

        let budget = memory::reserve(context.memory_pool(), partition, source.partitions.len())?;
        metrics.memory_reserved.set(budget.size());

        let splits = &source.partitions[partition];
        let rows = splits.iter().map(ScanSplit::estimated_rows).fold(0, u64::saturating_add);
        Ok(Self {
            columns,
            projector,
            batch_size: context.session_config().batch_size(),
            budget,
            metrics,
            unread_splits: splits.iter().cloned().collect(),
            current: None,
            run_time_filters: RunTimeFilters::new(&source.run_time_filters, rows),
            rows_until_limit: source.request.limit,
            rows_until_refresh: FIRST_REFRESH_ROWS,
            source,
        })
    }

    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.rows_until_limit != Some(0) {
            // Local reads never wait, so this is where other tasks get a turn and a query can be cancelled.
            tokio::task::coop::consume_budget().await;
            let Some(batches) = &mut self.current else {
                let Some(split) = self.unread_splits.pop_front() else { break };
                self.start_split(split)?;
                continue;
            };
            let Some(decoded) = decode_next(batches, &mut self.metrics).await? else {
                self.current = None;
                continue;
            };
            if let Some(output) = self.filter_and_project(&decoded)? {
                return Ok(Some(output));
            }
        }
        Ok(None)
    }

    fn start_split(&mut self, mut split: ScanSplit) -> Result<()> {
        let may_tighten = self.run_time_filters.may_tighten();
        let options = self.read_options(split.estimated_rows())?;
        if may_tighten {
            let (head, rest) = split.split_at(self.rows_until_refresh);
            split = head;
            if let Some(rest) = rest {
                self.unread_splits.push_front(rest);
            }
        }
        self.rows_until_refresh = self.rows_until_refresh.saturating_mul(REFRESH_GROWTH);

        let batches = split.read(&self.source.storage, &self.columns.paths, &options).map_err(external)?;
        self.metrics.start_split();
        self.current = Some(batches.into_stream().inline());
        Ok(())
    }

    /// All that was not yet known when the split was planned, apart from the columns.
    fn read_options(&mut self, split_rows: u64) -> Result<ScanOptions> {
        let mut options = ScanOptions::new().batch_size(self.batch_size).memory(self.budget.size() as u64);
        if let Some(rows) = self.rows_until_limit {
            options = options.limit(rows as u64);
        }
        self.run_time_filters.refresh(&self.source.request.table_schema, &self.columns.schema, split_rows)?;
        for filter in self.run_time_filters.predicates().chain(&self.source.added_filters) {
            options = options.filter(filter.clone());
        }
        Ok(options)
    }

    /// `None` if the run-time filters leave no row.
    fn filter_and_project(&mut self, decoded: &RecordBatch) -> Result<Option<RecordBatch>> {
        let _timer = self.metrics.baseline.elapsed_compute().timer();
        let kept = self.run_time_filters.filter_batch(self.columns.with_schema(decoded)?);
        self.metrics.rows_dropped_by_joins.add(decoded.num_rows() - kept.num_rows());
        if kept.num_rows() == 0 {
            return Ok(None);
        }
        if let Some(rows) = &mut self.rows_until_limit {
            *rows -= kept.num_rows();
        }
        let output = self.projector.project_batch(&kept)?;
        Ok(Some(output.record_output(&self.metrics.baseline)))
    }
}

/// Only the polls count as computing, not the waits for a store between them.
async fn decode_next(
    batches: &mut BatchStream,
    metrics: &mut PartitionMetrics,
) -> Result<Option<RecordBatch>> {
    let clock = metrics.baseline.elapsed_compute().clone();
    let next = future::poll_fn(|context| {
        let _timer = clock.timer();
        batches.poll_next_unpin(context)
    })
    .await;
    metrics.update(batches.metrics());
    next.transpose().map_err(external)
}
