//! The arrays that were decoded for a callback, kept for the batches that return the same columns.
//!
//! That pays only while most rows pass. Decoding a few rows again is quicker than picking them out.

use std::collections::VecDeque;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_buffer::BooleanBuffer;
use arrow_select::filter::filter;
use pagehop_base::{Charge, Error, Result};
use pagehop_decode::{Cpu, WantedRows, compress};
use pagehop_row_ranges::{GroupRow, Mask};

use crate::Scan;
use crate::schema::LeafBatch;

/// What callbacks have been shown of one window: all of it, or nothing.
#[derive(Default)]
pub(super) struct DecodedArrays {
    /// For each of the callback's leaves, the scan's column if it is returned. Empty once nothing is to be kept.
    columns: Vec<Option<usize>>,
    batches: VecDeque<DecodedBatch>,
    bytes_left: u64,
}

struct DecodedBatch {
    first: GroupRow,
    /// Which rows from `first` on the arrays have.
    rows: Mask,
    /// Each with its position among the scan's columns.
    arrays: Vec<(usize, ArrayRef)>,
    charges: Vec<Charge>,
}

impl DecodedBatch {
    fn end(&self) -> GroupRow {
        self.first + self.rows.len() as u64
    }
}

impl DecodedArrays {
    pub(super) fn new(scan: &Scan, columns: Vec<Option<usize>>) -> Self {
        if scan.is_reversed || columns.iter().all(Option::is_none) {
            return Self::default();
        }
        Self { columns, batches: VecDeque::new(), bytes_left: scan.budget().batch_bytes() }
    }

    /// Adds the arrays of a later callback. If it was shown fewer rows, its arrays replace the earlier ones.
    pub(super) fn add(&mut self, later: Self) {
        let is_alike =
            |(own, other): (&DecodedBatch, &DecodedBatch)| own.first == other.first && own.rows == other.rows;
        if self.batches.len() == later.batches.len() && self.batches.iter().zip(&later.batches).all(is_alike)
        {
            for (own, other) in self.batches.iter_mut().zip(later.batches) {
                own.arrays.extend(other.arrays);
                own.charges.extend(other.charges);
            }
        } else if !later.batches.is_empty() {
            *self = later;
        }
    }

    /// Takes the `leaves` of the next `rows`, of which `passed_count` have passed.
    pub(super) fn offer(&mut self, rows: WantedRows, leaves: Vec<LeafBatch>, passed_count: usize) {
        if self.columns.is_empty() {
            return;
        }
        let mut arrays = Vec::new();
        for (column, (array, _)) in self.columns.iter().zip(leaves) {
            if let Some(column) = column {
                arrays.push((*column, array));
            }
        }
        let bytes = arrays.iter().map(|(_, array)| array.get_buffer_memory_size() as u64).sum();
        if !is_dense(passed_count, arrays[0].1.len()) || bytes > self.bytes_left {
            *self = Self::default();
            return;
        }
        self.bytes_left -= bytes;
        self.batches.push_back(DecodedBatch {
            first: rows.first,
            rows: rows.mask.clone(),
            arrays,
            charges: vec![Charge::new(bytes)],
        });
    }

    /// Lets go of everything if the whole filter has left only `passed_count` of the rows.
    pub(super) fn keep_if_dense(&mut self, passed_count: usize) {
        if !is_dense(passed_count, self.batches.iter().map(|batch| batch.arrays[0].1.len()).sum()) {
            *self = Self::default();
        }
    }

    /// Moves on to the arrays that have `row`, and tells where they end. A batch that uses them ends there too.
    pub(super) fn advance_to(&mut self, row: GroupRow) -> Option<GroupRow> {
        while self.batches.pop_front_if(|batch| batch.end() <= row).is_some() {}
        self.batches.front().map(DecodedBatch::end)
    }

    /// For each of the scan's columns that it has, the `count` wanted `rows`, which lie within the current arrays.
    pub(super) fn pick(&self, cpu: Cpu, rows: WantedRows, count: usize) -> Result<Vec<(usize, ArrayRef)>> {
        let Some(batch) = self.batches.front() else { return Ok(Vec::new()) };
        if count == batch.arrays[0].1.len() {
            return Ok(batch.arrays.clone());
        }
        let mut wanted = Mask::filled(false, (rows.first - batch.first) as usize);
        wanted.extend(rows.mask);
        wanted.push_repeated(false, batch.rows.len() - wanted.len());
        let mut picked = Mask::default();
        compress(cpu, &wanted, &batch.rows, &mut picked);

        let len = picked.len();
        let words: Vec<u64> = picked.into_words().into_iter().map(u64::to_le).collect();
        let picked = BooleanArray::new(BooleanBuffer::new(words.into(), 0, len), None);
        let mut arrays = Vec::with_capacity(batch.arrays.len());
        for (column, array) in &batch.arrays {
            arrays.push((*column, filter(array, &picked).map_err(Error::from_arrow)?));
        }
        Ok(arrays)
    }
}

fn is_dense(passed_count: usize, count: usize) -> bool {
    2 * passed_count >= count
}
