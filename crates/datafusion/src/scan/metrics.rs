//! pagehop's metrics, as `EXPLAIN ANALYZE` shows them.

use datafusion::physical_plan::metrics::{
    BaselineMetrics, Count, ExecutionPlanMetricsSet, Gauge, MetricBuilder, MetricType,
};
use pagehop::{Metrics, SkipReason, Skipped};

type ReadCounter = fn(&Metrics) -> u64;

/// Each counter's name in DataFusion, and where its value comes from.
const COUNTERS: [(&str, ReadCounter); 14] = [
    ("bytes_read", |metrics| metrics.bytes_read),
    ("requests", |metrics| metrics.requests),
    ("retries", |metrics| metrics.retries),
    ("files_read", |metrics| metrics.files_read),
    ("files_ignored", |metrics| metrics.files_ignored),
    ("row_groups_read", |metrics| metrics.row_groups_read),
    ("row_groups_skipped", |metrics| skipped_within_split(&metrics.row_groups_skipped)),
    ("pages_read", |metrics| metrics.pages_read),
    ("pages_skipped", |metrics| skipped_within_split(&metrics.pages_skipped)),
    ("cache_hits", |metrics| metrics.cache_hits),
    ("cache_misses", |metrics| metrics.cache_misses),
    ("rows_deleted", |metrics| metrics.rows_skipped.by(SkipReason::Deletes)),
    ("rows_superseded", |metrics| metrics.rows_skipped.by(SkipReason::Merge)),
    ("rows_skipped_by_file_index", |metrics| metrics.rows_skipped.by(SkipReason::FileIndex)),
];

/// What lies outside one split's rows is read by another, and so is not skipped.
fn skipped_within_split(skipped: &Skipped) -> u64 {
    skipped.total() - skipped.by(SkipReason::Ranges)
}

pub(super) struct PartitionMetrics {
    pub(super) baseline: BaselineMetrics,
    pub(super) rows_dropped_by_joins: Count,
    pub(super) memory_reserved: Gauge,
    counters: [Count; COUNTERS.len()],
    /// How much of the current split's work is in the counters already.
    counted: Metrics,
}

impl PartitionMetrics {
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

    pub(super) fn start_split(&mut self) {
        self.counted = Metrics::default();
    }

    /// Takes the current split's metrics. Called after each batch, since a partition may be dropped at
    /// any time.
    pub(super) fn update(&mut self, latest: Metrics) {
        for (counter, (_, read)) in self.counters.iter().zip(COUNTERS) {
            let added = read(&latest).saturating_sub(read(&self.counted));
            counter.add(added as usize);
        }
        self.counted = latest;
    }
}
