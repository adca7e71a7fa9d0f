//! A scan's results, for blocking and for async callers.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, stream};
use pagehop_base::{Metrics, Result, SharedMetrics};
use pagehop_storage::{Account, Traffic};

use crate::offload::Offloaded;

/// Where a scan's work is counted: its decoding, and its traffic.
#[derive(Clone, Debug, Default)]
pub struct Meter {
    /// All but the traffic.
    pub metrics: SharedMetrics,
    /// The traffic.
    pub account: Arc<Account>,
}

impl Meter {
    fn read(&self) -> Metrics {
        let (mut metrics, Traffic { bytes, requests, retries, most_held }) =
            (self.metrics.with(|metrics| metrics.clone()), self.account.traffic());
        (metrics.bytes_read, metrics.requests) = (bytes, requests);
        (metrics.retries, metrics.peak_fetched_bytes) = (retries, most_held);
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
    batches: Offloaded<Result<RecordBatch>>,
}

/// Wraps a stream that decodes as it is polled. It is dropped at its end or its first error.
pub fn batches(schema: SchemaRef, meter: Meter, source: BoxStream<'static, Result<RecordBatch>>) -> Batches {
    let mut source = Some(source);
    let fused = stream::poll_fn(move |context| {
        let next = source.as_mut().map_or(Poll::Ready(None), |source| source.poll_next_unpin(context));
        source.take_if(|_| matches!(next, Poll::Ready(None | Some(Err(_)))));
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
