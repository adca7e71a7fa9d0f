//! Values as Java Paimon spells them, which partition paths and casts to text must match exactly.

use std::fmt::LowerExp;

use chrono::{Datelike, NaiveDate};

use crate::types::{NANOS_PER_DAY, NANOS_PER_MILLI, NANOS_PER_SECOND, tick_nanos};
use crate::{Error, Result, Type, TypeKind, Value};

impl Value {
    /// The value as people read it. Binary is in hexadecimal.
    pub fn text(&self, ty: &Type) -> String {
        match (self, &ty.kind) {
            (Self::Bytes(bytes), TypeKind::Char(_) | TypeKind::VarChar(_)) => {
                String::from_utf8_lossy(bytes).into_owned()
            }
            (Self::Bytes(bytes), _) => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
            (Self::Int(number), kind) => cast_text(self, kind).unwrap_or_else(|_| number.to_string()),
            (_, kind) => cast_text(self, kind).unwrap_or_default(),
        }
    }

    /// The value as Java prints its in-memory form, in which a date is a number. Binary is in hexadecimal.
    pub fn object_text(&self, ty: &Type) -> String {
        object_text(self, &ty.kind).unwrap_or_else(|_| self.text(ty))
    }
}

/// What a cast to `STRING` gives.
pub(crate) fn cast_text(value: &Value, kind: &TypeKind) -> Result<String> {
    Ok(match (value, kind) {
        (Value::Boolean(value), _) => value.to_string(),
        (&Value::Float(value), TypeKind::Float) => float_text(value as f32),
        (&Value::Float(value), _) => float_text(value),
        (&Value::Int(unscaled), &TypeKind::Decimal { scale, .. }) => decimal_text(unscaled, scale),
        (&Value::Int(days), TypeKind::Date) => date_text(days)?,
        (&Value::Int(millis), &TypeKind::Time(precision)) => time_text(millis, precision)?,
        (&Value::Int(ticks), &TypeKind::Timestamp { precision, .. }) => {
            let TimestampText { date, clock, fraction } = TimestampText::new(ticks, precision)?;
            let digits = significant_digits(&fraction).max(precision.min(9).into());
            format!("{date} {}", with_fraction(&clock, &fraction[..digits]))
        }
        (Value::Int(value), _) => value.to_string(),
        (Value::Bytes(bytes), _) => String::from_utf8(bytes.clone())
            .map_err(|error| Error::corrupt(format!("text is not UTF-8: {error}")))?,
    })
}

/// What `toString` gives on Java's in-memory form of the value.
pub(crate) fn object_text(value: &Value, kind: &TypeKind) -> Result<String> {
    match (value, kind) {
        (Value::Int(number), TypeKind::Date | TypeKind::Time(_)) => Ok(number.to_string()),
        (&Value::Int(ticks), &TypeKind::Timestamp { precision, .. }) => {
            let TimestampText { date, clock, fraction } = TimestampText::new(ticks, precision)?;
            // Java prints milliseconds, microseconds or nanoseconds, and leaves out seconds that are zero.
            Ok(match significant_digits(&fraction).next_multiple_of(3) {
                0 => format!("{date}T{}", clock.strip_suffix(":00").unwrap_or(&clock)),
                digits => format!("{date}T{clock}.{}", &fraction[..digits]),
            })
        }
        // Java prints the array's identity, which nobody can compute again.
        (_, TypeKind::Binary(_) | TypeKind::VarBinary(_)) => {
            Err(Error::unsupported("a binary partition under `partition.legacy-name`"))
        }
        _ => cast_text(value, kind),
    }
}

pub(crate) fn decimal_text(unscaled: i128, scale: u8) -> String {
    let scale = usize::from(scale);
    let digits = format!("{:0width$}", unscaled.unsigned_abs(), width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    let magnitude = with_fraction(whole, fraction);
    if unscaled < 0 { format!("-{magnitude}") } else { magnitude }
}

fn with_fraction(whole: &str, fraction: &str) -> String {
    if fraction.is_empty() { whole.to_owned() } else { [whole, fraction].join(".") }
}

fn significant_digits(fraction: &str) -> usize {
    fraction.trim_end_matches('0').len()
}

/// The shortest digits that identify the float, as Java 19 and later print them.
fn float_text<F: Copy + Into<f64> + LowerExp + ToString>(value: F) -> String {
    let wide: f64 = value.into();
    if !wide.is_finite() {
        return wide.to_string().replace("inf", "Infinity");
    }
    if wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        let suffix = if wide.fract() == 0.0 { ".0" } else { "" };
        return value.to_string() + suffix;
    }
    let shortest = format!("{value:e}");
    // Java prints two digits at least, and then the nearest two: 4.9E-324, not 5.0E-324.
    let scientific = if shortest.contains('.') { shortest } else { format!("{value:.1e}") };
    scientific.replace('e', "E")
}

fn date_text(days: i128) -> Result<String> {
    let date = days.try_into().ok().and_then(NaiveDate::from_epoch_days);
    match date.filter(|date| (0..=9999).contains(&date.year())) {
        Some(date) => Ok(date.to_string()),
        None => Err(Error::unsupported(format_args!("spelling day {days}, outside the years 0 to 9999,"))),
    }
}

fn time_text(millis: i128, precision: u8) -> Result<String> {
    if !(0..NANOS_PER_DAY / NANOS_PER_MILLI).contains(&millis) {
        return Err(Error::corrupt(format!("{millis} ms is not a time of day")));
    }
    let fraction = format!("{:03}", millis % 1000);
    let digits = significant_digits(&fraction).max(1).min(precision.into());
    Ok(with_fraction(&clock_text(millis / 1000), &fraction[..digits]))
}

fn clock_text(seconds: i128) -> String {
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

struct TimestampText {
    date: String,
    /// The time of day, to the second.
    clock: String,
    /// Always nine digits.
    fraction: String,
}

impl TimestampText {
    fn new(ticks: i128, precision: u8) -> Result<Self> {
        let nanos = ticks.saturating_mul(tick_nanos(precision));
        let of_day = nanos.rem_euclid(NANOS_PER_DAY);
        Ok(Self {
            date: date_text(nanos.div_euclid(NANOS_PER_DAY))?,
            clock: clock_text(of_day / NANOS_PER_SECOND),
            fraction: format!("{:09}", of_day % NANOS_PER_SECOND),
        })
    }
}
