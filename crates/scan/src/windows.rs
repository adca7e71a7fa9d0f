//! Where a scan's windows come from, and the reader that works through them.

use std::future::poll_fn;
use std::mem;
use std::sync::Arc;
use std::task::Poll;

use arrow_array::RecordBatch;
use pagehop_base::Result;
use pagehop_reader::{Planner, Scan, Window, WindowReader};

use crate::driver::Driver;
use crate::prefetch::{Lookahead, Prefetched};

/// A window, and what has been requested for it.
pub(crate) type Job = (Window, Prefetched);

pub(crate) enum Windows {
    /// Planned when needed, with nothing read ahead.
    Local(Box<Planner>, Box<Driver>),
    Remote(Box<Lookahead>),
}

impl Windows {
    pub(crate) fn new(scan: &Arc<Scan>, driver: Driver) -> Self {
        match driver.object.is_remote() {
            true => Self::Remote(Box::new(Lookahead::new(scan, driver))),
            false => Self::Local(Box::new(Planner::new(scan.clone())), Box::new(driver)),
        }
    }

    /// The next in file order.
    pub(crate) async fn next(&mut self) -> Result<Option<Job>> {
        let next = match self {
            Self::Local(planner, driver) => {
                let window = driver.run(|fetched| planner.next_window(fetched)).await;
                window.map(|window| window.map(|window| (window, Prefetched::default())))
            }
            Self::Remote(lookahead) => lookahead.next().await,
        };
        next.inspect_err(|_| self.stop())
    }

    /// Requests what there is memory for, without waiting. True once nothing is left to request.
    pub(crate) fn prefetch(&mut self) -> bool {
        match self {
            Self::Local(..) => true,
            Self::Remote(lookahead) => lookahead.request_ahead(),
        }
    }

    fn stop(&mut self) {
        match self {
            Self::Local(planner, _) => planner.stop(),
            Self::Remote(lookahead) => lookahead.stop(),
        }
    }
}

impl Drop for Windows {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A reader with the means to get its bytes. Each thread has one.
pub(crate) struct Lane {
    reader: WindowReader,
    driver: Driver,
}

impl Lane {
    pub(crate) fn new(scan: &Arc<Scan>, driver: Driver) -> Self {
        Self { reader: WindowReader::new(scan.clone()), driver }
    }

    pub(crate) fn start(&mut self, (window, prefetched): Job) -> Result<()> {
        self.driver.prefetched = prefetched;
        self.reader.start(window)
    }

    /// The window's next batch. After the last, its bytes are let go of.
    pub(crate) async fn next_batch(&mut self, limit: u64) -> Result<Option<RecordBatch>> {
        let batch = self.driver.run(|fetched| self.reader.next_batch(limit, fetched)).await?;
        if batch.is_none() {
            self.driver.prefetched = Prefetched::default();
        }
        Ok(batch)
    }

    /// Runs only the filter, and gives what is left of the window.
    pub(crate) async fn sieve(&mut self, job: Job) -> Result<Option<Job>> {
        self.start(job)?;
        let window = self.driver.run(|fetched| self.reader.sieve(fetched)).await?;
        let prefetched = mem::take(&mut self.driver.prefetched);
        Ok(window.map(|window| (window, prefetched)))
    }
}

/// Returns to whoever polls, so that a scan which finds no row for long can be dropped between windows.
pub(crate) async fn yield_once() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}
