//! Reading one partition's splits, one after another, on the task that polls it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use datafusion::arrow::array::RecordBatch;
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::projection::Projector;
use datafusion::physical_expr::utils::reassign_expr_columns;
use datafusion::physical_plan::metrics::{Count, RecordOutput};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt, future, stream};
use pagehop::{BatchStream, RowFilter, ScanOptions};

use super::columns::ReadColumns;
use super::hint::Hint;
use super::metrics::PartitionMetrics;
use super::run_time::RunTimeFilters;
use super::{PagehopDataSource, ScanSplit, memory};
use crate::external;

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
    hints: Vec<RowFilter>,
    run_time_filters: RunTimeFilters,
    is_reversed: bool,
    rows_until_limit: Option<usize>,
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
        let table_schema = &source.request.table_schema;
        let mut hints = Vec::new();
        for filter in &source.hints {
            if let Some(hint) = Hint::new(filter, table_schema)? {
                hints.push(hint.row_filter(rows, Count::new()).on_dictionary());
            }
        }
        let dropped_rows = metrics.rows_dropped_by_joins.clone();
        let run_time_filters =
            RunTimeFilters::new(&source.run_time_filters, table_schema, rows, dropped_rows);
        // A sort without a limit has no filter, and needs every row in any case.
        let is_reversed = source.prefers_last_rows && run_time_filters.may_tighten();
        Ok(Self {
            columns,
            projector,
            batch_size: context.session_config().batch_size(),
            budget,
            metrics,
            unread_splits: splits.iter().cloned().collect(),
            current: None,
            hints,
            run_time_filters,
            is_reversed,
            rows_until_limit: source.request.limit,
            source,
        })
    }

    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.rows_until_limit != Some(0) {
            // Local reads never wait, so this is where other tasks get a turn and a query can be cancelled.
            tokio::task::coop::consume_budget().await;
            if let Some(decoded) = future::poll_fn(|context| self.poll_split(context)).await? {
                return self.project(&decoded).map(Some);
            }
            let next =
                if self.is_reversed { self.unread_splits.pop_back() } else { self.unread_splits.pop_front() };
            let Some(split) = next else { break };
            self.start_split(&split)?;
        }
        Ok(None)
    }

    fn start_split(&mut self, split: &ScanSplit) -> Result<()> {
        let options = self.read_options(split.estimated_rows())?;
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
        if self.is_reversed && self.source.is_indexed {
            options = options.reverse();
        }
        for filter in &self.source.added_filters {
            options = options.filter(filter.clone());
        }
        for hint in &self.hints {
            options = options.row_filter(hint.clone());
        }
        self.run_time_filters.start_split(options, split_rows)
    }

    /// The next batch of the split that is being read. A scan is pending between its windows, so each of those
    /// gets the latest filters.
    fn poll_split(&mut self, context: &mut Context) -> Poll<Result<Option<RecordBatch>>> {
        let Some(batches) = &mut self.current else { return Poll::Ready(Ok(None)) };
        // Only the polls count as computing, not the waits for a store between them.
        let clock = self.metrics.baseline.elapsed_compute().clone();
        let _timer = clock.timer();
        self.run_time_filters.refresh()?;
        let next = ready!(batches.poll_next_unpin(context));
        self.metrics.update(batches.metrics());
        Poll::Ready(next.transpose().map_err(external))
    }

    fn project(&mut self, decoded: &RecordBatch) -> Result<RecordBatch> {
        let _timer = self.metrics.baseline.elapsed_compute().timer();
        if let Some(rows) = &mut self.rows_until_limit {
            *rows -= decoded.num_rows();
        }
        let output = self.projector.project_batch(&self.columns.with_schema(decoded)?)?;
        Ok(output.record_output(&self.metrics.baseline))
    }
}
