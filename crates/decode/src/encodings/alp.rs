//! `ALP`: floats as scaled integers, in vectors that each list their exceptions.
//!
//! ```text
//!  page:    mode, integer encoding, log2(vector length), value count, vector offsets, vectors
//!  vector:  exponent, factor, exception count, base, bit width, packed, positions, exceptions
//! ```

use pagehop_base::{Error, Result};

use super::input::{cut_short, map_packed, number, take};
use crate::Cpu;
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
                let (up, down): ($float, $float) = ([$($up),+][factor], [$($down),+][exponent]);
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
        return Err(Error::unsupported(format!(
            "ALP with the mode, encoding and vector size {:?}",
            &header[..3]
        )));
    };
    let (vector_len, count) = (1 << log_vector_len, u32::from_le_bytes(count) as usize);
    let (mut out, _) = out.as_chunks_mut::<WIDTH>();
    if first + out.len() > count {
        return Err(cut_short());
    }
    while !out.is_empty() {
        let (vector, skipped) = (first / vector_len, first % vector_len);
        let start = number(body, &mut (vector * 4), 4)? as usize;
        let len = vector_len.min(count - vector * vector_len);
        let now;
        (now, out) = out.split_at_mut(out.len().min(len - skipped));
        read_vector::<F, WIDTH>(cpu, body.get(start..).ok_or_else(cut_short)?, len, skipped, scratch, now)?;
        first += now.len();
    }
    Ok(())
}

fn read_vector<F: Float<WIDTH>, const WIDTH: usize>(
    cpu: Cpu,
    vector: &[u8],
    len: usize,
    skipped: usize,
    scratch: &mut Numbers,
    out: &mut [[u8; WIDTH]],
) -> Result<()> {
    let mut at = 0;
    let mut field = |len| number(vector, &mut at, len);
    let (exponent, factor, exceptions) = (field(1)? as usize, field(1)? as usize, field(2)? as usize);
    let (base, width) = (field(WIDTH)?, field(1)? as usize);
    if exponent > F::MAX_EXPONENT || factor > exponent || width > 8 * WIDTH {
        return Err(Error::corrupt("an ALP vector's exponent, factor or bit width is out of range"));
    }
    let (packed, scale) = ((&vector[at..], width), F::scaler(exponent, factor));
    vectorised!(cpu, || map_packed(cpu, packed, skipped, scratch, out, |offset| scale(
        base.wrapping_add(offset)
    )),)?;

    take(vector, &mut at, (len * width).div_ceil(8))?;
    let (positions, _) = take(vector, &mut at, 2 * exceptions)?.as_chunks();
    let (values, _) = take(vector, &mut at, WIDTH * exceptions)?.as_chunks();
    for (position, value) in
        positions.iter().map(|&position| usize::from(u16::from_le_bytes(position))).zip(values)
    {
        if position >= len {
            return Err(Error::corrupt("an ALP exception lies outside its vector"));
        }
        if let Some(slot) = out.get_mut(position.wrapping_sub(skipped)) {
            *slot = *value;
        }
    }
    Ok(())
}
