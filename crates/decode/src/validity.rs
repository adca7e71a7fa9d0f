//! The values that Arrow forbids in a type, although they fit its bytes.

use arrow_array::types::{Decimal256Type, DecimalType};
use arrow_buffer::i256;
use arrow_schema::{DataType, TimeUnit};
use pagehop_base::{Error, Result};

use crate::calendar::DAY_SECONDS;
use crate::cpu::Cpu;

/// Which values an Arrow type allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Validity {
    Any,
    /// Decimals of at most this precision.
    Digits(u8),
    TimeOfDay(TimeUnit),
    /// Milliseconds that make whole days.
    WholeDays,
}

pub(crate) fn ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

impl Validity {
    pub(crate) fn of(data_type: &DataType) -> Self {
        use DataType::*;
        match *data_type {
            Decimal32(digits, _) | Decimal64(digits, _) | Decimal128(digits, _) | Decimal256(digits, _) => {
                Self::Digits(digits.min(Decimal256Type::MAX_PRECISION))
            }
            Time32(unit) | Time64(unit) => Self::TimeOfDay(unit),
            Date64 => Self::WholeDays,
            _ => Self::Any,
        }
    }

    /// Checks signed little-endian integers of `width` bytes.
    pub(crate) fn check(self, cpu: Cpu, values: &[u8], width: usize) -> Result<()> {
        let is_valid = match self {
            Self::Any => true,
            Self::Digits(digits) => {
                let max = Decimal256Type::MAX_FOR_EACH_PRECISION[usize::from(digits)];
                are_within(cpu, values, width, -max, max)
            }
            Self::TimeOfDay(unit) => {
                let last_tick = DAY_SECONDS * ticks_per_second(unit) - 1;
                are_within(cpu, values, width, i256::ZERO, last_tick.into())
            }
            Self::WholeDays => {
                let (dates, _) = values.as_chunks();
                dates.iter().all(|date| i64::from_le_bytes(*date) % (DAY_SECONDS * 1000) == 0)
            }
        };
        if is_valid { Ok(()) } else { Err(self.violation()) }
    }

    #[cold]
    fn violation(self) -> Error {
        match self {
            Self::Digits(digits) => {
                Error::corrupt(format!("a decimal has more digits than the column's precision of {digits}"))
            }
            Self::TimeOfDay(_) => Error::corrupt("a time of day is negative, or 24 hours or more"),
            Self::WholeDays => Error::corrupt("a date in milliseconds is not a whole number of days"),
            Self::Any => unreachable!("no value violates it"),
        }
    }
}

/// Whether all values are from `min` to `max`. Those are cut to the range of the width.
fn are_within(cpu: Cpu, values: &[u8], width: usize, min: i256, max: i256) -> bool {
    let min_128 = min.to_i128().unwrap_or(i128::MIN);
    let max_128 = max.to_i128().unwrap_or(i128::MAX);
    match width {
        4 => {
            let min = min_128.try_into().unwrap_or(i32::MIN);
            let max = max_128.try_into().unwrap_or(i32::MAX);
            vectorised!(cpu, || all_within(values, i32::from_le_bytes, min, max))
        }
        8 => {
            let min = min_128.try_into().unwrap_or(i64::MIN);
            let max = max_128.try_into().unwrap_or(i64::MAX);
            vectorised!(cpu, || all_within(values, i64::from_le_bytes, min, max))
        }
        16 => all_within(values, i128::from_le_bytes, min_128, max_128),
        _ => all_within(values, i256::from_le_bytes, min, max),
    }
}

/// No early exit, so that the loop is vectorised.
#[inline(always)]
fn all_within<T: Copy + PartialOrd, const WIDTH: usize>(
    values: &[u8],
    read: impl Fn([u8; WIDTH]) -> T,
    min: T,
    max: T,
) -> bool {
    let mut is_outside = false;
    for value in values.as_chunks().0 {
        let value = read(*value);
        is_outside |= (value < min) | (value > max);
    }
    !is_outside
}
