//! Decimal arithmetic as Java Paimon does it: rounded half up, and null when out of range.

use arrow_array::Decimal128Array;
use arrow_array::types::{Decimal128Type, DecimalType as _};
use arrow_buffer::i256;
use pagehop_base::{Error, Result};

use super::arithmetic::{Operator, division_by_zero};

/// Java keeps decimals of up to this many digits in a `long`.
const COMPACT_PRECISION_MAX: u8 = 18;

#[derive(Clone, Copy)]
pub(super) struct DecimalType {
    is_compact: bool,
    /// The least unscaled magnitude that is out of range.
    limit: u128,
    /// The unscaled value of 1.
    one: i256,
}

impl DecimalType {
    /// `precision` and `scale` are at most 38.
    pub(super) fn new(precision: u8, scale: u8) -> Self {
        Self {
            is_compact: precision <= COMPACT_PRECISION_MAX,
            limit: 10_u128.pow(precision.into()),
            one: i256::from_i128(10_i128.pow(scale.into())),
        }
    }

    /// Combines two unscaled values.
    pub(super) fn apply(self, a: i128, operator: Operator, b: i128) -> Result<Option<i128>> {
        let wide = i256::from_i128;
        let result = match operator {
            Operator::Add => a.checked_add(b),
            Operator::Subtract => a.checked_sub(b),
            Operator::Negate => b.checked_neg(),
            Operator::Multiply => divide_half_up(wide(a) * wide(b), self.one),
            Operator::Divide => {
                check_quotient_ends(a, b)?;
                divide_half_up(wide(a) * self.one, wide(b))
            }
        };
        Ok(result.filter(|&value| self.is_in_range(value, operator)))
    }

    /// Java returns a sum with more digits than its type has, if it fits a `long`. No Arrow array may hold that,
    /// and a null would not be Java's row.
    pub(super) fn check_results(self, results: &Decimal128Array) -> Result<()> {
        let overflows = |result: Option<i128>| result.is_some_and(|value| value.unsigned_abs() >= self.limit);
        let Some(index) = results.iter().position(overflows) else { return Ok(()) };
        Err(Error::limit(format!(
            "its result {} overflows the precision of DECIMAL({}, {})",
            decimal_text(results, index),
            results.precision(),
            results.scale()
        )))
    }

    fn is_in_range(self, result: i128, operator: Operator) -> bool {
        if result.unsigned_abs() < self.limit {
            return true;
        }
        // Java does not check the precision of a sum that fits its `long`.
        let is_sum = matches!(operator, Operator::Add | Operator::Subtract);
        self.is_compact && is_sum && i64::try_from(result).is_ok()
    }
}

/// All digits of a value. Arrow would show only as many as the precision has.
fn decimal_text(values: &Decimal128Array, index: usize) -> String {
    Decimal128Type::format_decimal(values.value(index), Decimal128Type::MAX_PRECISION, values.scale())
}

/// Rounds a half away from zero. `None` if the quotient exceeds an `i128`.
fn divide_half_up(dividend: i256, divisor: i256) -> Option<i128> {
    let remainder = (dividend % divisor).wrapping_abs();
    let rounds_away = remainder + remainder >= divisor.wrapping_abs();
    let away = if rounds_away { dividend.signum() * divisor.signum() } else { i256::ZERO };
    (dividend / divisor + away).to_i128()
}

/// Java divides exactly before it rounds, and fails on a quotient such as 1/3.
fn check_quotient_ends(dividend: i128, divisor: i128) -> Result<()> {
    if divisor == 0 {
        return Err(division_by_zero());
    }
    // The decimals end if the dividend cancels all of the divisor's factors other than 2 and 5.
    let mut other_factors = divisor.unsigned_abs() >> divisor.trailing_zeros();
    while other_factors.is_multiple_of(5) {
        other_factors /= 5;
    }
    if !dividend.unsigned_abs().is_multiple_of(other_factors) {
        return Err(Error::limit("a retraction gives a quotient with endless decimals"));
    }
    Ok(())
}
