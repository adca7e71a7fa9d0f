//! One range of bytes that has been asked for, shared by all who wait for it.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use futures::future::{BoxFuture, Shared};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use pagehop_base::{Charge, Fetched, SharedBytes};

use crate::Account;

/// Bytes that are on their way or have arrived. Dropping the last clone stops the transfer and frees them.
#[derive(Clone)]
pub struct Request(Arc<Transfer>);

struct Transfer {
    range: Range<u64>,
    outcome: Shared<BoxFuture<'static, Result<SharedBytes, Arc<io::Error>>>>,
    account: Arc<Account>,
    _charge: Charge,
}

impl Request {
    pub(crate) fn new(
        range: Range<u64>,
        account: &Arc<Account>,
        bytes: impl Future<Output = io::Result<SharedBytes>> + Send + 'static,
    ) -> Self {
        account.hold(range.end - range.start);
        let outcome = bytes.map(|outcome| outcome.map_err(Arc::new)).boxed().shared();
        let charge = Charge::new(range.end - range.start);
        Self(Arc::new(Transfer { range, outcome, account: account.clone(), _charge: charge }))
    }

    /// Which of the file's bytes they are.
    pub fn range(&self) -> &Range<u64> {
        &self.0.range
    }

    /// Whether it has some of `ranges`, which must be sorted and disjoint.
    pub fn overlaps(&self, ranges: &[Range<u64>]) -> bool {
        let ranges_before = ranges.partition_point(|range| range.end <= self.range().start);
        ranges.get(ranges_before).is_some_and(|range| range.start < self.range().end)
    }

    /// Waits for the bytes. An error names the range.
    pub async fn bytes(&self) -> io::Result<SharedBytes> {
        let name_range = |error: Arc<io::Error>| {
            io::Error::new(error.kind(), format!("cannot read bytes {:?}: {error}", self.range()))
        };
        self.0.outcome.clone().await.map_err(name_range)
    }

    /// Waits until `at_least` so many of `requests` have arrived, and supplies all that have.
    pub async fn supply(requests: &[Self], mut at_least: usize, fetched: &mut Fetched) -> io::Result<()> {
        let arrivals =
            requests.iter().map(|request| request.bytes().map(|bytes| (request.range().start, bytes)));
        let mut arrivals = FuturesUnordered::from_iter(arrivals).ready_chunks(requests.len().max(1));
        while at_least > 0
            && let Some(arrived) = arrivals.next().await
        {
            at_least = at_least.saturating_sub(arrived.len());
            for (offset, bytes) in arrived {
                fetched.supply(offset, bytes?);
            }
        }
        Ok(())
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        self.account.release(self.range.end - self.range.start);
    }
}
