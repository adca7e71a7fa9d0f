//! Giving a file's arrays the types of the united schema.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, FixedSizeListArray, GenericListArray, ListArray, MapArray, OffsetSizeTrait, StructArray,
    new_null_array,
};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, FieldRef, Fields};
use pagehop_base::{Error, Result};

use super::widen::{list_element, widen};

/// Whether every value of the type `found` can be [conformed](conform) to `target`, and keeps its meaning.
pub(super) fn fits(found: &DataType, target: &DataType) -> bool {
    use DataType::*;
    match (found, target) {
        _ if found == target => true,
        (Null, _) => true,
        (Dictionary(_, values), _) => fits(values, target),
        (_, Dictionary(_, values)) => fits(found, values),
        (Struct(found), Struct(target)) => {
            let by_name: HashMap<_, _> =
                target.iter().map(|field| (field.name(), field.data_type())).collect();
            found
                .iter()
                .all(|field| by_name.get(field.name()).is_none_or(|target| fits(field.data_type(), target)))
        }
        (Map(found, _), Map(target, _)) => match (found.data_type(), target.data_type()) {
            (Struct(found), Struct(target)) => {
                found.len() == target.len()
                    && found.iter().zip(target).all(|(a, b)| fits(a.data_type(), b.data_type()))
            }
            _ => false,
        },
        _ if let (Some(found), Some(target)) = (list_element(found), list_element(target)) => {
            fits(found.data_type(), target.data_type())
        }
        _ => {
            let target = usual_form(target);
            widen(&usual_form(found), &target).is_some_and(|widened| usual_form(&widened) == target)
        }
    }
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
/// A struct's fields are found by name, and one that it lacks is null. The only values that can fail are
/// times and durations that a finer unit cannot count.
pub(super) fn conform(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    convert(array, target).map_err(|error| {
        let found = array.data_type();
        Error::limit(format!("the file's {found} does not fit the dataset's {target}: {error}"))
    })
}

fn convert(array: &ArrayRef, target: &DataType) -> Result<ArrayRef, ArrowError> {
    use DataType::*;
    match (array.data_type(), target) {
        (found, _) if found == target => Ok(array.clone()),
        (Null, _) => Ok(new_null_array(target, array.len())),
        (Struct(_), Struct(fields)) => convert_struct(array.as_struct(), fields),
        (Map(..), Map(entries, is_sorted)) => convert_map(array.as_map(), entries, *is_sorted),
        // A map of which only the keys or only the values are wanted.
        (Map(entries, _), List(element)) => {
            let map = array.as_map();
            let pairs = Arc::new(map.entries().clone());
            let list =
                ListArray::try_new(entries.clone(), map.offsets().clone(), pairs, map.nulls().cloned())?;
            convert_list(&list, element)
        }
        (List(_), List(element)) => convert_list(array.as_list::<i32>(), element),
        (LargeList(_), LargeList(element)) => convert_list(array.as_list::<i64>(), element),
        (FixedSizeList(_, len), FixedSizeList(element, target_len)) if len == target_len => {
            let list = array.as_fixed_size_list();
            let values = convert(list.values(), element.data_type())?;
            Ok(Arc::new(FixedSizeListArray::try_new(element.clone(), *len, values, list.nulls().cloned())?))
        }
        // Arrow changes the kind of list, but would match the fields of its elements by position.
        (found, _) if let (Some(from), Some(to)) = (list_element(found), list_element(target)) => {
            let list = cast(array, &LargeList(from.clone()))?;
            cast(&convert_list(list.as_list::<i64>(), to)?, target)
        }
        _ => cast(array, target),
    }
}

/// A value that does not fit is an error, not a null.
fn cast(array: &ArrayRef, target: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, target, &CastOptions { safe: false, ..CastOptions::default() })
}

fn convert_struct(array: &StructArray, fields: &Fields) -> Result<ArrayRef, ArrowError> {
    // Of two fields with one name, the first is meant.
    let by_name: HashMap<&str, &ArrayRef> =
        array.column_names().into_iter().zip(array.columns()).rev().collect();
    let mut children = Vec::with_capacity(fields.len());
    for field in fields {
        children.push(match by_name.get(field.name().as_str()) {
            Some(child) => convert(child, field.data_type())?,
            None => new_null_array(field.data_type(), array.len()),
        });
    }
    let nulls = array.nulls().cloned();
    Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), children, nulls, array.len())?))
}

fn convert_list<O: OffsetSizeTrait>(
    list: &GenericListArray<O>,
    element: &FieldRef,
) -> Result<ArrayRef, ArrowError> {
    let values = convert(list.values(), element.data_type())?;
    let offsets = list.offsets().clone();
    Ok(Arc::new(GenericListArray::try_new(element.clone(), offsets, values, list.nulls().cloned())?))
}

fn convert_map(map: &MapArray, entries: &FieldRef, is_sorted: bool) -> Result<ArrayRef, ArrowError> {
    let DataType::Struct(parts) = entries.data_type() else {
        return Err(ArrowError::SchemaError("a map's entries must be a struct".to_owned()));
    };
    let mut children = Vec::new();
    for (child, part) in map.entries().columns().iter().zip(parts) {
        children.push(convert(child, part.data_type())?);
    }
    let pairs = StructArray::try_new(parts.clone(), children, None)?;
    let offsets = map.offsets().clone();
    Ok(Arc::new(MapArray::try_new(entries.clone(), offsets, pairs, map.nulls().cloned(), is_sorted)?))
}
