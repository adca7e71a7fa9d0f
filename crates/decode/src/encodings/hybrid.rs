//! The RLE and bit-packing hybrid, which holds levels, dictionary codes and booleans.

use pagehop_page_reader::{Fault, Result};
use pagehop_row_ranges::{Mask, low_bits};

use super::input::{cut_short, number, unpack, varint};
use crate::Cpu;
use crate::bits::{bits_at, for_each_one, push_bits};
use crate::piece::{Numbers, OVERRUN};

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
            return Err(Fault::corrupt(format!("the page claims codes of {width} bits")));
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
        let header = varint(data, &mut self.next_header)?;
        let count = (header >> 1).min(u32::MAX.into()) as usize;
        if header & 1 == 0 {
            let value = number(data, &mut self.next_header, self.width.div_ceil(8))?;
            (self.run, self.left) = (Run::Repeated(value as u32), count);
            return Ok(());
        }
        let (start, len) = (self.next_header, count.saturating_mul(self.width));
        // Some writers leave out the padding of the last run.
        let available = data.len() - start;
        self.left = if len <= available { count * 8 } else { available * 8 / self.width };
        (self.run, self.next_header) = (Run::Packed { start, index: 0 }, start.saturating_add(len));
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
        while count > 0 {
            count -= self.take(data, count)?.1;
        }
        Ok(())
    }

    /// Reads `len` numbers, at most a piece, to the front of `out`.
    pub(crate) fn read(&mut self, cpu: Cpu, data: &[u8], len: usize, out: &mut Numbers) -> Result<()> {
        let mut stream = *self;
        *self = cpu.vectorise(
            #[inline(always)]
            move || {
                let mut done = 0;
                while done < len {
                    let (run, count) = stream.take(data, len - done)?;
                    match run {
                        Run::Repeated(value) => {
                            let (first, rest) = out[done..].split_at_mut(OVERRUN);
                            first.fill(value);
                            rest[..count.saturating_sub(OVERRUN)].fill(value);
                        }
                        Run::Packed { start, index } => {
                            unpack(cpu, &data[start..], stream.width, index..index + count, &mut out[done..]);
                        }
                    }
                    done += count;
                }
                Ok(stream)
            },
        )?;
        Ok(())
    }

    /// Passes over `wanted.len()` numbers, reading only those wanted to the front of `out`.
    pub(crate) fn pick(&mut self, cpu: Cpu, data: &[u8], wanted: &Mask, out: &mut Numbers) -> Result<()> {
        let (mut stream, width, mask) = (*self, self.width, low_bits(self.width));
        *self = cpu.vectorise(
            #[inline(always)]
            move || {
                // Positions are listed first, so that the loop over each run has one exit to mispredict.
                let mut count = 0;
                for_each_one(wanted, |position| {
                    out[count] = position as u32;
                    count += 1;
                });
                let (mut passed, mut slots) = (0, out[..count].iter_mut().peekable());
                while passed < wanted.len() {
                    let (run, len) = stream.take(data, wanted.len() - passed)?;
                    while let Some(slot) = slots.next_if(|position| (**position as usize) < passed + len) {
                        *slot = match run {
                            Run::Repeated(value) => value,
                            Run::Packed { start, index } => {
                                (bits_at(data, start * 8 + (index + *slot as usize - passed) * width) & mask)
                                    as u32
                            }
                        };
                    }
                    passed += len;
                }
                Ok(stream)
            },
        )?;
        Ok(())
    }

    /// Replaces `out` with the next `len` numbers of a stream that is one bit wide.
    pub(crate) fn read_bits(&mut self, data: &[u8], len: usize, out: &mut Mask) -> Result<()> {
        debug_assert_eq!(self.width, 1);
        out.clear();
        while out.len() < len {
            match self.take(data, len - out.len())? {
                (Run::Repeated(bit @ (0 | 1)), count) => out.push_repeated(bit == 1, count),
                (Run::Repeated(_), _) => {
                    return Err(Fault::corrupt("a run of single bits repeats a larger number"));
                }
                (Run::Packed { start, index }, count) => {
                    push_bits(data.get(start..).ok_or_else(cut_short)?, index, count, out);
                }
            }
        }
        Ok(())
    }
}
