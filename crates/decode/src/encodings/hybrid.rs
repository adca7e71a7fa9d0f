//! The RLE and bit-packing hybrid, which holds levels, dictionary codes and booleans.
//!
//! A stream is a series of runs. Each opens with a varint header: an even one for a number that is
//! repeated `header / 2` times, an odd one for `header / 2` groups of eight bit-packed numbers.
//!
//! The loops work on a local copy of the stream's position, which stays in registers, and store it at the end.

use pagehop_base::{Error, Result};
use pagehop_row_ranges::{Mask, low_bits};

use super::input::{number, unpack, varint};
use crate::bits::list_ones;
use crate::cpu::Cpu;
use crate::kernels::block::BLOCK;
use crate::kernels::block_kernels::{BlockTester, BlockUnpacker};
use crate::kernels::code_set::CodeSet;
use crate::packed::bits_at;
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
        // Numbers of no bits are all zero, whatever the bytes say.
        let left = if width == 0 { usize::MAX } else { 0 };
        Ok(Self { width: width.into(), next_header: start, run: Run::Repeated(0), left })
    }

    /// Up to `limit` numbers from one run, and how many that is.
    #[inline(always)]
    fn take(&mut self, data: &[u8], limit: usize) -> Result<(Run, usize)> {
        while self.left == 0 {
            self.open_run(data)?;
        }
        let run = self.run;
        let count = self.left.min(limit);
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
            _ => {
                let long = varint(data, &mut self.next_header)?;
                long.min(MAX_HEADER - 1) | long & 1
            }
        };
        let count = (header >> 1) as usize;
        let start = self.next_header;
        if header & 1 == 0 {
            let value = number(data, &mut self.next_header, self.width.div_ceil(8))?;
            self.run = Run::Repeated(value as u32);
            self.left = count;
            return Ok(());
        }
        self.run = Run::Packed { start, index: 0 };
        self.left = count * 8;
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
        if count < at_least {
            return Ok(None);
        }
        self.left -= count;
        Ok(Some((value, count)))
    }

    pub(crate) fn skip(&mut self, data: &[u8], mut count: usize) -> Result<()> {
        let mut stream = *self;
        while count > 0 {
            let (_, taken) = stream.take(data, count)?;
            count -= taken;
        }
        *self = stream;
        Ok(())
    }

    /// Reads `len` numbers, at most a piece, to the front of `out`.
    pub(crate) fn read(&mut self, cpu: Cpu, data: &[u8], len: usize, out: &mut Numbers) -> Result<()> {
        let mut stream = *self;
        let width = self.width;
        *self = vectorised!(cpu, move || {
            let blocks = BlockUnpacker::new(cpu, width);
            let mut done = 0;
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
        })?;
        Ok(())
    }

    /// Replaces `out` with whether each of the next `len` codes, at most a piece, is in `set`.
    /// False, with nothing read, if no kernel can do that or a code is beyond the set.
    pub(crate) fn test(&mut self, cpu: Cpu, data: &[u8], len: usize, set: &CodeSet, out: &mut Mask) -> bool {
        let mut stream = *self;
        let width = self.width;
        let tested = vectorised!(cpu, move || {
            let blocks = BlockTester::new(cpu, width, set)?;
            let mut verdicts = PieceBits::new();
            let mut beyond_set = 0;
            while verdicts.len < len {
                let (run, mut left) = stream.take(data, len - verdicts.len).ok()?;
                match run {
                    Run::Repeated(code) => {
                        let passing = u32::from(set.get(code)?).wrapping_neg();
                        for done in (0..left).step_by(BLOCK) {
                            verdicts.push(passing, BLOCK.min(left - done));
                        }
                    }
                    Run::Packed { start, index } => {
                        // A block starts on a byte, so the first may open with codes that were read before.
                        let mut at = start + index / 8 * width;
                        let mut skipped = index % 8;
                        while left > 0 {
                            let block = blocks.test(&data[at..]);
                            let count = left.min(BLOCK - skipped);
                            verdicts.push(block.passing >> skipped, count);
                            beyond_set |= block.beyond_set >> skipped << (BLOCK - count);
                            at += BLOCK / 8 * width;
                            skipped = 0;
                            left -= count;
                        }
                    }
                }
            }
            verdicts.move_to(out);
            (beyond_set == 0).then_some(stream)
        });
        let Some(stream) = tested else {
            return false;
        };
        *self = stream;
        true
    }

    /// Passes over `wanted.len()` numbers, reading only those wanted to the front of `out`.
    pub(crate) fn pick(&mut self, cpu: Cpu, data: &[u8], wanted: &Mask, out: &mut Numbers) -> Result<()> {
        let mut stream = *self;
        let width = self.width;
        let mask = low_bits(width);
        *self = vectorised!(cpu, move || {
            // Each slot holds the position of a wanted number, until that number replaces it.
            let mut slots = list_ones(wanted, out);
            let mut passed = 0;
            while passed < wanted.len() {
                let (run, len) = stream.take(data, wanted.len() - passed)?;
                let end = passed + len;
                let in_run = slots.iter_mut().take_while(|position| (**position as usize) < end);
                let mut count = 0;
                match run {
                    Run::Repeated(value) => {
                        for slot in in_run {
                            *slot = value;
                            count += 1;
                        }
                    }
                    Run::Packed { start, index } => {
                        let packed = &data[start..];
                        // From a position among the wanted to an index in the run. It may be negative.
                        let offset = index.wrapping_sub(passed);
                        for slot in in_run {
                            let index = offset.wrapping_add(*slot as usize);
                            *slot = (bits_at(packed, index * width) & mask) as u32;
                            count += 1;
                        }
                    }
                }
                passed = end;
                slots = &mut slots[count..];
            }
            Ok::<_, Error>(stream)
        })?;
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
            Ok::<_, Error>(stream)
        })?;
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

    /// Appends the `count` lowest of `bits`, at most a block.
    #[inline(always)]
    fn push(&mut self, bits: u32, count: usize) {
        let used = self.len % BLOCK;
        self.open |= (u64::from(bits) & ((1 << count) - 1)) << used;
        self.blocks[self.len / BLOCK] = self.open as u32;
        // By a whole block if this one is full now, and otherwise not at all.
        self.open >>= (used + count) & BLOCK;
        self.len += count;
    }

    #[inline(always)]
    fn move_to(&mut self, out: &mut Mask) {
        self.blocks[self.len / BLOCK] = self.open as u32;
        let (pairs, _) = self.blocks.as_chunks::<2>();
        out.set_words(pairs.iter().map(|&pair| bytemuck::cast(pair)), self.len);
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::cpu::SimdLevel;

    /// At least `len` numbers of `width` bits, and a stream of short runs of both kinds that holds them.
    fn random_stream(random: &mut Rng, width: usize, len: usize) -> (Vec<u32>, Vec<u8>) {
        let mut numbers = Vec::new();
        let mut bytes = Vec::new();
        while numbers.len() < len {
            let count = random.u8(1..20);
            if random.bool() {
                let number = random.u32(..1 << width);
                bytes.push(count << 1);
                bytes.extend(&number.to_le_bytes()[..width.div_ceil(8)]);
                numbers.resize(numbers.len() + usize::from(count), number);
                continue;
            }
            let mut packed = Mask::default();
            for _ in 0..8 * count {
                let number = random.u32(..1 << width);
                packed.push_word(number.into(), width);
                numbers.push(number);
            }
            bytes.push(count << 1 | 1);
            bytes.extend(&bytemuck::cast_slice::<u64, u8>(packed.words())[..packed.len() / 8]);
        }
        (numbers, bytes)
    }

    #[test]
    fn skipping_reading_picking_and_testing_can_take_turns_anywhere() {
        for seed in 0..150 {
            let mut random = Rng::with_seed(seed);
            let cpu = Cpu::at_most(SimdLevel::ALL[seed as usize % 3]);
            let width = random.usize(1..=18);
            let (numbers, bytes) = random_stream(&mut random, width, 1000);
            let set = CodeSet::new(&(0..1 << width.min(12)).map(|code| code % 3 == 0).collect());
            let mut stream = Hybrid::new(0, width as u8).unwrap();
            let mut out = [0; _];
            for expected in numbers.chunks(random.usize(1..200)) {
                let len = expected.len();
                let mut verdicts = Mask::default();
                match random.u8(..4) {
                    0 => stream.skip(&bytes, len).unwrap(),
                    1 => {
                        let wanted: Mask = (0..len).map(|_| random.u8(..5) == 0).collect();
                        stream.pick(cpu, &bytes, &wanted, &mut out).unwrap();
                        let picked: Vec<_> = wanted.ones().map(|index| expected[index]).collect();
                        assert_eq!(out[..picked.len()], picked, "seed {seed}");
                    }
                    2 if stream.test(cpu, &bytes, len, &set, &mut verdicts) => {
                        assert_eq!(
                            verdicts,
                            expected.iter().map(|code| code % 3 == 0).collect(),
                            "seed {seed}"
                        );
                    }
                    _ => {
                        stream.read(cpu, &bytes, len, &mut out).unwrap();
                        assert_eq!(out[..len], *expected, "seed {seed}");
                    }
                }
            }
            assert!(stream.skip(&bytes, 1).is_err(), "seed {seed}: the stream has ended");
        }
    }
}
