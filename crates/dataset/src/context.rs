//! What all the reading of one scan shares.

use pagehop_base::{Budget, SharedMetrics};
use pagehop_storage::Files;

use crate::{Host, Meter, Steering};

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
    /// What the engine has lent.
    pub host: Host,
    /// For the files whose rows are returned as they are read. The passes of a merge must not be steered.
    pub steering: Steering,
}

impl ScanContext {
    /// The context of a whole scan.
    pub fn new(files: Files, budget: Budget, limit: Option<u64>) -> Self {
        Self {
            files,
            metrics: SharedMetrics::default(),
            budget,
            limit,
            host: Host::default(),
            steering: Steering::default(),
        }
    }

    /// The same, for a new scan on `host`.
    #[must_use]
    pub fn hosted_by(self, host: &Host) -> Self {
        Self { host: host.for_new_scan(), ..self }
    }

    /// The same with other steering.
    #[must_use]
    pub fn steered_by(self, steering: &Steering) -> Self {
        Self { steering: steering.clone(), ..self }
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
        Meter {
            metrics: self.metrics.clone(),
            account: self.files.account().clone(),
            host: self.host.clone(),
        }
    }
}
