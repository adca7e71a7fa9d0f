//! AVX-512 kernels. Loads and stores go through safe casts of fixed-size arrays.

use std::arch::x86_64::*;

use bytemuck::{Pod, cast};

use super::code_set::CodeSet;
use super::compact::compact_blocks;

/// Whatever of `work` is inlined here is compiled for AVX-512.
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
pub(super) fn run<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[inline(always)]
fn vector(lanes: impl Pod) -> __m512i {
    cast(lanes)
}

/// Sixteen numbers at a time: each lane picks the two words that its bits straddle.
#[target_feature(enable = "avx512f")]
pub(super) fn unpack(packed: &[u8], width: u32, out: &mut [u32]) -> usize {
    let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    let first_bit = _mm512_mullo_epi32(lanes, _mm512_set1_epi32(width as i32));
    let low_word = _mm512_srli_epi32::<5>(first_bit);
    let high_word = _mm512_add_epi32(low_word, _mm512_set1_epi32(1));
    let right = _mm512_and_si512(first_bit, _mm512_set1_epi32(31));
    let left = _mm512_sub_epi32(_mm512_set1_epi32(32), right);
    let mask = _mm512_set1_epi32(((1u64 << width) - 1) as i32);

    let mut packed = packed;
    let mut done = 0;
    for out in out.as_chunks_mut::<16>().0 {
        let Some(bytes) = packed.first_chunk::<64>() else { break };
        let low = _mm512_srlv_epi32(_mm512_permutexvar_epi32(low_word, vector(*bytes)), right);
        let high = _mm512_sllv_epi32(_mm512_permutexvar_epi32(high_word, vector(*bytes)), left);
        *out = cast(_mm512_and_si512(_mm512_or_si512(low, high), mask));
        packed = &packed[2 * width as usize..];
        done += 16;
    }
    done
}

/// Sets of up to 4,096 codes stay in registers.
#[target_feature(enable = "avx512f")]
pub(super) fn test_codes(blocks: &[[u32; 64]], set: &CodeSet, out: &mut [u64]) -> usize {
    let Some(table) = set.words.first_chunk::<{ CodeSet::MIN_WORDS }>() else { return 0 };
    let table: [__m512i; 8] = cast(*table);
    let word_index = |codes| _mm512_srli_epi32::<5>(codes);
    let among_1024 =
        |codes, at: usize| _mm512_permutex2var_epi32(table[at], word_index(codes), table[at + 1]);
    let has_bit = |codes, bit| _mm512_test_epi32_mask(codes, _mm512_set1_epi32(bit));
    match set.len {
        ..=32 => test_with(blocks, out, |_| _mm512_set1_epi32(set.words[0] as i32)),
        33..=1024 => test_with(blocks, out, |codes| among_1024(codes, 0)),
        1025..=4096 => test_with(blocks, out, |codes| {
            let odd_quarter = has_bit(codes, 1024);
            let low = _mm512_mask_blend_epi32(odd_quarter, among_1024(codes, 0), among_1024(codes, 2));
            let high = _mm512_mask_blend_epi32(odd_quarter, among_1024(codes, 4), among_1024(codes, 6));
            _mm512_mask_blend_epi32(has_bit(codes, 2048), low, high)
        }),
        _ => test_with(blocks, out, |codes| {
            let index = _mm512_min_epu32(word_index(codes), _mm512_set1_epi32((set.words.len() - 1) as i32));
            // SAFETY: each index is below 2^27, so not negative, and at most that of the last word.
            unsafe { _mm512_i32gather_epi32::<4>(index, set.words.as_ptr().cast()) }
        }),
    }
}

/// `word_of` gives the set's 32-bit words for sixteen codes. Returns how many blocks are done.
#[inline]
#[target_feature(enable = "avx512f")]
fn test_with(blocks: &[[u32; 64]], out: &mut [u64], word_of: impl Fn(__m512i) -> __m512i) -> usize {
    for (block, out) in blocks.iter().zip(&mut *out) {
        let quarters: &mut [u16; 4] = bytemuck::cast_mut(out);
        for (quarter, codes) in quarters.iter_mut().zip(block.as_chunks::<16>().0) {
            let bit = _mm512_rorv_epi32(word_of(vector(*codes)), vector(*codes));
            *quarter = _mm512_test_epi32_mask(bit, _mm512_set1_epi32(1));
        }
    }
    blocks.len().min(out.len())
}

/// Stops before the first sixteen codes of which one is beyond the table. Tables that fit two
/// registers are done here, and others as with AVX2.
#[target_feature(enable = "avx512f")]
pub(super) fn gather(width: usize, table: &[u8], codes: &[u32], out: &mut [u8]) -> usize {
    let mut entries = [0; 128];
    if table.len() > entries.len() || !matches!(width, 4 | 8) {
        return super::avx2::gather(width, table, codes, out);
    }
    entries[..table.len()].copy_from_slice(table);
    let [first, second]: [__m512i; 2] = cast(entries);
    let len = _mm512_set1_epi32((table.len() / width) as i32);
    let is_in_table = |codes: &&[u32; 16]| _mm512_cmpge_epu32_mask(vector(**codes), len) == 0;
    let sixteens = codes.as_chunks::<16>().0.iter().take_while(is_in_table);
    let mut done = 0;
    for (codes, out) in sixteens.zip(out.chunks_exact_mut(16 * width)) {
        let (out, _) = out.as_chunks_mut::<64>();
        if width == 4 {
            out[0] = cast(_mm512_permutex2var_epi32(first, vector(*codes), second));
        } else {
            for (out, codes) in out.iter_mut().zip(codes.as_chunks::<8>().0) {
                *out = cast(_mm512_permutex2var_epi64(first, _mm512_cvtepu32_epi64(cast(*codes)), second));
            }
        }
        done += 16;
    }
    done
}

/// Each vector is compressed in its register and stored whole, which beats a compressing store.
#[target_feature(enable = "avx512f,avx512dq,bmi1,popcnt")]
pub(super) fn compact(width: usize, values: &[u8], keep: &[u64], out: &mut [u8]) -> (usize, usize) {
    match width {
        4 => compact_blocks::<4>(values, keep, out, |block, word, out| {
            compact_with::<4>(block, word, out, |bits, lanes| {
                _mm512_maskz_compress_epi32(bits as u16, lanes)
            });
        }),
        8 => compact_blocks::<8>(values, keep, out, |block, word, out| {
            compact_with::<8>(block, word, out, |bits, lanes| _mm512_maskz_compress_epi64(bits as u8, lanes));
        }),
        _ => (0, 0),
    }
}

#[inline(always)]
fn compact_with<const WIDTH: usize>(
    block: &[[u8; WIDTH]; 64],
    word: u64,
    out: &mut [[u8; WIDTH]; 64],
    compress: impl Fn(u64, __m512i) -> __m512i,
) {
    let lanes = 64 / WIDTH;
    let out = out.as_flattened_mut();
    let mut kept = 0;
    for (index, values) in block.as_flattened().as_chunks::<64>().0.iter().enumerate() {
        let bits = word >> (index * lanes) & ((1 << lanes) - 1);
        out[kept * WIDTH..][..64].copy_from_slice(&cast::<_, [u8; 64]>(compress(bits, vector(*values))));
        kept += bits.count_ones() as usize;
    }
}
