//! What all the reading of one scan shares.

use pagehop_base::{Budget, SharedMetrics};
use pagehop_storage::Files;

use crate::Meter;

/// Where a scan, or one of its parts, gets its bytes, where it counts its work, and what it may use.
#[derive(Clone, Debug)]
pub struct ScanContext {
    /// The storage, which counts the traffic.
    pub files: Files,
    /// All other counts.
    pub metrics: SharedMetrics,
    /// This part's share of the resources.
    pub budget: Budget,
    /// The whole scan's limit. With one, the scan may end at any file, so little is begun ahead.
    pub limit: Option<u64>,
}

impl ScanContext {
    /// The context of a whole scan.
    pub fn new(files: Files, budget: Budget, limit: Option<u64>) -> Self {
        Self { files, metrics: SharedMetrics::default(), budget, limit }
    }

    /// The context for each of `parts` that run at once.
    #[must_use]
    pub fn divided(&self, parts: usize) -> Self {
        Self { budget: self.budget.divided(parts), ..self.clone() }
    }

    /// The same, with all decoding on the thread that polls.
    #[must_use]
    pub fn on_one_thread(mut self) -> Self {
        self.budget.threads = 1;
        self
    }

    /// Where the scan's metrics are read.
    pub fn meter(&self) -> Meter {
        Meter { metrics: self.metrics.clone(), account: self.files.account().clone() }
    }
}
