//! The selection that every reader of a page is given.

use std::ops::Range;

use pagehop_row_ranges::{GroupRow, Mask};

/// Some consecutive rows, and which of them are wanted.
#[derive(Clone, Copy, Debug)]
pub struct WantedRows<'a> {
    /// The row that bit 0 stands for.
    pub first: GroupRow,
    /// One bit for each row.
    pub mask: &'a Mask,
}

impl WantedRows<'_> {
    /// The rows that the mask spans.
    pub fn span(&self) -> Range<GroupRow> {
        self.first..self.first + self.mask.len() as u64
    }

    /// Whether any of `rows` is wanted.
    pub fn wants_any(&self, rows: Range<GroupRow>) -> bool {
        self.mask.first_in(self.bits(rows)).is_some()
    }

    /// From the first wanted row among `rows` to just past the last, if there is one.
    pub fn trim(&self, rows: Range<GroupRow>) -> Option<Range<GroupRow>> {
        let bits = self.bits(rows);
        let first = self.mask.first_in(bits.clone())?;
        let last = self.mask.last_in(bits)?;
        Some(self.first + first as u64..self.first + (last + 1) as u64)
    }

    /// The bit for `row`, clamped to the ends of the mask.
    pub(crate) fn bit(&self, row: GroupRow) -> usize {
        row.0.saturating_sub(self.first.0).min(self.mask.len() as u64) as usize
    }

    /// The bits for those of `rows` that the mask spans.
    pub(crate) fn bits(&self, rows: Range<GroupRow>) -> Range<usize> {
        self.bit(rows.start)..self.bit(rows.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_outside_the_mask_are_not_wanted() {
        let mask: Mask = [false, true, false, true, false].into_iter().collect();
        let rows = WantedRows { first: GroupRow(10), mask: &mask };
        assert_eq!(rows.trim(GroupRow(0)..GroupRow(99)), Some(GroupRow(11)..GroupRow(14)));
        assert_eq!(rows.trim(GroupRow(12)..GroupRow(13)), None);
        assert!(!rows.wants_any(GroupRow(0)..GroupRow(11)));
        assert!(!rows.wants_any(GroupRow(14)..GroupRow(99)));
    }
}
