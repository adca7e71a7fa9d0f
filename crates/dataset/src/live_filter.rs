//! A filter that changes while scans run.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pagehop_base::Result;
use pagehop_predicate::Predicate;

/// Tightens the running scans whose [options](crate::ScanOptions::live_filter) have it or a clone of it.
///
/// It is for what an engine learns late: a join's keys, or the bound of a top-k. A scan takes a change up at its
/// next window of rows, and skips row groups and pages by it. Rows that were under way still come, so the engine
/// checks rows itself as well.
///
/// It may test only columns that the scan returns. A scan that cannot bind it fails at its next batch.
#[derive(Clone, Debug, Default)]
pub struct LiveFilter(Arc<Mutex<Option<Arc<Predicate>>>>);

impl LiveFilter {
    /// One that every row passes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Has rows pass `predicate` as well as all that was given before.
    pub fn tighten(&self, predicate: Predicate) {
        let mut current = self.lock();
        let whole = match current.take() {
            Some(earlier) => Arc::unwrap_or_clone(earlier).and(predicate),
            None => predicate,
        };
        *current = Some(Arc::new(whole));
    }

    /// Puts `predicate` in the place of all that was given before, as suits a bound that keeps moving. Rows that
    /// have been skipped do not come back.
    pub fn replace(&self, predicate: Predicate) {
        *self.lock() = Some(Arc::new(predicate));
    }

    fn lock(&self) -> MutexGuard<'_, Option<Arc<Predicate>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What has been made of a live filter's latest predicate, so that it is made once for each.
pub struct Latest<T>(Mutex<Option<(Arc<Predicate>, Arc<T>)>>);

impl<T> Default for Latest<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Latest<T> {
    /// `None` while every row passes.
    pub fn of(
        &self,
        filter: &LiveFilter,
        make: impl FnOnce(&Predicate) -> Result<T>,
    ) -> Result<Option<Arc<T>>> {
        let mut made = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(predicate) = filter.lock().clone() else { return Ok(None) };
        if let Some((known, value)) = &*made
            && Arc::ptr_eq(known, &predicate)
        {
            return Ok(Some(value.clone()));
        }
        let value = Arc::new(make(&predicate).map_err(|error| error.within("in the live filter"))?);
        *made = Some((predicate, value.clone()));
        Ok(Some(value))
    }
}

/// How an engine steers a scan towards the rows that it wants first.
#[derive(Clone, Debug, Default)]
pub struct Steering {
    /// What it may add to the filter.
    pub live_filter: Option<LiveFilter>,
    /// Whether the last row comes first.
    pub is_reversed: bool,
}

impl Steering {
    /// Whether a plan can tell from which files a limit is going to take its rows.
    pub(crate) fn lets_limit_be_planned(&self) -> bool {
        self.live_filter.is_none() && !self.is_reversed
    }
}
