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
        Ok(Self { rows, slices: (0..slice_count).map(|_| read_slice()).collect::<Result<_>>()? })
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

/// The numbers of `rows` are `least` plus the bits in `slices`.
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
    let Some(first) = spans.first().filter(|_| !rows.is_empty()) else { return };
    match slices.split_last() {
        Some((top, lower)) if least < first.start || first.end < end => {
            let ones = &rows & top;
            descend(rows - &ones, least, lower, spans, selected);
            descend(ones, least + (1 << lower.len()), lower, spans, selected);
        }
        _ => *selected |= &rows,
    }
}
