//! A set of dictionary codes.

use pagehop_row_ranges::Mask;

/// Which of a dictionary's first entries pass a test, laid out for the kernels.
#[derive(Debug, Default)]
pub(crate) struct CodeSet {
    /// One bit for each code, padded so that small sets can be loaded into registers whole.
    pub(super) words: Vec<u32>,
    /// The first 4,096 again, as tables for byte shuffles. A code's bits, from the top, choose the
    /// pair (4), the table (1), the bit in the byte (3) and the byte (4).
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    pub(super) shuffles: [[[u8; 16]; 2]; 16],
    pub(super) len: usize,
}

impl CodeSet {
    /// Eight AVX-512 registers.
    pub(super) const MIN_WORDS: usize = 128;

    pub(crate) fn new(bits: &Mask) -> Self {
        let mut words = bytemuck::cast_slice(bits.words()).to_vec();
        words.resize(words.len().max(Self::MIN_WORDS), 0);
        let mut shuffles = [[[0; 16]; 2]; 16];
        for code in bits.ones().take_while(|&code| code < 4096) {
            shuffles[code >> 8][code >> 7 & 1][code & 15] |= 1 << (code >> 4 & 7);
        }
        Self { words, shuffles, len: bits.len() }
    }

    /// How many entries the set has a verdict on.
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Whether `code` passes, unless it is beyond the set.
    #[inline(always)]
    pub(crate) fn get(&self, code: u32) -> Option<bool> {
        if code as usize >= self.len {
            return None;
        }
        Some(self.words[code as usize / 32] >> (code % 32) & 1 == 1)
    }
}
