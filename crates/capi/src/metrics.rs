//! A scan's metrics as a C struct.

use pagehop::{Metrics, SkipReason};

use crate::growable::Growable;

/// The work that a scan has done and avoided. The counts of skips are complete once it has ended.
#[repr(C)]
pub struct PagehopMetrics {
    size: usize,
    /// Rows returned.
    rows: u64,
    /// It includes the footer if this scan was the first on its file.
    bytes_read: u64,
    requests: u64,
    /// Requests that repeated a failed one.
    retries: u64,
    /// The most bytes at one time that were requested from a store and not yet let go of.
    peak_fetched_bytes: u64,
    /// Data files of a table that were opened.
    files_read: u64,
    /// Lost or corrupt data files that were passed over because a table's options say so.
    files_ignored: u64,
    row_groups_read: u64,
    row_groups_skipped: u64,
    /// Data pages, from their file or from the cache.
    pages_read: u64,
    pages_skipped: u64,
    dictionaries_read: u64,
    cache_hits: u64,
    cache_misses: u64,
    /// Column chunks read in sequence because their offset index contradicts itself.
    indexes_rejected: u64,
    /// How far the scan has come, in stored rows.
    rows_passed: u64,
    /// Rows not returned. The fields below divide them by reason.
    rows_skipped: u64,
    rows_skipped_by_ranges: u64,
    rows_skipped_by_statistics: u64,
    rows_skipped_by_bloom_filter: u64,
    rows_skipped_by_page_index: u64,
    rows_skipped_by_deletes: u64,
    rows_skipped_by_filter: u64,
    rows_skipped_by_limit: u64,
    rows_skipped_by_file_index: u64,
    rows_skipped_by_merge: u64,
}

// SAFETY: it begins with its size, and the other fields are words that may be zero.
unsafe impl Growable for PagehopMetrics {
    const NAME: &str = "PagehopMetrics";
}

impl From<&Metrics> for PagehopMetrics {
    fn from(metrics: &Metrics) -> Self {
        let rows_skipped = &metrics.rows_skipped;
        Self {
            size: size_of::<Self>(),
            rows: metrics.rows,
            bytes_read: metrics.bytes_read,
            requests: metrics.requests,
            retries: metrics.retries,
            peak_fetched_bytes: metrics.peak_fetched_bytes,
            files_read: metrics.files_read,
            files_ignored: metrics.files_ignored,
            row_groups_read: metrics.row_groups_read,
            row_groups_skipped: metrics.row_groups_skipped.total(),
            pages_read: metrics.pages_read,
            pages_skipped: metrics.pages_skipped.total(),
            dictionaries_read: metrics.dictionaries_read,
            cache_hits: metrics.cache_hits,
            cache_misses: metrics.cache_misses,
            indexes_rejected: metrics.indexes_rejected,
            rows_passed: metrics.rows_passed,
            rows_skipped: rows_skipped.total(),
            rows_skipped_by_ranges: rows_skipped.by(SkipReason::Ranges),
            rows_skipped_by_statistics: rows_skipped.by(SkipReason::Statistics),
            rows_skipped_by_bloom_filter: rows_skipped.by(SkipReason::BloomFilter),
            rows_skipped_by_page_index: rows_skipped.by(SkipReason::PageIndex),
            rows_skipped_by_deletes: rows_skipped.by(SkipReason::Deletes),
            rows_skipped_by_filter: rows_skipped.by(SkipReason::Filter),
            rows_skipped_by_limit: rows_skipped.by(SkipReason::Limit),
            rows_skipped_by_file_index: rows_skipped.by(SkipReason::FileIndex),
            rows_skipped_by_merge: rows_skipped.by(SkipReason::Merge),
        }
    }
}
