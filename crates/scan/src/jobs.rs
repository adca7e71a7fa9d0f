//! Where a scan's jobs come from.

use std::sync::Arc;

use pagehop_base::Result;
use pagehop_dataset::TaskSource;
use pagehop_reader::{Planner, Scan};

use crate::driver::Driver;
use crate::job::{Job, RequestedWindow};
use crate::prefetch::{Prefetched, Prefetcher};

/// Gives windows to decode in file order, and likewise windows to filter.
pub(crate) enum Jobs {
    /// Planned when needed, with nothing read ahead.
    Local {
        planner: Box<Planner>,
        driver: Box<Driver>,
    },
    Remote(Box<Prefetcher>),
}

impl Jobs {
    pub(crate) fn new(scan: &Arc<Scan>, driver: Driver) -> Self {
        if driver.object.is_remote() {
            Self::Remote(Box::new(Prefetcher::new(scan, driver)))
        } else {
            Self::Local { planner: Box::new(Planner::new(scan.clone())), driver: Box::new(driver) }
        }
    }

    /// Requests what there is memory for, without waiting. True once nothing is left to request.
    pub(crate) fn prefetch(&mut self) -> bool {
        match self {
            Self::Local { .. } => true,
            Self::Remote(prefetcher) => prefetcher.request_ahead(),
        }
    }

    async fn next(&mut self) -> Result<Option<Job>> {
        match self {
            Self::Local { planner, driver } => {
                let Some(window) = driver.run(|fetched| planner.next_window(fetched)).await? else {
                    return Ok(None);
                };
                Ok(Some(Job::Decode(RequestedWindow { window, prefetched: Prefetched::default() })))
            }
            Self::Remote(prefetcher) => prefetcher.next_job().await,
        }
    }

    fn stop(&mut self) {
        match self {
            Self::Local { planner, .. } => planner.stop(),
            Self::Remote(prefetcher) => prefetcher.stop(),
        }
    }
}

impl TaskSource for Jobs {
    type Task = Job;

    async fn next_task(&mut self) -> Result<Option<Job>> {
        let next = self.next().await;
        if next.is_err() {
            self.stop();
        }
        next
    }
}

impl Drop for Jobs {
    fn drop(&mut self) {
        self.stop();
    }
}
