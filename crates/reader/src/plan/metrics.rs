//! Counting the rows, pages and row groups that were skipped, each under its reason.

use pagehop_base::{Metrics, SkipReason};
use pagehop_read_plan::PageLocations;

use super::{ChunkPlan, GroupPlan};
use crate::Scan;

/// Only when no window is left is it known which of the planned pages were never needed.
impl Drop for GroupPlan {
    fn drop(&mut self) {
        self.scan.metrics().with(|metrics| self.count_skips(metrics));
    }
}

impl GroupPlan {
    fn count_skips(&self, metrics: &mut Metrics) {
        for (reason, rows) in self.selection.skipped_rows() {
            metrics.rows_skipped.add(reason, rows);
        }
        for (column, chunk) in self.chunks.iter().enumerate() {
            match &chunk.locations {
                Some(locations) => self.count_indexed_pages(column, locations, metrics),
                None => self.count_sequential_pages(chunk, metrics),
            }
        }
        let Some(reason) = self.selection.skip_reason(self.selection.group()) else {
            metrics.row_groups_read += 1;
            return;
        };
        metrics.row_groups_skipped.add(reason, 1);
        if self.chunks.is_empty() {
            metrics.pages_skipped.add(reason, claimed_pages(&self.scan, self.index));
        }
    }

    fn count_indexed_pages(&self, column: usize, locations: &PageLocations, metrics: &mut Metrics) {
        for (reason, pages) in self.selection.narrowed_by(|rows| locations.overlapping(rows).count() as u64) {
            metrics.pages_skipped.add(reason, pages);
        }
        let fetched = self.chunks[column].fetched_pages();
        for page in locations.overlapping(self.selection.ranges()) {
            if page.ordinal < fetched.len() && fetched.get(page.ordinal) {
                continue;
            }
            let reason = match self.skip_reason(column, page.rows.clone()) {
                Some(reason) => reason,
                None if self.is_tightened_away(page.rows.clone()) => SkipReason::PageIndex,
                None if self.has_reached(page.rows.clone()) => SkipReason::Filter,
                None => SkipReason::Limit,
            };
            metrics.pages_skipped.add(reason, 1);
        }
    }

    /// Nothing tells which rows these pages hold, so they all get the reason that skipped the most rows.
    fn count_sequential_pages(&self, chunk: &ChunkPlan, metrics: &mut Metrics) {
        let fetched = chunk.fetched_pages();
        let pages = fetched.len().max(chunk.layout.page_counts.map_or(0, |counts| counts.all));
        let reason = match self.selection.skipped_rows().max_by_key(|(_, rows)| *rows) {
            Some((reason, 1..)) => reason,
            _ if self.scan.binding.stages.is_empty() && !self.scan.may_tighten() => SkipReason::Limit,
            _ => SkipReason::Filter,
        };
        metrics.pages_skipped.add(reason, (pages - fetched.count()) as u64);
    }
}

/// How many data pages the footer says that the scan's columns have in a row group.
pub(super) fn claimed_pages(scan: &Scan, group: usize) -> u64 {
    scan.binding.columns.iter().map(|column| scan.file.data_pages(group, column.stored.index)).sum()
}
