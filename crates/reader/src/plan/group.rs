//! The plan of one row group, which all its windows share.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use pagehop_base::SkipReason;
use pagehop_read_plan::PageLocations;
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
    pub(crate) certain: CertainRows,
    /// For each of the scan's columns. Empty if the footer alone ruled the row group out.
    pub(crate) chunks: Vec<ChunkPlan>,
    /// The most rows in a batch: fewer than asked for if they are wide.
    pub(crate) batch_rows: usize,
    /// What a window aims at.
    window_rows: u64,
    window_bytes: u64,
    /// The largest chunk with an index, on whose page edges windows end.
    aligned_column: Option<usize>,
    /// How many rows lie up to the farthest that has been looked at, from the end where the scan begins.
    reached: AtomicU64,
    /// The rows that may pass the latest tightened filter.
    tightened: Mutex<Option<Arc<RowRanges>>>,
    is_decided: OnceLock<bool>,
}

/// The rows that statistics prove to pass, and that the filter therefore does not test.
#[derive(Default)]
pub(crate) struct CertainRows {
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
        certain: CertainRows,
        chunks: Vec<PrunedChunk>,
    ) -> Self {
        let chunks = plan_chunks(&scan, index, &selection, chunks);
        let decoded_len = decoded_len(&chunks, &scan.binding.columns).max(1);
        let group_rows = u128::from(selection.group_row_count());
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
            tightened: Mutex::default(),
            is_decided: OnceLock::new(),
        }
    }

    fn aligned_pages(&self) -> Option<&PageLocations> {
        self.chunks[self.aligned_column?].locations.as_deref()
    }

    /// Where a window from `start` should end: if possible on a page edge of the aligned column.
    pub(super) fn window_end(&self, start: GroupRow, max_rows: u64) -> GroupRow {
        let mut end = self.selection.group().end.min(start + self.window_rows.min(max_rows));
        let Some(locations) = self.aligned_pages() else { return end };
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

    /// The same for a scan in reverse: where a window up to `end` should start.
    pub(super) fn window_start(&self, end: GroupRow, max_rows: u64) -> GroupRow {
        let mut start = GroupRow(end.0.saturating_sub(self.window_rows.min(max_rows)));
        let Some(locations) = self.aligned_pages() else { return start };
        let page_start = locations.page_of(start).rows.start;
        if end - page_start <= MAX_WINDOW_STRETCH * self.window_rows {
            start = page_start;
        }
        while self.planned_bytes(start..end) > 2 * self.window_bytes {
            let middle = locations.page_of(start + (end - start) / 2).rows.end;
            let shorter = middle.min(locations.page_of(GroupRow(end.0 - 1)).rows.start);
            if shorter <= start {
                break;
            }
            start = shorter;
        }
        start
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
        let covers_selected = |certain: &RowRanges| certain.intersection(selected) == *selected;
        *self.is_decided.get_or_init(|| self.certain.by_stage.iter().all(covers_selected))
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

    /// Records that a reader has looked at `rows`.
    pub(crate) fn reach(&self, rows: Range<GroupRow>) {
        self.reached.fetch_max(self.in_scan_order(rows).end, Ordering::Relaxed);
    }

    /// Whether a reader has come as far as some of `rows`.
    pub(super) fn has_reached(&self, rows: Range<GroupRow>) -> bool {
        self.in_scan_order(rows).start < self.reached.load(Ordering::Relaxed)
    }

    fn in_scan_order(&self, rows: Range<GroupRow>) -> Range<u64> {
        let end = self.selection.group().end;
        if self.scan.is_reversed { end - rows.end..end - rows.start } else { rows.start.0..rows.end.0 }
    }

    pub(super) fn note_tightened(&self, possible: Arc<RowRanges>) {
        *self.tightened.lock().unwrap_or_else(PoisonError::into_inner) = Some(possible);
    }

    /// Whether the indexes show that none of `rows` passes the latest tightened filter.
    pub(super) fn is_tightened_away(&self, rows: Range<GroupRow>) -> bool {
        let tightened = self.tightened.lock().unwrap_or_else(PoisonError::into_inner);
        tightened.as_ref().is_some_and(|possible| !possible.overlaps(rows))
    }
}

fn plan_chunks(scan: &Scan, group: usize, selection: &Selection, pruned: Vec<PrunedChunk>) -> Vec<ChunkPlan> {
    let cache = match &scan.cache {
        Some(cache) if selection.wants_any(selection.group()) => Some(cache),
        _ => None,
    };
    let wants_few_rows = is_lookup(selection);
    let mut chunks = Vec::with_capacity(pruned.len());
    for (chunk, column) in pruned.into_iter().zip(&scan.binding.columns) {
        let pages =
            cache.map(|cache| cache.pages_of(ChunkId::new(group, column.stored.index), wants_few_rows));
        let mut plan = ChunkPlan::new(chunk, selection, pages);
        // A tightened filter may go by the column index at any time.
        plan.has_used_page_bounds |= scan.may_tighten();
        chunks.push(plan);
    }
    chunks
}

fn is_lookup(selection: &Selection) -> bool {
    let selected = selection.ranges();
    let Some(last) = selected.ranges().last() else { return false };
    last.end - selected.ranges()[0].start <= WINDOW_ROWS && selected.row_count() < selection.group_row_count()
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
