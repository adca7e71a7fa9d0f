//! One thread's reader of windows.
//!
//! ```text
//!  no window --start--> filtering --last stage run--> decoding --no wanted row left--> finished
//!                        a stage a step               a batch a step
//! ```
//!
//! A step that lacks bytes notes their ranges and answers `Pending`, and is repeated at the next poll.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, ready};

use arrow_array::{RecordBatch, UInt32Array};
use arrow_select::take::take_record_batch;
use pagehop_base::{Error, Fetched, Result, SkipReason};
use pagehop_decode::{Scratch, WantedRows};
use pagehop_row_ranges::{GroupRow, Mask};

use super::filter::FilterRun;
use super::group::GroupReader;
use super::pages::Load;
use crate::plan::Window;
use crate::scan::Scan;

/// Turns windows into batches. It must be given its windows in the scan's order, but need not get all.
///
/// Each column's current page and dictionary survive from one window to the next, unless the scan goes backwards.
pub struct WindowReader {
    scan: Arc<Scan>,
    scratch: Scratch,
    filter: FilterRun,
    group: Option<GroupReader>,
    /// The window's first row.
    first_row: GroupRow,
    /// Which of the window's rows are still wanted.
    wanted: Mask,
    /// The bits of `wanted` that no batch has spanned yet.
    undecoded: Range<usize>,
    /// The part of `wanted` that the next batch spans.
    batch: Mask,
}

impl WindowReader {
    /// A reader with no window yet.
    pub fn new(scan: Arc<Scan>) -> Self {
        Self {
            scratch: Scratch::new(scan.binding.cpu),
            filter: FilterRun::new(&scan.binding),
            scan,
            group: None,
            first_row: GroupRow(0),
            wanted: Mask::default(),
            undecoded: 0..0,
            batch: Mask::default(),
        }
    }

    /// Moves on to `window`, giving up what is left of the one before.
    pub fn start(&mut self, window: Window) -> Result<()> {
        let is_filtered = window.passed.is_some();
        if !is_filtered {
            window.write_mask(&mut self.wanted);
        }
        let Window { group: plan, rows, passed, .. } = window;
        if let Some(passed) = passed {
            self.wanted = passed;
        }
        self.first_row = rows.start;
        self.undecoded = 0..self.wanted.len();
        let is_same_group = self.group.as_ref().is_some_and(|group| Arc::ptr_eq(&group.plan, &plan));
        if !is_same_group {
            self.filter.start_group(&plan);
        }
        if !is_filtered && let Some(binding) = self.scan.tightened()? {
            self.filter.tighten(binding, &plan);
        }
        match &mut self.group {
            // Pages are only ever loaded forwards.
            Some(group) if is_same_group && !self.scan.is_reversed => group.start_window(),
            _ => self.group = Some(GroupReader::new(plan)?),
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
        group.finish_window(rows.clone());
        if !passed.any() {
            return Poll::Ready(Ok(None));
        }
        Poll::Ready(Ok(Some(Window {
            group: group.plan.clone(),
            rows,
            possible: None,
            passed: Some(passed),
        })))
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
                group.decoded.keep_if_dense(passed as usize);
            }
        }
        Poll::Ready(Ok(()))
    }

    fn decode_next(&mut self, limit: u64, fetched: &mut Fetched) -> Poll<Result<Option<RecordBatch>>> {
        let Self { scan, scratch, filter, group: Some(group), first_row, wanted, undecoded, batch } = self
        else {
            return Poll::Ready(Ok(None));
        };
        let window = WantedRows { first: *first_row, mask: wanted };
        let next_wanted = if limit > 0 { wanted.first_in(undecoded.clone()) } else { None };
        let Some(start) = next_wanted else {
            group.finish_window(window.span());
            return Poll::Ready(Ok(None));
        };
        let mut left = start..undecoded.end;
        if let Some(end) = group.decoded.advance_to(*first_row + start as u64) {
            left.end = (end - *first_row) as usize;
        }
        let most_rows = limit.min(group.plan.batch_rows as u64) as usize;
        let mut bits = next_bits(scan, wanted, left.clone(), most_rows, batch);

        let candidates = WantedRows { first: *first_row + bits.start as u64, mask: batch };
        // Few large reads beat many small ones, so unless a limit is near, the first batch loads the whole window's
        // pages. In reverse it always does, since pages are only loaded forwards.
        let mut row_count = scan.binding.cpu.count(batch);
        let is_limit_near = limit < wanted.len() as u64 && !scan.is_reversed;
        let ahead = if is_limit_near { candidates } else { window };
        ready!(group.load_returned(Load { rows: ahead, window }, candidates, fetched, scratch))?;
        fetched.release_all();

        loop {
            let candidates = WantedRows { first: *first_row + bits.start as u64, mask: batch };
            let fitting = group.rows_that_fit(candidates, row_count, scratch)?;
            if fitting == row_count {
                break;
            }
            row_count = fitting;
            bits = next_bits(scan, wanted, left.clone(), row_count, batch);
            // The first rows are known to fit. In reverse as many of the last are taken, which may be wider.
            if !scan.is_reversed {
                break;
            }
        }
        let rows = WantedRows { first: *first_row + bits.start as u64, mask: batch };
        filter.check_certain_rows(group, rows, scratch)?;
        let decoded = group.decode(rows, row_count, scratch)?;
        if scan.is_reversed {
            undecoded.end = bits.start;
            return Poll::Ready(reversed(decoded).map(Some));
        }
        undecoded.start = bits.end;
        Poll::Ready(Ok(Some(decoded)))
    }
}

/// The bits that span the scan's next `count` wanted rows among `left`, or all if there are fewer. They are
/// copied to `out`.
fn next_bits(scan: &Scan, wanted: &Mask, left: Range<usize>, count: usize, out: &mut Mask) -> Range<usize> {
    let cpu = scan.binding.cpu;
    let mut bits = left;
    if scan.is_reversed {
        out.copy_from(wanted, bits.clone());
        let earlier = cpu.count(out).saturating_sub(count);
        bits.start = cpu.nth_from(wanted, bits.start, earlier).expect("a row is wanted");
    } else if let Some(last) = cpu.nth_from(wanted, bits.start, count - 1) {
        bits.end = bits.end.min(last + 1);
    }
    out.copy_from(wanted, bits.clone());
    bits
}

fn reversed(batch: RecordBatch) -> Result<RecordBatch> {
    if batch.num_columns() == 0 {
        return Ok(batch);
    }
    let backwards = UInt32Array::from_iter_values((0..batch.num_rows() as u32).rev());
    take_record_batch(&batch, &backwards).map_err(Error::from_arrow)
}
