//! What kind of values a column holds, and where a literal falls among them.

use arrow_buffer::i256;
use arrow_schema::{DataType, TimeUnit};

use crate::literal::parse_hex;
use crate::{Comparison, Key, Literal, Number, ValueSet, time};

/// What a column holds, as far as comparing goes, and so what its [`Key`]s count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// Booleans.
    Boolean,
    /// Integers (scale 0) and decimals.
    Exact {
        /// Digits after the point.
        scale: i8,
    },
    /// Floats of any width, widened to `f64`.
    Float,
    /// Text or binary.
    Bytes,
    /// Sixteen bytes that text literals spell in the UUID form.
    Uuid,
    /// Dates and timestamps, in ticks since 1970.
    Instant {
        /// The length of a tick.
        nanos_per_tick: i64,
    },
    /// Times of day, in ticks since midnight.
    TimeOfDay {
        /// The length of a tick.
        nanos_per_tick: i64,
    },
    /// Nothing but nulls.
    Null,
    /// Values without an order, such as lists. Only `IS NULL` applies.
    Unordered,
}

/// Where a literal falls among a domain's keys.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum KeyPosition {
    At(Key),
    /// Strictly between this key and the next.
    JustAbove(Key),
    BelowAll,
    AboveAll,
}

impl KeyPosition {
    pub(crate) fn at(value: i256) -> Self {
        Self::At(Key::Int(value))
    }

    pub(crate) fn just_above(value: i256) -> Self {
        Self::JustAbove(Key::Int(value))
    }

    fn among_ticks(nanos: i128, nanos_per_tick: i64) -> Self {
        let key = Key::int(nanos.div_euclid(nanos_per_tick.into()));
        if nanos % i128::from(nanos_per_tick) == 0 { Self::At(key) } else { Self::JustAbove(key) }
    }

    /// The values `v` for which `v <comparison> self` is true.
    pub(crate) fn values(self, comparison: Comparison) -> ValueSet {
        use Comparison::*;
        match (comparison, self) {
            (NotEq, position) => position.values(Eq).complement(),
            (Lt, position) => position.values(GtEq).complement(),
            (LtEq, position) => position.values(Gt).complement(),
            (Eq, Self::At(key)) => ValueSet::only(key),
            (Eq, _) | (Gt | GtEq, Self::AboveAll) => ValueSet::EMPTY,
            (Gt | GtEq, Self::BelowAll) => ValueSet::ALL,
            (GtEq, Self::At(key)) => ValueSet::at_least(key),
            (Gt, Self::At(key)) | (Gt | GtEq, Self::JustAbove(key)) => ValueSet::above(&key),
        }
    }
}

fn nanos_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

impl Domain {
    /// The domain of an Arrow type. A dictionary has the domain of its values.
    ///
    /// No type gives [`Domain::Uuid`], since only a file's own annotation tells UUIDs from other bytes.
    pub fn of(data_type: &DataType) -> Self {
        use DataType::*;
        match data_type {
            Null => Self::Null,
            Boolean => Self::Boolean,
            Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64 | Duration(_) => {
                Self::Exact { scale: 0 }
            }
            Float16 | Float32 | Float64 => Self::Float,
            Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
                Self::Exact { scale: *scale }
            }
            Date32 => Self::Instant { nanos_per_tick: time::NANOS_PER_DAY as i64 },
            Date64 => Self::Instant { nanos_per_tick: nanos_in(TimeUnit::Millisecond) },
            Timestamp(unit, _) => Self::Instant { nanos_per_tick: nanos_in(*unit) },
            Time32(unit) | Time64(unit) => Self::TimeOfDay { nanos_per_tick: nanos_in(*unit) },
            Utf8 | LargeUtf8 | Utf8View => Self::Bytes,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Self::Bytes,
            Dictionary(_, values) => Self::of(values),
            _ => Self::Unordered,
        }
    }

    /// Where `literal` falls, or `None` if it is not of this domain's kind.
    pub(crate) fn position_of(self, literal: &Literal) -> Option<KeyPosition> {
        use Literal as L;
        Some(match (self, literal) {
            (Self::Boolean, L::Boolean(value)) => KeyPosition::At(Key::int(*value)),
            (Self::Exact { scale }, L::Number(number)) => number.position(scale),
            (Self::Exact { scale }, L::Float(value)) => match Number::from_float(*value) {
                Some(number) => number.position(scale),
                None if *value == f64::NEG_INFINITY => KeyPosition::BelowAll,
                // Infinity, or NaN, which SQL puts above it.
                None => KeyPosition::AboveAll,
            },
            (Self::Float, L::Number(number)) => match number.to_float() {
                // A number too large for a float is still less than infinity.
                f64::INFINITY => KeyPosition::JustAbove(Key::float(f64::MAX)),
                f64::NEG_INFINITY => KeyPosition::JustAbove(Key::float(f64::NEG_INFINITY)),
                value => KeyPosition::At(Key::float(value)),
            },
            (Self::Float, L::Float(value)) => KeyPosition::At(Key::float(*value)),
            (Self::Float, L::Text(text)) => KeyPosition::At(Key::float(text.parse().ok()?)),
            (Self::Bytes, L::Text(text)) => KeyPosition::At(Key::Bytes(text.clone().into_bytes())),
            (Self::Bytes | Self::Uuid, L::Binary(bytes)) => KeyPosition::At(Key::Bytes(bytes.clone())),
            (Self::Uuid, L::Text(text)) => {
                let bytes = parse_hex(&text.replace('-', "")).filter(|bytes| bytes.len() == 16)?;
                KeyPosition::At(Key::Bytes(bytes))
            }
            (Self::Instant { nanos_per_tick }, _) => {
                let nanos = match literal {
                    L::Date(days) => i128::from(*days) * time::NANOS_PER_DAY,
                    L::Timestamp(nanos) => *nanos,
                    L::Text(text) => time::parse_timestamp(text)?,
                    _ => return None,
                };
                KeyPosition::among_ticks(nanos, nanos_per_tick)
            }
            (Self::TimeOfDay { nanos_per_tick }, L::Time(nanos)) => {
                KeyPosition::among_ticks(i128::from(*nanos), nanos_per_tick)
            }
            (Self::TimeOfDay { nanos_per_tick }, L::Text(text)) => {
                KeyPosition::among_ticks(time::parse_time(text)?.into(), nanos_per_tick)
            }
            _ => return None,
        })
    }

    /// Whether columns of the two domains can be compared with each other.
    pub(crate) fn compares_with(self, other: Self) -> bool {
        use Domain::*;
        matches!(
            (self, other),
            (Boolean, Boolean)
                | (Exact { .. } | Float, Exact { .. } | Float)
                | (Bytes | Uuid, Bytes | Uuid)
                | (Instant { .. }, Instant { .. })
                | (TimeOfDay { .. }, TimeOfDay { .. })
        )
    }

    /// What a column of this domain holds, for error messages.
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Boolean => "booleans",
            Self::Exact { .. } | Self::Float => "numbers",
            Self::Bytes => "strings",
            Self::Uuid => "UUIDs",
            Self::Instant { .. } => "dates or timestamps",
            Self::TimeOfDay { .. } => "times of day",
            Self::Null => "nulls",
            Self::Unordered => "values that have no order",
        }
    }
}
