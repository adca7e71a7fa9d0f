//! Reading one partition's shares.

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

use super::columns::Columns;
use super::metrics::Meter;
use super::run_time::RunTimeFilters;
use super::{Read, Share, Source, Started, memory};
use crate::external;

/// While a filter may tighten, a partition takes it up after this many rows, and then ever less often.
const FIRST_PAUSE_ROWS: u64 = 1 << 15;
const PAUSE_GROWTH: u64 = 4;

/// Nothing is reserved or read before the first poll, by when the joins above have made their filters.
pub(super) fn read(source: Source, partition: usize, context: Arc<TaskContext>) -> SendableRecordBatchStream {
    let (schema, meter) = (source.schema.clone(), Meter::new(&source.metrics, partition));
    let batches = stream::once(async move {
        let reader = Reader::new(source, partition, &context, meter);
        let next = async |mut reader: Reader| Ok(reader.next_batch().await?.map(|batch| (batch, reader)));
        reader.map(|reader| stream::try_unfold(reader, next))
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, batches.try_flatten()))
}

struct Reader {
    source: Source,
    columns: Columns,
    projector: Projector,
    batch_size: usize,
    budget: MemoryReservation,
    meter: Meter,
    shares: VecDeque<Arc<dyn Share>>,
    current: Option<BatchStream>,
    run_time_filters: RunTimeFilters,
    rows_to_limit: Option<usize>,
    rows_to_pause: u64,
}

impl Reader {
    fn new(source: Source, partition: usize, context: &TaskContext, meter: Meter) -> Result<Self> {
        let projection = source.request.projection.clone();
        let columns = Columns::new(&projection, &source.request.schema)?;
        let projection = projection.try_map_exprs(|output| reassign_expr_columns(output, &columns.schema))?;
        let budget = memory::reserve(context.memory_pool(), partition, source.partitions.len())?;
        meter.memory_reserved.set(budget.size());
        let shares = &source.partitions[partition];
        let rows = shares.iter().map(|share| share.row_count()).fold(0, u64::saturating_add);
        Ok(Self {
            projector: projection.make_projector_with_schema_metadata(&columns.schema, &source.schema)?,
            batch_size: context.session_config().batch_size(),
            shares: shares.iter().cloned().collect(),
            current: None,
            run_time_filters: RunTimeFilters::new(&source.run_time_filters, rows),
            rows_to_limit: source.request.limit,
            rows_to_pause: FIRST_PAUSE_ROWS,
            source,
            columns,
            budget,
            meter,
        })
    }

    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.rows_to_limit != Some(0) {
            // Local reads never wait, so this is where other tasks get a turn and a query can be cancelled.
            tokio::task::coop::consume_budget().await;
            let Some(batches) = &mut self.current else {
                let Some(share) = self.shares.pop_front() else { break };
                self.start(share).await?;
                continue;
            };
            let clock = self.meter.baseline.elapsed_compute().clone();
            let next = future::poll_fn(|context| {
                let _timer = clock.timer();
                batches.poll_next_unpin(context)
            });
            let next = next.await.transpose();
            self.meter.catch_up(batches.metrics());
            let Some(decoded) = next.map_err(external)? else {
                self.current = None;
                continue;
            };
            let _timer = clock.timer();
            let kept = self.run_time_filters.sift(self.columns.arrange(&decoded)?);
            self.meter.rows_dropped_by_joins.add(decoded.num_rows() - kept.num_rows());
            if kept.num_rows() > 0 {
                return self.hand_out(&kept).map(Some);
            }
        }
        Ok(None)
    }

    async fn start(&mut self, share: Arc<dyn Share>) -> Result<()> {
        let Source { request, storage, added_filters, .. } = &self.source;
        let pause_after = self.run_time_filters.may_tighten().then_some(self.rows_to_pause);
        self.rows_to_pause = self.rows_to_pause.saturating_mul(PAUSE_GROWTH);
        let mut filters =
            self.run_time_filters.refresh(&request.schema, &self.columns.schema, share.row_count())?;
        filters.extend(added_filters.iter().cloned());

        let mut options = ScanOptions::new().batch_size(self.batch_size).memory(self.budget.size() as u64);
        if let Some(rows) = self.rows_to_limit {
            options = options.limit(rows as u64);
        }
        let read = Read { columns: &self.columns, filters, options, pause_after };
        let Started { batches, rest } = share.start(storage, read).await?;
        rest.into_iter().for_each(|rest| self.shares.push_front(rest));
        self.meter.start_share();
        self.current = Some(batches.into_stream().inline());
        Ok(())
    }

    fn hand_out(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        self.rows_to_limit = self.rows_to_limit.map(|rows| rows - batch.num_rows());
        Ok(self.projector.project_batch(batch)?.record_output(&self.meter.baseline))
    }
}
