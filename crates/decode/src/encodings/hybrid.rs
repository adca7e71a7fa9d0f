//! The RLE and bit-packing hybrid, which holds levels, dictionary codes and booleans.

use pagehop_base::{Error, Result};
use pagehop_row_ranges::{Mask, low_bits};

use super::input::{number, unpack, varint};
use crate::Cpu;
use crate::bits::{bits_at, list_ones};
use crate::kernels::{BLOCK, BlockTester, BlockUnpacker, CodeSet};
use crate::piece::{Numbers, PIECE};

/// Announces a run longer than any page. Larger headers keep only their last bit.
const MAX_HEADER: u64 = u32::MAX as u64;

/// A position in a hybrid stream. Each call is given the same bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hybrid {
    width: usize,
    next_header: usize,
    run: Run,
    /// How many numbers of `run` are unread.
    left: usize,
}

#[derive(Clone, Copy, Debug)]
enum Run {
    Repeated(u32),
    /// Packed from byte `start`; `index` is the next to read.
    Packed {
        start: usize,
        index: usize,
    },
}

impl Hybrid {
    /// A stream of `width`-bit numbers whose first run is announced at byte `start`.
    pub(crate) fn new(start: usize, width: u8) -> Result<Self> {
        if width > 32 {
            return Err(Error::corrupt(format!("the page claims codes of {width} bits")));
        }
        let left = if width == 0 { usize::MAX } else { 0 };
        Ok(Self { width: width.into(), next_header: start, run: Run::Repeated(0), left })
    }

    /// Up to `limit` numbers from one run, and how many that is.
    #[inline(always)]
    fn take(&mut self, data: &[u8], limit: usize) -> Result<(Run, usize)> {
        while self.left == 0 {
            self.open_run(data)?;
        }
        let (run, count) = (self.run, self.left.min(limit));
        self.left -= count;
        if let Run::Packed { index, .. } = &mut self.run {
            *index += count;
        }
        Ok((run, count))
    }

    #[inline(always)]
    fn open_run(&mut self, data: &[u8]) -> Result<()> {
        let header = match data.get(self.next_header) {
            Some(&short @ ..0x80) => {
                self.next_header += 1;
                short.into()
            }
            _ => varint(data, &mut self.next_header).map(|header| header.min(MAX_HEADER - 1) | header & 1)?,
        };
        let (count, start) = ((header >> 1) as usize, self.next_header);
        if header & 1 == 0 {
            let value = number(data, &mut self.next_header, self.width.div_ceil(8))?;
            (self.run, self.left) = (Run::Repeated(value as u32), count);
            return Ok(());
        }
        (self.run, self.left) = (Run::Packed { start, index: 0 }, count * 8);
        self.next_header += count * self.width;
        // Some writers leave out the padding of the last run.
        if self.next_header > data.len() {
            self.left = (data.len() - start) * 8 / self.width;
        }
        Ok(())
    }

    /// If the next numbers are all the same, takes up to `limit` of them: the number and the count.
    /// Takes nothing unless there are `at_least` so many.
    #[inline]
    pub(crate) fn take_repeated(
        &mut self,
        data: &[u8],
        at_least: usize,
        limit: usize,
    ) -> Result<Option<(u32, usize)>> {
        let (Run::Repeated(value), _) = self.take(data, 0)? else { return Ok(None) };
        let count = self.left.min(limit);
        Ok((count >= at_least).then(|| {
            self.left -= count;
            (value, count)
        }))
    }

    pub(crate) fn skip(&mut self, data: &[u8], mut count: usize) -> Result<()> {
        let mut stream = *self;
        while count > 0 {
            count -= stream.take(data, count)?.1;
        }
        *self = stream;
        Ok(())
    }

    /// Reads `len` numbers, at most a piece, to the front of `out`.
    pub(crate) fn read(&mut self, cpu: Cpu, data: &[u8], len: usize, out: &mut Numbers) -> Result<()> {
        let (mut stream, width) = (*self, self.width);
        *self = vectorised!(cpu, move || {
            let (blocks, mut done) = (BlockUnpacker::new(cpu, width), 0);
            while done < len {
                let (run, count) = stream.take(data, len - done)?;
                let out = &mut out[done..];
                match (run, &blocks) {
                    (Run::Repeated(value), _) => in_blocks(
                        out,
                        count,
                        #[inline(always)]
                        |_, block| *block = [value; BLOCK],
                    ),
                    (Run::Packed { start, index }, Some(blocks)) if index % 8 == 0 => {
                        let packed = &data[start + index / 8 * width..];
                        in_blocks(
                            out,
                            count,
                            #[inline(always)]
                            |done, block| blocks.unpack(&packed[done / 8 * width..], block),
                        );
                    }
                    (Run::Packed { start, index }, _) => {
                        unpack(cpu, &data[start..], width, index..index + count, out)
                    }
                }
                done += count;
            }
            Ok::<_, Error>(stream)
        },)?;
        Ok(())
    }

    /// Replaces `out` with whether each of the next `len` codes, at most a piece, is in `set`.
    /// False, with nothing read, if no kernel can do that or a code is beyond the set.
    pub(crate) fn test(&mut self, cpu: Cpu, data: &[u8], len: usize, set: &CodeSet, out: &mut Mask) -> bool {
        let (mut stream, width) = (*self, self.width);
        let tested = vectorised!(cpu, move || {
            let (blocks, mut verdicts, mut beyond_set) =
                (BlockTester::new(cpu, width, set)?, PieceBits::new(), 0);
            while verdicts.len < len {
                let (run, mut left) = stream.take(data, len - verdicts.len).ok()?;
                match run {
                    Run::Repeated(code) => {
                        let passing = u32::from(set.get(code)?).wrapping_neg();
                        (0..left)
                            .step_by(BLOCK)
                            .for_each(|done| verdicts.push(passing, BLOCK.min(left - done)));
                    }
                    Run::Packed { start, index } => {
                        let (mut at, mut skipped) = (start + index / 8 * width, index % 8);
                        while left > 0 {
                            let (block, count) = (blocks.test(&data[at..]), left.min(BLOCK - skipped));
                            verdicts.push(block.passing >> skipped, count);
                            beyond_set |= block.beyond_set >> skipped << (BLOCK - count);
                            (at, skipped, left) = (at + BLOCK / 8 * width, 0, left - count);
                        }
                    }
                }
            }
            verdicts.move_to(out);
            (beyond_set == 0).then_some(stream)
        },);
        tested.map(|stream| *self = stream).is_some()
    }

    /// Passes over `wanted.len()` numbers, reading only those wanted to the front of `out`.
    pub(crate) fn pick(&mut self, cpu: Cpu, data: &[u8], wanted: &Mask, out: &mut Numbers) -> Result<()> {
        let (mut stream, width, mask) = (*self, self.width, low_bits(self.width));
        *self = vectorised!(cpu, move || {
            let (mut passed, mut slots) = (0, list_ones(wanted, out));
            while passed < wanted.len() {
                let (run, len) = stream.take(data, wanted.len() - passed)?;
                let (first, end) = (passed, passed + len);
                let in_run = slots.iter_mut().take_while(|position| (**position as usize) < end);
                let count = match run {
                    Run::Repeated(value) => in_run.map(|slot| *slot = value).count(),
                    Run::Packed { start, index } => {
                        let (packed, offset) = (&data[start..], index.wrapping_sub(first));
                        in_run
                            .map(|slot| {
                                *slot = (bits_at(packed, offset.wrapping_add(*slot as usize) * width) & mask)
                                    as u32
                            })
                            .count()
                    }
                };
                (passed, slots) = (end, &mut slots[count..]);
            }
            Ok::<_, Error>(stream)
        },)?;
        Ok(())
    }

    /// Replaces `out` with the next `len` numbers, at most a piece, of a stream that is one bit wide.
    pub(crate) fn read_bits(&mut self, cpu: Cpu, data: &[u8], len: usize, out: &mut Mask) -> Result<()> {
        let mut stream = Self { width: 1, ..*self };
        *self = vectorised!(cpu, move || {
            let mut bits = PieceBits::new();
            while bits.len < len {
                let (run, count) = stream.take(data, len - bits.len)?;
                for done in (0..count).step_by(BLOCK) {
                    let block = match run {
                        Run::Repeated(bit @ (0 | 1)) => bit.wrapping_neg(),
                        Run::Repeated(_) => {
                            return Err(Error::corrupt("a run of single bits repeats a larger number"));
                        }
                        Run::Packed { start, index } => bits_at(data, start * 8 + index + done) as u32,
                    };
                    bits.push(block, BLOCK.min(count - done));
                }
            }
            bits.move_to(out);
            Ok(stream)
        },)?;
        Ok(())
    }
}

/// Has `write` fill whole blocks of `out` until `count` numbers are covered. It is told how many are.
#[inline(always)]
fn in_blocks(out: &mut [u32], count: usize, write: impl Fn(usize, &mut [u32; BLOCK])) {
    let mut done = 0;
    while let Some(block) = out[done..].first_chunk_mut() {
        write(done, block);
        done += BLOCK;
        if done >= count {
            break;
        }
    }
}

/// Up to a piece of bits, appended without a branch.
struct PieceBits {
    blocks: [u32; PIECE / BLOCK + 2],
    /// The bits of the block that is being filled.
    open: u64,
    len: usize,
}

impl PieceBits {
    #[inline(always)]
    fn new() -> Self {
        Self { blocks: [0; _], open: 0, len: 0 }
    }

    #[inline(always)]
    fn push(&mut self, bits: u32, count: usize) {
        let used = self.len % BLOCK;
        self.open |= (u64::from(bits) & ((1 << count) - 1)) << used;
        self.blocks[self.len / BLOCK] = self.open as u32;
        self.open >>= (used + count) & BLOCK;
        self.len += count;
    }

    #[inline(always)]
    fn move_to(&mut self, out: &mut Mask) {
        self.blocks[self.len / BLOCK] = self.open as u32;
        out.set_words(
            self.blocks.as_chunks().0.iter().map(|&pair: &[u32; 2]| bytemuck::cast(pair)),
            self.len,
        );
    }
}
