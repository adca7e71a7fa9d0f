//! Turns a column of an older file into a column of the read schema.
//!
//! Nested types are taken apart here. Each atomic column is then brought from whatever Arrow type
//! its file suggested into the usual one ([`conform`]), and cast if its Paimon type has changed.

mod cast;
mod conform;
mod needed;
mod nested_text;
mod nulls;
pub(crate) mod parse;
mod variant;

use std::sync::Arc;

use ahash::{HashMap, HashMapExt};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, ListArray, MapArray, StructArray, new_null_array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, FieldRef, Fields};
use arrow_select::nullif::nullif;

use crate::{Error, Field, Result, Type, TypeKind, column};
use conform::conform;

/// Converts `array`, read from a file in which it has the type `from`, to the type `to`.
///
/// The result has exactly the Arrow type `target`, which must come from `to`. Struct fields are
/// found in `array` by their names in `from`, and matched with those of `to` by id. Those that either lacks are null.
///
/// Casts are Paimon's, in UTC: integers wrap, and a decimal that overflows becomes null. Any other
/// value that does not fit, and any text that is not plainly spelled, is an error.
pub fn evolve(array: &ArrayRef, from: &Type, to: &Type, target: &DataType) -> Result<ArrayRef> {
    use TypeKind::*;
    if array.data_type() == target && from.kind == to.kind {
        return Ok(Arc::clone(array));
    }
    if array.data_type().is_null() {
        return Ok(new_null_array(target, array.len()));
    }
    match (&from.kind, &to.kind, target) {
        (Row(from), Row(to), DataType::Struct(target))
        | (VariantFields(from), VariantFields(to), DataType::Struct(target)) => {
            evolve_row(array, from, to, target)
        }
        (Vector(from, _), Vector(to, _), DataType::FixedSizeList(element, _)) => {
            let list = evolve_list(array, from, to, element)?;
            column::cast(&list, target).map_err(|error| error.noting("a vector must have its type's length"))
        }
        (Array(from), Array(to), DataType::List(target)) => evolve_list(array, from, to, target),
        (Map(from_key, from_value), Map(to_key, to_value), DataType::Map(target, _)) => {
            evolve_map(array, [from_key, from_value], [to_key, to_value], target)
        }
        (Multiset(from), Multiset(to), DataType::Map(target, _)) => {
            evolve_map(array, [from, &Int.into()], [to, &Int.into()], target)
        }
        (Variant, Variant | VariantFields(_), DataType::Struct(target)) => {
            variant::at_path(array, &[], to, target)
        }
        (Row(_) | Array(_) | Map(..), Char(_) | VarChar(_), _) => {
            conform(&nested_text::spell(array, from)?, &to.kind, target)
        }
        _ if from.kind == to.kind => conform(array, &from.kind, target),
        _ => cast::cast(array, from, to, target),
    }
}

fn evolve_row(array: &ArrayRef, from: &[Field], to: &[Field], target: &Fields) -> Result<ArrayRef> {
    let row = array.as_struct_opt().ok_or_else(|| mismatch(array.data_type(), "ROW"))?;
    // A struct may have thousands of fields, so they are not searched.
    let old_fields: HashMap<i32, &Field> = from.iter().map(|field| (field.id, field)).collect();
    let mut stored = HashMap::with_capacity(row.num_columns());
    for (field, child) in row.fields().iter().zip(row.columns()) {
        stored.entry(field.name().as_str()).or_insert(child);
    }

    let mut children = Vec::with_capacity(to.len());
    for (field, target) in to.iter().zip(target) {
        let old = old_fields.get(&field.id);
        let Some((old, child)) = old.and_then(|old| Some((old, stored.get(old.name.as_str())?))) else {
            children.push(new_null_array(target.data_type(), row.len()));
            continue;
        };
        let child = evolve_child(child, row.nulls(), &old.ty, &field.ty, target.data_type());
        children.push(child.map_err(|error| error.within(format_args!("field `{}`", field.name)))?);
    }
    let row = StructArray::try_new_with_length(target.clone(), children, row.nulls().cloned(), row.len());
    Ok(Arc::new(row.map_err(Error::corrupt)?))
}

/// Converts one field of a struct that has the nulls `parent_nulls`.
fn evolve_child(
    child: &ArrayRef,
    parent_nulls: Option<&NullBuffer>,
    from: &Type,
    to: &Type,
    target: &DataType,
) -> Result<ArrayRef> {
    let needs_cast = from.kind != to.kind && !child.data_type().is_null();
    // Under a null struct a child may hold anything, which must not make a cast fail.
    if needs_cast && let Some(nulls) = parent_nulls {
        let masked = nullif(child, &BooleanArray::from(!nulls.inner())).map_err(Error::corrupt)?;
        return evolve(&masked, from, to, target);
    }
    evolve(child, from, to, target)
}

fn evolve_list(array: &ArrayRef, from: &Type, to: &Type, target: &FieldRef) -> Result<ArrayRef> {
    let element = match array.data_type() {
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::FixedSizeList(element, _)
        | DataType::ListView(element)
        | DataType::LargeListView(element) => element,
        other => return Err(mismatch(other, "ARRAY")),
    };
    let list = column::cast(array, &DataType::List(Arc::clone(element)))?;
    let list = list.as_list::<i32>();
    let (offsets, elements) = used_part(list.offsets(), list.values());
    let elements = evolve(&elements, from, to, target.data_type())?;
    let list = ListArray::try_new(Arc::clone(target), offsets, elements, list.nulls().cloned());
    Ok(Arc::new(list.map_err(Error::corrupt)?))
}

/// `from` and `to` each hold the type of the keys and that of the values.
fn evolve_map(array: &ArrayRef, from: [&Type; 2], to: [&Type; 2], target: &FieldRef) -> Result<ArrayRef> {
    let map = array.as_map_opt().ok_or_else(|| mismatch(array.data_type(), "MAP"))?;
    let DataType::Struct(fields) = target.data_type() else {
        return Err(mismatch(target.data_type(), "MAP"));
    };
    let (offsets, entries) = used_part(map.offsets(), map.entries());
    let entries = entries.as_struct();
    let keys = evolve(entries.column(0), from[0], to[0], fields[0].data_type())?;
    let values = evolve(entries.column(1), from[1], to[1], fields[1].data_type())?;
    let entries = StructArray::try_new(fields.clone(), vec![keys, values], None).map_err(Error::corrupt)?;
    let map = MapArray::try_new(Arc::clone(target), offsets, entries, map.nulls().cloned(), false);
    Ok(Arc::new(map.map_err(Error::corrupt)?))
}

/// A sliced list keeps all its elements, but only those of the slice are to be converted.
fn used_part(offsets: &OffsetBuffer<i32>, elements: &dyn Array) -> (OffsetBuffer<i32>, ArrayRef) {
    let start = offsets[0] as usize;
    let end = offsets[offsets.len() - 1] as usize;
    let offsets = if start == 0 { offsets.clone() } else { OffsetBuffer::from_lengths(offsets.lengths()) };
    (offsets, elements.slice(start, end - start))
}

fn mismatch(found: &DataType, expected: impl std::fmt::Display) -> Error {
    Error::corrupt(format!("the file holds {found} where its schema says {expected}"))
}

#[cfg(test)]
mod tests;
