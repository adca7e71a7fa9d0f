//! Values that are neither objects nor lists: from shredded columns, and as the keys that predicates compare.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow_array::{Array, ArrayRef};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, TimeUnit};
use chrono::{DateTime, Timelike, Utc};
use pagehop_base::{Error, Result};
use pagehop_predicate::{Domain, Key};
use parquet_variant::{Uuid, Variant, VariantDecimal4, VariantDecimal8, VariantDecimal16};

use crate::invalid;

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const NANOS_PER_DAY: i64 = 86_400 * NANOS_PER_SECOND;

/// A shredded column in the one Arrow type that [`at`] takes for values of its kind.
pub(crate) fn in_usual_type(column: &ArrayRef) -> Result<ArrayRef> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(column, &usual_type(column.data_type())?, &options).map_err(invalid)
}

fn usual_type(stored: &DataType) -> Result<DataType> {
    use DataType::*;
    Ok(match stored {
        Dictionary(_, values) => usual_type(values)?,
        Boolean | Float32 | Float64 | Date32 | FixedSizeBinary(16) | Timestamp(TimeUnit::Nanosecond, _) => {
            stored.clone()
        }
        Null | Int8 | Int16 | Int32 | Int64 => Int64,
        Decimal32(precision, scale @ 0..)
        | Decimal64(precision, scale @ 0..)
        | Decimal128(precision, scale @ 0..) => Decimal128(*precision, *scale),
        Time32(_) | Time64(TimeUnit::Microsecond) => Time64(TimeUnit::Microsecond),
        Timestamp(_, zone) => Timestamp(TimeUnit::Microsecond, zone.clone()),
        Utf8 | LargeUtf8 | Utf8View => Utf8View,
        Binary | LargeBinary | BinaryView => BinaryView,
        other => return Err(Error::unsupported(format!("a variant that is shredded as {other}"))),
    })
}

/// The value in a row of such a column.
pub(crate) fn at(column: &ArrayRef, row: usize) -> Result<Variant<'_, '_>> {
    use DataType::*;
    let out_of_range = || invalid(format!("a shredded {} is out of range", column.data_type()));
    Ok(match column.data_type() {
        Boolean => column.as_boolean().value(row).into(),
        Int64 => integer(column.as_primitive::<Int64Type>().value(row)),
        Float32 => column.as_primitive::<Float32Type>().value(row).into(),
        Float64 => column.as_primitive::<Float64Type>().value(row).into(),
        Decimal128(_, scale) => decimal(column.as_primitive::<Decimal128Type>().value(row), *scale as u8)?,
        Date32 => column.as_primitive::<Date32Type>().value_as_date(row).ok_or_else(out_of_range)?.into(),
        Time64(_) => {
            column.as_primitive::<Time64MicrosecondType>().value_as_time(row).ok_or_else(out_of_range)?.into()
        }
        Timestamp(TimeUnit::Nanosecond, zone) => {
            let instant =
                DateTime::from_timestamp_nanos(column.as_primitive::<TimestampNanosecondType>().value(row));
            if zone.is_some() {
                Variant::TimestampNanos(instant)
            } else {
                Variant::TimestampNtzNanos(instant.naive_utc())
            }
        }
        Timestamp(_, zone) => {
            let micros = column.as_primitive::<TimestampMicrosecondType>().value(row);
            let instant = DateTime::from_timestamp_micros(micros).ok_or_else(out_of_range)?;
            if zone.is_some() {
                Variant::TimestampMicros(instant)
            } else {
                Variant::TimestampNtzMicros(instant.naive_utc())
            }
        }
        Utf8View => column.as_string_view().value(row).into(),
        BinaryView => column.as_binary_view().value(row).into(),
        FixedSizeBinary(_) => {
            Uuid::from_slice(column.as_fixed_size_binary().value(row)).map_err(invalid)?.into()
        }
        other => unreachable!("{other} is no usual type"),
    })
}

/// In the fewest bytes, as writers have it before shredding.
fn integer(number: i64) -> Variant<'static, 'static> {
    if let Ok(number) = i8::try_from(number) {
        number.into()
    } else if let Ok(number) = i16::try_from(number) {
        number.into()
    } else if let Ok(number) = i32::try_from(number) {
        number.into()
    } else {
        number.into()
    }
}

/// In the narrowest of the three decimal types that holds it.
fn decimal(unscaled: i128, scale: u8) -> Result<Variant<'static, 'static>> {
    if let Ok(unscaled) = unscaled.try_into()
        && let Ok(decimal) = VariantDecimal4::try_new(unscaled, scale)
    {
        return Ok(decimal.into());
    }
    if let Ok(unscaled) = unscaled.try_into()
        && let Ok(decimal) = VariantDecimal8::try_new(unscaled, scale)
    {
        return Ok(decimal.into());
    }
    Ok(VariantDecimal16::try_new(unscaled, scale).map_err(invalid)?.into())
}

/// The digits and the scale of an integer or a decimal.
pub(crate) fn exact(value: &Variant) -> Option<(i128, u8)> {
    Some(match value {
        Variant::Int8(_) | Variant::Int16(_) | Variant::Int32(_) | Variant::Int64(_) => {
            (value.as_int64()?.into(), 0)
        }
        Variant::Decimal4(decimal) => (decimal.integer().into(), decimal.scale()),
        Variant::Decimal8(decimal) => (decimal.integer().into(), decimal.scale()),
        Variant::Decimal16(decimal) => (decimal.integer(), decimal.scale()),
        _ => return None,
    })
}

/// Such a number without trailing zeros, and in the fewest bytes.
pub(crate) fn shortest(mut unscaled: i128, mut scale: u8) -> Result<Variant<'static, 'static>> {
    while scale > 0 && unscaled % 10 == 0 {
        unscaled /= 10;
        scale -= 1;
    }
    match unscaled.try_into() {
        Ok(number) if scale == 0 => Ok(integer(number)),
        _ => decimal(unscaled, scale),
    }
}

/// How a column of the value's own type would compare it. Null, objects and lists have no key.
pub(crate) fn key_of(value: &Variant) -> Option<(Domain, Key)> {
    let instant = |instant: DateTime<Utc>| {
        let nanos = i128::from(instant.timestamp()) * i128::from(NANOS_PER_SECOND);
        (
            Domain::Instant { nanos_per_tick: 1 },
            Key::int(nanos + i128::from(instant.timestamp_subsec_nanos())),
        )
    };
    Some(match value {
        Variant::Null | Variant::Object(_) | Variant::List(_) => return None,
        Variant::BooleanTrue => (Domain::Boolean, Key::int(1)),
        Variant::BooleanFalse => (Domain::Boolean, Key::int(0)),
        Variant::Int8(_)
        | Variant::Int16(_)
        | Variant::Int32(_)
        | Variant::Int64(_)
        | Variant::Decimal4(_)
        | Variant::Decimal8(_)
        | Variant::Decimal16(_) => {
            let (unscaled, scale) = exact(value)?;
            (Domain::Exact { scale: scale as i8 }, Key::int(unscaled))
        }
        Variant::Float(number) => (Domain::Float, Key::float((*number).into())),
        Variant::Double(number) => (Domain::Float, Key::float(*number)),
        Variant::String(_) | Variant::ShortString(_) => {
            (Domain::Bytes, Key::Bytes(value.as_string()?.into()))
        }
        Variant::Binary(bytes) => (Domain::Bytes, Key::Bytes(bytes.to_vec())),
        Variant::Uuid(uuid) => (Domain::Uuid, Key::Bytes(uuid.as_bytes().into())),
        Variant::Date(date) => {
            let days = Date32Type::from_naive_date(*date);
            (Domain::Instant { nanos_per_tick: NANOS_PER_DAY }, Key::int(days))
        }
        Variant::TimestampMicros(time) | Variant::TimestampNanos(time) => instant(*time),
        Variant::TimestampNtzMicros(time) | Variant::TimestampNtzNanos(time) => instant(time.and_utc()),
        Variant::Time(time) => {
            let nanos =
                i64::from(time.num_seconds_from_midnight()) * NANOS_PER_SECOND + i64::from(time.nanosecond());
            (Domain::TimeOfDay { nanos_per_tick: 1 }, Key::int(nanos))
        }
    })
}
