//! `DELTA_BINARY_PACKED`: blocks of miniblocks, each packing the differences between neighbours.

use std::ops::Range;

use pagehop_base::{Error, Result};

use super::input::{cut_short, map_packed, take, varint, zigzag};
use crate::Cpu;
use crate::piece::Numbers;

/// A position in a delta stream. Sums wrap at 64 bits, so they also wrap rightly at 32.
#[derive(Clone, Debug)]
pub(crate) struct Delta {
    miniblocks_per_block: usize,
    miniblock_len: usize,
    /// Values not yet read.
    left: u64,
    /// The value before the next, or the first while `at_first`.
    previous: u64,
    at_first: bool,
    min_delta: u64,
    /// Where the bit widths of the block's remaining miniblocks lie.
    widths: Range<usize>,
    /// The bytes of the current miniblock; whatever comes next starts at their end.
    packed: Range<usize>,
    width: usize,
    /// The next difference within the miniblock.
    index: usize,
}

impl Delta {
    pub(crate) fn new(data: &[u8], mut at: usize) -> Result<Self> {
        let (block_len, miniblocks) = (varint(data, &mut at)?, varint(data, &mut at)?);
        let (left, previous) = (varint(data, &mut at)?, zigzag(data, &mut at)?);
        if block_len == 0 || block_len > 1 << 24 || !block_len.is_multiple_of(miniblocks.saturating_mul(8)) {
            return Err(Error::corrupt(format!(
                "delta blocks of {block_len} values cannot have {miniblocks} miniblocks"
            )));
        }
        let miniblock_len = (block_len / miniblocks) as usize;
        Ok(Self {
            miniblocks_per_block: miniblocks as usize,
            miniblock_len,
            left,
            previous,
            at_first: true,
            min_delta: 0,
            widths: 0..0,
            packed: at..at,
            width: 0,
            index: miniblock_len,
        })
    }

    /// The offset just past an unread stream, found without unpacking it.
    pub(crate) fn end(&self, data: &[u8]) -> Result<usize> {
        let mut stream = self.clone();
        for _ in 0..self.left.saturating_sub(1).div_ceil(self.miniblock_len as u64) {
            stream.open_miniblock(data)?;
        }
        Ok(stream.packed.end)
    }

    #[inline]
    fn open_miniblock(&mut self, data: &[u8]) -> Result<()> {
        let mut at = self.packed.end;
        if self.widths.is_empty() {
            self.min_delta = zigzag(data, &mut at)?;
            take(data, &mut at, self.miniblocks_per_block)?;
            self.widths = at - self.miniblocks_per_block..at;
        }
        self.width = data[self.widths.start].into();
        self.widths.start += 1;
        if self.width > 64 {
            return Err(Error::corrupt(format!("a delta miniblock claims values of {} bits", self.width)));
        }
        (self.packed, self.index) = (at..at + self.miniblock_len / 8 * self.width, 0);
        Ok(())
    }

    /// Fills `out`, at most a piece, with the next values.
    #[inline]
    pub(crate) fn read<T>(
        &mut self,
        cpu: Cpu,
        data: &[u8],
        scratch: &mut Numbers,
        mut out: &mut [T],
        store: impl Fn(u64) -> T,
    ) -> Result<()> {
        self.left = self.left.checked_sub(out.len() as u64).ok_or_else(cut_short)?;
        if self.at_first
            && let Some(first) = out.split_off_first_mut()
        {
            (*first, self.at_first) = (store(self.previous), false);
        }
        while !out.is_empty() {
            if self.index == self.miniblock_len {
                self.open_miniblock(data)?;
            }
            let count = out.len().min(self.miniblock_len - self.index);
            let now;
            (now, out) = out.split_at_mut(count);
            let packed = data.get(self.packed.start..).ok_or_else(cut_short)?;
            let (mut value, min_delta) = (self.previous, self.min_delta);
            map_packed(cpu, (packed, self.width), self.index, scratch, now, |delta| {
                value = value.wrapping_add(delta.wrapping_add(min_delta));
                store(value)
            })?;
            (self.previous, self.index) = (value, self.index + count);
        }
        Ok(())
    }
}
