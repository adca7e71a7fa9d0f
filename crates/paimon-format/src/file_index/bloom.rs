//! `bloom-filter`: a count of probes, then the bits.

use std::ops::Range;

use pagehop_predicate::{NAN_RANK, float_from_rank};
use twox_hash::XxHash64;

use super::query::{Encoding, IndexKey, IndexQuery};
use crate::cursor::Cursor;
use crate::{Error, Result};

/// Enough for a false positive rate of 1e-300.
const PROBES_MAX: i32 = 1024;

/// An `IN` list of neighbouring numbers arrives as a span, so spans are probed number by number, up
/// to this many beyond one each. The first false positive ends that early.
const EXTRA_NUMBERS_MAX: i128 = 1 << 17;

/// Whether the filter proves that no row passes.
pub(super) fn rules_out(body: Cursor, query: &IndexQuery) -> Result<bool> {
    let filter = BloomFilter::read(body)?;
    if query.wants_null {
        return Ok(false);
    }
    if query.encoding == Encoding::Bytes {
        let lacks_bytes = |value| filter.lacks_bytes(value);
        return Ok(query.spans.iter().all(|span| only_value(span).is_some_and(lacks_bytes)));
    }
    let extra_numbers: i128 = query.numbers().map(|span| span.end - span.start - 1).sum();
    if extra_numbers > EXTRA_NUMBERS_MAX {
        return Ok(false);
    }
    Ok(query.numbers().flatten().all(|number| filter.lacks_number(number as i64, query.encoding)))
}

/// The string in a span that holds just one. What follows a string in order is that string and a zero byte.
fn only_value<'a>(span: &Range<IndexKey<'a>>) -> Option<&'a [u8]> {
    match (span.start, span.end) {
        (IndexKey::Bytes(value), IndexKey::Bytes([prefix @ .., 0])) if value == prefix => Some(value),
        _ => None,
    }
}

pub(super) struct BloomFilter<'a> {
    probes: i32,
    bits: &'a [u8],
}

impl<'a> BloomFilter<'a> {
    pub(super) fn read(mut body: Cursor<'a>) -> Result<Self> {
        let probes = body.i32()?;
        let bits = body.rest();
        if !(1..=PROBES_MAX).contains(&probes) || bits.is_empty() {
            return Err(Error::corrupt(format!("it has {probes} probes into {} bytes", bits.len())));
        }
        Ok(Self { probes, bits })
    }

    pub(super) fn may_hold(&self, value: IndexKey, encoding: Encoding) -> bool {
        match value {
            IndexKey::Number(number) => !self.lacks_number(number, encoding),
            IndexKey::Bytes(bytes) => !self.lacks_bytes(bytes),
            IndexKey::Least | IndexKey::Greatest => false,
        }
    }

    fn lacks_bytes(&self, bytes: &[u8]) -> bool {
        self.lacks(XxHash64::oneshot(0, bytes))
    }

    fn lacks_number(&self, number: i64, encoding: Encoding) -> bool {
        let lacks_float = |float: f64| match encoding {
            // No `FLOAT` has this value.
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
        let is_clear = |bit: usize| self.bits[bit / 8] & (1 << (bit % 8)) == 0;
        positions(hash, self.probes, self.bits.len() * 8).any(is_clear)
    }
}

/// The bits that a value with this hash sets.
pub(super) fn positions(hash: u64, probes: i32, bit_count: usize) -> impl Iterator<Item = usize> {
    let low = hash as i32;
    let high = (hash >> 32) as i32;
    (1..=probes).map(move |probe| {
        let combined = low.wrapping_add(probe.wrapping_mul(high));
        let non_negative = if combined < 0 { !combined } else { combined };
        non_negative as usize % bit_count
    })
}

/// Thomas Wang's integer hash, with the arithmetic shifts that Paimon uses.
pub(super) fn mix(number: i64) -> u64 {
    let mut hash = (!number).wrapping_add(number << 21);
    hash = (hash ^ (hash >> 24)).wrapping_mul(265);
    hash = (hash ^ (hash >> 14)).wrapping_mul(21);
    hash ^= hash >> 28;
    hash.wrapping_add(hash << 31).cast_unsigned()
}
