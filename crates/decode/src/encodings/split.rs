//! `BYTE_STREAM_SPLIT`: every value's first byte, then every value's second byte, and so on.

use std::ops::Range;

use pagehop_base::{Error, Result};
use pagehop_row_ranges::Mask;

use super::input::cut_short;
use crate::bits::for_each_one;
use crate::cpu::Cpu;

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
                for (value, &part) in out.chunks_exact_mut(width).zip(stream) {
                    value[byte] = part;
                }
            }
        }
    });
    Ok(())
}

/// With the width a constant, the compiler turns this into vector shuffles.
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
        for (stream, byte) in streams.clone().zip(&mut out) {
            *byte = stream[index];
        }
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::SimdLevel;

    #[test]
    fn values_of_every_width_are_put_together_from_their_streams() {
        for width in 1..=17 {
            let values: Vec<Vec<u8>> =
                (0..10).map(|index| (0..width).map(|byte| 20 * index + byte).collect()).collect();
            let width = usize::from(width);
            let data: Vec<u8> =
                (0..width).flat_map(|byte| values.iter().map(move |value| value[byte])).collect();

            let mut out = vec![0; 7 * width];
            read(Cpu::at_most(SimdLevel::Avx512), &data, width, 3, &mut out).unwrap();
            assert_eq!(out, values[3..].concat());
            assert!(read(Cpu::at_most(SimdLevel::Avx512), &data, width, 4, &mut out).is_err());

            let wanted: Mask = [false, true, true].into_iter().collect();
            pick(&data, width, 5, &wanted, &mut out[..2 * width]).unwrap();
            assert_eq!(out[..2 * width], values[6..8].concat());
        }
    }
}
