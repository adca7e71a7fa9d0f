//! Casts from text.
//!
//! Java accepts more than this, such as February 30 or a time with a zone, and what it makes of
//! such text varies between releases. Here each gives `None`, and so an error.

use chrono::NaiveDate;

use crate::types::{NANOS_PER_DAY, NANOS_PER_MILLI, NANOS_PER_SECOND, floor_to, tick_nanos};
use crate::{TypeKind, Value};

/// Text as a value of any atomic type but text, bytes and decimals.
pub(crate) fn value(text: &str, to: &TypeKind) -> Option<Value> {
    use TypeKind::*;
    // A bare number counts days or milliseconds, as in legacy partition names.
    if let Date | Time(_) = to
        && let Some(count) = whole_number(text)
    {
        return Some(Value::Int(i32::try_from(count).ok()?.into()));
    }
    Some(match *to {
        Boolean => Value::Boolean(boolean(text)?),
        Float => Value::Float(float(text)?.parse::<f32>().ok()?.into()),
        Double => Value::Float(float(text)?.parse().ok()?),
        Date => Value::Int(date(text.split(' ').next()?)?),
        // The fraction is rounded to milliseconds, whatever the precision.
        Time(_) => Value::Int((time(text)? + NANOS_PER_MILLI / 2) / NANOS_PER_MILLI),
        Timestamp { precision, .. } => {
            Value::Int(floor_to(timestamp(text)?, precision) / tick_nanos(precision))
        }
        _ => Value::Int(integer(text, to.integer_bits()?)?),
    })
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn whole_number(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    if is_digits(unsigned) { text.parse().ok() } else { None }
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "t" | "true" | "y" | "yes" | "1" => Some(true),
        "f" | "false" | "n" | "no" | "0" => Some(false),
        _ => None,
    }
}

/// A fraction is dropped, but overflow is an error.
fn integer(text: &str, bits: u32) -> Option<i128> {
    if text.contains(['e', 'E']) {
        return None;
    }
    let digits = Digits::of(text)?;
    let magnitude = if digits.whole.is_empty() { 0 } else { digits.whole.parse::<i128>().ok()? };
    let number = if digits.is_negative { -magnitude } else { magnitude };
    let limit = 1 << (bits - 1);
    (-limit..limit).contains(&number).then_some(number)
}

/// The trimmed text, if Java and Rust read it alike.
fn float(text: &str) -> Option<&str> {
    let text = text.trim_matches(|character| character <= ' ');
    let is_named = matches!(text.strip_prefix(['+', '-']).unwrap_or(text), "NaN" | "Infinity");
    (is_named || Digits::of(text).is_some()).then_some(text)
}

/// A number of `min` to `max` digits.
fn unsigned_number(text: &str, min: usize, max: usize) -> Option<u32> {
    if is_digits(text) && (min..=max).contains(&text.len()) { text.parse().ok() } else { None }
}

/// `2024-01-02` as days since 1970.
fn date(text: &str) -> Option<i128> {
    let (year, rest) = text.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    let year = unsigned_number(year, 4, 4)?;
    let month = unsigned_number(month, 1, 2)?;
    let day = unsigned_number(day, 1, 2)?;
    let date = NaiveDate::from_ymd_opt(year as i32, month, day)?;
    Some(date.to_epoch_days().into())
}

/// `03:04`, `03:04:05` or `03:04:05.678` as nanoseconds.
fn time(text: &str) -> Option<i128> {
    let (hour, rest) = text.split_once(':')?;
    let (minute, rest) = rest.split_once(':').unwrap_or((rest, "0"));
    let (second, fraction) = rest.split_once('.').unwrap_or((rest, "0"));
    let below = |text, limit| unsigned_number(text, 1, 2).filter(|number| *number < limit);
    let seconds = (below(hour, 24)? * 60 + below(minute, 60)?) * 60 + below(second, 60)?;
    let nanos = unsigned_number(fraction, 1, 9)? * 10_u32.pow(9 - fraction.len() as u32);
    Some(i128::from(seconds) * NANOS_PER_SECOND + i128::from(nanos))
}

/// A date, alone or with a time that has seconds, as nanoseconds since 1970.
fn timestamp(text: &str) -> Option<i128> {
    let (day, clock) = text.split_once([' ', 'T']).unwrap_or((text, "0:0:0"));
    let has_seconds = clock.matches(':').count() == 2;
    if !has_seconds || day.starts_with("0000") {
        return None;
    }
    Some(date(day)? * NANOS_PER_DAY + time(clock)?)
}

/// A decimal number such as `-12.5` or `1.25E+3`, of any length.
pub(crate) struct Digits<'a> {
    is_negative: bool,
    whole: &'a str,
    fraction: &'a str,
    exponent: i32,
}

impl<'a> Digits<'a> {
    pub(crate) fn of(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (digits, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let is_number = is_digits(whole) && is_digits(fraction) && whole.len() + fraction.len() > 0;
        if !is_number {
            return None;
        }
        let exponent = exponent.parse().ok()?;
        Some(Self { is_negative: text.starts_with('-'), whole, fraction, exponent })
    }

    /// The unscaled value, with halves rounded away from zero. `None` if it has too many digits.
    pub(crate) fn round(&self, precision: u8, scale: u8) -> Option<i128> {
        // How many digits come before the point of the unscaled value. Beyond the last there are zeros.
        let kept = self.whole.len() as i64 + i64::from(self.exponent) + i64::from(scale);
        let mut digits =
            self.whole.bytes().chain(self.fraction.bytes()).map(|digit| i128::from(digit - b'0'));
        let mut magnitude = 0_i128;
        for _ in 0..kept {
            let digit = match digits.next() {
                Some(digit) => digit,
                // Zero stays zero, and an exponent may ask for billions of digits.
                None if magnitude == 0 => break,
                None => 0,
            };
            magnitude = magnitude.checked_mul(10)?.checked_add(digit)?;
        }
        if kept >= 0 && digits.next().is_some_and(|digit| digit >= 5) {
            magnitude = magnitude.checked_add(1)?;
        }
        if magnitude >= 10_i128.saturating_pow(precision.into()) {
            return None;
        }
        Some(if self.is_negative { -magnitude } else { magnitude })
    }
}
