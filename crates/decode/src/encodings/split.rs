//! `BYTE_STREAM_SPLIT`: every value's first byte, then every value's second byte, and so on.

use std::ops::Range;

use pagehop_base::{Error, Result};
use pagehop_row_ranges::Mask;

use super::input::cut_short;
use crate::Cpu;
use crate::bits::for_each_one;

/// The parts of the `width` streams that hold the values at `indexes`.
fn streams(data: &[u8], width: usize, indexes: Range<usize>) -> Result<impl Iterator<Item = &[u8]> + Clone> {
    if !data.len().is_multiple_of(width) {
        return Err(Error::corrupt(format!("{} bytes do not split into {width} streams", data.len())));
    }
    if indexes.end > data.len() / width {
        return Err(cut_short());
    }
    Ok(data.chunks_exact(data.len() / width).map(move |stream| &stream[indexes.clone()]))
}

/// Fills `out` with the values from index `first` on.
pub(super) fn read(cpu: Cpu, data: &[u8], width: usize, first: usize, out: &mut [u8]) -> Result<()> {
    let streams = streams(data, width, first..first + out.len() / width)?;
    vectorised!(cpu, || match width {
        2 => interleave::<2>(streams, out),
        4 => interleave::<4>(streams, out),
        8 => interleave::<8>(streams, out),
        16 => interleave::<16>(streams, out),
        _ => {
            for (byte, stream) in streams.enumerate() {
                out.chunks_exact_mut(width).zip(stream).for_each(|(value, &part)| value[byte] = part);
            }
        }
    },);
    Ok(())
}

#[inline(always)]
fn interleave<'a, const WIDTH: usize>(mut streams: impl Iterator<Item = &'a [u8]>, out: &mut [u8]) {
    let (out, _) = out.as_chunks_mut::<WIDTH>();
    let streams: [&[u8]; WIDTH] = std::array::from_fn(|_| &streams.next().unwrap_or_default()[..out.len()]);
    for (index, value) in out.iter_mut().enumerate() {
        *value = std::array::from_fn(|byte| streams[byte][index]);
    }
}

/// Fills `out` with the wanted among the values from index `first` on.
pub(super) fn pick(data: &[u8], width: usize, first: usize, wanted: &Mask, out: &mut [u8]) -> Result<()> {
    let streams = streams(data, width, first..first + wanted.len())?;
    let mut out = out.iter_mut();
    for_each_one(wanted, |index| {
        streams.clone().zip(&mut out).for_each(|(stream, byte)| *byte = stream[index])
    });
    Ok(())
}
