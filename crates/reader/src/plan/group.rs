//! The plan of one row group, which all its windows share.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use pagehop_base::{Metrics, SkipReason};
use pagehop_read_plan::PageLocations;
use pagehop_row_ranges::{GroupRow, RowRanges, Selection};

use super::ChunkPlan;
use crate::binding::{ScanColumn, Stage};
use crate::file::ChunkLayout;
use crate::{FileMetadata, Scan};

/// Long enough for few reads and little upkeep, and short enough to spread over threads.
const WINDOW_ROWS: u64 = 96 << 10;
/// Wide rows make windows shorter, which bounds what waits in the queue between threads.
const WINDOW_BYTES: u64 = 12 << 20;
/// How much longer a window may get in order to end where a page does.
const MAX_WINDOW_STRETCH: u64 = 4;

pub(crate) struct GroupPlan {
    pub(crate) scan: Arc<Scan>,
    pub(crate) index: usize,
    pub(crate) selection: Selection,
    /// For each stage of the filter, the rows known to pass it.
    pub(crate) certain: Vec<RowRanges>,
    /// For each of the scan's columns. Empty if the footer alone ruled the row group out.
    pub(crate) chunks: Vec<ChunkPlan>,
    pub(crate) batch_rows: usize,
    window_rows: u64,
    window_bytes: u64,
    /// The largest chunk with an index, on whose page edges windows end.
    pacemaker: Option<usize>,
    /// No row from this one on has been looked at.
    reached: AtomicU64,
    is_decided: OnceLock<bool>,
}

impl GroupPlan {
    pub(super) fn new(
        scan: Arc<Scan>,
        index: usize,
        selection: Selection,
        certain: Vec<RowRanges>,
        chunks: impl Iterator<Item = (ChunkLayout, Option<PageLocations>)>,
    ) -> Self {
        let chunks: Vec<_> =
            chunks.map(|(layout, locations)| ChunkPlan::new(layout, locations, &selection)).collect();
        let decoded_len = |(chunk, column): (&ChunkPlan, &ScanColumn)| {
            let leaf = &column.stored.leaf;
            let width = leaf.data_type.primitive_width().or(leaf.physical.width()).unwrap_or(16);
            u128::from(chunk.layout.uncompressed_len) + u128::from(chunk.layout.entries) * width as u128
        };
        let bytes = chunks.iter().zip(&scan.binding.columns).map(decoded_len).sum::<u128>();
        let rows_in = |budget: u64| {
            (u128::from(budget) * u128::from(selection.group().end.0) / bytes.max(1)).clamp(1, 1 << 30) as u64
        };
        let budget = scan.budget();
        let batch_rows = budget.batch_rows.min(rows_in(budget.batch_bytes()) as usize);
        // Each thread's window and those that wait share the queue.
        let share = budget.queue_bytes() / (scan.threads() as u64 + 2);
        let window_bytes = WINDOW_BYTES.min(share);
        let window_rows = rows_in(window_bytes).min(WINDOW_ROWS).max(batch_rows as u64);
        let indexed = (0..chunks.len()).filter(|&column| chunks[column].locations.is_some());
        let pacemaker = indexed.max_by_key(|&column| chunks[column].layout.uncompressed_len);
        let (reached, is_decided) = Default::default();
        Self {
            scan,
            index,
            selection,
            certain,
            chunks,
            batch_rows,
            window_rows,
            window_bytes,
            pacemaker,
            reached,
            is_decided,
        }
    }

    /// The next rows from `from` on that make a window.
    pub(super) fn window_from(&self, mut from: GroupRow) -> Option<Range<GroupRow>> {
        let (ranges, group_end) = (self.selection.ranges(), self.selection.group().end);
        loop {
            let start = ranges.within(from..group_end).next()?.start;
            let mut end = group_end.min(start + self.window_rows);
            if let Some(locations) = self.pacemaker.and_then(|column| self.chunks[column].locations.as_ref())
            {
                let page_end = locations.page_of(GroupRow(end.0 - 1)).rows.end;
                end = if page_end - start <= MAX_WINDOW_STRETCH * self.window_rows { page_end } else { end };
                // Rows here may be far wider than the average.
                while self.planned_bytes(start..end) > 2 * self.window_bytes {
                    let middle = locations.page_of(start + (end - start) / 2).rows.start;
                    let shorter = middle.max(locations.page_of(start).rows.end);
                    if shorter >= end {
                        break;
                    }
                    end = shorter;
                }
            }
            from = ranges.within(start..end).next_back()?.end;
            if self.selection.wants_any(start..from) {
                return Some(start..from);
            }
        }
    }

    fn planned_bytes(&self, rows: Range<GroupRow>) -> u64 {
        let plans = self.chunks.iter().filter_map(|chunk| chunk.pages.as_ref());
        plans.flat_map(|plan| plan.entries_in(rows.clone())).map(|page| page.size).sum()
    }

    /// Whether all wanted rows are so close together that most of a dictionary may go unused.
    pub(crate) fn is_lookup(&self) -> bool {
        let ranges = self.selection.ranges().ranges();
        ranges.first().zip(ranges.last()).is_some_and(|(first, last)| last.end - first.start <= WINDOW_ROWS)
            && self.selection.ranges().row_count() < self.selection.group().end.0
    }

    /// Whether all selected rows are known to pass the filter.
    pub(super) fn is_decided(&self) -> bool {
        let selected = self.selection.ranges();
        *self
            .is_decided
            .get_or_init(|| self.certain.iter().all(|rows| rows.intersection(selected) == *selected))
    }

    /// Why the plan already shows that a column is not read at `rows`.
    pub(crate) fn skip_reason(&self, column: usize, rows: Range<GroupRow>) -> Option<SkipReason> {
        let is_decided = |(stage, certain): (&Stage, &RowRanges)| {
            let covers = |range: Range<GroupRow>| certain.within(range.clone()).next() == Some(range);
            !stage.columns.contains(&column) || self.selection.ranges().within(rows.clone()).all(covers)
        };
        let is_needless = || {
            column >= self.scan.binding.output_columns
                && self.scan.binding.stages.iter().zip(&self.certain).all(is_decided)
        };
        self.selection.skip_reason(rows.clone()).or_else(|| is_needless().then_some(SkipReason::PageIndex))
    }

    /// Records that a reader has come as far as `end`.
    pub(crate) fn reach(&self, end: GroupRow) {
        self.reached.fetch_max(end.0, Ordering::Relaxed);
    }

    fn count_pages(&self, column: usize, metrics: &mut Metrics) {
        let chunk = &self.chunks[column];
        let fetched = chunk.fetched_pages();
        let reached = GroupRow(self.reached.load(Ordering::Relaxed));
        let Some(locations) = &chunk.locations else {
            let pages = fetched.len().max(chunk.layout.page_counts.map_or(0, |counts| counts.all));
            let reason =
                self.selection.skipped_rows().max_by_key(|(_, rows)| *rows).filter(|(_, rows)| *rows > 0);
            let fallback =
                if self.scan.binding.stages.is_empty() { SkipReason::Limit } else { SkipReason::Filter };
            return metrics
                .pages_skipped
                .add(reason.map_or(fallback, |(reason, _)| reason), (pages - fetched.count()) as u64);
        };
        let narrowings = self.selection.narrowed_by(|rows| locations.overlapping(rows).count() as u64);
        narrowings.for_each(|(reason, pages)| metrics.pages_skipped.add(reason, pages));
        let left = locations.overlapping(self.selection.ranges());
        for page in left.filter(|page| page.ordinal >= fetched.len() || !fetched.get(page.ordinal)) {
            let at_run_time = if page.rows.start < reached { SkipReason::Filter } else { SkipReason::Limit };
            metrics.pages_skipped.add(self.skip_reason(column, page.rows.clone()).unwrap_or(at_run_time), 1);
        }
    }
}

/// Only when no window is left is it known which of the planned pages were never needed.
impl Drop for GroupPlan {
    fn drop(&mut self) {
        let (scan, group) = (&self.scan, self.selection.group());
        scan.metrics().with(|metrics| {
            self.selection.skipped_rows().for_each(|(reason, rows)| metrics.rows_skipped.add(reason, rows));

            (0..self.chunks.len()).for_each(|column| self.count_pages(column, metrics));
            let Some(reason) = self.selection.skip_reason(group) else { return metrics.row_groups_read += 1 };
            metrics.row_groups_skipped.add(reason, 1);
            if self.chunks.is_empty() {
                metrics
                    .pages_skipped
                    .add(reason, claimed_pages(&scan.file, self.index, &scan.binding.columns));
            }
        });
    }
}

/// How many data pages the footer says that these columns have in a row group.
pub(super) fn claimed_pages(file: &FileMetadata, group: usize, columns: &[ScanColumn]) -> u64 {
    columns.iter().map(|column| file.data_pages(group, column.stored.index)).sum()
}
