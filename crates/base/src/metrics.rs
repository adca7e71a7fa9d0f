use std::sync::{Arc, Mutex, PoisonError};

use crate::SkipReason;

/// The work that a scan has done and avoided.
///
/// Skips are added as each row group is left behind, so they are complete once the scan has ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metrics {
    /// Rows returned.
    pub rows: u64,
    /// Bytes read, the footer included if this scan was the first on its file.
    pub bytes_read: u64,
    /// Reads and other requests made, counted in the same way. Both include gaps and failed attempts.
    pub requests: u64,
    /// Those of the requests that repeated a failed one.
    pub retries: u64,
    /// The most bytes at one time that were requested from an object store and not yet let go of.
    pub peak_fetched_bytes: u64,
    /// Data files of a table or dataset that were opened. A merge may open one several times, and counts its pages anew.
    pub files_read: u64,
    /// Lost or corrupt data files that were passed over, in whole or in part, because a table's options say so.
    pub files_ignored: u64,
    /// Row groups in which some row had to be looked at.
    pub row_groups_read: u64,
    /// Row groups ruled out whole.
    pub row_groups_skipped: Skipped,
    /// Data pages read, from their file or from the cache.
    pub pages_read: u64,
    /// Data pages of the columns in use that were not, as far as the file tells how many it has.
    pub pages_skipped: Skipped,
    /// Dictionary pages read, likewise.
    pub dictionaries_read: u64,
    /// Data and dictionary pages that came from the storage's cache, and answers to keys that a lookup found there.
    pub cache_hits: u64,
    /// Pages that were sought there and had to be fetched. Both stay zero where no cache is in use.
    pub cache_misses: u64,
    /// Rows not returned.
    pub rows_skipped: Skipped,
    /// Column chunks read in sequence because their offset index contradicts itself.
    pub indexes_rejected: u64,
    /// How far into the file or table the scan has come, in stored rows.
    pub rows_passed: u64,
}

/// A count for each [`SkipReason`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Skipped([u64; SkipReason::ALL.len()]);

impl Skipped {
    /// The count for one reason.
    pub fn by(&self, reason: SkipReason) -> u64 {
        self.0[reason as usize]
    }

    /// The count for all reasons together.
    pub fn total(&self) -> u64 {
        self.0.iter().fold(0, |total, &count| total.saturating_add(count))
    }

    #[doc(hidden)]
    pub fn add(&mut self, reason: SkipReason, count: u64) {
        self.0[reason as usize] = self.by(reason).saturating_add(count);
    }
}

/// One scan's [`Metrics`], for all who work on it.
#[derive(Clone, Debug, Default)]
pub struct SharedMetrics(Arc<Mutex<Metrics>>);

impl SharedMetrics {
    /// Adds the work on one file of many, but not its rows, which may yet be merged or dropped.
    ///
    /// Whoever reads a file in several passes counts some of its skipped rows itself, so as to count them
    /// once. It names those reasons in `except_rows`.
    pub fn add_file(&self, file: &Metrics, except_rows: &[SkipReason]) {
        self.with(|all| {
            all.files_read += 1;
            all.row_groups_read += file.row_groups_read;
            all.pages_read += file.pages_read;
            all.dictionaries_read += file.dictionaries_read;
            all.indexes_rejected += file.indexes_rejected;
            for &reason in SkipReason::ALL {
                all.row_groups_skipped.add(reason, file.row_groups_skipped.by(reason));
                all.pages_skipped.add(reason, file.pages_skipped.by(reason));
                if !except_rows.contains(&reason) {
                    all.rows_skipped.add(reason, file.rows_skipped.by(reason));
                }
            }
        });
    }

    /// Reads or changes the metrics.
    pub fn with<T>(&self, access: impl FnOnce(&mut Metrics) -> T) -> T {
        access(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
