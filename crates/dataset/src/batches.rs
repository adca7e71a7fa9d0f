//! A scan's results, for blocking and for async callers.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use pagehop_base::{Error, Metrics, Result, SharedMetrics};
use pagehop_storage::Account;

use crate::Host;
use crate::offload::Offloaded;

/// Batches that are decoded as the stream is polled. Some may be empty.
pub type Rows = BoxStream<'static, Result<RecordBatch>>;

/// A batch that may have rows and yet no columns.
pub fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options).map_err(Error::from_arrow)
}

/// `batch` in pieces of at most `max_rows`. An empty one gives none.
pub fn slices(batch: RecordBatch, max_rows: usize) -> impl Iterator<Item = RecordBatch> + use<> {
    let rows = batch.num_rows();
    (0..rows).step_by(max_rows).map(move |start| batch.slice(start, max_rows.min(rows - start)))
}

/// Ends `rows` at `limit`, which drops all work behind them. It leaves out empty batches and counts the rows.
pub fn limited(rows: Rows, limit: Option<u64>, metrics: SharedMetrics) -> Rows {
    struct Limited {
        /// `None` once the limit is reached.
        rows: Option<Rows>,
        rows_left: u64,
        metrics: SharedMetrics,
    }
    let rows_left = limit.unwrap_or(u64::MAX);
    let start = Limited { rows: (rows_left > 0).then_some(rows), rows_left, metrics };
    let next = async |mut state: Limited| {
        while let Some(rows) = &mut state.rows
            && let Some(mut batch) = rows.try_next().await?
        {
            if batch.num_rows() as u64 >= state.rows_left {
                batch = batch.slice(0, state.rows_left as usize);
                state.rows = None;
            }
            if batch.num_rows() > 0 {
                state.rows_left -= batch.num_rows() as u64;
                state.metrics.with(|metrics| metrics.rows += batch.num_rows() as u64);
                return Ok(Some((batch, state)));
            }
        }
        Ok(None)
    };
    stream::try_unfold(start, next).boxed()
}

/// Adds `rows` to those that are `known` from metadata. It reads no more than it takes to reach `limit`.
pub async fn count_rows(known: u64, mut rows: Rows, limit: Option<u64>) -> Result<u64> {
    let limit = limit.unwrap_or(u64::MAX);
    let mut count = known;
    while count < limit
        && let Some(batch) = rows.try_next().await?
    {
        count = count.saturating_add(batch.num_rows() as u64);
    }
    Ok(count.min(limit))
}

/// Where a scan's work is counted: its decoding, and its traffic.
#[derive(Clone, Debug, Default)]
pub struct Meter {
    /// All but the traffic.
    pub metrics: SharedMetrics,
    /// The traffic.
    pub account: Arc<Account>,
    /// Has the memory pool, and may cancel the work.
    pub host: Host,
}

impl Meter {
    /// All counts so far.
    pub fn read(&self) -> Metrics {
        let mut metrics = self.metrics.with(|metrics| metrics.clone());
        let traffic = self.account.traffic();
        metrics.bytes_read = traffic.bytes;
        metrics.requests = traffic.requests;
        metrics.retries = traffic.retries;
        metrics.peak_fetched_bytes = traffic.most_held;
        metrics.cache_hits = self.account.cache().hits();
        metrics.cache_misses = self.account.cache().misses();
        metrics
    }
}

/// The batches of a scan. After an error there are no more. Dropping it stops all work and requests.
///
/// As an iterator it has Arrow's error type; [`next_batch`](Self::next_batch) has pagehop's own.
pub struct Batches(BatchStream);

/// [`Batches`] as a `Send` stream. It runs ahead of its consumer by no more than the scan's memory.
///
/// On tokio it decodes on the blocking pool, and holds no thread while it waits for a store.
#[must_use = "a stream does nothing unless polled"]
pub struct BatchStream {
    schema: SchemaRef,
    meter: Meter,
    batches: Offloaded<RecordBatch>,
}

/// Wraps a stream that decodes as it is polled. It is dropped at its end or its first error.
pub fn batches(schema: SchemaRef, meter: Meter, rows: Rows) -> Batches {
    let mut unfinished = Some(meter.host.run(rows));
    let fused = stream::poll_fn(move |context| {
        let Some(rows) = &mut unfinished else { return Poll::Ready(None) };
        let next = rows.poll_next_unpin(context);
        if matches!(next, Poll::Ready(None | Some(Err(_)))) {
            unfinished = None;
        }
        next
    });
    Batches(BatchStream { schema, meter, batches: Offloaded::new(fused.boxed()) }.inline())
}

impl Batches {
    /// The next batch, or `None` at the end.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        pollster::block_on(self.0.next()).transpose()
    }

    /// The same batches, for async code.
    pub fn into_stream(mut self) -> BatchStream {
        self.0.batches.is_inline = false;
        self.0
    }

    /// The work done and avoided so far.
    pub fn metrics(&self) -> Metrics {
        self.0.metrics()
    }

    /// A way to read the [`metrics`](Self::metrics) from another thread, or after the scan is dropped.
    pub fn watch_metrics(&self) -> impl Fn() -> Metrics + Send + Sync + use<> {
        let meter = self.0.meter.clone();
        move || meter.read()
    }
}

impl BatchStream {
    /// Decodes, and reads local files, on the task that polls. This suits engines whose runtime is for
    /// computing, and scans with one thread.
    pub fn inline(mut self) -> Self {
        self.batches.is_inline = true;
        self
    }

    /// The schema of the batches.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The work done and avoided so far.
    pub fn metrics(&self) -> Metrics {
        self.meter.read()
    }
}

impl Stream for BatchStream {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(context)
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().map_err(ArrowError::from).transpose()
    }
}

impl RecordBatchReader for Batches {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }
}

impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").field("metrics", &self.metrics()).finish_non_exhaustive()
    }
}

impl fmt::Debug for BatchStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchStream").field("metrics", &self.metrics()).finish_non_exhaustive()
    }
}
