//! The metrics of a scan's latest pass, which any thread may ask for while it runs.

use std::process;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pagehop::{Batches, Metrics};
use pyo3::prelude::*;

type ReadMetrics = Box<dyn Fn() -> Metrics + Send>;

/// Clones watch the same scan.
#[derive(Clone, Default)]
pub(crate) struct LatestPass(Arc<Mutex<Pass>>);

/// One pass. It may be several scans, one after another.
#[derive(Default)]
struct Pass {
    /// The process that started it.
    process: u32,
    number: u64,
    earlier_scans: Counts,
    running: Option<ReadMetrics>,
    has_ended: bool,
}

/// How a pass reports on itself. Once a later one has begun, its reports are dropped.
#[derive(Clone)]
pub(crate) struct Reporter {
    latest: LatestPass,
    number: u64,
}

impl Reporter {
    /// The pass goes on with this scan.
    pub(crate) fn watch(&self, batches: &Batches) {
        let mut pass = self.latest.lock();
        if pass.number == self.number {
            pass.earlier_scans = pass.counts();
            pass.running = Some(Box::new(batches.watch_metrics()));
        }
    }

    pub(crate) fn end(&self) {
        let mut pass = self.latest.lock();
        pass.has_ended |= pass.number == self.number;
    }
}

impl LatestPass {
    /// Forgets the earlier passes.
    pub(crate) fn begin(&self) -> Reporter {
        let mut pass = self.lock();
        let number = pass.number + 1;
        *pass = Pass { process: process::id(), number, ..Pass::default() };
        Reporter { latest: self.clone(), number }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.lock().has_ended
    }

    pub(crate) fn counts(&self) -> Counts {
        self.lock().counts()
    }

    fn lock(&self) -> MutexGuard<'_, Pass> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pass {
    fn counts(&self) -> Counts {
        // After a fork, the lock on the metrics of the parent's pass may be held for good.
        if self.process != process::id() {
            return Counts::default();
        }
        let mut counts = self.earlier_scans;
        if let Some(read_metrics) = &self.running {
            counts.add(&read_metrics());
        }
        counts
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub(crate) shown: ShownCounts,
    /// The rows returned or skipped. The scan's own `rows_passed` counts those that are only planned too.
    pub(crate) rows_done: u64,
}

/// Becomes the `dict` that is a scan's `metrics`.
#[derive(Clone, Copy, Default, IntoPyObject)]
pub(crate) struct ShownCounts {
    rows: u64,
    bytes_read: u64,
    requests: u64,
    retries: u64,
    files_read: u64,
    files_ignored: u64,
    row_groups_read: u64,
    row_groups_skipped: u64,
    pages_read: u64,
    pages_skipped: u64,
    cache_hits: u64,
    cache_misses: u64,
}

impl Counts {
    fn add(&mut self, metrics: &Metrics) {
        self.rows_done += metrics.rows + metrics.rows_skipped.total();
        let shown = &mut self.shown;
        shown.rows += metrics.rows;
        shown.bytes_read += metrics.bytes_read;
        shown.requests += metrics.requests;
        shown.retries += metrics.retries;
        shown.files_read += metrics.files_read;
        shown.files_ignored += metrics.files_ignored;
        shown.row_groups_read += metrics.row_groups_read;
        shown.row_groups_skipped += metrics.row_groups_skipped.total();
        shown.pages_read += metrics.pages_read;
        shown.pages_skipped += metrics.pages_skipped.total();
        shown.cache_hits += metrics.cache_hits;
        shown.cache_misses += metrics.cache_misses;
    }
}
