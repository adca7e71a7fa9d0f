//! Sets of rows that lie in few long stretches.

use std::ops::Range;

use pagehop_base::merge_sorted_ranges;

use crate::{FileRow, GroupRow, Row};

/// A set of rows as rising half-open ranges that neither touch nor are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RowRanges<R = GroupRow>(Vec<Range<R>>);

impl<R: Row> RowRanges<R> {
    /// The ranges, in order.
    pub fn ranges(&self) -> &[Range<R>] {
        &self.0
    }

    /// Whether the set has no rows.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many rows the set has.
    pub fn row_count(&self) -> u64 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    /// The parts of the set that lie in `rows`.
    pub fn within(&self, rows: Range<R>) -> impl DoubleEndedIterator<Item = Range<R>> {
        let later = &self.0[self.0.partition_point(|range| range.end <= rows.start)..];
        let overlapping = &later[..later.partition_point(|range| range.start < rows.end)];
        let clipped =
            overlapping.iter().map(move |range| range.start.max(rows.start)..range.end.min(rows.end));
        clipped.filter(|range| !range.is_empty())
    }

    /// Whether any of `rows` is in the set.
    pub fn overlaps(&self, rows: Range<R>) -> bool {
        self.within(rows).next().is_some()
    }

    /// Whether all of `rows` are in the set.
    pub fn covers(&self, rows: Range<R>) -> bool {
        // The set's ranges never touch, so one of them has to hold all.
        rows.is_empty() || self.within(rows.clone()).next() == Some(rows)
    }

    /// The rows in both sets.
    pub fn intersection(&self, other: &Self) -> Self {
        self.0.iter().flat_map(|range| other.within(range.clone())).collect()
    }

    /// The rows in either set.
    pub fn union(&self, other: &Self) -> Self {
        self.0.iter().chain(&other.0).cloned().collect()
    }
}

impl RowRanges<FileRow> {
    /// The rows that fall in the row group `group`, counted from its start.
    pub(crate) fn in_group(&self, group: Range<FileRow>) -> RowRanges {
        let relative = |row| GroupRow(row - group.start);
        self.within(group.clone()).map(|range| relative(range.start)..relative(range.end)).collect()
    }
}

impl<R: Row> From<Range<R>> for RowRanges<R> {
    fn from(range: Range<R>) -> Self {
        Self::from_iter([range])
    }
}

/// Takes ranges in any order, overlapping or not.
impl<R: Row> FromIterator<Range<R>> for RowRanges<R> {
    fn from_iter<I: IntoIterator<Item = Range<R>>>(ranges: I) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_by_key(|range| range.start);
        merge_sorted_ranges(&mut ranges);
        Self(ranges)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_bits(bits: u32) -> RowRanges {
        (0..6).rev().filter(|row| bits >> row & 1 == 1).map(|row| GroupRow(row)..GroupRow(row + 1)).collect()
    }

    #[test]
    fn every_small_pair_agrees_with_bit_operations() {
        for (a, b) in (0..64).flat_map(|a| (0..64).map(move |b| (a, b))) {
            assert_eq!(from_bits(a).intersection(&from_bits(b)), from_bits(a & b));
            assert_eq!(from_bits(a).union(&from_bits(b)), from_bits(a | b));
            assert_eq!(from_bits(a).row_count(), u64::from(a.count_ones()));
            assert_eq!(from_bits(a).ranges().len() as u32, (a & !(a << 1)).count_ones());
        }
    }

    #[test]
    fn every_small_range_is_covered_or_overlapped_as_its_bits_are() {
        for set in 0..64 {
            for start in 0..=6 {
                for end in start..=6 {
                    let bits = (1 << end) - (1 << start);
                    let rows = GroupRow(start)..GroupRow(end);
                    assert_eq!(from_bits(set).covers(rows.clone()), set & bits == bits);
                    assert_eq!(from_bits(set).overlaps(rows), set & bits != 0);
                }
            }
        }
    }

    #[test]
    fn file_rows_are_clipped_and_shifted_to_their_group() {
        let rows = RowRanges::from_iter([FileRow(5)..FileRow(12), FileRow(19)..FileRow(u64::MAX)]);
        let in_group = rows.in_group(FileRow(10)..FileRow(20));
        assert_eq!(in_group.ranges(), [GroupRow(0)..GroupRow(2), GroupRow(9)..GroupRow(10)]);
    }
}
