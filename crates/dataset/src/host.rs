//! What an engine lends a scan: its memory pool, its threads, and a way to cancel.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::{self, BoxFuture};
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt};
use pagehop_base::{Error, Ledger, MemoryPool, Result};

use crate::CancelToken;

/// Has a job run on one of the engine's threads.
pub(crate) type Spawn = dyn Fn(Box<dyn FnOnce() + Send>) + Send + Sync;

/// The engine's part in a scan. By default it has none.
#[derive(Clone, Default)]
pub struct Host {
    pub(crate) cancel_token: Option<CancelToken>,
    pub(crate) pool: Option<Arc<dyn MemoryPool>>,
    pub(crate) spawn: Option<Arc<Spawn>>,
    /// What one scan has of the pool.
    ledger: Option<Ledger>,
}

impl Host {
    /// The same host for a scan that holds nothing yet.
    #[must_use]
    pub fn for_new_scan(&self) -> Self {
        Self { ledger: self.pool.clone().map(Ledger::new), ..self.clone() }
    }

    /// Runs `work` on the scan's account with the memory pool.
    pub(crate) fn scope<T>(&self, work: impl FnOnce() -> T) -> T {
        Ledger::scope(self.ledger.as_ref(), work)
    }

    /// Gives the error once the scan is cancelled.
    pub(crate) fn cancelled(&self) -> BoxFuture<'static, Error> {
        match &self.cancel_token {
            Some(token) => token.clone().cancelled().boxed(),
            None => future::pending().boxed(),
        }
    }

    /// `work`, counted against the pool. It ends in an error when that is full, or when it is cancelled.
    pub(crate) fn run<T: 'static>(
        &self,
        work: BoxStream<'static, Result<T>>,
    ) -> BoxStream<'static, Result<T>> {
        if self.cancel_token.is_none() && self.ledger.is_none() {
            return work;
        }
        Hosted { work: Some(work), cancelled: self.cancelled(), host: self.clone() }.boxed()
    }
}

// Callers pass options across `catch_unwind`. The engine answers for the state of its own pool and threads.
impl UnwindSafe for Host {}
impl RefUnwindSafe for Host {}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host")
            .field("cancel_token", &self.cancel_token)
            .field("has_pool", &self.pool.is_some())
            .field("has_threads", &self.spawn.is_some())
            .finish()
    }
}

struct Hosted<T> {
    /// `None` once it has been ended.
    work: Option<BoxStream<'static, Result<T>>>,
    cancelled: BoxFuture<'static, Error>,
    host: Host,
}

impl<T> Hosted<T> {
    fn end(&mut self) {
        // The work's threads are joined first, so that none charges a closed ledger.
        self.work = None;
        if let Some(ledger) = &self.host.ledger {
            ledger.close();
        }
    }

    fn fail(&mut self, error: Error) -> Poll<Option<Result<T>>> {
        self.end();
        Poll::Ready(Some(Err(error)))
    }
}

impl<T> Stream for Hosted<T> {
    type Item = Result<T>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        let this = self.get_mut();
        let Some(work) = &mut this.work else { return Poll::Ready(None) };
        if let Poll::Ready(error) = this.cancelled.poll_unpin(context) {
            return this.fail(error);
        }
        let next = this.host.scope(|| work.poll_next_unpin(context));
        match this.host.ledger.as_ref().map(Ledger::check) {
            Some(Err(error)) => this.fail(error),
            _ => next,
        }
    }
}

impl<T> Drop for Hosted<T> {
    fn drop(&mut self) {
        self.end();
    }
}
