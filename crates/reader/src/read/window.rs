//! One thread's reader of windows.
//!
//! ```text
//!  no window --start--> filtering --last stage run--> decoding --no wanted row left--> finished
//!                        a stage a step               a batch a step
//! ```
//!
//! A step that lacks bytes notes their ranges and answers `Pending`, and is repeated at the next poll.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, ready};

use arrow_array::RecordBatch;
use pagehop_base::{Fetched, Result, SkipReason};
use pagehop_decode::{Scratch, WantedRows};
use pagehop_row_ranges::{GroupRow, Mask};

use super::filter::FilterRun;
use super::group::GroupReader;
use super::pages::Load;
use crate::plan::Window;
use crate::scan::Scan;

/// Turns windows into batches. It must be given its windows in file order, but need not get all.
///
/// Each column's current page and dictionary survive from one window to the next.
pub struct WindowReader {
    scan: Arc<Scan>,
    scratch: Scratch,
    filter: FilterRun,
    group: Option<GroupReader>,
    /// The window's first row.
    first_row: GroupRow,
    /// Which of the window's rows are still wanted.
    wanted: Mask,
    /// The bit of `wanted` at which the next batch starts.
    next_bit: usize,
    /// The part of `wanted` that the next batch spans.
    batch: Mask,
}

impl WindowReader {
    /// A reader with no window yet.
    pub fn new(scan: Arc<Scan>) -> Self {
        Self {
            scratch: Scratch::new(scan.binding.cpu),
            filter: FilterRun::new(&scan),
            scan,
            group: None,
            first_row: GroupRow(0),
            wanted: Mask::default(),
            next_bit: 0,
            batch: Mask::default(),
        }
    }

    /// Moves on to `window`, giving up what is left of the one before.
    pub fn start(&mut self, window: Window) -> Result<()> {
        let Window { group: plan, rows, passed } = window;
        let is_filtered = passed.is_some();
        match passed {
            Some(passed) => self.wanted = passed,
            None => plan.selection.write_mask(rows.clone(), &mut self.wanted),
        }
        self.first_row = rows.start;
        self.next_bit = 0;
        match &mut self.group {
            Some(group) if Arc::ptr_eq(&group.plan, &plan) => group.start_window(),
            _ => {
                self.filter.start_group(&plan);
                self.group = Some(GroupReader::new(plan)?);
            }
        }
        self.filter.start_window(is_filtered);
        Ok(())
    }

    /// The window's next batch, or `None` when it has no more. It has at most `limit` rows, and no
    /// more decoded bytes than the budget gives a batch, unless it is a single row.
    ///
    /// Supplied bytes are released from `fetched` as soon as their pages have been taken out.
    pub fn next_batch(&mut self, limit: u64, fetched: &mut Fetched) -> Poll<Result<Option<RecordBatch>>> {
        let Some(group) = &self.group else {
            return Poll::Ready(Ok(None));
        };
        let index = group.plan.index;
        let _span =
            tracing::trace_span!("read_window", row_group = index, first_row = self.first_row.0).entered();
        ready!(self.run_filter(fetched))?;
        self.decode_next(limit, fetched).map_err(|error| error.in_row_group(index))
    }

    /// Runs only the filter, and gives what is left of the window, if anything, for another reader to decode.
    pub fn filter_window(&mut self, fetched: &mut Fetched) -> Poll<Result<Option<Window>>> {
        ready!(self.run_filter(fetched))?;
        let Some(group) = &mut self.group else {
            return Poll::Ready(Ok(None));
        };
        let passed = std::mem::take(&mut self.wanted);
        let rows = self.first_row..self.first_row + passed.len() as u64;
        group.finish_window(rows.end);
        if !passed.any() {
            return Poll::Ready(Ok(None));
        }
        Poll::Ready(Ok(Some(Window { group: group.plan.clone(), rows, passed: Some(passed) })))
    }

    /// Runs the stages that are left, and counts the rows that they drop.
    fn run_filter(&mut self, fetched: &mut Fetched) -> Poll<Result<()>> {
        let Self { scan, scratch, filter, group: Some(group), first_row, wanted, .. } = self else {
            return Poll::Ready(Ok(()));
        };
        while !filter.is_done() && wanted.any() {
            let outcome = ready!(filter.run_next_stage(group, *first_row, wanted, fetched, scratch));
            let dropped = outcome.map_err(|error| error.in_row_group(group.plan.index))? as u64;
            scan.metrics().with(|metrics| metrics.rows_skipped.add(SkipReason::Filter, dropped));
            scan.tested_rows.fetch_add(dropped, Relaxed);
            if filter.is_done() {
                let passed = scan.binding.cpu.count(wanted) as u64;
                scan.tested_rows.fetch_add(passed, Relaxed);
                scan.passed_rows.fetch_add(passed, Relaxed);
            }
        }
        Poll::Ready(Ok(()))
    }

    fn decode_next(&mut self, limit: u64, fetched: &mut Fetched) -> Poll<Result<Option<RecordBatch>>> {
        let Self { scan, scratch, filter, group: Some(group), first_row, wanted, next_bit, batch } = self
        else {
            return Poll::Ready(Ok(None));
        };
        let window = WantedRows { first: *first_row, mask: wanted };
        let Some(start) = wanted.first_in(*next_bit..wanted.len()).filter(|_| limit > 0) else {
            group.finish_window(window.span().end);
            return Poll::Ready(Ok(None));
        };
        let first = *first_row + start as u64;
        // The bit after the first `count` wanted rows from `start` on.
        let end_of = |count: usize| match scan.binding.cpu.nth_from(wanted, start, count - 1) {
            Some(last) => last + 1,
            None => wanted.len(),
        };

        let most_rows = limit.min(group.plan.batch_rows as u64) as usize;
        batch.copy_from(wanted, start..end_of(most_rows));
        let candidates = WantedRows { first, mask: batch };
        // Few large reads beat many small ones, so unless a limit is near, the first batch loads for all.
        let ahead = if limit < wanted.len() as u64 { candidates } else { window };
        ready!(group.load_returned(Load { rows: ahead, window }, candidates, fetched, scratch))?;
        fetched.release_all();

        let candidate_count = scan.binding.cpu.count(batch);
        let row_count = group.rows_that_fit(candidates, candidate_count, scratch)?;
        if row_count < candidate_count {
            batch.copy_from(wanted, start..end_of(row_count));
        }
        *next_bit = start + batch.len();
        let rows = WantedRows { first, mask: batch };
        filter.check_certain_rows(group, rows, scratch)?;
        let decoded = group.decode(rows, row_count, scratch)?;
        Poll::Ready(Ok(Some(decoded)))
    }
}
