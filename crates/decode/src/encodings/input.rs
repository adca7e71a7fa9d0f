//! Checked reads of page bytes.

use std::ops::Range;

use pagehop_base::{Error, Result};
use pagehop_row_ranges::low_bits;

use crate::cpu::Cpu;
use crate::packed::bits_at;
use crate::piece::OVERRUN;

#[cold]
pub(crate) fn cut_short() -> Error {
    Error::cut_short("the page ends before all of its values")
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
    take(data, at, len)?;
    Ok(bits_at(&data[start..], 0) & low_bits(8 * len))
}

/// The range that a four-byte length announces. `at` moves past it, maybe beyond `data`.
pub(crate) fn length_prefixed(data: &[u8], at: &mut usize) -> Result<Range<usize>> {
    let len = number(data, at, 4)? as usize;
    let start = *at;
    *at = start.saturating_add(len);
    Ok(start..*at)
}

/// A number in groups of seven bits, lowest first. The top bit of a byte says that more follow.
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

/// A [`varint`] whose lowest bit is its sign, as the bits of an `i64`.
#[inline]
pub(crate) fn zigzag(data: &[u8], at: &mut usize) -> Result<u64> {
    let value = varint(data, at)?;
    Ok(value >> 1 ^ (value & 1).wrapping_neg())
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
    // Rounded up to whole vectors, so that the kernel has no tail to do singly.
    let len = (indexes.len() - head).next_multiple_of(OVERRUN / 2);
    cpu.unpack(packed, width as u32, &mut out[head..][..len]);
}

/// Bit-packed numbers of `width` bits, at most 64.
#[derive(Clone, Copy)]
pub(crate) struct Packed<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) width: usize,
}

/// Fills `out` with the packed numbers from index `first` on, converted.
#[inline(always)]
pub(crate) fn map_packed<T>(
    cpu: Cpu,
    packed: Packed,
    first: usize,
    scratch: &mut [u32],
    out: &mut [T],
    mut convert: impl FnMut(u64) -> T,
) -> Result<()> {
    let Packed { bytes: packed, width } = packed;
    if (first + out.len()).saturating_mul(width).div_ceil(8) > packed.len() {
        return Err(cut_short());
    }
    if width <= 32 {
        unpack(cpu, packed, width, first..first + out.len(), scratch);
        for (out, number) in out.iter_mut().zip(scratch) {
            *out = convert(u64::from(*number));
        }
    } else {
        for (out, index) in out.iter_mut().zip(first..) {
            let low = bits_at(packed, index * width);
            let high = bits_at(packed, index * width + 32);
            *out = convert((low & low_bits(32) | high << 32) & low_bits(width));
        }
    }
    Ok(())
}
