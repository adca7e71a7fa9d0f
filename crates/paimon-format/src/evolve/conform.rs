//! From the form in which a file stores a type to the type itself, as Java's Parquet reader goes.
//!
//! Paimon's own files need at most another Arrow layout. A migrated file may have any form that its writer chose.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_schema::{DataType, TimeUnit};

use super::mismatch;
use crate::column::{byte_views, cast};
use crate::types::{NANOS_PER_DAY, tick_nanos, unit_nanos};
use crate::{Error, Result, Type, TypeKind};

/// How stored values relate to those of an atomic type.
#[derive(Clone, Copy)]
enum Form {
    /// Arrow's cast keeps each value, or fails on it. A finer time of day is rounded down.
    Equal,
    /// Text or bytes in any layout.
    Bytes,
    /// Instants in ticks of `nanos`, which are rounded down to ticks of `own_nanos`.
    Ticks { nanos: i128, own_nanos: i128 },
    /// Integers of which only so many low bits count.
    Wrapped { bits: u32 },
    /// Numbers that are rounded to the nearest float.
    Rounded,
    /// The digits of a decimal without its point.
    Unscaled { precision: u8, scale: u8 },
}

impl Form {
    /// `None` if values that are read as `found` cannot be of the type `kind`.
    fn of(kind: &TypeKind, found: &DataType) -> Option<Self> {
        use DataType as Arrow;
        use TypeKind::*;
        Some(match (kind, found) {
            (Char(_) | VarChar(_) | Binary(_) | VarBinary(_) | Blob | Geometry(_), _)
                if holds_bytes(found) =>
            {
                Self::Bytes
            }
            (_, Arrow::Dictionary(_, values)) => return Self::of(kind, values),
            (&Timestamp { precision, .. }, _) => {
                Self::Ticks { nanos: stored_tick_nanos(precision, found)?, own_nanos: tick_nanos(precision) }
            }
            (TinyInt, Arrow::Int8) | (SmallInt, Arrow::Int8 | Arrow::UInt8 | Arrow::Int16) => Self::Equal,
            (TinyInt | SmallInt, _) | (Int, Arrow::UInt32) if found.is_integer() => {
                Self::Wrapped { bits: kind.integer_bits()? }
            }
            (Int | BigInt, _) if found.is_integer() => Self::Equal,
            (Float, Arrow::Float64) => Self::Rounded,
            (Float | Double, _) if found.is_floating() => Self::Equal,
            (Float | Double, _) if found.is_integer() => Self::Rounded,
            (&Decimal { precision, scale }, _) if found.is_integer() => Self::Unscaled { precision, scale },
            (
                Decimal { scale, .. },
                Arrow::Decimal32(_, stored)
                | Arrow::Decimal64(_, stored)
                | Arrow::Decimal128(_, stored)
                | Arrow::Decimal256(_, stored),
            ) if *stored <= *scale as i8 => Self::Equal,
            (Boolean, Arrow::Boolean)
            | (BigInt, Arrow::Duration(_))
            | (Date, Arrow::Date32 | Arrow::Date64 | Arrow::Int32)
            | (Time(_), Arrow::Time32(_) | Arrow::Time64(_) | Arrow::Int32) => Self::Equal,
            _ => return None,
        })
    }
}

/// The length of a tick in what a file stores for timestamps of this precision.
fn stored_tick_nanos(precision: u8, found: &DataType) -> Option<i128> {
    Some(match found {
        DataType::Timestamp(unit, _) => unit_nanos(*unit),
        DataType::Date32 => NANOS_PER_DAY,
        // Without an annotation Java takes microseconds for these precisions, and milliseconds for all others.
        DataType::Int64 if (4..=6).contains(&precision) => unit_nanos(TimeUnit::Microsecond),
        DataType::Int64 => unit_nanos(TimeUnit::Millisecond),
        _ => return None,
    })
}

impl Type {
    /// Whether a file's values of the Arrow type `found` are the values of this type, apart from any digits
    /// of a second that it lacks. Only then can they be tested before they are converted.
    pub fn is_stored_exactly(&self, found: &DataType) -> bool {
        if found.is_null() {
            return true;
        }
        match Form::of(&self.kind, found) {
            Some(Form::Equal | Form::Bytes | Form::Ticks { .. } | Form::Unscaled { scale: 0, .. }) => true,
            Some(Form::Wrapped { .. } | Form::Rounded | Form::Unscaled { .. }) => false,
            None => self.kind.is_nested() && found.is_nested(),
        }
    }
}

/// Reads an array as the atomic type `kind`, and gives it the Arrow type `target`, which may be that of a wider
/// type. It fails if a value does not fit.
pub(super) fn conform(array: &ArrayRef, kind: &TypeKind, target: &DataType) -> Result<ArrayRef> {
    let found = array.data_type();
    let form = Form::of(kind, found).ok_or_else(|| mismatch(found, kind))?;
    match (form, found) {
        (Form::Bytes, _) => conform_bytes(array, target),
        (_, DataType::Dictionary(_, values)) => conform(&cast(array, values)?, kind, target),
        (Form::Equal, _) => cast(array, target),
        (Form::Ticks { nanos, own_nanos }, _) => conform_timestamps(array, nanos, own_nanos, target),
        (Form::Wrapped { bits }, _) => cast(&low_bits(array, bits)?, target),
        (Form::Rounded, _) if *kind == TypeKind::Float => cast(&cast(array, &DataType::Float32)?, target),
        (Form::Rounded, _) => cast(array, target),
        (Form::Unscaled { precision, scale }, _) => {
            let digits = cast(array, &DataType::Decimal128(precision, 0))?;
            let digits = digits.as_primitive::<Decimal128Type>().clone();
            cast(&digits.with_data_type(DataType::Decimal128(precision, scale as i8)), target)
        }
    }
}

/// The signed numbers in the low `bits` of each integer.
fn low_bits(array: &ArrayRef, bits: u32) -> Result<Int64Array> {
    let unused_bits = i64::BITS - bits;
    let numbers = cast(array, &DataType::Int64)?;
    Ok(numbers.as_primitive::<Int64Type>().unary(|number| (number << unused_bits) >> unused_bits))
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
fn conform_timestamps(array: &ArrayRef, nanos: i128, own_nanos: i128, target: &DataType) -> Result<ArrayRef> {
    let DataType::Timestamp(target_unit, _) = target else { return Err(mismatch(target, "TIMESTAMP")) };
    let mut ticks = cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone();
    if nanos < own_nanos {
        let divisor = (own_nanos / nanos) as i64;
        ticks = ticks.unary(|tick| tick.div_euclid(divisor));
    }
    let factor = (nanos.max(own_nanos) / unit_nanos(*target_unit)) as i64;
    assert!(factor > 0, "the target is no coarser than the type itself");
    if factor > 1 {
        let overflow = || Error::limit(format!("a timestamp overflows 64 bits of {target_unit}"));
        ticks = ticks.try_unary(|tick| tick.checked_mul(factor).ok_or_else(overflow))?;
    }
    let relabelled = ticks.into_data().into_builder().data_type(target.clone()).build();
    Ok(arrow_array::make_array(relabelled.map_err(Error::corrupt)?))
}
