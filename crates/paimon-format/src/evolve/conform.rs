//! Changes of Arrow type that keep the values.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_schema::{DataType, TimeUnit};

use super::mismatch;
use crate::column::{byte_views, cast};
use crate::types::{time_unit, unit_nanos};
use crate::{Error, Result, TypeKind};

/// Gives an array of the atomic type `kind` the Arrow type `target`, or fails if a value does not fit.
pub(super) fn conform(array: &ArrayRef, kind: &TypeKind, target: &DataType) -> Result<ArrayRef> {
    use TypeKind::*;
    let found = array.data_type();
    match (kind, found) {
        (Char(_) | VarChar(_) | Binary(_) | VarBinary(_) | Geometry(_), _) if holds_bytes(found) => {
            conform_bytes(array, target)
        }
        (_, DataType::Dictionary(_, values)) => conform(&cast(array, values)?, kind, target),
        (Timestamp { .. }, DataType::Timestamp(unit, _)) => conform_timestamps(array, *unit, target),
        (Timestamp { precision, .. }, DataType::Int64) => {
            conform_timestamps(array, time_unit(*precision), target)
        }
        _ if is_form_of(kind, found) => cast(array, target),
        _ => Err(mismatch(found, kind)),
    }
}

/// Whether some writer stores the type `kind` so that it is read as `found`.
fn is_form_of(kind: &TypeKind, found: &DataType) -> bool {
    use DataType as Arrow;
    use TypeKind::*;
    match (kind, found) {
        (TinyInt | SmallInt | Int | BigInt, _) => found.is_integer(),
        (
            Decimal { scale, .. },
            Arrow::Decimal32(_, stored)
            | Arrow::Decimal64(_, stored)
            | Arrow::Decimal128(_, stored)
            | Arrow::Decimal256(_, stored),
        ) => *stored == *scale as i8,
        (Boolean, Arrow::Boolean)
        | (Float, Arrow::Float32)
        | (Double, Arrow::Float64)
        | (Date, Arrow::Date32 | Arrow::Date64 | Arrow::Int32)
        | (Time(_), Arrow::Time32(_) | Arrow::Time64(_) | Arrow::Int32) => true,
        _ => false,
    }
}

fn holds_bytes(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => holds_bytes(values),
        _ => data_type.is_string() || data_type.is_binary(),
    }
}

fn conform_bytes(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    if array.data_type() == target {
        return Ok(Arc::clone(array));
    }
    let target_values = if let DataType::Dictionary(_, values) = target { values } else { target };
    let same_values = match array.as_any_dictionary_opt() {
        Some(dictionary) => dictionary.with_values(conform_bytes(dictionary.values(), target_values)?),
        None if array.data_type().is_string() && target_values.is_string() => cast(array, target_values)?,
        // Arrow cannot cast between all forms of text and bytes, but it can from views to each.
        None => cast(&byte_views(array)?, target_values)?,
    };
    cast(&same_values, target)
}

/// Arrow's own cast would shift by zone labels, and round towards zero.
fn conform_timestamps(array: &ArrayRef, unit: TimeUnit, target: &DataType) -> Result<ArrayRef> {
    let DataType::Timestamp(target_unit, _) = target else { return Err(mismatch(target, "TIMESTAMP")) };
    let old_nanos = unit_nanos(unit) as i64;
    let new_nanos = unit_nanos(*target_unit) as i64;
    let ticks = cast(array, &DataType::Int64)?;
    let ticks = ticks.as_primitive::<Int64Type>();
    let ticks: Int64Array = match old_nanos / new_nanos {
        // The new unit is the longer one.
        0 => ticks.unary(|tick| tick.div_euclid(new_nanos / old_nanos)),
        1 => ticks.clone(),
        factor => ticks.try_unary(|tick| {
            let overflow =
                || Error::unsupported(format_args!("holding {tick} {unit} in Arrow type {target}"));
            tick.checked_mul(factor).ok_or_else(overflow)
        })?,
    };
    let relabelled = ticks.into_data().into_builder().data_type(target.clone()).build();
    Ok(arrow_array::make_array(relabelled.map_err(Error::corrupt)?))
}
