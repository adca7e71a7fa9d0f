//! Cutting a row group into windows, from either end, and leaving out what a tightened filter rules out.

use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, ready};

use pagehop_base::{Fetched, Result, SkipReason};
use pagehop_row_ranges::{GroupRow, RowRanges};

use super::pruning::Pruning;
use super::{GroupPlan, Window};
use crate::Binding;

/// A row group that is being handed out.
pub(super) struct WindowCutter {
    group: Arc<GroupPlan>,
    /// The rows that are in no window yet.
    uncut: Range<GroupRow>,
    /// The tightened filter that `possible` goes by.
    tightened: Option<Arc<Binding>>,
    /// The selected rows that may pass it.
    possible: Option<Arc<RowRanges>>,
    /// A newer one, while its indexes are awaited.
    tightening: Option<(Arc<Binding>, Pruning)>,
}

impl WindowCutter {
    pub(super) fn new(group: GroupPlan) -> Self {
        let uncut = group.selection.group();
        Self { group: Arc::new(group), uncut, tightened: None, possible: None, tightening: None }
    }

    /// The next window, of about `max_rows` or fewer. `None` after the last.
    pub(super) fn next_window(
        &mut self,
        max_rows: u64,
        fetched: &mut Fetched,
    ) -> Poll<Result<Option<Window>>> {
        if self.group.scan.may_tighten() && self.group.selection.wants_any(self.uncut.clone()) {
            ready!(self.tighten(fetched)).map_err(|error| error.in_row_group(self.group.index))?;
        }
        let uncut_before = self.uncut.clone();
        let rows = self.cut(max_rows);
        self.count_ruled_out(uncut_before.start..self.uncut.start);
        self.count_ruled_out(self.uncut.end..uncut_before.end);
        let window =
            |rows| Window { group: self.group.clone(), rows, possible: self.possible.clone(), passed: None };
        Poll::Ready(Ok(rows.map(window)))
    }

    /// Applies the statistics and indexes to the latest tightened filter, if that is new.
    fn tighten(&mut self, fetched: &mut Fetched) -> Poll<Result<()>> {
        let scan = &self.group.scan;
        if self.tightening.is_none()
            && let Some(latest) = scan.tightened()?
            && !self.tightened.as_ref().is_some_and(|known| Arc::ptr_eq(known, &latest))
        {
            let pruning =
                Pruning::new(Arc::new(scan.with_binding(latest.clone())), self.group.index, u64::MAX)?;
            self.tightening = Some((latest, pruning));
        }
        if let Some((_, pruning)) = &mut self.tightening {
            ready!(pruning.apply_indexes(false, fetched));
        }
        if let Some((binding, pruning)) = self.tightening.take() {
            let possible = Arc::new(pruning.possible_rows().intersection(self.group.selection.ranges()));
            self.group.note_tightened(possible.clone());
            self.possible = Some(possible);
            self.tightened = Some(binding);
        }
        Poll::Ready(Ok(()))
    }

    fn cut(&mut self, max_rows: u64) -> Option<Range<GroupRow>> {
        let group = &self.group;
        let ranges = self.possible.as_deref().unwrap_or(group.selection.ranges());
        while let Some(left) = trim(ranges, self.uncut.clone()) {
            let rows = if group.scan.is_reversed {
                self.uncut.end = group.window_start(left.end, max_rows);
                self.uncut.end..left.end
            } else {
                self.uncut.start = group.window_end(left.start, max_rows);
                left.start..self.uncut.start
            };
            // All of these rows may be deleted.
            if let Some(rows) = trim(ranges, rows)
                && group.selection.wants_any(rows.clone())
            {
                return Some(rows);
            }
        }
        self.uncut.start = self.uncut.end;
        None
    }

    /// Counts those of the `passed` rows that only the tightened filter has left out.
    fn count_ruled_out(&self, passed: Range<GroupRow>) {
        let Some(possible) = &self.possible else { return };
        if passed.is_empty() {
            return;
        }
        let selection = &self.group.selection;
        let kept: u64 = possible.within(passed.clone()).map(|rows| selection.live_rows_in(rows)).sum();
        let ruled_out = selection.live_rows_in(passed) - kept;
        self.group.scan.metrics().with(|metrics| metrics.rows_skipped.add(SkipReason::PageIndex, ruled_out));
    }
}

/// From the first of `ranges` within `rows` to the last, if there is one.
fn trim(ranges: &RowRanges, rows: Range<GroupRow>) -> Option<Range<GroupRow>> {
    if rows.is_empty() {
        return None;
    }
    let first = ranges.within(rows.clone()).next()?;
    let last = ranges.within(rows).next_back()?;
    Some(first.start..last.end)
}
