//! The safe twins. They define what each kernel does.
#![forbid(unsafe_code)]

use pagehop_row_ranges::{low_bits, ones};

use super::code_set::CodeSet;
use crate::packed::bits_at;

/// Calls `$kernel::<WIDTH>` for the widths of Arrow's primitives, and `$other` for the rest.
macro_rules! by_width {
    ($width:expr, $kernel:ident $arguments:tt, $other:expr) => {
        match $width {
            1 => $kernel::<1> $arguments,
            2 => $kernel::<2> $arguments,
            4 => $kernel::<4> $arguments,
            8 => $kernel::<8> $arguments,
            16 => $kernel::<16> $arguments,
            _ => $other,
        }
    };
}

pub(super) fn unpack(packed: &[u8], width: u32, out: &mut [u32]) {
    macro_rules! whole_groups {
        ($($width:literal)+) => {
            match width {
                $($width => unpack_groups::<$width>(packed, out),)+
                _ => 0,
            }
        };
    }
    let done =
        whole_groups!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
    for (index, out) in out.iter_mut().enumerate().skip(done) {
        *out = (bits_at(packed, index * width as usize) & low_bits(width as usize)) as u32;
    }
}

/// Eight numbers take `WIDTH` whole bytes, so within a group every shift is a constant.
fn unpack_groups<const WIDTH: usize>(packed: &[u8], out: &mut [u32]) -> usize {
    let mut done = 0;
    for (group, out) in packed.windows(WIDTH + 8).step_by(WIDTH).zip(out.as_chunks_mut::<8>().0) {
        *out = std::array::from_fn(|index| {
            let word = group[index * WIDTH / 8..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
            (word >> (index * WIDTH % 8) & low_bits(WIDTH)) as u32
        });
        done += 8;
    }
    done
}

pub(super) fn test_codes(codes: &[u32], set: &CodeSet, out: &mut [u64]) {
    let Some(last) = set.words.len().checked_sub(1) else { return };
    let has = |code: u32| u64::from(set.words[last.min(code as usize / 32)] >> (code % 32) & 1);
    for (codes, out) in codes.chunks(64).zip(out) {
        let mut word = 0;
        for &code in codes.iter().rev() {
            word = word << 1 | has(code);
        }
        *out = word;
    }
}

pub(super) fn gather(width: usize, table: &[u8], codes: &[u32], out: &mut [u8]) -> bool {
    by_width!(width, gather_lanes(table, codes, out), gather_any(width, table, codes, out))
}

fn gather_any(width: usize, table: &[u8], codes: &[u32], out: &mut [u8]) -> bool {
    for (out, &code) in out.chunks_exact_mut(width).zip(codes) {
        let Some(entry) = table.chunks_exact(width).nth(code as usize) else { return false };
        out.copy_from_slice(entry);
    }
    true
}

fn gather_lanes<const WIDTH: usize>(table: &[u8], codes: &[u32], out: &mut [u8]) -> bool {
    let (table, _) = table.as_chunks::<WIDTH>();
    let out = &mut out.as_chunks_mut::<WIDTH>().0[..codes.len()];
    let copy = |out: &mut [[u8; WIDTH]], codes: &[u32]| {
        for (out, &code) in out.iter_mut().zip(codes) {
            let Some(entry) = table.get(code as usize) else { return false };
            *out = *entry;
        }
        true
    };
    // In eights, so that the loop is unrolled despite its early exit.
    let (eights, tail) = out.as_chunks_mut::<8>();
    let (code_eights, code_tail) = codes.as_chunks::<8>();
    eights.iter_mut().zip(code_eights).all(|(out, codes)| copy(out, codes)) && copy(tail, code_tail)
}

#[inline(always)]
pub(super) fn compact(width: usize, values: &[u8], keep: &[u64], out: &mut [u8]) -> usize {
    by_width!(width, compact_lanes(values, keep, out), compact_any(width, values, keep, out))
}

#[inline(always)]
fn compact_any(width: usize, values: &[u8], keep: &[u64], out: &mut [u8]) -> usize {
    let mut kept = 0;
    for (block, &word) in values.chunks(64 * width).zip(keep) {
        for index in ones(word) {
            out[kept * width..][..width].copy_from_slice(&block[index * width..][..width]);
            kept += 1;
        }
    }
    kept
}

#[inline(always)]
fn compact_lanes<const WIDTH: usize>(values: &[u8], keep: &[u64], out: &mut [u8]) -> usize {
    let (out, _) = out.as_chunks_mut::<WIDTH>();
    let mut kept = 0;
    for (block, &word) in values.as_chunks().0.chunks(64).zip(keep) {
        let out = &mut out[kept..][..word.count_ones() as usize];
        if out.len() == block.len() {
            out.copy_from_slice(block);
        } else {
            for (out, index) in out.iter_mut().zip(ones(word)) {
                *out = block[index];
            }
        }
        kept += out.len();
    }
    kept
}

#[inline(always)]
pub(super) fn spread(width: usize, values: &[u8], slots: &[u64], out: &mut [u8]) {
    by_width!(width, spread_lanes(values, slots, out), spread_any(width, values, slots, out));
}

#[inline(always)]
fn spread_any(width: usize, values: &[u8], slots: &[u64], out: &mut [u8]) {
    out.fill(0);
    let positions = slots.iter().enumerate().flat_map(|(at, &word)| ones(word).map(move |bit| at * 64 + bit));
    for (value, position) in values.chunks_exact(width).zip(positions) {
        out[position * width..][..width].copy_from_slice(value);
    }
}

#[inline(always)]
fn spread_lanes<const WIDTH: usize>(values: &[u8], slots: &[u64], out: &mut [u8]) {
    let (mut values, _) = values.as_chunks::<WIDTH>();
    for (block, &word) in out.as_chunks_mut().0.chunks_mut(64).zip(slots) {
        let (taken, rest) = values.split_at(word.count_ones() as usize);
        values = rest;
        if taken.len() == block.len() {
            block.copy_from_slice(taken);
        } else {
            block.fill([0; WIDTH]);
            for (value, index) in taken.iter().zip(ones(word)) {
                block[index] = *value;
            }
        }
    }
}
