//! The plan of one row group, which all its windows share.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use pagehop_base::SkipReason;
use pagehop_row_ranges::{GroupRow, RowRanges, Selection};

use super::chunk::{ChunkPlan, PrunedChunk};
use crate::Scan;
use crate::binding::ScanColumn;
use crate::cache::ChunkId;

/// Long enough for few reads and little upkeep, and short enough to spread over threads.
const WINDOW_ROWS: u64 = 96 << 10;
/// Wide rows make windows shorter, which bounds what waits in the queue between threads.
const WINDOW_BYTES: u64 = 12 << 20;
/// How much longer a window may get in order to end where a page does.
const MAX_WINDOW_STRETCH: u64 = 4;

/// The wanted rows of a row group, and the pages that hold them. Dropping it completes its metrics.
pub(crate) struct GroupPlan {
    pub(crate) scan: Arc<Scan>,
    pub(crate) index: usize,
    pub(crate) selection: Selection,
    pub(crate) certain: Certain,
    /// For each of the scan's columns. Empty if the footer alone ruled the row group out.
    pub(crate) chunks: Vec<ChunkPlan>,
    /// The most rows in a batch: fewer than asked for if they are wide.
    pub(crate) batch_rows: usize,
    /// What a window aims at.
    window_rows: u64,
    window_bytes: u64,
    /// The largest chunk with an index, on whose page edges windows end.
    aligned_column: Option<usize>,
    /// No row from this one on has been looked at.
    reached: AtomicU64,
    is_decided: OnceLock<bool>,
}

/// The rows that pass by the word of statistics.
#[derive(Default)]
pub(crate) struct Certain {
    /// For each stage of the filter.
    pub(crate) by_stage: Vec<RowRanges>,
    /// The tests of returned columns, each with the rows that the filter takes to pass it without a look.
    pub(crate) to_check: Vec<(usize, RowRanges)>,
}

impl GroupPlan {
    pub(super) fn new(
        scan: Arc<Scan>,
        index: usize,
        selection: Selection,
        certain: Certain,
        chunks: Vec<PrunedChunk>,
    ) -> Self {
        let chunks = plan_chunks(&scan, index, &selection, chunks);
        let decoded_len = decoded_len(&chunks, &scan.binding.columns).max(1);
        let group_rows = u128::from(selection.group().end.0);
        let rows_in = |bytes: u64| (u128::from(bytes) * group_rows / decoded_len).clamp(1, 1 << 30) as u64;
        let budget = scan.budget();
        let batch_rows = budget.batch_rows.min(rows_in(budget.batch_bytes()) as usize);
        // Each thread's window and those that wait share the queue.
        let share = budget.queue_bytes() / (scan.threads() as u64 + 2);
        let window_bytes = WINDOW_BYTES.min(share);
        let window_rows = rows_in(window_bytes).min(WINDOW_ROWS).max(batch_rows as u64);
        let indexed = (0..chunks.len()).filter(|&column| chunks[column].locations.is_some());
        let aligned_column = indexed.max_by_key(|&column| chunks[column].layout.uncompressed_len);
        Self {
            scan,
            index,
            selection,
            certain,
            chunks,
            batch_rows,
            window_rows,
            window_bytes,
            aligned_column,
            reached: AtomicU64::new(0),
            is_decided: OnceLock::new(),
        }
    }

    /// The next rows from `from` on that make a window.
    pub(super) fn window_from(&self, mut from: GroupRow) -> Option<Range<GroupRow>> {
        let ranges = self.selection.ranges();
        loop {
            let start = ranges.within(from..self.selection.group().end).next()?.start;
            let end = ranges.within(start..self.window_end(start)).next_back()?.end;
            if self.selection.wants_any(start..end) {
                return Some(start..end);
            }
            // All of these rows are deleted.
            from = end;
        }
    }

    /// Where a window from `start` should end: if possible on a page edge of the aligned column.
    fn window_end(&self, start: GroupRow) -> GroupRow {
        let mut end = self.selection.group().end.min(start + self.window_rows);
        let Some(locations) = self.aligned_column.and_then(|column| self.chunks[column].locations.as_ref())
        else {
            return end;
        };
        let page_end = locations.page_of(GroupRow(end.0 - 1)).rows.end;
        if page_end - start <= MAX_WINDOW_STRETCH * self.window_rows {
            end = page_end;
        }
        // Rows here may be far wider than the average, so halve the window until it fits or is one page.
        while self.planned_bytes(start..end) > 2 * self.window_bytes {
            let middle = locations.page_of(start + (end - start) / 2).rows.start;
            let shorter = middle.max(locations.page_of(start).rows.end);
            if shorter >= end {
                break;
            }
            end = shorter;
        }
        end
    }

    fn planned_bytes(&self, rows: Range<GroupRow>) -> u64 {
        let plans = self.chunks.iter().filter_map(|chunk| chunk.pages.as_ref());
        plans.flat_map(|plan| plan.entries_in(rows.clone())).map(|page| page.size).sum()
    }

    /// Whether all wanted rows are so close together that most of a dictionary may go unused.
    pub(crate) fn is_lookup(&self) -> bool {
        is_lookup(&self.selection)
    }

    /// Whether all selected rows are known to pass the filter.
    pub(super) fn is_decided(&self) -> bool {
        let selected = self.selection.ranges();
        *self
            .is_decided
            .get_or_init(|| self.certain.by_stage.iter().all(|rows| rows.intersection(selected) == *selected))
    }

    /// Why the plan already shows that a column is not read at `rows`.
    pub(crate) fn skip_reason(&self, column: usize, rows: Range<GroupRow>) -> Option<SkipReason> {
        if let Some(reason) = self.selection.skip_reason(rows.clone()) {
            return Some(reason);
        }
        // A column that is only tested is not read where the page index has shown that every row passes.
        let binding = &self.scan.binding;
        let is_returned = column < binding.output_columns;
        if !is_returned
            && binding.columns[column].stages.iter().all(|&stage| self.is_certain(stage, rows.clone()))
        {
            return Some(SkipReason::PageIndex);
        }
        None
    }

    /// Whether all the selected rows among `rows` are known to pass a stage of the filter.
    fn is_certain(&self, stage: usize, rows: Range<GroupRow>) -> bool {
        self.selection.ranges().within(rows).all(|selected| self.certain.by_stage[stage].covers(selected))
    }

    /// Records that a reader has come as far as `end`.
    pub(crate) fn reach(&self, end: GroupRow) {
        self.reached.fetch_max(end.0, Ordering::Relaxed);
    }

    /// The first row that no reader has looked at.
    pub(super) fn reached(&self) -> GroupRow {
        GroupRow(self.reached.load(Ordering::Relaxed))
    }
}

fn plan_chunks(scan: &Scan, group: usize, selection: &Selection, pruned: Vec<PrunedChunk>) -> Vec<ChunkPlan> {
    let cache = scan.cache.as_ref().filter(|_| selection.wants_any(selection.group()));
    let wants_few_rows = is_lookup(selection);
    let mut chunks = Vec::with_capacity(pruned.len());
    for (chunk, column) in pruned.into_iter().zip(&scan.binding.columns) {
        let pages =
            cache.map(|cache| cache.pages_of(ChunkId::new(group, column.stored.index), wants_few_rows));
        chunks.push(ChunkPlan::new(chunk, selection, pages));
    }
    chunks
}

fn is_lookup(selection: &Selection) -> bool {
    let selected = selection.ranges();
    let Some(last) = selected.ranges().last() else { return false };
    last.end - selected.ranges()[0].start <= WINDOW_ROWS && selected.row_count() < selection.group().end.0
}

/// About how much memory the chunks take once decoded: their pages, and a slot for each value.
fn decoded_len(chunks: &[ChunkPlan], columns: &[ScanColumn]) -> u128 {
    const VIEW_WIDTH: usize = 16;
    let mut len = 0;
    for (chunk, column) in chunks.iter().zip(columns) {
        let leaf = &column.stored.leaf;
        let width = leaf.data_type.primitive_width().or(leaf.physical.width()).unwrap_or(VIEW_WIDTH);
        len += u128::from(chunk.layout.uncompressed_len) + u128::from(chunk.layout.entries) * width as u128;
    }
    len
}
