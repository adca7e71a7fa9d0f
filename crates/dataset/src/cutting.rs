//! The one rule for cutting files, and for packing the parts of a scan into splits of about equal size.
//!
//! A planner cuts a file into equal [`Share`]s by its size alone, without opening it. Whoever reads a share
//! finds its rows from the file's [`Layout`], and all readers agree on the edges.

use std::ops::Range;

/// Opening a file costs something however small it is, so a split has no more files than this.
const MAX_FILES_PER_SPLIT: u64 = 32;
/// A share of fewer rows would be less than a page of most files.
const MIN_SHARE_ROWS: u64 = 1000;
/// Bounds the shares of one file, however small a split size is asked for.
const MAX_SHARES: u64 = 1 << 16;
/// A file's size is only a claim until it is opened, so false sizes must not fill the memory with shares.
const MAX_SHARES_OF_ALL_FILES: u64 = 1 << 20;

/// Where a file can be cut.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// The row after the last of each row group, or whatever the format calls its blocks of rows.
    pub group_ends: Vec<u64>,
    /// Whether a reader can start within a row group without going through the rows before.
    pub is_indexed: bool,
}

/// One of a file's equal shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    /// Which one, counted from 0.
    pub number: u64,
    /// How many there are.
    pub of: u64,
    /// An edge moves to that of a row group if it is within a share's length divided by this.
    ///
    /// It travels with the share, so that a stored split keeps its rows whatever later planners choose.
    pub tolerance: u64,
}

impl Share {
    /// A query waits for its slowest split, so even shares matter more than a dictionary that is read twice.
    const TOLERANCE: u64 = 32;

    /// Share `number` of `of`.
    pub fn new(number: u64, of: u64) -> Self {
        Self { number, of, tolerance: Self::TOLERANCE }
    }

    /// Its part of some rows or bytes, if they are divided evenly.
    pub fn part_of(self, amount: u64) -> Range<u64> {
        let edge =
            |number: u64| (u128::from(amount) * u128::from(number) / u128::from(self.of.max(1))) as u64;
        edge(self.number)..edge(self.number.saturating_add(1))
    }

    /// How much of some rows or bytes it has, if they are divided evenly.
    pub fn len_of(self, amount: u64) -> u64 {
        let part = self.part_of(amount);
        part.end.saturating_sub(part.start)
    }
}

impl Layout {
    /// How many rows the file has.
    fn row_count(&self) -> u64 {
        self.group_ends.last().copied().unwrap_or(0)
    }

    /// The rows of a share. Its ends move to the nearest row group's edge, unless that is far and an index lets them stay.
    pub fn rows_of(&self, share: Share) -> Range<u64> {
        let even = share.part_of(self.row_count());
        let tolerance = self.row_count() / share.of.max(1) / share.tolerance.max(1);
        let settle = |row: u64| {
            let edge = self.nearest_edge(row);
            if self.is_indexed && edge.abs_diff(row) > tolerance { row } else { edge }
        };
        settle(even.start)..settle(even.end)
    }

    /// The first row from `row` on at which a reader can start cheaply.
    pub(crate) fn next_start(&self, row: u64) -> u64 {
        if self.is_indexed {
            return row.min(self.row_count());
        }
        let later = self.group_ends.partition_point(|&end| end < row);
        self.group_ends.get(later).copied().unwrap_or(self.row_count())
    }

    /// Of two that are equally near, the earlier.
    fn nearest_edge(&self, row: u64) -> u64 {
        let (earlier, later) = self.group_ends.split_at(self.group_ends.partition_point(|&end| end <= row));
        let before = earlier.last().copied().unwrap_or(0);
        match later.first() {
            Some(&after) if after - row < row - before => after,
            _ => before,
        }
    }
}

/// A unit of reading: a file, a share of one, or files that have to be read together.
pub trait Packable: Sized {
    /// About how many stored bytes it covers.
    fn stored_bytes(&self) -> u64;

    /// The rows that it would be cut by, if it may be cut.
    fn divisible_rows(&self) -> Option<u64>;

    /// The most shares that are worth their cost, apart from what its rows and bytes say.
    fn max_shares(&self) -> u64 {
        u64::MAX
    }

    /// One share of it. Asked only of a part that has [`divisible_rows`](Self::divisible_rows).
    #[must_use]
    fn share(&self, share: Share) -> Self;
}

/// Splits of about `size` stored bytes each. The parts stay in their order.
pub fn pack<P: Packable>(parts: Vec<P>, size: u64) -> Vec<Vec<P>> {
    let size = size.max(1);
    let parts = cut(parts, size);
    let weight = |part: &P| part.stored_bytes().max(size / MAX_FILES_PER_SPLIT).clamp(1, size);
    let total = parts.iter().map(weight).fold(0, u64::saturating_add);
    let split_count = total.div_ceil(size).max(1);
    let even_weight = total.div_ceil(split_count);

    let mut splits: Vec<Vec<P>> = Vec::new();
    let mut packed_weight = 0_u64;
    let mut last_number = None;
    for part in parts {
        // A part goes where its middle falls, so that rounding does not add up.
        let number = packed_weight.saturating_add(weight(&part) / 2) / even_weight;
        packed_weight = packed_weight.saturating_add(weight(&part));
        match splits.last_mut() {
            Some(split) if last_number == Some(number) => split.push(part),
            _ => splits.push(vec![part]),
        }
        last_number = Some(number);
    }
    splits
}

fn cut<P: Packable>(parts: Vec<P>, size: u64) -> Vec<P> {
    let wanted: u64 = parts.iter().map(|part| share_count(part, size) - 1).sum();
    let coarsening = wanted.div_ceil(MAX_SHARES_OF_ALL_FILES).max(1);
    let mut pieces = Vec::with_capacity(parts.len());
    for part in parts {
        let count = share_count(&part, size).div_ceil(coarsening);
        if count == 1 {
            pieces.push(part);
        } else {
            pieces.extend((0..count).map(|number| part.share(Share::new(number, count))));
        }
    }
    pieces
}

fn share_count(part: &impl Packable, size: u64) -> u64 {
    // A file a little over the size is not worth two splits.
    let is_large = part.stored_bytes() > size.saturating_add(size / 4);
    match part.divisible_rows() {
        Some(rows) if is_large => part
            .stored_bytes()
            .div_ceil(size)
            .min(rows / MIN_SHARE_ROWS)
            .min(part.max_shares())
            .clamp(1, MAX_SHARES),
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file of so many bytes with a row for each, or a share of it.
    #[derive(Debug, PartialEq)]
    struct File(u64, Option<Share>);

    impl Packable for File {
        fn stored_bytes(&self) -> u64 {
            self.1.map_or(self.0, |share| share.len_of(self.0))
        }

        fn divisible_rows(&self) -> Option<u64> {
            Some(self.0)
        }

        fn share(&self, share: Share) -> Self {
            Self(self.0, Some(share))
        }
    }

    fn shares(layout: &Layout, count: u64) -> Vec<Range<u64>> {
        (0..count).map(|number| layout.rows_of(Share::new(number, count))).collect()
    }

    #[test]
    fn an_edge_stays_within_a_row_group_only_if_there_is_an_index() {
        let indexed = Layout { group_ends: vec![1010, 1600, 3000], is_indexed: true };
        assert_eq!(shares(&indexed, 3), [0..1010, 1010..2000, 2000..3000]);
        let unindexed = Layout { is_indexed: false, ..indexed };
        assert_eq!(shares(&unindexed, 3), [0..1010, 1010..1600, 1600..3000]);
    }

    #[test]
    fn shares_cover_every_row_once() {
        for is_indexed in [true, false] {
            let layout = Layout { group_ends: vec![7, 7, 400, 401, 977], is_indexed };
            for count in 1..60 {
                let rows: Vec<_> = shares(&layout, count).into_iter().flatten().collect();
                assert_eq!(rows, Vec::from_iter(0..977), "{count} shares");
            }
        }
    }

    #[test]
    fn the_shares_of_all_files_are_limited() {
        let files = (0..100).map(|_| File(1 << 60, None)).collect();
        let pieces = cut(files, 1 << 20).len() as u64;
        assert!((MAX_SHARES_OF_ALL_FILES / 2..=MAX_SHARES_OF_ALL_FILES).contains(&pieces), "{pieces}");
    }

    #[test]
    fn large_files_are_cut_and_small_ones_packed() {
        let files = [30_000, 12_000, 2500, 2500, 2500, 2500].map(|bytes| File(bytes, None));
        let splits = pack(files.into(), 10_000);
        let bytes: Vec<u64> = splits.iter().map(|split| split.iter().map(File::stored_bytes).sum()).collect();
        assert_eq!(bytes, [10_000, 10_000, 10_000, 12_000, 10_000]);
    }
}
