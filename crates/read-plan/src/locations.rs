//! The checks that an offset index must pass, and finding pages by row.

use std::ops::Range;

use pagehop_row_ranges::{GroupRow, RowRanges};

/// One page as an offset index claims it to be.
#[derive(Clone, Copy, Debug)]
pub struct PageLocation {
    /// From the start of the file.
    pub offset: i64,
    /// Compressed, with the header.
    pub size: i32,
    /// Counted from the start of the row group.
    pub first_row: i64,
}

impl PageLocation {
    /// The page's bytes in the file, if there are any and all lie in `chunk`.
    fn bytes_within(&self, chunk: &Range<u64>) -> Option<Range<u64>> {
        let start = u64::try_from(self.offset).ok()?;
        let end = start + u64::try_from(self.size).ok()?;
        if chunk.start <= start && start < end && end <= chunk.end { Some(start..end) } else { None }
    }
}

/// Where a data page lies and which rows it holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PageEntry {
    /// Its position among the chunk's data pages.
    pub ordinal: usize,
    /// From the start of the column chunk.
    pub offset: u64,
    /// Compressed, with the header.
    pub size: u64,
    /// Never empty.
    pub rows: Range<GroupRow>,
}

/// How an offset index contradicts itself or its column chunk.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OffsetIndexError {
    /// It is empty, or its first page does not begin with row 0.
    #[error("the offset index does not start at row 0")]
    FirstRowNotZero,
    /// The page with this ordinal would have no rows, or fewer than none.
    #[error("the offset index gives page {0} no rows")]
    RowsNotIncreasing(usize),
    /// The page with this ordinal is not within the chunk.
    #[error("the offset index puts page {0} outside its column chunk")]
    OutsideChunk(usize),
    /// The page with this ordinal starts before its predecessor ends.
    #[error("the offset index lets page {0} overlap the page before it")]
    Overlap(usize),
}

/// The data pages of a column chunk, checked as far as can be without reading them.
#[derive(Clone, Debug)]
pub struct PageLocations {
    chunk_start: u64,
    pages: Vec<PageEntry>,
}

impl PageLocations {
    /// Checks `claims` against the chunk's bytes in the file and the row group's row count.
    pub fn check(
        claims: &[PageLocation],
        chunk: Range<u64>,
        group_rows: u64,
    ) -> Result<Self, OffsetIndexError> {
        if claims.first().is_none_or(|first| first.first_row != 0) {
            return Err(OffsetIndexError::FirstRowNotZero);
        }
        let mut pages = Vec::with_capacity(claims.len());
        let mut previous_end = chunk.start;
        for (ordinal, claim) in claims.iter().enumerate() {
            let Some(bytes) = claim.bytes_within(&chunk) else {
                return Err(OffsetIndexError::OutsideChunk(ordinal));
            };
            if bytes.start < previous_end {
                return Err(OffsetIndexError::Overlap(ordinal));
            }
            previous_end = bytes.end;

            let end_row = match claims.get(ordinal + 1) {
                Some(next) => next.first_row.max(0) as u64,
                None => group_rows,
            };
            // The previous round, or the check for row 0, has shown that `first_row` is not negative.
            let rows = GroupRow(claim.first_row as u64)..GroupRow(end_row);
            if rows.is_empty() {
                return Err(OffsetIndexError::RowsNotIncreasing(ordinal));
            }
            pages.push(PageEntry {
                ordinal,
                offset: bytes.start - chunk.start,
                size: bytes.end - bytes.start,
                rows,
            });
        }
        Ok(Self { chunk_start: chunk.start, pages })
    }

    /// Where the chunk starts in the file.
    pub fn chunk_start(&self) -> u64 {
        self.chunk_start
    }

    /// Where the first data page starts in the file.
    pub fn first_page_start(&self) -> u64 {
        self.chunk_start + self.pages[0].offset
    }

    /// Every data page, in order. There is at least one.
    pub fn pages(&self) -> &[PageEntry] {
        &self.pages
    }

    /// Whether no page reaches to the next, and the last does not reach to `chunk_end` in the file.
    pub fn has_gap_after_every_page(&self, chunk_end: u64) -> bool {
        let next_offsets =
            self.pages[1..].iter().map(|page| page.offset).chain([chunk_end - self.chunk_start]);
        self.pages.iter().zip(next_offsets).all(|(page, next)| page.offset + page.size < next)
    }

    /// The pages that hold any of `rows`, found without visiting the others.
    pub fn overlapping(&self, rows: &RowRanges) -> impl Iterator<Item = &PageEntry> {
        // Each list in turn drops what ends before the head of the other.
        let mut pages = self.pages.as_slice();
        let mut ranges = rows.ranges();
        std::iter::from_fn(move || {
            let from = pages.first()?.rows.start;
            if ranges.first()?.end <= from {
                ranges = &ranges[ranges.partition_point(|range| range.end <= from)..];
            }
            let wanted = ranges.first()?.start;
            if pages[0].rows.end <= wanted {
                pages = &pages[pages.partition_point(|page| page.rows.end <= wanted)..];
            }
            pages.split_off_first()
        })
    }

    /// The page that holds `row`, or the last if none does.
    pub fn page_of(&self, row: GroupRow) -> &PageEntry {
        &self.pages[self.pages.partition_point(|page| page.rows.start <= row) - 1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error_in(claims: &[(i64, i32, i64)]) -> Option<OffsetIndexError> {
        let claims: Vec<_> = claims
            .iter()
            .map(|&(offset, size, first_row)| PageLocation { offset, size, first_row })
            .collect();
        PageLocations::check(&claims, 100..200, 30).err()
    }

    #[test]
    fn each_kind_of_damage_is_named() {
        use OffsetIndexError::*;
        assert_eq!(error_in(&[(120, 40, 0), (160, 40, 10)]), None);
        assert_eq!(error_in(&[]), Some(FirstRowNotZero));
        assert_eq!(error_in(&[(120, 40, 1)]), Some(FirstRowNotZero));
        assert_eq!(error_in(&[(120, 40, 0), (160, 40, -1)]), Some(RowsNotIncreasing(0)));
        assert_eq!(error_in(&[(120, 40, 0), (160, 40, 30)]), Some(RowsNotIncreasing(1)));
        assert_eq!(error_in(&[(99, 40, 0)]), Some(OutsideChunk(0)));
        assert_eq!(error_in(&[(120, 40, 0), (160, 41, 10)]), Some(OutsideChunk(1)));
        assert_eq!(error_in(&[(120, -1, 0)]), Some(OutsideChunk(0)));
        assert_eq!(error_in(&[(120, 40, 0), (159, 40, 10)]), Some(Overlap(1)));
    }

    #[test]
    fn every_small_set_of_rows_overlaps_the_pages_that_hold_them() {
        let claims = [0, 1, 4, 6].map(|row| PageLocation { offset: 10 * row, size: 10, first_row: row });
        let locations = PageLocations::check(&claims, 0..100, 9).unwrap();
        for bits in 0..1 << 9 {
            let wanted: Vec<_> = (0..9).filter(|row| bits >> row & 1 == 1).map(GroupRow).collect();
            let mut expected: Vec<_> = wanted.iter().map(|row| locations.page_of(*row)).collect();
            expected.dedup();

            let rows = wanted.iter().map(|&row| row..row + 1).collect();
            assert_eq!(Vec::from_iter(locations.overlapping(&rows)), expected, "{bits:09b}");
        }
    }
}
