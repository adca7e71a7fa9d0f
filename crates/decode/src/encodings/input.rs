//! Checked reads of page bytes.

use std::ops::Range;

use pagehop_base::{Error, Result};
use pagehop_row_ranges::low_bits;

use crate::Cpu;
use crate::bits::bits_at;
use crate::piece::OVERRUN;

#[cold]
pub(crate) fn cut_short() -> Error {
    Error::corrupt("the page ends before all of its values")
}

/// The `len` bytes at `at`, which moves past them.
#[inline(always)]
pub(crate) fn take<'a>(data: &'a [u8], at: &mut usize, len: usize) -> Result<&'a [u8]> {
    let taken = data.get(*at..).and_then(|rest| rest.get(..len)).ok_or_else(cut_short)?;
    *at += len;
    Ok(taken)
}

/// A little-endian number of up to eight bytes.
#[inline(always)]
pub(crate) fn number(data: &[u8], at: &mut usize, len: usize) -> Result<u64> {
    let start = *at;
    take(data, at, len).map(|_| bits_at(&data[start..], 0) & low_bits(8 * len))
}

/// The range that a four-byte length announces. `at` moves past it, maybe beyond `data`.
pub(crate) fn length_prefixed(data: &[u8], at: &mut usize) -> Result<Range<usize>> {
    let len = number(data, at, 4)? as usize;
    let start = std::mem::replace(at, at.saturating_add(len));
    Ok(start..*at)
}

#[inline(always)]
pub(crate) fn varint(data: &[u8], at: &mut usize) -> Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = take(data, at, 1)?[0];
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Error::corrupt("a variable-length number has more than 64 bits"))
}

#[inline]
pub(crate) fn zigzag(data: &[u8], at: &mut usize) -> Result<u64> {
    varint(data, at).map(|value| value >> 1 ^ (value & 1).wrapping_neg())
}

/// Unpacks the numbers at `indexes` to the front of `out`, which has [`OVERRUN`] to spare.
#[inline(always)]
pub(crate) fn unpack(cpu: Cpu, packed: &[u8], width: usize, indexes: Range<usize>, out: &mut [u32]) {
    // Only every eighth number is sure to start on a byte.
    let head = indexes.len().min(indexes.start.wrapping_neg() % 8);
    for (out, index) in out[..head].iter_mut().zip(indexes.clone()) {
        *out = (bits_at(packed, index * width) & low_bits(width)) as u32;
    }
    let packed = packed.get((indexes.start + head) / 8 * width..).unwrap_or_default();
    cpu.unpack(
        packed,
        width as u32,
        &mut out[head..][..(indexes.len() - head).next_multiple_of(OVERRUN / 2)],
    );
}

/// Fills `out` from the packed numbers of up to 64 bits that start at index `first`.
#[inline(always)]
pub(crate) fn map_packed<T>(
    cpu: Cpu,
    (packed, width): (&[u8], usize),
    first: usize,
    scratch: &mut [u32],
    out: &mut [T],
    mut convert: impl FnMut(u64) -> T,
) -> Result<()> {
    if (first + out.len()).saturating_mul(width).div_ceil(8) > packed.len() {
        return Err(cut_short());
    }
    if width <= 32 {
        unpack(cpu, packed, width, first..first + out.len(), scratch);
        out.iter_mut().zip(scratch).for_each(|(out, number)| *out = convert(u64::from(*number)));
    } else {
        for (out, index) in out.iter_mut().zip(first..) {
            let (low, high) = (bits_at(packed, index * width), bits_at(packed, index * width + 32));
            *out = convert((low & low_bits(32) | high << 32) & low_bits(width));
        }
    }
    Ok(())
}
