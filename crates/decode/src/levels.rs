//! Streams of repetition or definition levels.

use pagehop_base::{Error, Result, SharedBytes};
use pagehop_page_reader::Encoding;
use pagehop_row_ranges::Mask;

use crate::bits::mark;
use crate::cpu::Cpu;
use crate::encodings::hybrid::Hybrid;
use crate::encodings::input::take;
use crate::piece::{Numbers, PIECE};

/// The bits that levels up to `max` take.
pub(crate) fn level_width(max: u8) -> usize {
    (u8::BITS - max.leading_zeros()) as usize
}

/// A position in one kind of level of one page.
#[derive(Clone, Debug)]
pub(crate) struct Levels {
    data: SharedBytes,
    max: u8,
    position: Position,
}

/// Where the next level lies, in either encoding of levels.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Position {
    Hybrid(Hybrid),
    /// The deprecated `BIT_PACKED`, which packs from the most significant bit down.
    BitPacked {
        index: usize,
    },
}

impl Levels {
    pub(crate) fn new(data: SharedBytes, encoding: Encoding, max: u8) -> Result<Self> {
        let position = match encoding {
            Encoding::BitPacked if max > 0 => Position::BitPacked { index: 0 },
            _ => Position::Hybrid(Hybrid::new(0, level_width(max) as u8)?),
        };
        Ok(Self { data, max, position })
    }

    pub(crate) fn position(&self) -> Position {
        self.position
    }

    pub(crate) fn jump_to(&mut self, position: Position) {
        self.position = position;
    }

    /// Reads `len` levels, at most a piece, to the front of `out`.
    pub(crate) fn read(&mut self, cpu: Cpu, len: usize, out: &mut Numbers) -> Result<()> {
        match &mut self.position {
            Position::Hybrid(runs) => runs.read(cpu, &self.data, len, out)?,
            Position::BitPacked { index } => {
                read_bit_packed(&self.data, level_width(self.max), *index, &mut out[..len])?;
                *index += len;
            }
        }
        check(cpu.max(&out[..len]), self.max)
    }

    /// Passes over `len` levels, at most a piece, and counts those that reach `floor`. Unless all do,
    /// they are marked in `out`.
    #[inline]
    pub(crate) fn mark(
        &mut self,
        cpu: Cpu,
        len: usize,
        floor: u8,
        scratch: &mut Numbers,
        out: &mut Mask,
    ) -> Result<usize> {
        if let Position::Hybrid(runs) = &mut self.position
            && let Some((level, _)) = runs.take_repeated(&self.data, len, len)?
        {
            check(level, self.max)?;
            if level >= floor.into() {
                return Ok(len);
            }
            out.overwrite(len, |_| ());
            return Ok(0);
        }
        match &mut self.position {
            // Levels of one bit are the marks already.
            Position::Hybrid(runs) if self.max == 1 && floor == 1 => {
                runs.read_bits(cpu, &self.data, len, out)?
            }
            _ => {
                self.read(cpu, len, scratch)?;
                mark(cpu, &scratch[..len], out, |&level| level >= floor.into());
            }
        }
        Ok(cpu.count(out))
    }

    /// Passes over `len` levels and counts those that reach `floor`.
    pub(crate) fn count(
        &mut self,
        cpu: Cpu,
        mut len: usize,
        floor: u8,
        scratch: &mut Numbers,
        marks: &mut Mask,
    ) -> Result<usize> {
        let mut count = 0;
        while len > 0 {
            let now = len.min(PIECE);
            if let Position::Hybrid(runs) = &mut self.position
                && let Some((level, run)) = runs.take_repeated(&self.data, now, len)?
            {
                check(level, self.max)?;
                if level >= floor.into() {
                    count += run;
                }
                len -= run;
            } else {
                count += self.mark(cpu, now, floor, scratch, marks)?;
                len -= now;
            }
        }
        Ok(count)
    }
}

/// Fills `out` with the `BIT_PACKED` levels from index `first` on.
fn read_bit_packed(data: &[u8], width: usize, first: usize, out: &mut [u32]) -> Result<()> {
    let packed = take(data, &mut 0, ((first + out.len()) * width).div_ceil(8))?;
    for (level, index) in out.iter_mut().zip(first..) {
        *level = 0;
        for at in index * width..(index + 1) * width {
            *level = *level << 1 | u32::from(packed[at / 8] >> (7 - at % 8) & 1);
        }
    }
    Ok(())
}

#[inline]
fn check(level: u32, max: u8) -> Result<()> {
    if level > max.into() {
        return Err(Error::corrupt(format!("level {level} exceeds the column's greatest, {max}")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::SimdLevel;

    #[test]
    fn bit_packed_levels_run_from_the_most_significant_bit() {
        let packed = vec![0b0000_0101, 0b0011_1001, 0b0111_0111];
        let mut levels = Levels::new(packed.into(), Encoding::BitPacked, 7).unwrap();
        let cpu = Cpu::at_most(SimdLevel::Portable);
        let mut out = [0; _];
        levels.read(cpu, 3, &mut out).unwrap();
        assert_eq!(out[..3], [0, 1, 2]);
        levels.read(cpu, 5, &mut out).unwrap();
        assert_eq!(out[..5], [3, 4, 5, 6, 7]);
        assert!(levels.read(cpu, 1, &mut out).is_err());
    }
}
