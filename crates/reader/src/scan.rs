//! One scan of one file.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arrow_schema::SchemaRef;
use pagehop_base::{Budget, CacheAccount, FileCache, SharedMetrics, SkipReason};
use pagehop_row_ranges::RowSelection;

use crate::cache::ScanCache;
use crate::{Binding, FileMetadata};

/// A binding applied to some rows of one file. Planners and readers on any thread share it.
pub struct Scan {
    pub(crate) file: Arc<FileMetadata>,
    pub(crate) binding: Arc<Binding>,
    pub(crate) rows: RowSelection,
    pub(crate) cache: Option<ScanCache>,
    limit: Option<u64>,
    budget: Budget,
    metrics: SharedMetrics,
    /// How many rows the filter has been run on, and how many of them passed.
    pub(crate) tested_rows: AtomicU64,
    pub(crate) passed_rows: AtomicU64,
}

impl Scan {
    /// `binding` must have been made for a file with the same [schema](FileMetadata::stored_schema).
    pub fn new(
        file: Arc<FileMetadata>,
        binding: Arc<Binding>,
        rows: RowSelection,
        limit: Option<u64>,
        mut budget: Budget,
    ) -> Self {
        const MIN_ROWS_PER_THREAD: u64 = 1024;
        const MAX_THREADS: u64 = 1024;
        let useful_threads = (file.row_count() / MIN_ROWS_PER_THREAD).max(file.group_count() as u64);
        budget.threads = budget.threads.min(useful_threads.clamp(1, MAX_THREADS) as usize);
        Self {
            file,
            binding,
            rows,
            cache: None,
            limit,
            budget,
            metrics: SharedMetrics::default(),
            tested_rows: AtomicU64::new(0),
            passed_rows: AtomicU64::new(0),
        }
    }

    /// Takes pages and indexes from the file's `cache`, and adds to it. A scan that does not believe indexes
    /// reads the file itself.
    #[must_use]
    pub fn with_cache(mut self, cache: FileCache, account: Arc<CacheAccount>) -> Self {
        if self.binding.use_indexes {
            self.cache = Some(ScanCache { file: cache, account });
        }
        self
    }

    /// The schema of the batches.
    pub fn schema(&self) -> &SchemaRef {
        self.binding.schema()
    }

    /// What has been done so far. The driver adds the rows returned and the reads made.
    pub fn metrics(&self) -> &SharedMetrics {
        &self.metrics
    }

    /// Completes the metrics once all planners and readers are gone: any row not yet counted was beyond the limit.
    pub fn finish(&self) {
        self.metrics.with(|metrics| {
            metrics.rows_passed = self.file.row_count();
            let unreached = metrics.rows_passed.saturating_sub(metrics.rows + metrics.rows_skipped.total());
            metrics.rows_skipped.add(SkipReason::Limit, unreached);
        });
    }

    /// What the scan may use.
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// How many threads are to decode: those of the budget, unless the file cannot occupy them.
    pub fn threads(&self) -> usize {
        self.budget.threads
    }

    /// The most rows to return.
    pub fn limit(&self) -> u64 {
        self.limit.unwrap_or(u64::MAX)
    }

    /// Whether it has both a limit and a filter, so that nobody can tell beforehand at which row it ends.
    pub fn may_end_anywhere(&self) -> bool {
        self.limit.is_some() && !self.binding.stages.is_empty()
    }
}
