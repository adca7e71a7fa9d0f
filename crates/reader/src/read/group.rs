//! One reader's chunks of one row group, and the batches that it builds from them.

use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use arrow_array::{Int64Array, RecordBatch, RecordBatchOptions};
use arrow_schema::DataType;
use pagehop_base::{Error, Fetched, Result};
use pagehop_decode::{Collector, Scratch, WantedRows};
use pagehop_row_ranges::GroupRow;

use super::chunk::{AfterVisit, ChunkCursor};
use super::decoded::DecodedArrays;
use super::pages::Load;
use super::sizing::BatchSizer;
use crate::binding::Binding;
use crate::plan::GroupPlan;
use crate::schema::{LeafBatch, LeafColumn};

pub(super) struct GroupReader {
    pub(super) plan: Arc<GroupPlan>,
    /// For each of the scan's columns.
    pub(super) cursors: Vec<ChunkCursor>,
    /// For each that is returned.
    collectors: Vec<Collector>,
    sizer: BatchSizer,
    /// What a callback has had decoded of the window.
    pub(super) decoded: DecodedArrays,
}

impl GroupReader {
    pub(super) fn new(plan: Arc<GroupPlan>) -> Result<Self> {
        let scan = &plan.scan;
        let returned = &scan.binding.columns[..scan.binding.output_columns];
        let collectors = returned
            .iter()
            .map(|column| collector(&scan.binding, &column.stored, column.is_nested))
            .collect::<Result<_>>()?;
        let batch_bytes = scan.budget().batch_bytes();
        let sizer = BatchSizer::for_output(scan);

        // Between two visits, the columns keep about two batches' worth of pages decompressed, each in
        // proportion to its chunk. That is all pages of a window, unless its rows are unusually wide.
        let group_bytes: f64 = plan.chunks.iter().map(|chunk| chunk.layout.uncompressed_len as f64).sum();
        let mut cursors = Vec::with_capacity(plan.chunks.len());
        for (column, chunk) in plan.chunks.iter().enumerate() {
            let share = chunk.layout.uncompressed_len as f64 / group_bytes.max(1.0);
            let max_decompressed = (2.0 * batch_bytes as f64 * share) as u64;
            cursors.push(ChunkCursor::new(plan.clone(), column, max_decompressed));
        }
        Ok(Self { plan, cursors, collectors, sizer, decoded: DecodedArrays::default() })
    }

    /// Moves on to another window of the same row group.
    pub(super) fn start_window(&mut self) {
        self.sizer.forget_measured();
        self.decoded = DecodedArrays::default();
    }

    /// Lets go of the pages that hold nothing after these rows.
    pub(super) fn finish_window(&mut self, rows: Range<GroupRow>) {
        self.plan.reach(rows.clone());
        self.decoded = DecodedArrays::default();
        for cursor in &mut self.cursors {
            cursor.release_before(rows.end);
        }
    }

    /// Loads the pages of the returned columns. The next batch is going to be among `candidates`.
    pub(super) fn load_returned(
        &mut self,
        load: Load,
        candidates: WantedRows,
        fetched: &mut Fetched,
        scratch: &mut Scratch,
    ) -> Poll<Result<()>> {
        let returned = &mut self.cursors[..self.collectors.len()];
        // All are polled, so that every missing range is noted before anyone waits.
        let mut is_waiting = false;
        for cursor in &mut *returned {
            is_waiting |= cursor.load(load, fetched, scratch)?.is_pending();
        }
        if !is_waiting {
            return Poll::Ready(Ok(()));
        }
        // A lookup is little but waiting and decompressing, so the columns that are here use the others' wait.
        if self.plan.is_lookup() {
            for cursor in returned {
                cursor.decompress_first(candidates)?;
            }
        }
        Poll::Pending
    }

    /// How many of the `count` loaded `candidates` the next batch is to have. At least one.
    pub(super) fn rows_that_fit(
        &mut self,
        candidates: WantedRows,
        count: usize,
        scratch: &mut Scratch,
    ) -> Result<usize> {
        if self.plan.scan.is_reversed {
            // Going backwards, no candidates follow on the last ones.
            self.sizer.forget_measured();
        }
        self.sizer.take_fitting(candidates, count, &mut self.cursors, scratch)
    }

    /// The batch of the `row_count` wanted `rows`, which are loaded.
    pub(super) fn decode(
        &mut self,
        rows: WantedRows,
        row_count: usize,
        scratch: &mut Scratch,
    ) -> Result<RecordBatch> {
        let scan = &self.plan.scan;
        let mut ready = self.decoded.pick(scan.binding.cpu, rows, row_count)?;
        let after = if scan.is_reversed { AfterVisit::Keep } else { AfterVisit::Release };
        let mut leaves: Vec<LeafBatch> = Vec::with_capacity(self.collectors.len());
        for (column, (cursor, collector)) in self.cursors.iter_mut().zip(&mut self.collectors).enumerate() {
            if let Some(position) = ready.iter().position(|(decoded, _)| *decoded == column) {
                cursor.release_before(rows.span().end);
                leaves.push((ready.swap_remove(position).1, None));
            } else {
                leaves.push(cursor.collect(collector, rows, row_count, after, scratch)?);
            }
        }

        let batch =
            assemble(&self.plan.scan.binding, &leaves, row_count, || self.row_numbers(rows, row_count))?;
        self.plan.reach(rows.span());
        Ok(batch)
    }

    /// The positions of the wanted rows in the file.
    fn row_numbers(&self, rows: WantedRows, row_count: usize) -> Vec<i64> {
        let first = self.plan.selection.file_row(rows.first).0 as i64;
        let mut numbers = Vec::with_capacity(row_count);
        // `for_each` compiles to two nested loops over words and bits, which `for` does not.
        rows.mask.ones().for_each(|bit| numbers.push(first + bit as i64));
        numbers
    }
}

/// The batch whose returned leaves are these.
pub(crate) fn assemble(
    binding: &Binding,
    leaves: &[LeafBatch],
    row_count: usize,
    row_numbers: impl FnOnce() -> Vec<i64>,
) -> Result<RecordBatch> {
    let mut columns = Vec::with_capacity(binding.schema().fields().len());
    for output in &binding.outputs {
        columns.push(output.assemble(leaves)?);
    }
    if binding.has_row_numbers {
        columns.push(Arc::new(Int64Array::from(row_numbers())));
    }
    let options = RecordBatchOptions::new().with_row_count(Some(row_count));
    RecordBatch::try_new_with_options(binding.schema().clone(), columns, &options).map_err(Error::corrupt)
}

pub(crate) fn collector(binding: &Binding, stored: &LeafColumn, is_nested: bool) -> Result<Collector> {
    let mut collector =
        Collector::new(binding.cpu, stored.leaf.clone()).map_err(|error| error.in_column(&stored.path))?;
    if is_nested {
        collector = collector.with_levels();
    }
    if matches!(stored.returned, DataType::Dictionary(..)) {
        collector = collector.with_keys();
    }
    Ok(collector)
}
