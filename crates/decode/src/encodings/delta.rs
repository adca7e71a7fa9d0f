//! `DELTA_BINARY_PACKED`: blocks of miniblocks, each packing the differences between neighbours.
//!
//! ```text
//!  stream:  block length, miniblocks in a block, value count, first value, blocks
//!  block:   least difference, bit width of each miniblock, miniblocks
//! ```

use std::ops::Range;

use pagehop_base::{Error, Result};

use super::input::{Packed, cut_short, map_packed, take, varint, zigzag};
use crate::cpu::Cpu;
use crate::piece::{Numbers, PIECE};

/// Far above what any writer uses, and low enough that sizes cannot overflow.
const MAX_BLOCK_LEN: u64 = 1 << 24;

/// A position in a delta stream. Sums wrap at 64 bits, so they also wrap rightly at 32.
#[derive(Clone, Debug)]
pub(super) struct Delta {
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
    /// The stream whose header is at byte `at`.
    pub(super) fn new(data: &[u8], mut at: usize) -> Result<Self> {
        let block_len = varint(data, &mut at)?;
        let miniblocks = varint(data, &mut at)?;
        let value_count = varint(data, &mut at)?;
        let first_value = zigzag(data, &mut at)?;
        let fills_whole_bytes = block_len.is_multiple_of(miniblocks.saturating_mul(8));
        if block_len == 0 || block_len > MAX_BLOCK_LEN || !fills_whole_bytes {
            let cause = format!("delta blocks of {block_len} values cannot have {miniblocks} miniblocks");
            return Err(Error::corrupt(cause));
        }
        let miniblock_len = (block_len / miniblocks) as usize;
        Ok(Self {
            miniblocks_per_block: miniblocks as usize,
            miniblock_len,
            left: value_count,
            previous: first_value,
            at_first: true,
            min_delta: 0,
            widths: 0..0,
            packed: at..at,
            width: 0,
            index: miniblock_len,
        })
    }

    /// How many values the stream claims to have left.
    pub(super) fn left(&self) -> u64 {
        self.left
    }

    /// The offset just past an unread stream, found without unpacking it.
    pub(super) fn end(&self, data: &[u8]) -> Result<usize> {
        debug_assert!(self.at_first);
        let differences = self.left.saturating_sub(1);
        let mut stream = self.clone();
        for _ in 0..differences.div_ceil(self.miniblock_len as u64) {
            stream.open_miniblock(data)?;
        }
        Ok(stream.packed.end)
    }

    /// Fills `out`, at most a piece, with the low halves of the next values.
    pub(super) fn read_u32(
        &mut self,
        cpu: Cpu,
        data: &[u8],
        scratch: &mut Numbers,
        out: &mut [u32],
    ) -> Result<()> {
        self.read(cpu, data, scratch, out, |value| value as u32)
    }

    /// Fills `out`, at most a piece, with the next values.
    pub(super) fn read_u64(
        &mut self,
        cpu: Cpu,
        data: &[u8],
        scratch: &mut Numbers,
        out: &mut [u64],
    ) -> Result<()> {
        self.read(cpu, data, scratch, out, |value| value)
    }

    /// Passes over `len` values, at most a piece. Their differences must still be summed.
    pub(super) fn skip(&mut self, cpu: Cpu, data: &[u8], scratch: &mut Numbers, len: usize) -> Result<()> {
        self.read(cpu, data, scratch, &mut [(); PIECE][..len], drop)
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
        self.packed = at..at + self.miniblock_len / 8 * self.width;
        self.index = 0;
        Ok(())
    }

    #[inline]
    fn read<T>(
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
            *first = store(self.previous);
            self.at_first = false;
        }
        while !out.is_empty() {
            if self.index == self.miniblock_len {
                self.open_miniblock(data)?;
            }
            let count = out.len().min(self.miniblock_len - self.index);
            let (now, later) = out.split_at_mut(count);
            let bytes = data.get(self.packed.start..).ok_or_else(cut_short)?;
            // Local copies stay in registers.
            let min_delta = self.min_delta;
            let mut value = self.previous;
            map_packed(cpu, Packed { bytes, width: self.width }, self.index, scratch, now, |delta| {
                value = value.wrapping_add(delta.wrapping_add(min_delta));
                store(value)
            })?;
            self.previous = value;
            self.index += count;
            out = later;
        }
        Ok(())
    }
}
