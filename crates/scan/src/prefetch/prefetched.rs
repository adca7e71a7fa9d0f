use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pagehop_storage::{Account, Object, Request};

use super::walk::ReadAhead;

/// The requests that one window keeps alive.
#[derive(Clone, Default)]
pub(crate) struct Prefetched {
    pub(super) requests: Vec<Request>,
    /// Shared by the windows of a row group.
    pub(super) walks: Option<Arc<Mutex<Vec<ReadAhead>>>>,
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
        for walk in self.walks().iter_mut().flat_map(|walks| walks.iter_mut()) {
            walk.follow(missing, object, account);
            found.extend(overlapping(&walk.requests, missing));
        }
        found
    }

    pub(super) fn walks(&self) -> Option<MutexGuard<'_, Vec<ReadAhead>>> {
        Some(self.walks.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

pub(super) fn overlapping(requests: &[Request], ranges: &[Range<u64>]) -> Vec<Request> {
    requests.iter().filter(|request| request.overlaps(ranges)).cloned().collect()
}
