//! pagehop's metrics, as `EXPLAIN ANALYZE` shows them.

use datafusion::physical_plan::metrics::{
    BaselineMetrics, Count, ExecutionPlanMetricsSet, Gauge, MetricBuilder, MetricType,
};
use pagehop::{Metrics, SkipReason, Skipped};

type Reading = fn(&Metrics) -> u64;

const COUNTERS: [(&str, Reading); 8] = [
    ("bytes_read", |metrics| metrics.bytes_read),
    ("requests", |metrics| metrics.requests),
    ("retries", |metrics| metrics.retries),
    ("row_groups_read", |metrics| metrics.row_groups_read),
    ("row_groups_skipped", |metrics| within_share(&metrics.row_groups_skipped)),
    ("pages_read", |metrics| metrics.pages_read),
    ("pages_skipped", |metrics| within_share(&metrics.pages_skipped)),
    ("rows_deleted", |metrics| metrics.rows_skipped.by(SkipReason::Deletes)),
];

/// What lies outside one share is read by another, and so is not skipped.
fn within_share(skipped: &Skipped) -> u64 {
    skipped.total() - skipped.by(SkipReason::Ranges)
}

/// One partition's metrics.
pub(super) struct Meter {
    pub(super) baseline: BaselineMetrics,
    pub(super) rows_dropped_by_joins: Count,
    pub(super) memory_reserved: Gauge,
    counters: [Count; COUNTERS.len()],
    /// How much of the current share's work the counters have.
    counted: Metrics,
}

impl Meter {
    pub(super) fn new(set: &ExecutionPlanMetricsSet, partition: usize) -> Self {
        let builder = || MetricBuilder::new(set).with_type(MetricType::Summary);
        Self {
            baseline: BaselineMetrics::new(set, partition),
            rows_dropped_by_joins: builder().counter("rows_dropped_by_joins", partition),
            memory_reserved: builder().bytes_gauge("memory_reserved", partition),
            counters: COUNTERS.map(|(name, _)| match name {
                "bytes_read" => builder().bytes_counter(name, partition),
                _ => builder().counter(name, partition),
            }),
            counted: Metrics::default(),
        }
    }

    pub(super) fn start_share(&mut self) {
        self.counted = Metrics::default();
    }

    /// Called after each batch, since a partition may be dropped at any time.
    pub(super) fn catch_up(&mut self, metrics: Metrics) {
        for (counter, (_, read)) in self.counters.iter().zip(COUNTERS) {
            counter.add(read(&metrics).saturating_sub(read(&self.counted)) as usize);
        }
        self.counted = metrics;
    }
}
