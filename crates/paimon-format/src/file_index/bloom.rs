//! `bloom-filter`: a count of probes, then the bits.

use pagehop_predicate::{NAN_RANK, float_from_rank};
use twox_hash::XxHash64;

use super::query::{Encoding, Place, Query};
use crate::cursor::Cursor;
use crate::{Error, Result};

/// Enough for a false positive rate of 1e-300.
const PROBES_MAX: i32 = 1024;

/// An `IN` list of neighbouring numbers arrives as a span, so spans are probed number by number, up
/// to this many beyond one each. The first false positive ends that early.
const EXTRA_NUMBERS_MAX: i128 = 1 << 17;

/// Whether the filter proves that no row passes.
pub(super) fn rules_out(mut body: Cursor, query: &Query) -> Result<bool> {
    let filter = Filter { probes: body.i32()?, bits: body.rest() };
    if !(1..=PROBES_MAX).contains(&filter.probes) || filter.bits.is_empty() {
        return Err(Error::corrupt(format!(
            "it has {} probes into {} bytes",
            filter.probes,
            filter.bits.len()
        )));
    }
    if query.null {
        return Ok(false);
    }
    if query.encoding == Encoding::Bytes {
        return Ok(query.spans.iter().all(|span| match (span.start, span.end) {
            (Place::Bytes(value), Place::Bytes([before @ .., 0])) if value == before => {
                filter.lacks(XxHash64::oneshot(0, value))
            }
            _ => false,
        }));
    }
    let extra_numbers: i128 = query.numbers().map(|span| span.end - span.start - 1).sum();
    Ok(extra_numbers <= EXTRA_NUMBERS_MAX
        && query.numbers().flatten().all(|number| filter.lacks_number(number as i64, query.encoding)))
}

struct Filter<'a> {
    probes: i32,
    bits: &'a [u8],
}

impl Filter<'_> {
    fn lacks_number(&self, number: i64, encoding: Encoding) -> bool {
        let lacks_float = |float: f64| match encoding {
            Encoding::Float if f64::from(float as f32) != float => true,
            Encoding::Float => self.lacks(mix((float as f32).to_bits().cast_signed().into())),
            _ => self.lacks(mix(float.to_bits().cast_signed())),
        };
        match (encoding, number) {
            // Floats are hashed by their bits, of which NaN has many and zero has two.
            (Encoding::Float | Encoding::Double, NAN_RANK) => false,
            (Encoding::Float | Encoding::Double, 0) => lacks_float(0.0) && lacks_float(-0.0),
            (Encoding::Float | Encoding::Double, rank) => lacks_float(float_from_rank(rank)),
            _ => self.lacks(mix(number)),
        }
    }

    fn lacks(&self, hash: u64) -> bool {
        positions(hash, self.probes, self.bits.len() * 8).any(|bit| self.bits[bit / 8] >> (bit % 8) & 1 == 0)
    }
}

pub(super) fn positions(hash: u64, probes: i32, bit_count: usize) -> impl Iterator<Item = usize> {
    let (low, high) = (hash as i32, (hash >> 32) as i32);
    (1..=probes).map(move |probe| {
        let combined = low.wrapping_add(probe.wrapping_mul(high));
        combined.max(!combined) as usize % bit_count
    })
}

/// Thomas Wang's integer hash, with the arithmetic shifts that Paimon uses.
pub(super) fn mix(number: i64) -> u64 {
    let mut hash = (!number).wrapping_add(number << 21);
    hash = (hash ^ hash >> 24).wrapping_mul(265);
    hash = (hash ^ hash >> 14).wrapping_mul(21);
    hash ^= hash >> 28;
    hash.wrapping_add(hash << 31).cast_unsigned()
}
