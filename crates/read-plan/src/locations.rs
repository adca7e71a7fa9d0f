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

/// Where a data page lies and which rows it holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PageEntry {
    /// Its position among the chunk's data pages.
    pub ordinal: usize,
    /// From the start of the column chunk's stream.
    pub offset: u64,
    /// Compressed, with the header.
    pub size: u64,
    /// Never empty.
    pub rows: Range<GroupRow>,
}

/// How an offset index contradicts itself or its column chunk.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IndexFault {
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
    pub fn check(claims: &[PageLocation], chunk: Range<u64>, group_rows: u64) -> Result<Self, IndexFault> {
        if claims.first().is_none_or(|first| first.first_row != 0) {
            return Err(IndexFault::FirstRowNotZero);
        }
        let mut pages = Vec::with_capacity(claims.len());
        let mut previous_end = chunk.start;
        for (ordinal, claim) in claims.iter().enumerate() {
            let start = u64::try_from(claim.offset).ok().filter(|start| chunk.contains(start));
            let size = u64::try_from(claim.size).ok().filter(|&size| size > 0);
            let (start, size) = start
                .zip(size)
                .filter(|(start, size)| start + size <= chunk.end)
                .ok_or(IndexFault::OutsideChunk(ordinal))?;
            if start < previous_end {
                return Err(IndexFault::Overlap(ordinal));
            }
            previous_end = start + size;

            let end_row = claims.get(ordinal + 1).map_or(group_rows, |next| next.first_row.max(0) as u64);
            let rows = GroupRow(claim.first_row as u64)..GroupRow(end_row);
            if rows.is_empty() {
                return Err(IndexFault::RowsNotIncreasing(ordinal));
            }
            pages.push(PageEntry { ordinal, offset: start - chunk.start, size, rows });
        }
        Ok(Self { chunk_start: chunk.start, pages })
    }

    /// Where the chunk's stream starts in the file.
    pub fn chunk_start(&self) -> u64 {
        self.chunk_start
    }

    /// Every data page, in order. There is at least one.
    pub fn pages(&self) -> &[PageEntry] {
        &self.pages
    }

    /// The pages that hold any of `rows`, found without visiting the others.
    pub fn overlapping(&self, rows: &RowRanges) -> impl Iterator<Item = &PageEntry> {
        let (mut pages, mut ranges) = (&self.pages[..], rows.ranges());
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

    fn fault(claims: &[(i64, i32, i64)]) -> Option<IndexFault> {
        let claims: Vec<_> = claims
            .iter()
            .map(|&(offset, size, first_row)| PageLocation { offset, size, first_row })
            .collect();
        PageLocations::check(&claims, 100..200, 30).err()
    }

    #[test]
    fn each_kind_of_damage_is_named() {
        use IndexFault::*;
        assert_eq!(fault(&[(120, 40, 0), (160, 40, 10)]), None);
        assert_eq!(fault(&[]), Some(FirstRowNotZero));
        assert_eq!(fault(&[(120, 40, 1)]), Some(FirstRowNotZero));
        assert_eq!(fault(&[(120, 40, 0), (160, 40, -1)]), Some(RowsNotIncreasing(0)));
        assert_eq!(fault(&[(120, 40, 0), (160, 40, 30)]), Some(RowsNotIncreasing(1)));
        assert_eq!(fault(&[(99, 40, 0)]), Some(OutsideChunk(0)));
        assert_eq!(fault(&[(120, 40, 0), (160, 41, 10)]), Some(OutsideChunk(1)));
        assert_eq!(fault(&[(120, -1, 0)]), Some(OutsideChunk(0)));
        assert_eq!(fault(&[(120, 40, 0), (159, 40, 10)]), Some(Overlap(1)));
    }
}
