//! Streams of unsigned integers: lengths, dictionary codes and the nanoseconds of timestamps.
//!
//! Lengths and codes say how much memory the next rows take, so they have to be seen before anything is allocated for
//! those. `orc-rust` keeps its decoder of them to itself.

use pagehop_base::{Error, Result, SharedBytes};

/// The integers of a stream that are still to be read.
pub(crate) struct Unsigned {
    bytes: SharedBytes,
    /// How many of the bytes have been decoded.
    offset: usize,
    is_version_2: bool,
    decoded: Vec<u64>,
    /// How many of those have been taken.
    taken: usize,
}

impl Unsigned {
    pub(crate) fn new(bytes: SharedBytes, is_version_2: bool) -> Self {
        Self { bytes, offset: 0, is_version_2, decoded: Vec::new(), taken: 0 }
    }

    /// The next `count` integers, which stay the next.
    pub(crate) fn peek(&mut self, count: usize) -> Result<&[u64]> {
        if self.decoded.len() - self.taken < count {
            self.decoded.drain(..std::mem::take(&mut self.taken));
            let mut input = Input(&self.bytes[self.offset..]);
            while self.decoded.len() < count {
                let out = &mut self.decoded;
                let run = if self.is_version_2 { input.run_2(out) } else { input.run_1(out) };
                run.ok_or_else(|| Error::corrupt("a stream of lengths or codes is damaged or too short"))?;
            }
            self.offset = self.bytes.len() - input.0.len();
        }
        Ok(&self.decoded[self.taken..][..count])
    }

    pub(crate) fn take(&mut self, count: usize) -> Result<&[u64]> {
        self.peek(count)?;
        self.taken += count;
        Ok(&self.decoded[self.taken - count..self.taken])
    }

    /// Passes `count` integers, and gives their sum.
    pub(crate) fn skip(&mut self, mut count: u64) -> Result<u64> {
        /// Bounds the memory of a long skip.
        const STEP: u64 = 4096;
        let mut total = 0_u64;
        while count > 0 {
            let step = count.min(STEP);
            total = total.saturating_add(sum(self.take(step as usize)?));
            count -= step;
        }
        Ok(total)
    }
}

/// It stops at the greatest number rather than wrap.
pub(crate) fn sum(lengths: &[u64]) -> u64 {
    let total: u128 = lengths.iter().map(|&len| u128::from(len)).sum();
    total.try_into().unwrap_or(u64::MAX)
}

/// Each method gives `None` if the bytes are too few or make no sense.
struct Input<'a>(&'a [u8]);

impl Input<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn big_endian(&mut self, len: usize) -> Option<u64> {
        Some(self.0.split_off(..len)?.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// Appends `count` integers of `width` bits, which are packed from the highest bit down.
    fn unpack(&mut self, count: usize, width: usize, out: &mut Vec<u64>) -> Option<()> {
        let following = self.0;
        self.0.split_off(..(count * width).div_ceil(8))?;
        out.extend((0..count).map(|index| {
            // A width above 32 is a whole number of bytes, so eight bytes always hold the integer.
            let bit = index * width;
            let rest = &following[bit / 8..];
            let word = rest.first_chunk().copied().unwrap_or_else(|| {
                let mut padded = [0; 8];
                padded[..rest.len()].copy_from_slice(rest);
                padded
            });
            u64::from_be_bytes(word) << (bit % 8) >> (64 - width)
        }));
        Some(())
    }

    /// Appends a run in the first version of the encoding.
    fn run_1(&mut self, out: &mut Vec<u64>) -> Option<()> {
        let header = self.byte()? as i8;
        if header < 0 {
            for _ in header..0 {
                out.push(self.varint()?);
            }
            return Some(());
        }
        let step = i64::from(self.byte()? as i8);
        let first = self.varint()?;
        out.extend((0..i64::from(header) + 3).map(|index| first.wrapping_add_signed(index * step)));
        Some(())
    }

    /// Appends a run in the second version.
    fn run_2(&mut self, out: &mut Vec<u64>) -> Option<()> {
        const SHORT_REPEAT: u8 = 0;
        const DIRECT: u8 = 1;
        const PATCHED_BASE: u8 = 2;
        let header = self.byte()?;
        if header >> 6 == SHORT_REPEAT {
            let value = self.big_endian(usize::from(header >> 3) + 1)?;
            out.extend(std::iter::repeat_n(value, usize::from(header & 7) + 3));
            return Some(());
        }
        let width_code = header >> 1 & 0x1F;
        let count = (usize::from(header & 1) << 8 | usize::from(self.byte()?)) + 1;
        match header >> 6 {
            DIRECT => self.unpack(count, width_of(width_code), out),
            PATCHED_BASE => self.patched_run(count, width_of(width_code), out),
            _ => self.delta_run(count, width_code, out),
        }
    }

    /// Offsets from a base, of which the few wide ones get their high bits from a list of patches.
    fn patched_run(&mut self, count: usize, width: usize, out: &mut Vec<u64>) -> Option<()> {
        let &[third, fourth] = self.0.split_off(..2)? else { return None };
        let base_len = usize::from(third >> 5) + 1;
        let patch_width = width_of(third & 0x1F);
        let gap_width = usize::from(fourth >> 5) + 1;
        let base = self.big_endian(base_len)?;
        let sign = 1 << (base_len * 8 - 1);
        let base = if base & sign == 0 { base } else { (base & !sign).wrapping_neg() };

        let start = out.len();
        self.unpack(count, width, out)?;
        let run = &mut out[start..];
        let entry_width = (0..32).map(width_of).find(|&width| width >= patch_width + gap_width)?;
        let mut patches = Vec::new();
        self.unpack(usize::from(fourth & 0x1F), entry_width, &mut patches)?;
        let mut position = 0_usize;
        for entry in patches {
            position = position.checked_add((entry >> patch_width) as usize)?;
            *run.get_mut(position)? |= (entry & ((1 << patch_width) - 1)).checked_shl(width as u32)?;
        }
        for value in run {
            *value = value.wrapping_add(base);
        }
        Some(())
    }

    /// A first value and a first step. The other steps are the same, or are listed and go in its direction.
    fn delta_run(&mut self, count: usize, width_code: u8, out: &mut Vec<u64>) -> Option<()> {
        let first = self.varint()?;
        let zigzag = self.varint()?;
        let step = (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64);
        if width_code == 0 {
            out.extend((0..count as i64).map(|index| first.wrapping_add_signed(step.wrapping_mul(index))));
            return Some(());
        }
        let mut value = first.wrapping_add_signed(step);
        out.extend([first, value]);
        let start = out.len();
        self.unpack(count.checked_sub(2)?, width_of(width_code), out)?;
        for slot in &mut out[start..] {
            value = if step < 0 { value.wrapping_sub(*slot) } else { value.wrapping_add(*slot) };
            *slot = value;
        }
        Some(())
    }
}

/// The width in bits that a code of five bits stands for.
fn width_of(code: u8) -> usize {
    match usize::from(code) {
        code @ ..24 => code + 1,
        code => [26, 28, 30, 32, 40, 48, 56, 64][code - 24],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_decodes(bytes: &[u8], is_version_2: bool, expected: &[u64]) {
        let mut stream = Unsigned::new(bytes.to_vec().into(), is_version_2);
        assert_eq!(stream.peek(1).unwrap(), &expected[..1]);
        assert_eq!(stream.take(expected.len()).unwrap(), expected);
        assert!(stream.peek(1).is_err());
        for len in 0..bytes.len() {
            assert!(Unsigned::new(bytes[..len].to_vec().into(), is_version_2).peek(expected.len()).is_err());
        }
    }

    /// The runs are the examples in ORC's specification.
    #[test]
    fn each_kind_of_run_decodes_and_fails_if_it_is_cut_short() {
        assert_decodes(&[0x61, 0xFF, 0x64], false, &Vec::from_iter((1..=100).rev()));
        assert_decodes(&[0xFB, 0x02, 0x03, 0x06, 0x07, 0x0B], false, &[2, 3, 6, 7, 11]);
        assert_decodes(&[0x0A, 0x27, 0x10], true, &[10000; 5]);
        let direct = [0x5E, 0x03, 0x5C, 0xA1, 0xAB, 0x1E, 0xDE, 0xAD, 0xBE, 0xEF];
        assert_decodes(&direct, true, &[23713, 43806, 57005, 48879]);
        let delta = [0xC6, 0x09, 0x02, 0x02, 0x22, 0x42, 0x42, 0x46];
        assert_decodes(&delta, true, &[2, 3, 5, 7, 11, 13, 17, 19, 23, 29]);

        let mut patched = vec![0x8E, 0x13, 0x2B, 0x21, 0x07, 0xD0, 0x1E, 0x00, 0x14, 0x70];
        patched.extend((40..=190).step_by(10).chain([0xFC, 0xE8]));
        let mut expected = vec![2030, 2000, 2020, 1_000_000];
        expected.extend((2040..=2190).step_by(10));
        assert_decodes(&patched, true, &expected);
    }

    #[test]
    fn random_bytes_never_cause_a_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut decoded = 0;
        for _ in 0..20_000 {
            let mut bytes = vec![0; random.usize(..200)];
            random.fill(&mut bytes);
            decoded += usize::from(Unsigned::new(bytes.into(), random.bool()).skip(20).is_ok());
        }
        assert!((1000..19_000).contains(&decoded), "{decoded}");
    }
}
