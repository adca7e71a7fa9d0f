//! The requests that one window keeps alive.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pagehop_storage::{Account, Object, Request};

use super::read_ahead::ReadAhead;

#[derive(Clone, Default)]
pub(crate) struct Prefetched {
    pub(super) requests: Vec<Request>,
    /// For the chunks that are read in sequence. The windows of a row group share them.
    pub(super) read_aheads: Option<Arc<Mutex<Vec<ReadAhead>>>>,
}

impl Prefetched {
    /// The requests that have some of `missing`.
    pub(crate) fn requests_for(
        &self,
        missing: &[Range<u64>],
        object: &Object,
        account: &Arc<Account>,
    ) -> Vec<Request> {
        let mut found = overlapping(&self.requests, missing);
        if let Some(mut read_aheads) = self.lock_read_aheads() {
            for read_ahead in read_aheads.iter_mut() {
                read_ahead.follow(missing, object, account);
                found.extend(overlapping(&read_ahead.requests, missing));
            }
        }
        found
    }

    pub(super) fn lock_read_aheads(&self) -> Option<MutexGuard<'_, Vec<ReadAhead>>> {
        Some(self.read_aheads.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

pub(super) fn overlapping(requests: &[Request], ranges: &[Range<u64>]) -> Vec<Request> {
    requests.iter().filter(|request| request.overlaps(ranges)).cloned().collect()
}
