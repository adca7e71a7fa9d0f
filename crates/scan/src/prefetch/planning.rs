//! Planning a remote file's windows. Indexes are requested without waiting, so planned windows are read meanwhile.

use std::task::Poll;

use futures::FutureExt;
use pagehop_base::Result;
use pagehop_reader::{Planner, Window};
use pagehop_storage::{Request, Wanted};

use crate::driver::Driver;

/// Indexes are small, so their gaps are not counted against the scan's memory.
const GAP_ALLOWANCE: u64 = 1 << 20;

pub(super) struct Planning {
    pub(super) planner: Planner,
    driver: Driver,
    /// The bloom filters and page indexes that the planner waits for.
    requests: Vec<Request>,
}

impl Planning {
    pub(super) fn new(planner: Planner, driver: Driver) -> Self {
        Self { planner, driver, requests: Vec::new() }
    }

    /// The next window. If it is pending, its indexes are on their way.
    pub(super) fn poll(&mut self) -> Poll<Result<Option<Window>>> {
        loop {
            let Some(arrived) = self.wait_for_indexes().now_or_never() else { return Poll::Pending };
            arrived?;
            let Driver { object, account, fetched, .. } = &mut self.driver;
            let progress = self.planner.next_window(fetched);
            let wanted = Wanted { reusable: fetched.take_missing_as_noted(), ..Wanted::default() };
            if progress.is_ready() {
                return progress;
            }
            assert!(!wanted.reusable.is_empty(), "a pending planner names the bytes that it waits for");
            self.requests = object.request(&wanted, &[], GAP_ALLOWANCE, account);
        }
    }

    /// Waits for what has been requested.
    pub(super) async fn wait_for_indexes(&mut self) -> Result<()> {
        Request::supply(&self.requests, self.requests.len(), &mut self.driver.fetched).await?;
        self.requests.clear();
        Ok(())
    }
}
