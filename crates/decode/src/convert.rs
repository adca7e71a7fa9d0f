//! From values as stored to values as Arrow lays them out.

use std::ops::Range;

use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use pagehop_base::{BufferMut, Error, Result};

use crate::calendar::{Calendar, rebase_date};
use crate::cpu::Cpu;
use crate::leaf::{Leaf, Physical};
use crate::limits::check_array_bytes;
use crate::piece::Values;
use crate::validity::{Validity, ticks_per_second};

/// How stored values become values of a fixed width.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conversion {
    kind: Kind,
    validity: Validity,
    /// 0 for byte arrays.
    pub(crate) stored_width: usize,
    pub(crate) width: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Same,
    /// From 32 bits to 8 or 16.
    Narrow {
        signed: bool,
    },
    /// From 32 or 64 bits to a decimal's 128.
    Widen,
    /// A decimal in any number of big-endian bytes.
    BigEndian,
    Int96(TimeUnit, Calendar),
    HybridDate,
    HybridTimestamp(TimeUnit, Calendar),
    Interval {
        signed: bool,
    },
}

impl Conversion {
    pub(crate) fn of(leaf: &Leaf) -> Result<Self> {
        use {DataType as D, Physical as P};
        let stored_width = leaf.physical.width().unwrap_or(0);
        let width = match leaf.data_type {
            D::FixedSizeBinary(width) => width as usize,
            ref other => other.primitive_width().unwrap_or(0),
        };
        let is_hybrid = leaf.calendar != Calendar::Gregorian;
        let kind = match (leaf.physical, &leaf.data_type) {
            (P::Fixed(_) | P::ByteArray, D::Decimal128(..) | D::Decimal256(..)) => Kind::BigEndian,
            (P::Int32 | P::Int64, D::Decimal128(..)) => Kind::Widen,
            (P::Int32, D::Int8 | D::Int16) => Kind::Narrow { signed: true },
            (P::Int32, D::UInt8 | D::UInt16) => Kind::Narrow { signed: false },
            (P::Int96, D::Timestamp(unit, _)) => Kind::Int96(*unit, leaf.calendar),
            (P::Int32, D::Date32) if is_hybrid => Kind::HybridDate,
            (P::Int64, D::Timestamp(unit, _)) if is_hybrid => Kind::HybridTimestamp(*unit, leaf.calendar),
            (P::Fixed(12), D::Interval(IntervalUnit::MonthDayNano)) => {
                Kind::Interval { signed: leaf.signed_intervals }
            }
            _ if width == stored_width && width > 0 => Kind::Same,
            (physical, data_type) => {
                return Err(Error::unsupported(format!("reading {physical:?} as {data_type}")));
            }
        };
        Ok(Self { kind, validity: Validity::of(&leaf.data_type), stored_width, width })
    }

    /// The same without widening, which changes no comparison. A value that Arrow forbids compares
    /// as the number that it is, as it does in statistics.
    pub(crate) fn for_comparing(self) -> Self {
        let unchecked = Self { validity: Validity::Any, ..self };
        if self.kind == Kind::Widen {
            Self { kind: Kind::Same, width: self.stored_width, ..unchecked }
        } else {
            unchecked
        }
    }

    /// Whether stored values can be used as they are, unchecked.
    pub(crate) fn changes_nothing(self) -> bool {
        self.kind == Kind::Same && self.validity == Validity::Any
    }

    /// Appends `values`, converted.
    pub(crate) fn append(self, cpu: Cpu, values: Values, out: &mut BufferMut) -> Result<()> {
        let start = out.len();
        match values {
            Values::Fixed(stored) if self.kind != Kind::BigEndian => {
                // Checked before they are widened, while more of them fit a vector.
                self.validity.check(cpu, stored, self.stored_width)?;
                return self.append_fixed(cpu, stored, out);
            }
            Values::Fixed(stored) => self.big_endian(stored.chunks_exact(self.stored_width), out)?,
            Values::Strings(strings) => self.big_endian(strings.iter(), out)?,
            _ => unreachable!("only stored bytes are converted"),
        }
        self.validity.check(cpu, &out[start..], self.width)
    }

    fn append_fixed(self, cpu: Cpu, stored: &[u8], out: &mut BufferMut) -> Result<()> {
        let len = stored.len() / self.stored_width * self.width;
        check_array_bytes(out.len() + len)?;
        let out = out.append(len);
        vectorised!(cpu, || {
            match (self.kind, self.stored_width) {
                (Kind::Widen, 4) => {
                    map(stored, out, |value| i128::from(i32::from_le_bytes(value)).to_le_bytes())
                }
                (Kind::Widen, _) => {
                    map(stored, out, |value| i128::from(i64::from_le_bytes(value)).to_le_bytes())
                }
                (Kind::Narrow { signed }, _) if self.width == 1 => narrow::<1>(stored, signed, out)?,
                (Kind::Narrow { signed }, _) => narrow::<2>(stored, signed, out)?,
                (Kind::Int96(unit, calendar), _) => {
                    for (out, value) in out.as_chunks_mut().0.iter_mut().zip(stored.as_chunks().0) {
                        *out = int96_ticks(*value, unit, calendar)?.to_le_bytes();
                    }
                }
                (Kind::HybridDate, _) => {
                    map(stored, out, |value| rebase_date(i32::from_le_bytes(value)).to_le_bytes())
                }
                (Kind::HybridTimestamp(unit, calendar), _) => rebase_timestamps(stored, unit, calendar, out)?,
                (Kind::Interval { signed }, _) => map(stored, out, |value| month_day_nano(value, signed)),
                (Kind::Same | Kind::BigEndian, _) => out.copy_from_slice(stored),
            }
            Ok(())
        })
    }

    fn big_endian<'a>(
        self,
        values: impl ExactSizeIterator<Item = &'a [u8]>,
        out: &mut BufferMut,
    ) -> Result<()> {
        let out = out.append(values.len() * self.width);
        if self.width == 32 {
            for (out, value) in out.as_chunks_mut::<32>().0.iter_mut().zip(values) {
                *out = little_endian(value)?;
            }
            return Ok(());
        }
        for (out, value) in out.as_chunks_mut::<16>().0.iter_mut().zip(values) {
            match value.len() {
                // The shift of a signed number extends its sign.
                len @ 1..=16 => *out = (leading_bytes(value) >> (128 - 8 * len)).to_le_bytes(),
                _ => *out = little_endian(value)?,
            }
        }
        Ok(())
    }
}

/// Fills `out` with each `FROM`-byte value of `stored`, converted.
///
/// `convert` cannot fail: within a `Result` its bytes would be unaligned, and be stored a few at a time.
#[inline(always)]
fn map<const FROM: usize, const TO: usize>(
    stored: &[u8],
    out: &mut [u8],
    convert: impl Fn([u8; FROM]) -> [u8; TO],
) {
    for (out, value) in out.as_chunks_mut().0.iter_mut().zip(stored.as_chunks().0) {
        *out = convert(*value);
    }
}

/// Some writers sign-extend unsigned values, so for those whatever fits either way is accepted.
#[inline(always)]
fn narrow<const TO: usize>(stored: &[u8], signed: bool, out: &mut [u8]) -> Result<()> {
    let half = 1 << (8 * TO - 1);
    let fitting = if signed { -half..half } else { -half..2 * half };
    let values = stored.as_chunks().0.iter().map(|value| i32::from_le_bytes(*value));
    // No early exit, so that the loop is vectorised.
    let mut overflows = false;
    for value in values {
        overflows |= !fitting.contains(&value);
    }
    if overflows {
        return Err(Error::corrupt(format!("a value does not fit the column's {} bits", 8 * TO)));
    }
    map::<4, TO>(stored, out, |value| std::array::from_fn(|byte| value[byte]));
    Ok(())
}

fn rebase_timestamps(stored: &[u8], unit: TimeUnit, calendar: Calendar, out: &mut [u8]) -> Result<()> {
    let per_second = ticks_per_second(unit);
    for (out, value) in out.as_chunks_mut().0.iter_mut().zip(stored.as_chunks().0) {
        let ticks = calendar.rebase_timestamp(i64::from_le_bytes(*value).into(), per_second);
        let overflow =
            |_| Error::limit(format!("a timestamp overflows 64 bits of {unit} in the Gregorian calendar"));
        *out = i64::try_from(ticks).map_err(overflow)?.to_le_bytes();
    }
    Ok(())
}

/// Up to 16 big-endian bytes at the top of a number, read as two words that may overlap.
#[inline(always)]
fn leading_bytes(bytes: &[u8]) -> i128 {
    let place = |value: u128, end: usize| (value << (128 - 8 * end)) as i128;
    if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        place(u64::from_be_bytes(*first).into(), 8) | place(u64::from_be_bytes(*last).into(), bytes.len())
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        place(u32::from_be_bytes(*first).into(), 4) | place(u32::from_be_bytes(*last).into(), bytes.len())
    } else {
        place(bytes.iter().fold(0, |sum, &byte| sum << 8 | u128::from(byte)), bytes.len())
    }
}

/// A big-endian two's-complement number of any length, as `WIDTH` little-endian bytes. No bytes are zero.
fn little_endian<const WIDTH: usize>(value: &[u8]) -> Result<[u8; WIDTH]> {
    let misfit = || Error::corrupt(format!("a decimal of {} bytes does not fit its column", value.len()));
    let (excess, kept) = value.split_at(value.len().saturating_sub(WIDTH));
    let top = kept.first().unwrap_or(&0);
    let sign = (top.cast_signed() >> 7).cast_unsigned();
    if excess.iter().any(|&byte| byte != sign) {
        return Err(misfit());
    }
    let mut out = [sign; WIDTH];
    for (out, &byte) in out.iter_mut().zip(kept.iter().rev()) {
        *out = byte;
    }
    Ok(out)
}

/// An INT96, which is nanoseconds within a day and then the Julian day, as ticks since 1970, rounded down.
#[inline(always)]
fn int96_ticks(value: [u8; 12], unit: TimeUnit, calendar: Calendar) -> Result<i64> {
    let [low, high, day] = bytemuck::cast::<_, [i32; 3]>(value);
    let nanos: i64 = bytemuck::cast([low, high]);
    // Each arm divides by a constant, which is far quicker than dividing by a variable.
    let ticks = match unit {
        TimeUnit::Second => unwrapped_ticks(day, nanos, 1),
        TimeUnit::Millisecond => unwrapped_ticks(day, nanos, 1_000),
        TimeUnit::Microsecond => unwrapped_ticks(day, nanos, 1_000_000),
        TimeUnit::Nanosecond => unwrapped_ticks(day, nanos, 1_000_000_000),
    };
    let ticks = calendar.rebase_timestamp(ticks, ticks_per_second(unit));
    i64::try_from(ticks).map_err(|_| {
        Error::limit(format!("an INT96 timestamp (Julian day {day}) overflows 64 bits of {unit}"))
            .advising_int96_unit(true)
    })
}

/// The Julian day of 1970-01-01.
const EPOCH_DAY: i128 = 2_440_588;
const DAY_SECONDS: i128 = 86_400;

#[inline(always)]
fn ticks_since_epoch(julian_day: i32, nanos: i64, per_second: i64) -> i128 {
    let within_day = nanos.div_euclid(1_000_000_000 / per_second);
    (i128::from(julian_day) - EPOCH_DAY) * DAY_SECONDS * i128::from(per_second) + i128::from(within_day)
}

/// Spark counts microseconds from Julian day 0 in 64 bits, which wrap in its last 6,700 years. This undoes that.
#[inline(always)]
fn unwrapped_ticks(julian_day: i32, nanos: i64, per_second: i64) -> i128 {
    const LOWEST: i128 = i64::MIN as i128;
    const WRAPPED: Range<i128> = LOWEST - EPOCH_DAY * DAY_SECONDS * 1_000_000..LOWEST;
    if julian_day < 0 {
        let micros = ticks_since_epoch(julian_day, nanos, 1_000_000);
        if WRAPPED.contains(&micros) {
            return (micros + (1 << 64)) * i128::from(per_second) / 1_000_000;
        }
    }
    ticks_since_epoch(julian_day, nanos, per_second)
}

/// From months, days and milliseconds to months, days and nanoseconds.
#[inline(always)]
fn month_day_nano(value: [u8; 12], signed: bool) -> [u8; 16] {
    let [months, days, millis] = bytemuck::cast::<_, [u32; 3]>(value);
    let millis = if signed { i64::from(millis.cast_signed()) } else { i64::from(millis) };
    bytemuck::cast([bytemuck::cast([months, days]), millis * 1_000_000])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn big_endian_decimals_keep_their_sign_at_every_length() {
        for len in 1..=16 {
            for wide in [i128::MIN, i128::MAX, -0x1234_5678_9ABC_DEF0_1122_3344_5566_7788] {
                let value = wide >> (128 - 8 * len);
                let stored = &value.to_be_bytes()[16 - len..];
                assert_eq!(leading_bytes(stored) >> (128 - 8 * len), value);
                assert_eq!(little_endian(stored).unwrap(), value.to_le_bytes());
            }
        }
        assert_eq!(little_endian(&[0xFF, 0xFF, 0x80]).unwrap(), [0x80, 0xFF]);
        assert!(little_endian::<2>(&[0, 0x80, 0]).is_err());
        assert_eq!(little_endian(&[]).unwrap(), [0, 0]);
    }

    /// As Spark stores a count of microseconds.
    fn spark_int96(micros: i64) -> [u8; 12] {
        const DAY: i64 = 86_400_000_000;
        let julian = micros.wrapping_add(2_440_588 * DAY);
        let mut stored = [0; 12];
        stored[..8].copy_from_slice(&(julian % DAY * 1000).to_le_bytes());
        stored[8..].copy_from_slice(&((julian / DAY) as i32).to_le_bytes());
        stored
    }

    #[test]
    fn int96_is_exact_in_a_unit_that_fits_and_an_error_in_one_that_does_not() {
        for micros in [-1, 1_704_141_296_123_456, 253_402_225_200_000_000, 9_089_380_393_200_000_000] {
            let ticks = |unit| int96_ticks(spark_int96(micros), unit, Calendar::Gregorian).ok();
            assert_eq!(ticks(TimeUnit::Microsecond), Some(micros));
            assert_eq!(ticks(TimeUnit::Second), Some(micros.div_euclid(1_000_000)));
            assert_eq!(ticks(TimeUnit::Nanosecond), micros.checked_mul(1000));
        }
    }
}
