//! Exact decimal literals, which are never rounded to fit a column.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use arrow_buffer::i256;
use serde::{Deserialize, Serialize};

use crate::PredicateError;
use crate::domain::KeyPosition;

/// An exact decimal number of any size, parsed from text such as `-12.5` or `1e30`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Number {
    negative: bool,
    /// No leading or trailing zeros; empty for zero.
    digits: String,
    /// The number is `digits * 10^exponent`.
    exponent: i64,
}

impl Number {
    /// `unscaled / 10^scale`.
    pub fn decimal(unscaled: i128, scale: i8) -> Self {
        Self::new(unscaled < 0, &unscaled.unsigned_abs().to_string(), -i64::from(scale))
    }

    /// The same for any width.
    pub(crate) fn wide_decimal(unscaled: i256, scale: i8) -> Self {
        Self::new(unscaled.is_negative(), unscaled.to_string().trim_start_matches('-'), -i64::from(scale))
    }

    fn new(negative: bool, digits: &str, exponent: i64) -> Self {
        let significant = digits.trim_end_matches('0');
        let exponent = exponent + (digits.len() - significant.len()) as i64;
        match significant.trim_start_matches('0') {
            "" => Self { negative: false, digits: String::new(), exponent: 0 },
            digits => Self { negative, digits: digits.to_owned(), exponent },
        }
    }

    /// The number that a finite float stands for: itself if whole, else its shortest spelling.
    pub(crate) fn from_float(value: f64) -> Option<Self> {
        let text = if value.fract() == 0.0 { format!("{value:.0}") } else { format!("{value:e}") };
        text.parse().ok()
    }

    /// The nearest `f64`.
    pub(crate) fn to_float(&self) -> f64 {
        self.to_string().parse().expect("a number prints as a valid float")
    }

    /// Where the number falls among the multiples of `10^-scale`.
    pub(crate) fn position(&self, scale: i8) -> KeyPosition {
        if self.digits.is_empty() {
            return KeyPosition::at(i256::ZERO);
        }
        // The number times `10^scale` has this many digits before the point.
        let whole_len = self.digits.len() as i64 + self.exponent + i64::from(scale);
        let Some(whole) = self.leading_digits(whole_len.max(0) as usize) else {
            return if self.negative { KeyPosition::BelowAll } else { KeyPosition::AboveAll };
        };
        let has_fraction = whole_len < self.digits.len() as i64;
        match (self.negative, has_fraction) {
            (false, false) => KeyPosition::at(whole),
            (true, false) => KeyPosition::at(-whole),
            (false, true) => KeyPosition::just_above(whole),
            (true, true) => KeyPosition::just_above(-whole - i256::ONE),
        }
    }

    /// Orders numbers without their signs. Zero is the least. Of the others, more digits before the point win,
    /// and then the digits decide.
    fn magnitude(&self) -> (bool, i64, &str) {
        let is_nonzero = !self.digits.is_empty();
        let whole_len = self.digits.len() as i64 + self.exponent;
        (is_nonzero, whole_len, &self.digits)
    }

    /// The first `len` digits, padded with zeros, as an integer. `None` if that overflows.
    fn leading_digits(&self, len: usize) -> Option<i256> {
        let padded = self.digits.bytes().chain(std::iter::repeat(b'0'));
        let mut value = i256::ZERO;
        for digit in padded.take(len) {
            let digit = i256::from(i32::from(digit - b'0'));
            value = value.checked_mul(i256::from(10))?.checked_add(digit)?;
        }
        Some(value)
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_magnitude = self.magnitude().cmp(&other.magnitude());
        match (self.negative, other.negative) {
            (false, false) => by_magnitude,
            (true, true) => by_magnitude.reverse(),
            (true, false) => Ordering::Less,
            (false, true) => Ordering::Greater,
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for Number {
    type Err = PredicateError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bad = || PredicateError::bad_literal(text, "number");
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let exponent: i32 = exponent.parse().map_err(|_| bad())?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole, fraction].concat();
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(bad());
        }
        Ok(Self::new(text.starts_with('-'), &digits, i64::from(exponent) - fraction.len() as i64))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { negative, digits, exponent } = self;
        let sign = if *negative { "-" } else { "" };
        let zeros = exponent.unsigned_abs() as usize;
        match exponent {
            _ if digits.is_empty() => f.write_str("0"),
            0..=20 => write!(f, "{sign}{digits}{}", "0".repeat(zeros)),
            -20..0 => {
                let padded = "0".repeat((zeros + 1).saturating_sub(digits.len())) + digits;
                let (whole, fraction) = padded.split_at(padded.len() - zeros);
                write!(f, "{sign}{whole}.{fraction}")
            }
            _ => write!(f, "{sign}{digits}e{exponent}"),
        }
    }
}

impl TryFrom<String> for Number {
    type Error = PredicateError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Number> for String {
    fn from(number: Number) -> Self {
        number.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn position(text: &str, scale: i8) -> KeyPosition {
        text.parse::<Number>().unwrap().position(scale)
    }

    #[test]
    fn numbers_are_placed_without_rounding() {
        assert_eq!(position("0.30", 2), KeyPosition::at(i256::from(30)));
        assert_eq!(position("0.295", 2), KeyPosition::just_above(i256::from(29)));
        assert_eq!(position("-0.305", 2), KeyPosition::just_above(i256::from(-31)));
        assert_eq!(position("-1e-2000000000", 2), KeyPosition::just_above(i256::from(-1)));
        assert_eq!(position("12e2", -2), KeyPosition::at(i256::from(12)));
        assert_eq!(position("1e2000000000", 0), KeyPosition::AboveAll);
        assert_eq!(position("-1e80", 0), KeyPosition::BelowAll);
        assert_eq!(position("-0e2000000000", 0), KeyPosition::at(i256::ZERO));
    }

    #[test]
    fn numbers_print_as_they_parse() {
        for text in ["0", "-0.05", "1200", "12.5", "1e30", "-15e-40"] {
            assert_eq!(text.parse::<Number>().unwrap().to_string(), text);
        }
        for text in ["", ".", "1e", "--1", "1.2.3", "NaN"] {
            assert!(text.parse::<Number>().is_err(), "{text}");
        }
    }
}
