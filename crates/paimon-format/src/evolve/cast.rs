//! Paimon's casts between atomic types, as Java Paimon 2.1 performs them in UTC.

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use pagehop_predicate::Domain;

use super::{conform, parse};
use crate::column::{self, array_of, values_of};
use crate::text::{cast_text, decimal_text};
use crate::types::{NANOS_PER_DAY, NANOS_PER_MILLI, NANOS_PER_SECOND, UNLIMITED, floor_to, tick_nanos};
use crate::{Error, Result, Type, TypeKind, Value};

/// How much padding one value may gain. A schema can ask for two gigabytes.
const PADDED_LEN_MAX: u32 = 1 << 16;

pub(super) fn cast(array: &ArrayRef, from: &Type, to: &Type, target: &DataType) -> Result<ArrayRef> {
    let name = || format!("the cast from {} to {}", from.kind, to.kind);
    if keeps_values(from, to) {
        return conform(array, &from.kind, target);
    }
    if !is_castable(from, to) {
        return Err(Error::unsupported(name()));
    }
    let usual_type = from.to_arrow(&DataType::Utf8View, &DataType::BinaryView)?;
    let array = conform(array, &from.kind, &usual_type)?;
    if array.data_type().is_integer() && target.is_floating() {
        return column::cast(&array, target);
    }
    if let Some(length) = to.cut_length(from)
        && column::byte_views(&array)?.lengths().all(|bytes| bytes <= length)
    {
        return conform(&array, &from.kind, target);
    }
    let mut values = values_of(&array)?;
    for slot in &mut values {
        let Some(value) = slot else { continue };
        match cast_value(value, &from.kind, &to.kind) {
            Ok(cast) => *slot = cast,
            Err(Refused) => {
                return Err(Error::unsupported(format_args!("{} of {:?}", name(), value.text(from))));
            }
        }
    }
    array_of(&values, target).map_err(|error| error.within(name()))
}

/// Whether every value stays what it is, so that only the Arrow type changes.
fn keeps_values(from: &Type, to: &Type) -> bool {
    use TypeKind::*;
    match (&from.kind, &to.kind) {
        (Float, Double) | (Time(_), Time(_)) | (Char(_) | VarChar(_), VarChar(UNLIMITED)) => true,
        (Binary(_) | VarBinary(_), Char(_) | VarChar(_)) => true,
        (Char(_) | VarChar(_) | Binary(_) | VarBinary(_), VarBinary(UNLIMITED)) => true,
        (Timestamp { precision: old, .. }, Timestamp { precision: new, .. }) => old <= new,
        (Decimal { precision: old, scale: old_scale }, Decimal { precision: new, scale: new_scale }) => {
            old_scale <= new_scale && old.saturating_sub(*old_scale) <= new.saturating_sub(*new_scale)
        }
        _ => to.compares_like(from) && from.domain() != Domain::Unordered,
    }
}

/// Whether the cast makes null of a value that is too large.
pub(super) fn may_overflow_to_null(from: &Type, to: &Type) -> bool {
    let TypeKind::Decimal { precision, scale } = to.kind else { return false };
    match from.kind.integer_bits() {
        Some(bits) => 10_u128.pow(precision.saturating_sub(scale).into()) <= 1 << (bits - 1),
        None => !keeps_values(from, to),
    }
}

fn is_castable(from: &Type, to: &Type) -> bool {
    use TypeKind::*;
    let is_number = |ty: &Type| matches!(ty.domain(), Domain::Exact { .. } | Domain::Float);
    match (&from.kind, &to.kind) {
        _ if from.domain() == Domain::Unordered || to.domain() == Domain::Unordered => false,
        (_, Char(length) | Binary(length)) if *length > PADDED_LEN_MAX => false,
        (Char(_) | VarChar(_), _) | (_, Char(_) | VarChar(_)) => true,
        (Binary(_) | VarBinary(_), Binary(_) | VarBinary(_)) => true,
        (TinyInt | SmallInt | Int | BigInt, Boolean) => true,
        (Int | BigInt | Date | Time(_) | Timestamp { .. }, Timestamp { .. }) => true,
        (Timestamp { .. }, Int | BigInt | Date | Time(_)) => true,
        _ => (is_number(from) || from.kind == Boolean) && is_number(to),
    }
}

/// Java fails on the value too, or reads it by rules that are not reproduced here.
struct Refused;

/// `None` is the null that an overflowing decimal becomes.
fn cast_value(value: &Value, from: &TypeKind, to: &TypeKind) -> Result<Option<Value>, Refused> {
    use TypeKind::*;
    let text = || cast_text(value, from).map_err(|_| Refused);
    Ok(Some(match (value, to) {
        (_, Char(_) | VarChar(_)) => Value::Bytes(fit_text(text()?, to).into_bytes()),
        (Value::Bytes(bytes), Binary(length) | VarBinary(length)) => {
            let mut bytes = bytes.clone();
            bytes.truncate(*length as usize);
            if let Binary(_) = to {
                bytes.resize(*length as usize, 0);
            }
            Value::Bytes(bytes)
        }
        (_, &Decimal { precision, scale }) => {
            let digits = match *value {
                Value::Boolean(value) => u8::from(value).to_string(),
                // Java goes by the shortest digits of the double, not by its exact value.
                Value::Float(value) => format!("{value:e}"),
                _ => text()?,
            };
            let digits = parse::Digits::of(&digits).ok_or(Refused)?;
            return Ok(digits.round(precision, scale).map(Value::Int));
        }
        (Value::Bytes(_), _) => parse::value(&text()?, to).ok_or(Refused)?,
        (&Value::Boolean(value), _) => from_integer(value.into(), to),
        (&Value::Float(value), _) => from_float(value, to),
        (&Value::Int(number), _) => match *from {
            Decimal { precision, scale } => from_decimal(number, precision, scale, to),
            Date => from_nanos(number * NANOS_PER_DAY, to),
            Time(_) => from_nanos(number * NANOS_PER_MILLI, to),
            Timestamp { precision, .. } => {
                let kept = if let Timestamp { precision, .. } = *to { precision } else { 9 };
                from_nanos(floor_to(number * tick_nanos(precision), kept), to)
            }
            _ => from_integer(number, to),
        },
    }))
}

/// Cuts text to the length of its type, and pads a `CHAR` with spaces.
fn fit_text(mut text: String, to: &TypeKind) -> String {
    let (TypeKind::Char(length) | TypeKind::VarChar(length)) = *to else { return text };
    if let Some((end, _)) = text.char_indices().nth(length as usize) {
        text.truncate(end);
    } else if let TypeKind::Char(_) = to {
        text.extend(std::iter::repeat_n(' ', length as usize - text.chars().count()));
    }
    text
}

/// Narrowing keeps the low bits, and a timestamp counts seconds.
fn from_integer(number: i128, to: &TypeKind) -> Value {
    match to {
        TypeKind::Boolean => Value::Boolean(number != 0),
        TypeKind::Float => Value::Float((number as f32).into()),
        TypeKind::Double => Value::Float(number as f64),
        TypeKind::Timestamp { .. } => from_nanos(number * NANOS_PER_SECOND, to),
        _ => {
            let unused_bits = i128::BITS - to.integer_bits().unwrap_or(i128::BITS);
            Value::Int((number << unused_bits) >> unused_bits)
        }
    }
}

/// Java saturates to `long` or `int`, and only then narrows further.
fn from_float(value: f64, to: &TypeKind) -> Value {
    match to {
        TypeKind::Float => Value::Float((value as f32).into()),
        TypeKind::Double => Value::Float(value),
        TypeKind::BigInt => Value::Int((value as i64).into()),
        _ => from_integer((value as i32).into(), to),
    }
}

fn from_decimal(unscaled: i128, precision: u8, scale: u8, to: &TypeKind) -> Value {
    let one = 10_i128.saturating_pow(scale.into());
    match to {
        // Java divides a decimal that fits a `long`, which rounds twice.
        TypeKind::Float | TypeKind::Double if precision <= 18 => from_float(unscaled as f64 / one as f64, to),
        TypeKind::Float | TypeKind::Double => {
            from_float(decimal_text(unscaled, scale).parse().expect("a decimal reads as a float"), to)
        }
        _ => from_integer(unscaled / one, to),
    }
}

/// An instant as a timestamp, its date, its time of day, or a number of seconds.
fn from_nanos(nanos: i128, to: &TypeKind) -> Value {
    match *to {
        TypeKind::Timestamp { precision, .. } => Value::Int(nanos.div_euclid(tick_nanos(precision))),
        TypeKind::Date => Value::Int(nanos.div_euclid(NANOS_PER_DAY)),
        TypeKind::Time(_) => Value::Int(nanos.rem_euclid(NANOS_PER_DAY) / NANOS_PER_MILLI),
        _ => from_integer(nanos.div_euclid(NANOS_PER_SECOND), to),
    }
}
