//! Work on a thread of its own, which leaves the caller free to notice Ctrl-C.

use std::pin::pin;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::task::Poll;
use std::time::Duration;
use std::{io, mem, process, thread};

use futures::stream::{self, AbortHandle, Abortable};
use futures::{Stream, StreamExt};
use pagehop::{Result, Task};
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::warnings::Warnings;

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
    /// Taken from the queue, and held back while the warnings that came before it are shown.
    held: Option<Next<T>>,
    work: AbortHandle,
    warnings: Warnings,
    /// The process that has the thread.
    process: u32,
}

impl<T: Send + 'static> Background<T> {
    pub(crate) fn start(
        items: impl Stream<Item = Result<T>> + Send + 'static,
        warnings: &Warnings,
    ) -> Result<Self> {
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
        Ok(Self { queue: Some(queue), held: None, work, warnings: warnings.clone(), process: process::id() })
    }

    /// Waits for no longer than `timeout`, and never enters Python. It is also pending while there are warnings,
    /// which [`next`](Self::next) or [`print_warnings`](Self::print_warnings) has to show first.
    pub(crate) fn next_within(&mut self, timeout: Duration) -> Poll<Next<T>> {
        if self.queue.is_none() && self.held.is_none() {
            return Poll::Ready(Ok(None));
        }
        if self.is_inherited() {
            let cause =
                "this pass was begun before a fork, and cannot go on in the child; begin another there";
            return Poll::Ready(Err(io::Error::other(cause).into()));
        }
        if self.held.is_none() {
            self.held = self.receive(timeout);
        }
        if !self.warnings.is_empty() {
            return Poll::Pending;
        }
        self.held.take().map_or(Poll::Pending, Poll::Ready)
    }

    fn receive(&mut self, timeout: Duration) -> Option<Next<T>> {
        let next = match self.queue.as_ref()?.recv_timeout(timeout) {
            Ok(next) => next,
            Err(RecvTimeoutError::Timeout) => return None,
            Err(RecvTimeoutError::Disconnected) => {
                Err(io::Error::other("pagehop panicked, which is a bug; see standard error").into())
            }
        };
        if is_last(&next) {
            self.queue = None;
        }
        Some(next)
    }

    /// Waits without the GIL. The outer error is what a signal handler or a warning raised.
    pub(crate) fn next(&mut self, py: Python<'_>) -> PyResult<Next<T>> {
        loop {
            py.check_signals()?;
            if let Poll::Ready(next) = py.detach(|| self.next_within(SIGNAL_INTERVAL)) {
                return Ok(next);
            }
            self.warnings.issue(py)?;
        }
    }

    pub(crate) fn print_warnings(&self) {
        self.warnings.print();
    }
}

impl<T> Background<T> {
    /// A fork copies neither the thread nor whoever would release the locks that it shares with this.
    fn is_inherited(&self) -> bool {
        self.process != process::id()
    }
}

impl<T> Drop for Background<T> {
    fn drop(&mut self) {
        if self.is_inherited() {
            // Closing the queue would take its lock.
            mem::forget(self.queue.take());
        } else {
            self.work.abort();
        }
    }
}

fn is_last<T>(next: &Next<T>) -> bool {
    !matches!(next, Ok(Some(_)))
}

/// Waits for a task without the GIL, unless a signal handler raises first.
pub(crate) fn wait<T: Send + 'static>(py: Python<'_>, warnings: &Warnings, task: Task<T>) -> PyResult<T> {
    let mut work = Background::start(stream::once(task), warnings).or_raise()?;
    let outcome = work.next(py)?.or_raise()?;
    Ok(outcome.expect("a task has one outcome"))
}
