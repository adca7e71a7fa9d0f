//! Cutting batches to the budget, before they are decoded.
//!
//! A batch starts out as the next `batch_rows` wanted rows. Nearly always, a bound from page headers
//! and the longest dictionary entry shows that they fit. If it does not, they are measured row by row,
//! which builds no array, and are then handed out in as many batches as they need.

use std::collections::VecDeque;

use arrow_schema::DataType;
use pagehop_base::Result;
use pagehop_decode::{Measurer, Scratch, SizeBound, WantedRows};

use super::chunk::{AfterVisit, ChunkCursor};
use crate::scan::Scan;
use crate::schema::LeafColumn;

const ROW_NUMBER_BYTES: u64 = 8;
/// A column of short dictionary strings is taken at its bound, since measuring would gain few rows.
const MAX_UNMEASURED_ROW_BYTES: u64 = 48;

pub(super) struct BatchSizer {
    max_bytes: u64,
    /// What each row takes in the columns whose type settles that.
    fixed_row_bytes: u64,
    variable: Vec<VariableColumn>,
    /// The sizes of the next wanted rows, as far as they have been measured.
    measured: VecDeque<u64>,
}

/// A returned column of strings or within lists.
struct VariableColumn {
    column: usize,
    measurer: Measurer,
    /// For the latest candidates.
    bound: SizeBound,
}

impl BatchSizer {
    /// For the batches that the scan returns.
    pub(super) fn for_output(scan: &Scan) -> Self {
        let mut sizer = Self::new(scan, 0..scan.binding.output_columns);
        if scan.binding.has_row_numbers {
            sizer.fixed_row_bytes += ROW_NUMBER_BYTES;
        }
        sizer
    }

    /// For batches of these of the scan's columns.
    pub(super) fn new(scan: &Scan, columns: impl Iterator<Item = usize>) -> Self {
        let max_bytes = scan.budget().batch_bytes();
        let mut fixed_row_bytes = 0;
        let mut variable = Vec::new();
        for column in columns {
            let measurer = measurer(scan, &scan.binding.columns[column].stored);
            match measurer.fixed_row_bytes() {
                Some(bytes) => fixed_row_bytes += bytes,
                None => variable.push(VariableColumn { column, measurer, bound: SizeBound::default() }),
            }
        }
        Self { max_bytes, fixed_row_bytes, variable, measured: VecDeque::new() }
    }

    /// Says that the next candidates do not follow on the last batch.
    pub(super) fn forget_measured(&mut self) {
        self.measured.clear();
    }

    /// How many of the `count` candidates fit in a batch, but at least one. The next call must start
    /// with the row after those.
    pub(super) fn take_fitting(
        &mut self,
        candidates: WantedRows,
        count: usize,
        cursors: &mut [ChunkCursor],
        scratch: &mut Scratch,
    ) -> Result<usize> {
        debug_assert!(count > 0);
        if self.measured.is_empty() {
            if count == 1 || self.bound(candidates, count, cursors, scratch)? <= self.max_bytes {
                return Ok(count);
            }
            self.measure(candidates, count, cursors, scratch)?;
        }
        let mut taken = 0;
        let mut bytes: u64 = 0;
        for &row_bytes in self.measured.iter().take(count) {
            bytes = bytes.saturating_add(row_bytes);
            if bytes > self.max_bytes && taken > 0 {
                break;
            }
            taken += 1;
        }
        self.measured.drain(..taken);
        Ok(taken)
    }

    /// The most bytes that the candidates can take.
    fn bound(
        &mut self,
        candidates: WantedRows,
        count: usize,
        cursors: &mut [ChunkCursor],
        scratch: &mut Scratch,
    ) -> Result<u64> {
        let mut bytes = self.fixed_row_bytes.saturating_mul(count as u64);
        for VariableColumn { column, measurer, bound } in &mut self.variable {
            let cursor = &mut cursors[*column];
            if let Some(dictionary) = cursor.dictionary() {
                measurer.set_dictionary(dictionary)?;
            }
            *bound = SizeBound::default();
            cursor.visit(candidates, AfterVisit::Keep, |page| {
                if candidates.wants_any(page.rows_touched()) {
                    *bound = bound.union(measurer.bound(page, scratch)?);
                }
                Ok(())
            })?;
            bytes = bytes.saturating_add(bound.of_rows(count));
        }
        Ok(bytes)
    }

    /// Finds the size of each of the candidates, which have just been bounded.
    fn measure(
        &mut self,
        candidates: WantedRows,
        count: usize,
        cursors: &mut [ChunkCursor],
        scratch: &mut Scratch,
    ) -> Result<()> {
        let is_measured = |bound: &SizeBound| bound.shared > 0 || bound.per_row > MAX_UNMEASURED_ROW_BYTES;
        let unmeasured = self.variable.iter().filter(|column| !is_measured(&column.bound));
        let unmeasured_bytes: u64 = unmeasured.map(|column| column.bound.per_row).sum();
        self.measured.resize(count, self.fixed_row_bytes + unmeasured_bytes);

        let mut sizes = Vec::with_capacity(count);
        for VariableColumn { column, measurer, bound } in &mut self.variable {
            if !is_measured(bound) {
                continue;
            }
            sizes.clear();
            cursors[*column].visit(candidates, AfterVisit::Keep, |page| {
                measurer.measure(page, candidates, &mut sizes, scratch)
            })?;
            for (row_bytes, &size) in self.measured.iter_mut().zip(&sizes) {
                *row_bytes = row_bytes.saturating_add(size);
            }
        }
        Ok(())
    }
}

fn measurer(scan: &Scan, stored: &LeafColumn) -> Measurer {
    let measurer = Measurer::new(stored.leaf.clone(), &stored.returned);
    if stored.leaf.max_repetition == 0 {
        return measurer;
    }
    match slots_of_fixed_size_lists(scan, stored.index) {
        Some(slots) => measurer.within_fixed_size_lists(slots),
        None => measurer,
    }
}

/// The product of the sizes of the fixed-size lists around the file's leaf number `leaf`, if there are any.
fn slots_of_fixed_size_lists(scan: &Scan, leaf: usize) -> Option<u32> {
    let mut slots: Option<u32> = None;
    let mut nodes = &scan.file.schema.roots[..];
    while let Some(node) = nodes.get(nodes.partition_point(|node| node.leaves.end <= leaf)) {
        if let DataType::FixedSizeList(_, size) = node.field.data_type() {
            slots = Some(slots.unwrap_or(1).saturating_mul(size.unsigned_abs()));
        }
        nodes = node.nesting.children();
    }
    slots
}
