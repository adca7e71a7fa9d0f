//! One scan of one file.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arrow_schema::SchemaRef;
use pagehop_base::{Budget, CacheAccount, FileCache, Result, SharedMetrics, SkipReason};
use pagehop_row_ranges::RowSelection;

use crate::cache::ScanCache;
use crate::{Binding, FileMetadata};

/// Gives the latest filter that has been added to a running scan, the same `Arc` until that changes.
///
/// The binding returns what the scan's own does, and tests no other column.
pub type Tightening = Box<dyn Fn() -> Result<Option<Arc<Binding>>> + Send + Sync>;

/// A binding applied to some rows of one file. Planners and readers on any thread share it.
pub struct Scan {
    pub(crate) file: Arc<FileMetadata>,
    pub(crate) binding: Arc<Binding>,
    pub(crate) rows: RowSelection,
    pub(crate) cache: Option<ScanCache>,
    pub(crate) is_reversed: bool,
    tightening: Option<Tightening>,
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
        /// A thread gets a row group, or at least this many rows. Fewer would not pay for starting it.
        const MIN_ROWS_PER_THREAD: u64 = 1024;
        /// A bound for a caller who asks for an absurd number.
        const MAX_THREADS: u64 = 1024;
        let useful_threads = (file.row_count() / MIN_ROWS_PER_THREAD).max(file.group_count() as u64);
        budget.threads = budget.threads.min(useful_threads.clamp(1, MAX_THREADS) as usize);
        Self {
            file,
            binding,
            rows,
            cache: None,
            is_reversed: false,
            tightening: None,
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

    /// With `is_reversed`, the last row comes first. `tightening` is asked before each window.
    #[must_use]
    pub fn steered(self, is_reversed: bool, tightening: Option<Tightening>) -> Self {
        Self { is_reversed, tightening, ..self }
    }

    /// Whether the last row comes first.
    pub fn is_reversed(&self) -> bool {
        self.is_reversed
    }

    /// Whether it may be tightened, or goes backwards. Either way it is likely to want few of its rows.
    pub(crate) fn is_steered(&self) -> bool {
        self.is_reversed || self.may_tighten()
    }

    pub(crate) fn may_tighten(&self) -> bool {
        self.tightening.is_some()
    }

    /// The filter that rows must pass besides the binding's own, as of now.
    pub(crate) fn tightened(&self) -> Result<Option<Arc<Binding>>> {
        let Some(tightening) = &self.tightening else { return Ok(None) };
        let binding = tightening()?;
        debug_assert!(binding.iter().all(|binding| binding.columns.len() == self.binding.output_columns));
        Ok(binding)
    }

    /// A scan of the whole file with another binding, whose work is counted nowhere.
    pub(crate) fn with_binding(&self, binding: Arc<Binding>) -> Self {
        let scan = Self::new(self.file.clone(), binding, RowSelection::default(), None, self.budget);
        Self { cache: self.cache.clone(), ..scan }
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

    /// Whether its plan cannot tell at which row it ends, as when it has both a limit and a filter.
    pub fn may_end_anywhere(&self) -> bool {
        self.may_tighten() || (self.limit.is_some() && (self.is_reversed || !self.binding.stages.is_empty()))
    }
}
