//! `ALP`: floats as scaled integers, in vectors that each list their exceptions.
//!
//! ```text
//!  page:    mode, integer encoding, log2(vector length), value count, vector offsets, vectors
//!  vector:  exponent, factor, exception count, base, bit width, packed, positions, exceptions
//! ```

use pagehop_base::{Error, Result};

use super::input::{Packed, cut_short, map_packed, number, take};
use crate::cpu::Cpu;
use crate::piece::Numbers;

const HEADER_LEN: usize = 7;

/// A float type, as its `WIDTH` bytes.
pub(super) trait Float<const WIDTH: usize> {
    const MAX_EXPONENT: usize;

    /// The function from an integer's bits to `integer * 10^factor * 10^-exponent`. The format
    /// prescribes these two multiplications, by correctly rounded constants.
    fn scaler(exponent: usize, factor: usize) -> impl Fn(u64) -> [u8; WIDTH];
}

macro_rules! float {
    ($float:ty, $integer:ty, $width:literal, [$($up:literal)+], [$($down:literal)+]) => {
        impl Float<$width> for $float {
            const MAX_EXPONENT: usize = [$($up),+].len() - 1;

            #[inline(always)]
            fn scaler(exponent: usize, factor: usize) -> impl Fn(u64) -> [u8; $width] {
                let up: $float = [$($up),+][factor];
                let down: $float = [$($down),+][exponent];
                move |bits| (bits as $integer as $float * up * down).to_le_bytes()
            }
        }
    };
}

float!(f32, i32, 4,
    [1e0 1e1 1e2 1e3 1e4 1e5 1e6 1e7 1e8 1e9 1e10],
    [1e0 1e-1 1e-2 1e-3 1e-4 1e-5 1e-6 1e-7 1e-8 1e-9 1e-10]);
float!(f64, i64, 8,
    [1e0 1e1 1e2 1e3 1e4 1e5 1e6 1e7 1e8 1e9 1e10 1e11 1e12 1e13 1e14 1e15 1e16 1e17 1e18],
    [1e0 1e-1 1e-2 1e-3 1e-4 1e-5 1e-6 1e-7 1e-8 1e-9 1e-10 1e-11 1e-12 1e-13 1e-14 1e-15 1e-16 1e-17 1e-18]);

/// Fills `out`, at most a piece, with the values from index `first` on.
pub(super) fn read<F: Float<WIDTH>, const WIDTH: usize>(
    cpu: Cpu,
    data: &[u8],
    mut first: usize,
    scratch: &mut Numbers,
    out: &mut [u8],
) -> Result<()> {
    let (header, body) = data.split_first_chunk::<HEADER_LEN>().ok_or_else(cut_short)?;
    let [0, 0, log_vector_len @ 3..=15, count @ ..] = *header else {
        let cause = format!("ALP with the mode, encoding and vector size {:?}", &header[..3]);
        return Err(Error::unsupported(cause));
    };
    let vector_len = 1 << log_vector_len;
    let count = u32::from_le_bytes(count) as usize;
    let (mut out, _) = out.as_chunks_mut::<WIDTH>();
    if first + out.len() > count {
        return Err(cut_short());
    }
    while !out.is_empty() {
        let index = first / vector_len;
        let skipped = first % vector_len;
        let start = number(body, &mut (index * 4), 4)? as usize;
        let vector = body.get(start..).ok_or_else(cut_short)?;
        let len = vector_len.min(count - index * vector_len);
        let (now, later) = out.split_at_mut(out.len().min(len - skipped));
        read_vector::<F, WIDTH>(cpu, vector, len, skipped, scratch, now)?;
        first += now.len();
        out = later;
    }
    Ok(())
}

/// Fills `out` from a vector of `len` values, after the first `skipped`.
fn read_vector<F: Float<WIDTH>, const WIDTH: usize>(
    cpu: Cpu,
    vector: &[u8],
    len: usize,
    skipped: usize,
    scratch: &mut Numbers,
    out: &mut [[u8; WIDTH]],
) -> Result<()> {
    let mut at = 0;
    let exponent = number(vector, &mut at, 1)? as usize;
    let factor = number(vector, &mut at, 1)? as usize;
    let exceptions = number(vector, &mut at, 2)? as usize;
    let base = number(vector, &mut at, WIDTH)?;
    let width = number(vector, &mut at, 1)? as usize;
    if exponent > F::MAX_EXPONENT || factor > exponent || width > 8 * WIDTH {
        return Err(Error::corrupt("an ALP vector's exponent, factor or bit width is out of range"));
    }
    let packed = Packed { bytes: &vector[at..], width };
    let scale = F::scaler(exponent, factor);
    vectorised!(cpu, || {
        map_packed(cpu, packed, skipped, scratch, out, |offset| scale(base.wrapping_add(offset)))
    })?;

    // Values that no scaled integer gives exactly are stored as they are, after the packed ones.
    take(vector, &mut at, (len * width).div_ceil(8))?;
    let (positions, _) = take(vector, &mut at, 2 * exceptions)?.as_chunks();
    let (values, _) = take(vector, &mut at, WIDTH * exceptions)?.as_chunks();
    for (position, value) in positions.iter().zip(values) {
        let position = usize::from(u16::from_le_bytes(*position));
        if position >= len {
            return Err(Error::corrupt("an ALP exception lies outside its vector"));
        }
        if let Some(slot) = out.get_mut(position.wrapping_sub(skipped)) {
            *slot = *value;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::SimdLevel;

    #[test]
    fn integers_are_scaled_and_exceptions_replace_them() {
        let page = [
            // Three values in vectors of eight, and where the only vector starts.
            &[0, 0, 3, 3, 0, 0, 0][..],
            &4_u32.to_le_bytes(),
            // An exponent of 1, a factor of 0 and one exception; offsets of eight bits from 100.
            &[1, 0, 1, 0],
            &100_u64.to_le_bytes(),
            &[8, 0, 25, 0],
            // The exception's position and value.
            &[2, 0],
            &f64::INFINITY.to_le_bytes(),
        ]
        .concat();
        let cpu = Cpu::at_most(SimdLevel::Avx512);
        let mut out = [0.0_f64; 2];
        read::<f64, 8>(cpu, &page, 1, &mut [0; _], bytemuck::cast_slice_mut(&mut out)).unwrap();
        assert_eq!(out, [12.5, f64::INFINITY]);
        assert!(read::<f64, 8>(cpu, &page, 2, &mut [0; _], bytemuck::cast_slice_mut(&mut out)).is_err());
    }
}
