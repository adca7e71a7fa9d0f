use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use pagehop_reader::{Fetched, Result, SharedMetrics};
use pagehop_storage::{Source, read_range};

/// Answers a state machine's needs as they arise. Reading at the last moment leaves each page in
/// the processor's cache for its decoder.
pub(super) struct Driver {
    source: Arc<dyn Source>,
    metrics: SharedMetrics,
    fetched: Fetched,
    missing: Vec<Range<u64>>,
}

impl Driver {
    pub(super) fn new(source: Arc<dyn Source>, metrics: SharedMetrics) -> Self {
        Self { source, metrics, fetched: Fetched::default(), missing: Vec::new() }
    }

    /// Polls until there is a result.
    pub(super) fn run<T>(&mut self, mut poll: impl FnMut(&mut Fetched) -> Poll<Result<T>>) -> Result<T> {
        loop {
            let progress = poll(&mut self.fetched);
            self.fetched.take_missing(&mut self.missing);
            if let Poll::Ready(result) = progress {
                return result;
            }
            assert!(!self.missing.is_empty(), "a pending reader names the bytes that it waits for");
            for range in self.missing.drain(..) {
                tracing::trace!(?range, "read");
                self.fetched.supply(range.start, read_range(&*self.source, range.clone())?);
                self.metrics.with(|metrics| {
                    metrics.bytes_read += range.end - range.start;
                    metrics.requests += 1;
                });
            }
        }
    }

    /// Polls for one item after another until there are no more.
    pub(super) fn collect<T>(
        &mut self,
        mut poll: impl FnMut(&mut Fetched) -> Poll<Result<Option<T>>>,
    ) -> Result<Vec<T>> {
        std::iter::from_fn(|| self.run(&mut poll).transpose()).collect()
    }
}
