//! Bit-sliced numbers, which the `bsi` and `range-bitmap` indexes both store.

use std::ops::Range;

use roaring::RoaringBitmap;

use crate::{Error, Result};

/// An unsigned number for each of some rows, held as one bitmap for each bit.
pub(super) struct BitSlices {
    /// The rows that have a number.
    pub(super) rows: RoaringBitmap,
    /// Lowest bit first.
    slices: Vec<RoaringBitmap>,
}

impl BitSlices {
    pub(super) fn read(
        rows: RoaringBitmap,
        slice_count: usize,
        mut read_slice: impl FnMut() -> Result<RoaringBitmap>,
    ) -> Result<Self> {
        if slice_count > 64 {
            return Err(Error::corrupt(format!("its numbers have {slice_count} bits")));
        }
        let mut slices = Vec::with_capacity(slice_count);
        for _ in 0..slice_count {
            slices.push(read_slice()?);
        }
        Ok(Self { rows, slices })
    }

    /// The number of a row, if it has one.
    pub(super) fn number(&self, row: u32) -> Option<u64> {
        if !self.rows.contains(row) {
            return None;
        }
        let bits = self.slices.iter().enumerate();
        Some(bits.map(|(bit, slice)| u64::from(slice.contains(row)) << bit).sum())
    }

    /// The rows whose number lies in one of `spans`, which rise.
    ///
    /// The rows are halved bit by bit, from the top, until a part lies wholly inside or outside the
    /// spans. A row is thus touched at most once per bit, however many spans there are.
    pub(super) fn select(&self, spans: &[Range<i128>]) -> RoaringBitmap {
        let mut selected = RoaringBitmap::new();
        descend(self.rows.clone(), 0, &self.slices, spans, &mut selected);
        selected
    }
}

/// Adds to `selected` those of `rows` whose number lies in a span. A number is `least` plus its bits in `slices`.
fn descend(
    rows: RoaringBitmap,
    least: i128,
    slices: &[RoaringBitmap],
    spans: &[Range<i128>],
    selected: &mut RoaringBitmap,
) {
    let end = least + (1 << slices.len());
    let spans = &spans[spans.partition_point(|span| span.end <= least)..];
    let spans = &spans[..spans.partition_point(|span| span.start < end)];
    if rows.is_empty() || spans.is_empty() {
        return;
    }
    if spans[0].start <= least && end <= spans[0].end {
        *selected |= &rows;
        return;
    }
    let (top, lower) = slices.split_last().expect("a span that reaches a single number covers it");
    let ones = &rows & top;
    descend(rows - &ones, least, lower, spans, selected);
    descend(ones, least + (1 << lower.len()), lower, spans, selected);
}
