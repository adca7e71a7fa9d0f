//! The constants in predicates.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Number, PredicateError, time};

/// A constant in a predicate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Literal {
    /// Compares as unknown with everything.
    Null,
    /// `FALSE` is less than `TRUE`.
    Boolean(bool),
    /// An exact number. Against a float column it stands for the nearest `f64`.
    Number(Number),
    /// A float. Against an exact column, `0.05` means five hundredths, as it is written.
    Float(f64),
    /// Text. It may also spell a date, a time, a UUID, `NaN` or `inf` for a column of that kind.
    Text(String),
    /// Bytes.
    Binary(Vec<u8>),
    /// Days since 1970-01-01.
    Date(i32),
    /// Nanoseconds since midnight.
    Time(i64),
    /// Nanoseconds since 1970-01-01 00:00:00, which is UTC if the column has a time zone.
    Timestamp(i128),
}

impl Literal {
    /// `unscaled / 10^scale`, exactly.
    pub fn decimal(unscaled: i128, scale: i8) -> Self {
        Self::Number(Number::decimal(unscaled, scale))
    }

    /// A date such as `1994-01-01`.
    pub fn date(text: &str) -> Result<Self, PredicateError> {
        let days = time::parse_date(text.trim());
        days.map(Self::Date).ok_or_else(|| PredicateError::bad_literal(text, "date"))
    }

    /// A time of day such as `13:30:00.25`.
    pub fn time(text: &str) -> Result<Self, PredicateError> {
        let nanos = time::parse_time(text.trim());
        nanos.map(Self::Time).ok_or_else(|| PredicateError::bad_literal(text, "time"))
    }

    /// A timestamp such as `1994-01-01 13:30:00.25`, with at most nine fractional digits.
    pub fn timestamp(text: &str) -> Result<Self, PredicateError> {
        let nanos = time::parse_timestamp(text.trim());
        nanos.map(Self::Timestamp).ok_or_else(|| PredicateError::bad_literal(text, "timestamp"))
    }
}

/// The bytes that pairs of hexadecimal digits spell.
pub(crate) fn parse_hex(text: &str) -> Option<Vec<u8>> {
    let nibbles: Vec<u32> = text.chars().map(|digit| digit.to_digit(16)).collect::<Option<_>>()?;
    let (pairs, []) = nibbles.as_chunks() else { return None };
    Some(pairs.iter().map(|[high, low]| (high << 4 | low) as u8).collect())
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut typed =
            |kind, nanos, pattern| write!(f, "{kind} '{}'", time::format_timestamp(nanos, pattern));
        match self {
            Self::Date(days) => typed("DATE", i128::from(*days) * time::NANOS_PER_DAY, "%F"),
            Self::Time(nanos) => typed("TIME", i128::from(*nanos), "%T%.f"),
            Self::Timestamp(nanos) => typed("TIMESTAMP", *nanos, "%F %T%.f"),
            Self::Null => f.write_str("NULL"),
            Self::Boolean(value) => f.write_str(if *value { "TRUE" } else { "FALSE" }),
            Self::Number(number) => write!(f, "{number}"),
            Self::Float(value) if value.is_finite() => write!(f, "{value:?}"),
            Self::Float(value) => write!(f, "'{value}'"),
            Self::Text(text) => write!(f, "'{}'", text.replace('\'', "''")),
            Self::Binary(bytes) => {
                f.write_str("X'")?;
                for byte in bytes {
                    write!(f, "{byte:02X}")?;
                }
                f.write_str("'")
            }
        }
    }
}

macro_rules! literal_from {
    ($($source:ty),+ => $convert:expr) => {$(
        impl From<$source> for Literal {
            fn from(value: $source) -> Self {
                $convert(value.into())
            }
        }
    )+};
}

literal_from!(i8, i16, i32, i64, i128, u8, u16, u32, u64 => |value| Self::decimal(value, 0));
literal_from!(f32, f64 => Self::Float);
literal_from!(bool => Self::Boolean);
literal_from!(Number => Self::Number);
literal_from!(&str, String => Self::Text);
literal_from!(&[u8], Vec<u8> => Self::Binary);
