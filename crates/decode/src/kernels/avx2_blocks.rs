//! The AVX2 side of the block kernels. Eight codes take as many bytes as one has bits, so a
//! 16-byte load holds a group of eight, and a byte shuffle hands each lane the bytes of its code.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::block::{BLOCK, BlockBytes, BlockVerdicts};
use super::code_set::CodeSet;
use crate::cpu::{Cpu, SimdLevel};

const MAX_UNPACKED_WIDTH: usize = 16;
/// Each 256 codes of a set cost two shuffles, so beyond 4,096 unpacking and gathering is quicker.
const MAX_TESTED_WIDTH: usize = 12;

/// The sixteen bytes from which group `index` of a block starts.
#[inline(always)]
fn group(block: &BlockBytes, width: usize, index: usize) -> __m128i {
    // The `min` changes nothing, but lets the compiler drop the bounds check.
    let start = width.min(MAX_UNPACKED_WIDTH) * index;
    cast(*block[start..].first_chunk::<16>().expect("at most 48 bytes precede a group"))
}

/// Exists only where AVX2 does.
pub(super) struct Unpacker {
    width: usize,
    /// For each code of a group, the four bytes in which it lies.
    bytes: __m256i,
    /// For each code of a group, its first bit within those bytes.
    shifts: __m256i,
    mask: __m256i,
}

impl Unpacker {
    #[inline(always)]
    pub(super) fn new(cpu: Cpu, width: usize) -> Option<Self> {
        if cpu.level() < SimdLevel::Avx2 || width > MAX_UNPACKED_WIDTH {
            return None;
        }
        let first_bits = [0, 1, 2, 3, 4, 5, 6, 7].map(|code| code * width as u32);
        Some(Self {
            width,
            bytes: cast(first_bits.map(|bit| bit / 8 * 0x0101_0101 + 0x0302_0100)),
            shifts: cast(first_bits.map(|bit| bit % 8)),
            mask: cast([(1u32 << width) - 1; 8]),
        })
    }

    #[inline(always)]
    pub(super) fn unpack(&self, block: &BlockBytes, out: &mut [u32; BLOCK]) {
        for (index, out) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            // SAFETY: `new` saw that the processor has AVX2, which is all that these need.
            *out = cast(unsafe {
                let group = _mm256_broadcastsi128_si256(group(block, self.width, index));
                let spread = _mm256_shuffle_epi8(group, self.bytes);
                _mm256_and_si256(_mm256_srlv_epi32(spread, self.shifts), self.mask)
            });
        }
    }
}

/// Exists only where AVX2 does. It works on each code's low byte and high byte, 32 to a vector.
pub(super) struct Tester<'a> {
    width: usize,
    /// For each code of a group, the two bytes in which its low byte lies.
    bytes: __m256i,
    /// What moves that low byte to the upper half of its 16-bit lane.
    factors: __m256i,
    /// The set's greatest code, as its low and high byte.
    greatest: [u8; 2],
    shuffles: &'a [[[u8; 16]; 2]],
}

impl<'a> Tester<'a> {
    #[inline(always)]
    pub(super) fn new(cpu: Cpu, width: usize, set: &'a CodeSet) -> Option<Self> {
        if cpu.level() < SimdLevel::Avx2 || width > MAX_TESTED_WIDTH {
            return None;
        }
        let greatest = set.len.min(1 << width).checked_sub(1)?;
        let first_bits = [0, 1, 2, 3, 4, 5, 6, 7].map(|code| code * width as u16);
        Some(Self {
            width,
            bytes: cast([first_bits.map(|bit| bit / 8 * 0x0101 + 0x0100); 2]),
            factors: cast([first_bits.map(|bit| 256u16 >> (bit % 8)); 2]),
            greatest: (greatest as u16).to_le_bytes(),
            shuffles: &set.shuffles[..=greatest / 256],
        })
    }

    /// A code's low four bits and its bits from 7 up choose a byte of the set, and bits 4 to 6 the bit in it.
    ///
    /// The steps are macros, because a closure would not be compiled for AVX2 unless it were inlined.
    #[inline(always)]
    pub(super) fn test(&self, block: &BlockBytes) -> BlockVerdicts {
        // SAFETY: `new` saw that the processor has AVX2, which is all that these need.
        unsafe {
            let splat = |byte: u8| cast::<_, __m256i>([byte; 32]);
            let group = |index| group(block, self.width, index);
            // Packing interleaves the halves of its two arguments, which this order undoes.
            let even = _mm256_set_m128i(group(2), group(0));
            let odd = _mm256_set_m128i(group(3), group(1));
            // One byte of each of the 32 codes, cut to its `$bits` lowest bits.
            macro_rules! code_bytes {
                ($bytes:expr, $bits:expr) => {{
                    let even = _mm256_mullo_epi16(_mm256_shuffle_epi8(even, $bytes), self.factors);
                    let odd = _mm256_mullo_epi16(_mm256_shuffle_epi8(odd, $bytes), self.factors);
                    let bytes =
                        _mm256_packus_epi16(_mm256_srli_epi16::<8>(even), _mm256_srli_epi16::<8>(odd));
                    _mm256_and_si256(bytes, splat(((1u32 << $bits) - 1) as u8))
                }};
            }
            let low = code_bytes!(self.bytes, self.width.min(8));
            // A shuffle looks at bits 0 to 3, and gives zero if bit 7 is set.
            let low_flipped = _mm256_xor_si256(low, splat(0x80));
            macro_rules! look_up {
                ($shuffles:expr) => {
                    _mm256_or_si256(
                        _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(cast($shuffles[0])), low),
                        _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(cast($shuffles[1])), low_flipped),
                    )
                };
            }
            let mut found = look_up!(self.shuffles[0]);
            // Not zero where a code is above the greatest.
            let mut excess = _mm256_subs_epu8(low, splat(self.greatest[0]));
            if self.width > 8 {
                let mut high = code_bytes!(_mm256_add_epi8(self.bytes, splat(1)), self.width - 8);
                let is_greatest = _mm256_cmpeq_epi8(high, splat(self.greatest[1]));
                excess = _mm256_or_si256(
                    _mm256_and_si256(excess, is_greatest),
                    _mm256_subs_epu8(high, splat(self.greatest[1])),
                );
                for shuffles in &self.shuffles[1..] {
                    // The sign of `high` turns once the loop has passed the code's own 256.
                    high = _mm256_sub_epi8(high, splat(1));
                    found = _mm256_blendv_epi8(look_up!(shuffles), found, high);
                }
            }
            let bits: __m256i = cast([0x8040_2010_0804_0201_u64; 4]);
            let bit = _mm256_shuffle_epi8(bits, _mm256_and_si256(_mm256_srli_epi16::<4>(low), splat(7)));
            BlockVerdicts {
                passing: _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_and_si256(found, bit), bit)) as u32,
                beyond_set: !_mm256_movemask_epi8(_mm256_cmpeq_epi8(excess, splat(0))) as u32,
            }
        }
    }
}
