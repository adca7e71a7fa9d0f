//! A column's streams, and the part of one that some row groups take.

use std::ops::Range;

use orc_rust::proto::stream::Kind as StreamKind;

use crate::compression::{CHUNK_HEADER_LEN, Compression, StreamOffset};

/// How a stream is encoded, as far as finding a value in it goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Coding {
    /// Each value begins at a byte.
    Plain,
    /// Runs of bytes or of integers.
    Runs,
    /// Runs of bytes, with eight values in each.
    Bits,
    /// Part of a dictionary, which every row group needs all of.
    Dictionary,
}

impl Coding {
    /// A writer notes a position while it still holds back the values of up to two runs. They take no more than this.
    fn overhang(self) -> u64 {
        match self {
            Self::Plain | Self::Dictionary => 0,
            // A run of integers has up to 512 of 8 bytes, a header and a list of patches.
            Self::Runs => 2 * 4400,
            // A run of bytes has up to 130.
            Self::Bits => 3 * 130,
        }
    }
}

/// Where a row group begins in a stream.
#[derive(Clone, Copy, Default)]
pub(crate) struct Position {
    pub(crate) offset: StreamOffset,
    /// How many values from there on belong to earlier rows.
    pub(crate) skipped: u64,
}

impl Position {
    /// More than a writer holds back.
    const MAX_SKIPPED: u64 = 1024;

    /// Takes one from the numbers in an entry of the row index. `None` if they make no sense.
    pub(crate) fn take(
        numbers: &mut impl Iterator<Item = u64>,
        coding: Coding,
        compression: Compression,
    ) -> Option<Self> {
        if coding == Coding::Dictionary {
            return Some(Self::default());
        }
        let mut offset = StreamOffset { stored: numbers.next()?, plain: 0 };
        let mut next_up_to = |most| numbers.next().filter(|&number| number <= most);
        if !compression.is_none() {
            offset.plain = next_up_to(compression.chunk_len)?;
        }
        let skipped = match coding {
            Coding::Runs => next_up_to(Self::MAX_SKIPPED)?,
            Coding::Bits => next_up_to(Self::MAX_SKIPPED)? * 8 + next_up_to(8)?,
            _ => 0,
        };
        Some(Self { offset, skipped })
    }
}

pub(crate) struct Stream {
    pub(crate) column: u32,
    pub(crate) kind: StreamKind,
    pub(crate) coding: Coding,
    /// In the file. A writer may leave out a stream that would be empty.
    pub(crate) bytes: Range<u64>,
    /// One for each row group, in rising order. A stripe that is read without its index is one row group.
    pub(crate) positions: Vec<Position>,
}

/// The part of a stream that has the values of some row groups.
pub(crate) struct Extent {
    pub(crate) start: Position,
    pub(crate) end: StreamOffset,
    /// What to fetch of the file.
    pub(crate) bytes: Range<u64>,
}

impl Stream {
    pub(crate) fn len(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    /// The offset of the chunk in which a row group begins, or the stream's length after the last.
    pub(crate) fn stored_before(&self, group: usize) -> u64 {
        self.positions.get(group).map_or(self.len(), |position| position.offset.stored)
    }

    pub(crate) fn extent(&self, groups: Range<usize>, compression: Compression) -> Extent {
        let start = self.positions[groups.start];
        let later = if self.coding == Coding::Dictionary { &[] } else { &self.positions[groups.end..] };
        let end = later.first().and_then(|next| {
            let overhang = if next.skipped == 0 { 0 } else { self.coding.overhang() };
            let mut offsets = later.iter().map(|position| position.offset);
            offsets.find(|&offset| least_distance(next.offset, offset, compression) >= overhang)
        });
        let end = end.unwrap_or(StreamOffset { stored: self.len(), plain: 0 });

        let mut stored_end = end.stored;
        if end.plain > 0 {
            // The index does not say where a chunk ends, but it may know of a later one.
            let next_chunk = later.partition_point(|position| position.offset.stored <= end.stored);
            stored_end = self.stored_before(groups.end + next_chunk);
            stored_end = stored_end.min(end.stored + CHUNK_HEADER_LEN + compression.chunk_len);
        }
        Extent { start, end, bytes: self.bytes.start + start.offset.stored..self.bytes.start + stored_end }
    }
}

/// How many decompressed bytes lie between two offsets, at the least.
fn least_distance(from: StreamOffset, to: StreamOffset, compression: Compression) -> u64 {
    let stored = to.stored - from.stored;
    if compression.is_none() {
        return stored;
    }
    if stored == 0 {
        return to.plain - from.plain;
    }
    // Nothing may be left of the first chunk. The others are no shorter decompressed, apart from their headers,
    // which are far less than a quarter of any chunk that a writer fills.
    let whole_chunks = stored.saturating_sub(CHUNK_HEADER_LEN + compression.chunk_len);
    whole_chunks / 4 * 3 + to.plain
}
