//! From values as stored to values as Arrow lays them out.

use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use pagehop_base::{BufferMut, Error, Result};

use crate::collect::check_array_bytes;
use crate::piece::Values;
use crate::{Cpu, Leaf, Physical};

/// How stored values become values of a fixed width.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conversion {
    kind: Kind,
    /// 0 for byte arrays.
    pub(crate) stored_width: usize,
    pub(crate) width: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Same,
    Narrow,
    Widen,
    BigEndian,
    Int96(TimeUnit),
    Interval { signed: bool },
}

impl Conversion {
    pub(crate) fn of(leaf: &Leaf) -> Result<Self> {
        use {DataType as D, Physical as P};
        let stored_width = leaf.physical.width().unwrap_or(0);
        let width = match leaf.data_type {
            D::FixedSizeBinary(width) => width as usize,
            ref other => other.primitive_width().unwrap_or(0),
        };
        let kind = match (leaf.physical, &leaf.data_type) {
            (P::Fixed(_) | P::ByteArray, D::Decimal128(..) | D::Decimal256(..)) => Kind::BigEndian,
            (P::Int32 | P::Int64, D::Decimal128(..)) => Kind::Widen,
            (P::Int32, D::Int8 | D::Int16 | D::UInt8 | D::UInt16) => Kind::Narrow,
            (P::Int96, D::Timestamp(unit, _)) => Kind::Int96(*unit),
            (P::Fixed(12), D::Interval(IntervalUnit::MonthDayNano)) => {
                Kind::Interval { signed: leaf.signed_intervals }
            }
            _ if width == stored_width && width > 0 => Kind::Same,
            (physical, data_type) => {
                return Err(Error::unsupported(format!("reading {physical:?} as {data_type}")));
            }
        };
        Ok(Self { kind, stored_width, width })
    }

    /// The same without widening, which changes no comparison.
    pub(crate) fn for_comparing(self) -> Self {
        if self.kind == Kind::Widen {
            Self { kind: Kind::Same, width: self.stored_width, ..self }
        } else {
            self
        }
    }

    pub(crate) fn changes_nothing(self) -> bool {
        self.kind == Kind::Same
    }

    /// Appends `values`, converted.
    pub(crate) fn append(self, cpu: Cpu, values: Values, out: &mut BufferMut) -> Result<()> {
        let stored = match values {
            Values::Fixed(stored) => stored,
            Values::Strings(strings) => return self.big_endian(strings.iter(), out),
            _ => unreachable!("only stored bytes are converted"),
        };
        if self.kind == Kind::BigEndian {
            return self.big_endian(stored.chunks_exact(self.stored_width), out);
        }
        check_array_bytes(out.len() + stored.len() / self.stored_width * self.width)?;
        let out = out.append(stored.len() / self.stored_width * self.width);
        vectorised!(cpu, || match (self.kind, self.stored_width) {
            (Kind::Widen, 4) => {
                map(stored, out, |value| Ok(i128::from(i32::from_le_bytes(value)).to_le_bytes()))
            }
            (Kind::Widen, _) => {
                map(stored, out, |value| Ok(i128::from(i64::from_le_bytes(value)).to_le_bytes()))
            }
            (Kind::Narrow, _) if self.width == 1 => narrow::<1>(stored, out),
            (Kind::Narrow, _) => narrow::<2>(stored, out),
            (Kind::Int96(unit), _) => {
                map(stored, out, |value| int96_ticks(value, unit).map(i64::to_le_bytes))
            }
            (Kind::Interval { signed }, _) => map(stored, out, |value| Ok(month_day_nano(value, signed))),
            (Kind::Same | Kind::BigEndian, _) => {
                out.copy_from_slice(stored);
                Ok(())
            }
        },)
    }

    fn big_endian<'a>(
        self,
        values: impl ExactSizeIterator<Item = &'a [u8]>,
        out: &mut BufferMut,
    ) -> Result<()> {
        let out = out.append(values.len() * self.width);
        if self.width == 16 {
            out.as_chunks_mut().0.iter_mut().zip(values).try_for_each(|(out, value)| {
                *out = match value.len() {
                    len @ 1..=16 => (leading_bytes(value) >> (128 - 8 * len)).to_le_bytes(),
                    _ => little_endian(value)?,
                };
                Ok(())
            })
        } else {
            let mut pairs = out.as_chunks_mut::<32>().0.iter_mut().zip(values);
            pairs.try_for_each(|(out, value)| little_endian(value).map(|value| *out = value))
        }
    }
}

#[inline(always)]
fn map<const FROM: usize, const TO: usize>(
    stored: &[u8],
    out: &mut [u8],
    convert: impl Fn([u8; FROM]) -> Result<[u8; TO]>,
) -> Result<()> {
    for (out, value) in out.as_chunks_mut().0.iter_mut().zip(stored.as_chunks().0) {
        *out = convert(*value)?;
    }
    Ok(())
}

/// Some writers sign-extend unsigned values, so whatever fits either way is accepted.
#[inline(always)]
fn narrow<const TO: usize>(stored: &[u8], out: &mut [u8]) -> Result<()> {
    let fitting = -(1 << (8 * TO - 1))..1 << (8 * TO);
    let values = stored.as_chunks().0.iter().map(|value| i32::from_le_bytes(*value));
    if values.fold(false, |overflows, value| overflows | !fitting.contains(&value)) {
        return Err(Error::corrupt(format!("a value does not fit the column's {} bits", 8 * TO)));
    }
    map::<4, TO>(stored, out, |value| Ok(std::array::from_fn(|byte| value[byte])))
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

/// A big-endian two's-complement number of any length, as `WIDTH` little-endian bytes.
pub(crate) fn little_endian<const WIDTH: usize>(value: &[u8]) -> Result<[u8; WIDTH]> {
    let (excess, kept) = value.split_at(value.len().saturating_sub(WIDTH));
    let sign = kept.first().map(|&top| (top.cast_signed() >> 7).cast_unsigned());
    let Some(sign) = sign.filter(|&sign| excess.iter().all(|&byte| byte == sign)) else {
        return Err(Error::corrupt(format!("a decimal of {} bytes does not fit its column", value.len())));
    };
    let mut out = [sign; WIDTH];
    out.iter_mut().zip(kept.iter().rev()).for_each(|(out, &byte)| *out = byte);
    Ok(out)
}

/// Nanoseconds within a day, then the Julian day, as ticks since 1970, rounded down.
#[inline(always)]
fn int96_ticks(value: [u8; 12], unit: TimeUnit) -> Result<i64> {
    const EPOCH_DAY: i128 = 2_440_588;
    const DAY_SECONDS: i128 = 86_400;
    let [low, high, day] = bytemuck::cast::<_, [i32; 3]>(value);
    let nanos: i64 = bytemuck::cast([low, high]);
    let ticks = |per_second: i64| {
        let within_day = nanos.div_euclid(1_000_000_000 / per_second);
        (i128::from(day) - EPOCH_DAY) * DAY_SECONDS * i128::from(per_second) + i128::from(within_day)
    };
    // Spark counts microseconds from Julian day 0 in 64 bits, which wrap in its last 6,700 years.
    let unwrapped = |per_second: i64| {
        let lowest = i128::from(i64::MIN);
        let spark_wrapped =
            day < 0 && (lowest - EPOCH_DAY * DAY_SECONDS * 1_000_000..lowest).contains(&ticks(1_000_000));
        if spark_wrapped {
            (ticks(1_000_000) + (1 << 64)) * i128::from(per_second) / 1_000_000
        } else {
            ticks(per_second)
        }
    };
    let ticks = match unit {
        TimeUnit::Second => unwrapped(1),
        TimeUnit::Millisecond => unwrapped(1_000),
        TimeUnit::Microsecond => unwrapped(1_000_000),
        TimeUnit::Nanosecond => unwrapped(1_000_000_000),
    };
    i64::try_from(ticks).map_err(|_| {
        Error::limit(format!(
            "an INT96 timestamp (Julian day {day}) overflows 64 bits of {unit}; choose a coarser INT96 unit"
        ))
    })
}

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
            for value in [i128::MIN, i128::MAX, -0x1234_5678_9ABC_DEF0_1122_3344_5566_7788]
                .map(|v| v >> (128 - 8 * len))
            {
                let stored = &value.to_be_bytes()[16 - len..];
                assert_eq!(leading_bytes(stored) >> (128 - 8 * len), value);
                assert_eq!(little_endian(stored).unwrap(), value.to_le_bytes());
            }
        }
        assert_eq!(little_endian(&[0xFF, 0xFF, 0x80]).unwrap(), [0x80, 0xFF]);
        assert!(little_endian::<2>(&[0, 0x80, 0]).is_err() && little_endian::<2>(&[]).is_err());
    }

    /// As Spark stores a count of microseconds.
    fn spark_int96(micros: i64) -> [u8; 12] {
        const DAY: i64 = 86_400_000_000;
        let julian = micros.wrapping_add(2_440_588 * DAY);
        [&(julian % DAY * 1000).to_le_bytes()[..], &((julian / DAY) as i32).to_le_bytes()]
            .concat()
            .try_into()
            .unwrap()
    }

    #[test]
    fn int96_is_exact_in_a_unit_that_fits_and_an_error_in_one_that_does_not() {
        for micros in [-1, 1_704_141_296_123_456, 253_402_225_200_000_000, 9_089_380_393_200_000_000] {
            let ticks = |unit| int96_ticks(spark_int96(micros), unit).ok();
            assert_eq!(ticks(TimeUnit::Microsecond), Some(micros));
            assert_eq!(ticks(TimeUnit::Second), Some(micros.div_euclid(1_000_000)));
            assert_eq!(ticks(TimeUnit::Nanosecond), micros.checked_mul(1000));
        }
    }
}
