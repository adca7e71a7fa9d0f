//! AVX2 kernels. Most loads and stores go through safe casts of fixed-size arrays.

use std::arch::x86_64::*;

use bytemuck::{Pod, cast};

use super::code_set::CodeSet;
use super::compact::compact_blocks;

/// Whatever of `work` is inlined here is compiled for AVX2.
#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
pub(super) fn run<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[inline(always)]
fn vector(lanes: impl Pod) -> __m256i {
    cast(lanes)
}

/// Eight numbers at a time: each lane picks the two words that its bits straddle.
#[target_feature(enable = "avx2")]
pub(super) fn unpack(packed: &[u8], width: u32, out: &mut [u32]) -> usize {
    let first_bit =
        _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(width as i32));
    let low_word = _mm256_srli_epi32::<5>(first_bit);
    let high_word = _mm256_add_epi32(low_word, _mm256_set1_epi32(1));
    let right = _mm256_and_si256(first_bit, _mm256_set1_epi32(31));
    let left = _mm256_sub_epi32(_mm256_set1_epi32(32), right);
    let mask = _mm256_set1_epi32(((1u64 << width) - 1) as i32);

    let mut packed = packed;
    let mut done = 0;
    for out in out.as_chunks_mut::<8>().0 {
        let Some(bytes) = packed.first_chunk::<32>() else { break };
        let low = _mm256_srlv_epi32(_mm256_permutevar8x32_epi32(vector(*bytes), low_word), right);
        let high = _mm256_sllv_epi32(_mm256_permutevar8x32_epi32(vector(*bytes), high_word), left);
        *out = cast(_mm256_and_si256(_mm256_or_si256(low, high), mask));
        packed = &packed[width as usize..];
        done += 8;
    }
    done
}

/// Sets of up to 256 codes stay in a register.
#[target_feature(enable = "avx2")]
pub(super) fn test_codes(blocks: &[[u32; 64]], set: &CodeSet, out: &mut [u64]) -> usize {
    let Some(first_256) = set.words.first_chunk::<8>() else { return 0 };
    if set.len <= 256 {
        return test_with(blocks, out, |index| _mm256_permutevar8x32_epi32(vector(*first_256), index));
    }
    test_with(blocks, out, |index| {
        let index = _mm256_min_epu32(index, _mm256_set1_epi32((set.words.len() - 1) as i32));
        // SAFETY: each index is below 2^27, so not negative, and at most that of the last word.
        unsafe { _mm256_i32gather_epi32::<4>(set.words.as_ptr().cast(), index) }
    })
}

/// `word_at` gives the set's 32-bit words at eight indexes. Returns how many blocks are done.
#[inline]
#[target_feature(enable = "avx2")]
fn test_with(blocks: &[[u32; 64]], out: &mut [u64], word_at: impl Fn(__m256i) -> __m256i) -> usize {
    for (block, out) in blocks.iter().zip(&mut *out) {
        let eighths: &mut [u8; 8] = bytemuck::cast_mut(out);
        for (eighth, codes) in eighths.iter_mut().zip(block.as_chunks::<8>().0) {
            let word = word_at(_mm256_srli_epi32::<5>(vector(*codes)));
            let to_sign_bit = _mm256_andnot_si256(vector(*codes), _mm256_set1_epi32(31));
            *eighth = _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_sllv_epi32(word, to_sign_bit))) as u8;
        }
    }
    blocks.len().min(out.len())
}

/// Stops before the first eight codes of which one is beyond the table.
///
/// The gather instructions are slower than single loads on many processors, so only tables that
/// fit a register, and entries that fill half of one, are done here.
#[target_feature(enable = "avx2")]
pub(super) fn gather(width: usize, table: &[u8], codes: &[u32], out: &mut [u8]) -> usize {
    let Some(last) = (table.len() / width).checked_sub(1).and_then(|last| i32::try_from(last).ok()) else {
        return 0;
    };
    let is_in_table = |codes: &&[u32; 8]| {
        let clamped = _mm256_min_epu32(vector(**codes), _mm256_set1_epi32(last));
        _mm256_movemask_epi8(_mm256_cmpeq_epi32(clamped, vector(**codes))) == -1
    };
    let eights = codes.as_chunks::<8>().0.iter().take_while(is_in_table);
    let mut done = 0;
    match width {
        4 if table.len() <= 32 => {
            let mut entries = [0; 32];
            entries[..table.len()].copy_from_slice(table);
            for (codes, out) in eights.zip(out.as_chunks_mut::<32>().0) {
                *out = cast(_mm256_permutevar8x32_epi32(vector(entries), vector(*codes)));
                done += 8;
            }
        }
        16 => {
            let entries = table.as_ptr().cast::<__m128i>();
            for (codes, out) in eights.zip(out.as_chunks_mut::<128>().0) {
                for (out, &[low, high]) in out.as_chunks_mut::<32>().0.iter_mut().zip(codes.as_chunks().0) {
                    // SAFETY: both codes were seen to be at most that of the table's last whole entry.
                    *out = cast(unsafe {
                        _mm256_loadu2_m128i(entries.add(high as usize), entries.add(low as usize))
                    });
                }
                done += 8;
            }
        }
        _ => {}
    }
    done
}

/// For each choice among `LANES` values in a vector, the order of 32-bit words that puts them first.
const fn orders<const LANES: usize, const CHOICES: usize>() -> [[u8; 8]; CHOICES] {
    let mut orders = [[0; 8]; CHOICES];
    let mut choice = 0;
    while choice < CHOICES {
        let mut word = 0;
        let mut kept = 0;
        while word < 8 {
            if choice >> (word * LANES / 8) & 1 == 1 {
                orders[choice][kept] = word as u8;
                kept += 1;
            }
            word += 1;
        }
        choice += 1;
    }
    orders
}

/// Each vector is permuted so that its kept values come first, and is then stored whole.
#[target_feature(enable = "avx2,bmi1,popcnt")]
pub(super) fn compact(width: usize, values: &[u8], keep: &[u64], out: &mut [u8]) -> (usize, usize) {
    static OF_EIGHT: [[u8; 8]; 256] = orders::<8, 256>();
    static OF_FOUR: [[u8; 8]; 16] = orders::<4, 16>();
    match width {
        4 => compact_blocks::<4>(values, keep, out, |block, word, out| {
            compact_with(block, word, out, &OF_EIGHT)
        }),
        8 => compact_blocks::<8>(values, keep, out, |block, word, out| {
            compact_with(block, word, out, &OF_FOUR)
        }),
        _ => (0, 0),
    }
}

#[inline]
#[target_feature(enable = "avx2,popcnt")]
fn compact_with<const WIDTH: usize, const CHOICES: usize>(
    block: &[[u8; WIDTH]; 64],
    word: u64,
    out: &mut [[u8; WIDTH]; 64],
    orders: &[[u8; 8]; CHOICES],
) {
    let lanes = 32 / WIDTH;
    let mut to = out.as_mut_ptr();
    for (index, values) in block.as_flattened().as_chunks::<32>().0.iter().enumerate() {
        let choice = (word >> (index * lanes)) as usize % CHOICES;
        let order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(i64::from_le_bytes(orders[choice])));
        // SAFETY: `to` has moved on by at most a vector for each before this one, so there is room
        // for this one in `out`, which is as long as `block`.
        unsafe {
            to.cast::<__m256i>().write_unaligned(_mm256_permutevar8x32_epi32(vector(*values), order));
            to = to.add(lanes.min(choice.count_ones() as usize));
        }
    }
}
