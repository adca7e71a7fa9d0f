//! Work on a thread of its own, which leaves the caller free to notice Ctrl-C.

use std::pin::pin;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::task::Poll;
use std::time::Duration;
use std::{io, thread};

use futures::stream::{self, AbortHandle, Abortable};
use futures::{Stream, StreamExt};
use pagehop::{Result, Task};
use pyo3::prelude::*;

use crate::error::OrRaise;

/// How long a signal may go unnoticed.
pub(crate) const SIGNAL_INTERVAL: Duration = Duration::from_millis(20);
/// Enough for the two threads not to wake each other for every batch.
const QUEUED_ITEMS: usize = 4;

/// An item, the end, or the error that ends the work.
pub(crate) type Next<T> = Result<Option<T>>;

/// A stream being run ahead of its consumer. Dropping it stops the work, without waiting for that.
pub(crate) struct Background<T> {
    /// `None` after the end or an error.
    queue: Option<Receiver<Next<T>>>,
    work: AbortHandle,
}

impl<T: Send + 'static> Background<T> {
    pub(crate) fn start(items: impl Stream<Item = Result<T>> + Send + 'static) -> Result<Self> {
        let (sender, queue) = mpsc::sync_channel(QUEUED_ITEMS);
        let (work, abort) = AbortHandle::new_pair();
        thread::Builder::new().name("pagehop".to_owned()).spawn(move || {
            let mut items = pin!(Abortable::new(items, abort));
            loop {
                let next = pollster::block_on(items.next()).transpose();
                let is_last = is_last(&next);
                if sender.send(next).is_err() || is_last {
                    break;
                }
            }
        })?;
        Ok(Self { queue: Some(queue), work })
    }

    /// Waits for no longer than `timeout`, and never enters Python.
    pub(crate) fn next_within(&mut self, timeout: Duration) -> Poll<Next<T>> {
        let Some(queue) = &self.queue else { return Poll::Ready(Ok(None)) };
        let next = match queue.recv_timeout(timeout) {
            Ok(next) => next,
            Err(RecvTimeoutError::Timeout) => return Poll::Pending,
            Err(RecvTimeoutError::Disconnected) => {
                Err(io::Error::other("pagehop panicked, which is a bug; see standard error").into())
            }
        };
        if is_last(&next) {
            self.queue = None;
        }
        Poll::Ready(next)
    }

    /// Waits without the GIL. The outer error is what a signal handler raised.
    pub(crate) fn next(&mut self, py: Python<'_>) -> PyResult<Next<T>> {
        loop {
            py.check_signals()?;
            if let Poll::Ready(next) = py.detach(|| self.next_within(SIGNAL_INTERVAL)) {
                return Ok(next);
            }
        }
    }
}

impl<T> Drop for Background<T> {
    fn drop(&mut self) {
        self.work.abort();
    }
}

fn is_last<T>(next: &Next<T>) -> bool {
    !matches!(next, Ok(Some(_)))
}

/// Waits for a task without the GIL, unless a signal handler raises first.
pub(crate) fn wait<T: Send + 'static>(py: Python<'_>, task: Task<T>) -> PyResult<T> {
    let mut work = Background::start(stream::once(task)).or_raise()?;
    let outcome = work.next(py)?.or_raise()?;
    Ok(outcome.expect("a task has one outcome"))
}
