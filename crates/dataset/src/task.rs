//! A result that takes reading, for blocking and for async callers.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::{StreamExt, stream};
use pagehop_base::{Metrics, Result};
use pagehop_storage::Account;

use crate::Meter;
use crate::offload::Offloaded;

/// Work that reads from storage. Either `.await` it or [`wait`](Self::wait) for it.
///
/// When awaited on tokio, it computes on the blocking pool. Dropping it stops its requests.
#[must_use = "a task does nothing until it is awaited or waited for"]
pub struct Task<T>(State<T>);

enum State<T> {
    Unfinished {
        work: Offloaded<T>,
        meter: Meter,
        /// What opening the input cost.
        opening: Arc<Account>,
    },
    /// The result, until it is taken. The box keeps a task `Unpin` whatever its result is.
    Finished(Option<Box<T>>),
}

/// Wraps a future that may compute or read local files as it is polled.
pub fn task<T: 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Task<T> {
    metered_task(Meter::default(), Arc::default(), work)
}

/// The same, for work that is counted in `meter`, on an input whose opening is counted in `opening`.
pub fn metered_task<T: 'static>(
    meter: Meter,
    opening: Arc<Account>,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Task<T> {
    let work = Offloaded::new(meter.host.run(stream::once(work).boxed()));
    Task(State::Unfinished { work, meter, opening })
}

/// Wraps a result that took no reading.
pub fn finished_task<T>(value: T) -> Task<T> {
    Task(State::Finished(Some(Box::new(value))))
}

impl<T: Send + 'static> Task<T> {
    /// Does the work on this thread, and blocks until it is done. No runtime is needed.
    pub fn wait(self) -> Result<T> {
        pollster::block_on(self.inline())
    }

    /// Also gives the metrics of a count or an explanation, which take over the cost of opening as a scan's would.
    #[doc(hidden)]
    pub fn wait_with_metrics(self) -> Result<(T, Metrics)> {
        let State::Unfinished { meter, opening, .. } = &self.0 else {
            return Ok((self.wait()?, Metrics::default()));
        };
        let meter = meter.clone();
        meter.account.take_over(opening);
        let outcome = self.wait()?;
        Ok((outcome, meter.read()))
    }

    /// Computes, and reads local files, on the task that awaits it.
    pub fn inline(mut self) -> Self {
        if let State::Unfinished { work, .. } = &mut self.0 {
            work.is_inline = true;
        }
        self
    }
}

impl<T: Send + 'static> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let progress = match &mut self.0 {
            State::Unfinished { work, .. } => work.poll_next_unpin(context),
            State::Finished(value) => Poll::Ready(value.take().map(|value| Ok(*value))),
        };
        progress.map(|outcome| outcome.expect("a task is not polled after it has ended"))
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}
