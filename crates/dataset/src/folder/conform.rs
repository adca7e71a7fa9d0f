//! Giving a file's arrays the types of the united schema.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, FixedSizeListArray, GenericListArray, ListArray, MapArray, OffsetSizeTrait, StructArray,
    new_null_array,
};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, FieldRef, Fields};
use pagehop_base::{Error, Result};

use super::matching::Matching;
use super::widen::{list_element, widen};

/// Whether every value of the type `found` can be [conformed](conform) to `target`, and keeps its meaning.
pub(super) fn fits(found: &DataType, target: &DataType, matching: Matching) -> bool {
    use DataType::*;
    match (found, target) {
        _ if found == target => true,
        (Null, _) => true,
        (Dictionary(_, values), _) => fits(values, target, matching),
        (_, Dictionary(_, values)) => fits(found, values, matching),
        (Struct(found), Struct(target)) => {
            let mut pairs = matching.find(found, target).into_iter().zip(target);
            pairs.all(|(at, field)| {
                at.is_none_or(|at| fits(found[at.position].data_type(), field.data_type(), matching))
            })
        }
        (Timestamp(unit, None), Timestamp(_, Some(zone))) if matching.assumes_utc && is_utc(zone) => {
            fits(&Timestamp(*unit, Some(zone.clone())), target, matching)
        }
        (Map(found, _), Map(target, _)) => match (found.data_type(), target.data_type()) {
            (Struct(found), Struct(target)) => {
                found.len() == target.len()
                    && found.iter().zip(target).all(|(a, b)| fits(a.data_type(), b.data_type(), matching))
            }
            _ => false,
        },
        _ if let (Some(found), Some(target)) = (list_element(found), list_element(target)) => {
            fits(found.data_type(), target.data_type(), matching)
        }
        _ => {
            let target = usual_form(target);
            widen(&usual_form(found), &target).is_some_and(|widened| usual_form(&widened) == target)
        }
    }
}

fn is_utc(zone: &str) -> bool {
    matches!(zone, "UTC" | "Etc/UTC" | "+00:00" | "Z")
}

/// One type for all that hold the same values.
fn usual_form(data_type: &DataType) -> DataType {
    use DataType::*;
    match *data_type {
        LargeUtf8 | Utf8View => Utf8,
        LargeBinary | BinaryView => Binary,
        Timestamp(unit, Some(_)) => Timestamp(unit, Some("UTC".into())),
        Decimal32(precision, scale) | Decimal64(precision, scale) | Decimal128(precision, scale) => {
            Decimal256(precision, scale)
        }
        _ => data_type.clone(),
    }
}

/// Converts `array` to `target`, which its type must [fit](fits).
///
/// A struct's fields are found by `matching`, and one that it lacks is null. The only values that can fail are
/// times and durations that a finer unit cannot count.
pub(super) fn conform(array: &ArrayRef, target: &DataType, matching: Matching) -> Result<ArrayRef> {
    convert(array, target, matching).map_err(|error| {
        let found = array.data_type();
        Error::limit(format!("the file's {found} does not fit the scan's {target}: {error}"))
    })
}

fn convert(array: &ArrayRef, target: &DataType, matching: Matching) -> Result<ArrayRef, ArrowError> {
    use DataType::*;
    match (array.data_type(), target) {
        (found, _) if found == target => Ok(array.clone()),
        (Null, _) => Ok(new_null_array(target, array.len())),
        (Struct(_), Struct(fields)) => convert_struct(array.as_struct(), fields, matching),
        (Map(..), Map(entries, is_sorted)) => convert_map(array.as_map(), entries, *is_sorted, matching),
        // A map of which only the keys or only the values are wanted.
        (Map(entries, _), List(element)) => {
            let map = array.as_map();
            let pairs = Arc::new(map.entries().clone());
            let list =
                ListArray::try_new(entries.clone(), map.offsets().clone(), pairs, map.nulls().cloned())?;
            convert_list(&list, element, matching)
        }
        (List(_), List(element)) => convert_list(array.as_list::<i32>(), element, matching),
        (LargeList(_), LargeList(element)) => convert_list(array.as_list::<i64>(), element, matching),
        (FixedSizeList(_, len), FixedSizeList(element, target_len)) if len == target_len => {
            let list = array.as_fixed_size_list();
            let values = convert(list.values(), element.data_type(), matching)?;
            Ok(Arc::new(FixedSizeListArray::try_new(element.clone(), *len, values, list.nulls().cloned())?))
        }
        // Arrow would have to look the zone up, although the instants stay as they are.
        (Timestamp(_, None), Timestamp(unit, Some(_))) => {
            let ticks = cast(&cast(array, &Timestamp(*unit, None))?, &Int64)?;
            cast(&ticks, target)
        }
        // Arrow changes the kind of list, but would match the fields of its elements by position.
        (found, _) if let (Some(from), Some(to)) = (list_element(found), list_element(target)) => {
            let list = cast(array, &LargeList(from.clone()))?;
            cast(&convert_list(list.as_list::<i64>(), to, matching)?, target)
        }
        _ => cast(array, target),
    }
}

/// A value that does not fit is an error, not a null.
fn cast(array: &ArrayRef, target: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, target, &CastOptions { safe: false, ..CastOptions::default() })
}

fn convert_struct(array: &StructArray, fields: &Fields, matching: Matching) -> Result<ArrayRef, ArrowError> {
    // Of two fields with one name, the first is meant.
    let mut children = Vec::with_capacity(fields.len());
    for (found, field) in matching.find(array.fields(), fields).into_iter().zip(fields) {
        children.push(match found {
            Some(found) => convert(array.column(found.position), field.data_type(), matching)?,
            None => new_null_array(field.data_type(), array.len()),
        });
    }
    let nulls = array.nulls().cloned();
    Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), children, nulls, array.len())?))
}

fn convert_list<O: OffsetSizeTrait>(
    list: &GenericListArray<O>,
    element: &FieldRef,
    matching: Matching,
) -> Result<ArrayRef, ArrowError> {
    let values = convert(list.values(), element.data_type(), matching)?;
    let offsets = list.offsets().clone();
    Ok(Arc::new(GenericListArray::try_new(element.clone(), offsets, values, list.nulls().cloned())?))
}

fn convert_map(
    map: &MapArray,
    entries: &FieldRef,
    is_sorted: bool,
    matching: Matching,
) -> Result<ArrayRef, ArrowError> {
    let DataType::Struct(parts) = entries.data_type() else {
        return Err(ArrowError::SchemaError("a map's entries must be a struct".to_owned()));
    };
    let mut children = Vec::new();
    for (child, part) in map.entries().columns().iter().zip(parts) {
        children.push(convert(child, part.data_type(), matching)?);
    }
    let pairs = StructArray::try_new(parts.clone(), children, None)?;
    let offsets = map.offsets().clone();
    Ok(Arc::new(MapArray::try_new(entries.clone(), offsets, pairs, map.nulls().cloned(), is_sorted)?))
}
