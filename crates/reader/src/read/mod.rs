//! Reading a window: the filter stage by stage, then the output batch by batch.

mod chunk;
mod filter;
mod sequence;

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, ready};

use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions};
use arrow_schema::DataType;
use pagehop_base::{Error, Fetched, Result, SkipReason};
use pagehop_decode::{Collector, Scratch, WantedRows};
use pagehop_row_ranges::{GroupRow, Mask};

use self::chunk::{ChunkCursor, Load};
use self::filter::FilterRun;
pub(crate) use self::sequence::Sequence;
use crate::binding::ScanColumn;
use crate::plan::GroupPlan;
use crate::schema::LeafBatch;
use crate::{Scan, Window};

/// Turns windows into batches. It must be given its windows in file order, but need not get all.
///
/// Each column's current page and dictionary survive from one window to the next.
pub struct WindowReader {
    scan: Arc<Scan>,
    scratch: Scratch,
    filter: FilterRun,
    group: Option<GroupReader>,
    /// The window's first row, and which of its rows are still wanted.
    first_row: GroupRow,
    wanted: Mask,
    /// The bit of `wanted` at which the next batch starts.
    next_bit: usize,
    batch: Mask,
}

/// One reader's place in one row group.
struct GroupReader {
    plan: Arc<GroupPlan>,
    /// For each of the scan's columns.
    cursors: Vec<ChunkCursor>,
    /// For each that is returned.
    collectors: Vec<Collector>,
}

impl WindowReader {
    /// A reader with no window yet.
    pub fn new(scan: Arc<Scan>) -> Self {
        let (group, first_row, wanted, next_bit, batch) = Default::default();
        Self {
            scratch: Scratch::new(scan.binding.cpu),
            filter: FilterRun::new(&scan),
            scan,
            group,
            first_row,
            wanted,
            next_bit,
            batch,
        }
    }

    /// Moves on to `window`, giving up what is left of the one before.
    pub fn start(&mut self, Window { group: plan, rows, passed }: Window) -> Result<()> {
        let is_filtered = passed.is_some();
        match passed {
            Some(passed) => self.wanted = passed,
            None => plan.selection.write_mask(rows.clone(), &mut self.wanted),
        }
        (self.first_row, self.next_bit) = (rows.start, 0);
        if self.group.as_ref().is_none_or(|group| !Arc::ptr_eq(&group.plan, &plan)) {
            self.filter.start_group(&plan);
            let returned = &self.scan.binding.columns[..self.scan.binding.output_columns];
            let collectors =
                returned.iter().map(|column| collector(&self.scan, column)).collect::<Result<_>>()?;
            let cursors =
                (0..plan.chunks.len()).map(|column| ChunkCursor::new(plan.clone(), column)).collect();
            self.group = Some(GroupReader { plan, cursors, collectors });
        }
        self.filter.start_window(is_filtered);
        Ok(())
    }

    /// The window's next batch, of at most `limit` rows, or `None` when it has no more.
    ///
    /// Supplied bytes are released from `fetched` as soon as their pages have been taken out.
    pub fn next_batch(&mut self, limit: u64, fetched: &mut Fetched) -> Poll<Result<Option<RecordBatch>>> {
        let Some(index) = self.group.as_ref().map(|group| group.plan.index) else {
            return Poll::Ready(Ok(None));
        };
        let _span =
            tracing::trace_span!("read_window", row_group = index, first_row = self.first_row.0).entered();
        self.advance(limit, fetched).map_err(|error| error.in_row_group(index))
    }

    /// Runs only the filter, and gives what is left of the window, if anything, for another reader to decode.
    pub fn filter_window(&mut self, fetched: &mut Fetched) -> Poll<Result<Option<Window>>> {
        ready!(self.run_filter(fetched))?;
        let Some(GroupReader { plan, cursors, .. }) = &mut self.group else { return Poll::Ready(Ok(None)) };
        let (rows, passed) =
            (self.first_row..self.first_row + self.wanted.len() as u64, take(&mut self.wanted));
        plan.reach(rows.end);
        cursors.iter_mut().for_each(|cursor| cursor.release_before(rows.end));
        Poll::Ready(Ok(passed.any().then(|| Window { group: plan.clone(), rows, passed: Some(passed) })))
    }

    fn run_filter(&mut self, fetched: &mut Fetched) -> Poll<Result<()>> {
        let Self { scan, scratch, filter, group: Some(group), first_row, wanted, .. } = self else {
            return Poll::Ready(Ok(()));
        };
        let index = group.plan.index;
        while let Some(dropped) = ready!(filter.run_next_stage(group, *first_row, wanted, fetched, scratch))
            .map_err(|error| error.in_row_group(index))?
        {
            scan.metrics().with(|metrics| metrics.rows_skipped.add(SkipReason::Filter, dropped as u64));
            scan.tested_rows.fetch_add(dropped as u64, Relaxed);
            if filter.is_done() {
                let passed = scan.binding.cpu.count(wanted) as u64;
                [&scan.tested_rows, &scan.passed_rows]
                    .iter()
                    .for_each(|rows| _ = rows.fetch_add(passed, Relaxed));
            }
        }
        Poll::Ready(Ok(()))
    }

    fn advance(&mut self, limit: u64, fetched: &mut Fetched) -> Poll<Result<Option<RecordBatch>>> {
        ready!(self.run_filter(fetched))?;
        let Self { scan, scratch, group: Some(group), first_row, wanted, next_bit, batch, .. } = self else {
            return Poll::Ready(Ok(None));
        };
        let window = WantedRows { first: *first_row, mask: wanted };
        let Some(start) = wanted.first_in(*next_bit..wanted.len()).filter(|_| limit > 0) else {
            group.plan.reach(window.span().end);
            group.cursors.iter_mut().for_each(|cursor| cursor.release_before(window.span().end));
            return Poll::Ready(Ok(None));
        };
        let most_rows = limit.min(group.plan.batch_rows as u64) as usize;
        let end =
            scan.binding.cpu.nth_from(wanted, start, most_rows - 1).map_or(wanted.len(), |last| last + 1);
        batch.copy_from(wanted, start..end);
        let rows = WantedRows { first: *first_row + start as u64, mask: batch };

        // Few large reads beat many small ones, so unless a limit is near, the first batch loads for all.
        let ahead = if limit < wanted.len() as u64 { rows } else { window };
        let returned = &mut group.cursors[..scan.binding.output_columns];
        let loads =
            returned.iter_mut().map(|cursor| cursor.load(Load { rows: ahead, window }, fetched, scratch));
        if all_ready(loads)?.is_pending() {
            // A lookup is little but waiting and decompressing, so the columns that are here use the others' wait.
            if group.plan.is_lookup() {
                returned.iter_mut().try_for_each(|cursor| cursor.decompress_first(rows))?;
            }
            return Poll::Pending;
        }
        fetched.release_all();
        *next_bit = end;
        Poll::Ready(group.decode(rows, scratch).map(Some))
    }
}

impl GroupReader {
    fn decode(&mut self, rows: WantedRows, scratch: &mut Scratch) -> Result<RecordBatch> {
        let scan = &self.plan.scan;
        let row_count = scan.binding.cpu.count(rows.mask);
        let leaves = self.cursors.iter_mut().zip(&mut self.collectors).map(|(cursor, collector)| {
            collector.reserve(row_count);
            cursor
                .visit(rows, true, |page, dictionary| collector.collect(page, dictionary, rows, scratch))?;
            collector.finish().map_err(|error| cursor.place(error))
        });
        let leaves: Vec<LeafBatch> = leaves.collect::<Result<_>>()?;
        let columns = scan.binding.outputs.iter().map(|output| {
            output.assemble(&leaves).map_err(|error| Error::corrupt(error).in_column(output.field.name()))
        });
        let row_numbers = scan.binding.has_row_numbers.then(|| {
            let first = self.plan.selection.file_row(rows.first).0 as i64;
            let mut numbers = Vec::with_capacity(row_count);
            rows.mask.ones().for_each(|bit| numbers.push(first + bit as i64));
            Ok(Arc::new(Int64Array::from(numbers)) as ArrayRef)
        });
        let columns = columns.chain(row_numbers).collect::<Result<_>>()?;
        self.plan.reach(rows.span().end);
        let options = RecordBatchOptions::new().with_row_count(Some(row_count));
        RecordBatch::try_new_with_options(scan.schema().clone(), columns, &options).map_err(Error::corrupt)
    }
}

fn collector(scan: &Scan, ScanColumn { stored, is_nested, .. }: &ScanColumn) -> Result<Collector> {
    let collector = Collector::new(scan.binding.cpu, stored.leaf.clone())
        .map_err(|error| error.in_column(&stored.path))?;
    let collector = if *is_nested { collector.with_levels() } else { collector };
    Ok(if matches!(stored.returned, DataType::Dictionary(..)) { collector.with_keys() } else { collector })
}

/// Polls them all, so that every missing range is noted before anyone waits.
fn all_ready(polls: impl Iterator<Item = Poll<Result<()>>>) -> Poll<Result<()>> {
    let mut progress = Poll::Ready(Ok(()));
    for poll in polls {
        if poll?.is_pending() {
            progress = Poll::Pending;
        }
    }
    progress
}
