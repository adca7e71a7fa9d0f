//! An array's values in the few forms that compare across types. What a null slot gives is arbitrary.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayAccessor};
use arrow_buffer::{ArrowNativeType, i256};
use arrow_schema::DataType;
use pagehop_base::{Error, Result};

use crate::{Domain, Key, Literal, Number};

/// The values of an array as literals, for a list of keys. Nulls are left out.
pub(crate) fn literals_of(array: &dyn Array) -> Result<Vec<Literal>> {
    let domain = Domain::of(array.data_type());
    let nulls = array.logical_nulls();
    let mut literals = Vec::with_capacity(array.len());
    for (row, key) in keys(array)?.into_iter().enumerate() {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            continue;
        }
        literals.push(match (key, domain) {
            (Key::Bytes(bytes), _) => Literal::Binary(bytes),
            (Key::Int(value), Domain::Boolean) => Literal::Boolean(value != i256::ZERO),
            (Key::Int(rank), Domain::Float) => Literal::Float(crate::float_from_rank(rank.as_i128() as i64)),
            (Key::Int(unscaled), Domain::Exact { scale }) => Number::wide_decimal(unscaled, scale).into(),
            (Key::Int(ticks), Domain::Instant { nanos_per_tick }) => {
                Literal::Timestamp(ticks.as_i128() * i128::from(nanos_per_tick))
            }
            (Key::Int(ticks), Domain::TimeOfDay { nanos_per_tick }) => {
                Literal::Time((ticks.as_i128() as i64).saturating_mul(nanos_per_tick))
            }
            (Key::Int(_), _) => unreachable!("no other domain has integer keys"),
        });
    }
    Ok(literals)
}

/// Each value's key in the array's own domain.
pub(super) fn keys(array: &dyn Array) -> Result<Vec<Key>> {
    let keys = match Domain::of(array.data_type()) {
        Domain::Null => Some(vec![Key::int(0); array.len()]),
        Domain::Float => floats(array).map(|values| values.into_iter().map(Key::float).collect()),
        Domain::Bytes => {
            strings(array).map(|values| values.into_iter().map(|bytes| Key::Bytes(bytes.to_vec())).collect())
        }
        _ => integers(array).map(|values| values.into_iter().map(Key::Int).collect()),
    };
    keys.ok_or_else(|| Error::invalid(format!("values of type {} cannot be compared", array.data_type())))
}

/// Integers, unscaled decimals, ticks, and booleans as 0 or 1.
pub(super) fn integers(array: &dyn Array) -> Option<Vec<i256>> {
    use DataType::*;
    Some(match array.data_type() {
        Boolean => array.as_boolean().values().iter().map(|value| i256::from(i32::from(value))).collect(),
        Int8 => widened::<i8>(array),
        Int16 => widened::<i16>(array),
        Int32 | Date32 | Time32(_) | Decimal32(..) => widened::<i32>(array),
        Int64 | Date64 | Time64(_) | Timestamp(..) | Duration(_) | Decimal64(..) => widened::<i64>(array),
        UInt8 => widened::<u8>(array),
        UInt16 => widened::<u16>(array),
        UInt32 => widened::<u32>(array),
        UInt64 => widened::<u64>(array),
        Decimal128(..) => widened::<i128>(array),
        Decimal256(..) => array.to_data().buffer::<i256>(0)[..array.len()].to_vec(),
        Dictionary(..) => looked_up(array, integers)?,
        _ => return None,
    })
}

fn widened<T: ArrowNativeType + Into<i128>>(array: &dyn Array) -> Vec<i256> {
    let data = array.to_data();
    data.buffer::<T>(0)[..array.len()].iter().map(|&value| i256::from_i128(value.into())).collect()
}

/// Floats of any width, and exact numbers as the nearest float.
pub(super) fn floats(array: &dyn Array) -> Option<Vec<f64>> {
    Some(match array.data_type() {
        DataType::Float16 => {
            array.as_primitive::<Float16Type>().values().iter().map(|v| v.to_f64()).collect()
        }
        DataType::Float32 => array.as_primitive::<Float32Type>().values().iter().map(|&v| v.into()).collect(),
        DataType::Float64 => array.as_primitive::<Float64Type>().values().to_vec(),
        DataType::Dictionary(..) => looked_up(array, floats)?,
        other => {
            let Domain::Exact { scale } = Domain::of(other) else { return None };
            integers(array)?.into_iter().map(|unscaled| nearest_float(unscaled, scale)).collect()
        }
    })
}

fn nearest_float(unscaled: i256, scale: i8) -> f64 {
    match unscaled.to_i128() {
        Some(whole) if scale == 0 => whole as f64,
        // Both are floats exactly, so that the division rounds only once.
        Some(small) if small.unsigned_abs() < 1 << 53 && (0..=22).contains(&scale) => {
            small as f64 / 10_i128.pow(scale as u32) as f64
        }
        _ => Number::wide_decimal(unscaled, scale).to_float(),
    }
}

pub(super) fn strings(array: &dyn Array) -> Option<Vec<&[u8]>> {
    Some(match array.data_type() {
        DataType::Utf8 => each(array.as_string::<i32>()),
        DataType::LargeUtf8 => each(array.as_string::<i64>()),
        DataType::Utf8View => each(array.as_string_view()),
        DataType::Binary => each(array.as_binary::<i32>()),
        DataType::LargeBinary => each(array.as_binary::<i64>()),
        DataType::BinaryView => each(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => each(array.as_fixed_size_binary()),
        DataType::Dictionary(..) => looked_up(array, strings)?,
        _ => return None,
    })
}

fn each<'a, T: AsRef<[u8]> + ?Sized + 'a>(array: impl ArrayAccessor<Item = &'a T>) -> Vec<&'a [u8]> {
    (0..array.len()).map(|row| array.value(row).as_ref()).collect()
}

/// The value of each row of a dictionary array.
fn looked_up<'a, T: Copy + Default>(
    array: &'a dyn Array,
    values_of: fn(&'a dyn Array) -> Option<Vec<T>>,
) -> Option<Vec<T>> {
    let dictionary = array.as_any_dictionary();
    let values = values_of(dictionary.values())?;
    if values.is_empty() {
        // Every row is null.
        return Some(vec![T::default(); array.len()]);
    }
    Some(dictionary.normalized_keys().into_iter().map(|code| values[code]).collect())
}
