//! Turns a column of an older file into a column of the read schema.
//!
//! Nested types are taken apart here. Each atomic column is then brought from whatever Arrow type
//! its file suggested into the usual one ([`conform`]), and cast if its Paimon type has changed.

mod cast;
mod conform;
mod parse;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, ListArray, MapArray, StructArray, new_null_array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, FieldRef, Fields};
use arrow_select::nullif::nullif;

use crate::{Error, Field, Result, Type, TypeKind, column};
use conform::conform;

/// Converts `array`, read from a file in which it has the type `from`, to the type `to`.
///
/// The result has exactly the Arrow type `target`, which must come from `to`. Struct fields are
/// found in `array` by their names in `from`, and matched with those of `to` by id.
///
/// Casts are Paimon's, in UTC: integers wrap, and a decimal that overflows becomes null. Any other
/// value that does not fit, and any text that is not plainly spelled, is an error.
pub fn evolve(array: &ArrayRef, from: &Type, to: &Type, target: &DataType) -> Result<ArrayRef> {
    use TypeKind::*;
    if array.data_type() == target && from.kind == to.kind {
        return Ok(Arc::clone(array));
    } else if array.data_type().is_null() {
        return Ok(new_null_array(target, array.len()));
    }
    match (&from.kind, &to.kind, target) {
        (Row(from), Row(to), DataType::Struct(target)) => evolve_row(array, from, to, target),
        (Array(from), Array(to), DataType::List(target)) => evolve_list(array, from, to, target),
        (Map(from_key, from_value), Map(to_key, to_value), DataType::Map(target, _)) => {
            evolve_map(array, [from_key, from_value], [to_key, to_value], target)
        }
        (Multiset(from), Multiset(to), DataType::Map(target, _)) => {
            evolve_map(array, [from, &Int.into()], [to, &Int.into()], target)
        }
        (Variant, Variant, DataType::Struct(target)) => evolve_variant(array, target),
        _ if from.kind == to.kind => conform(array, &from.kind, target),
        _ => cast::cast(array, from, to, target),
    }
}

fn evolve_row(array: &ArrayRef, from: &[Field], to: &[Field], target: &Fields) -> Result<ArrayRef> {
    let row = array.as_struct_opt().ok_or_else(|| mismatch(array.data_type(), "ROW"))?;
    let evolve_field = |to: &Field, target: &DataType| {
        let Some(from) = from.iter().find(|from| from.id == to.id) else {
            return Ok(new_null_array(target, row.len()));
        };
        let child = row.column_by_name(&from.name).ok_or_else(|| Error::corrupt("the file lacks it"))?;
        match row.nulls() {
            // Under a null struct a child may hold anything, which a cast must not stumble over.
            Some(nulls) if from.ty.kind != to.ty.kind && !child.data_type().is_null() => {
                evolve(&nullif(child, &BooleanArray::from(!nulls.inner()))?, &from.ty, &to.ty, target)
            }
            _ => evolve(child, &from.ty, &to.ty, target),
        }
    };
    let children = to.iter().zip(target).map(|(to, target)| {
        evolve_field(to, target.data_type())
            .map_err(|error| error.within(format_args!("field `{}`", to.name)))
    });
    let children = children.collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new_with_length(target.clone(), children, row.nulls().cloned(), row.len())?))
}

fn evolve_variant(array: &ArrayRef, target: &Fields) -> Result<ArrayRef> {
    if array.as_struct_opt().is_some_and(|variant| variant.column_by_name("typed_value").is_some()) {
        return Err(Error::unsupported("a shredded variant"));
    }
    let part =
        |(id, name): (i32, &str)| Field { id, name: name.to_owned(), ty: TypeKind::VarBinary(0).into() };
    let parts = [(0, "value"), (1, "metadata")].map(part);
    evolve_row(array, &parts, &parts, target)
}

fn evolve_list(array: &ArrayRef, from: &Type, to: &Type, target: &FieldRef) -> Result<ArrayRef> {
    use DataType::*;
    let (List(element)
    | LargeList(element)
    | FixedSizeList(element, _)
    | ListView(element)
    | LargeListView(element)) = array.data_type()
    else {
        return Err(mismatch(array.data_type(), "ARRAY"));
    };
    let list = column::cast(array, &List(Arc::clone(element)))?;
    let list = list.as_list::<i32>();
    let (offsets, elements) = used_part(list.offsets(), list.values());
    let elements = evolve(&elements, from, to, target.data_type())?;
    Ok(Arc::new(ListArray::try_new(Arc::clone(target), offsets, elements, list.nulls().cloned())?))
}

fn evolve_map(array: &ArrayRef, from: [&Type; 2], to: [&Type; 2], target: &FieldRef) -> Result<ArrayRef> {
    let map = array.as_map_opt().ok_or_else(|| mismatch(array.data_type(), "MAP"))?;
    let DataType::Struct(fields) = target.data_type() else {
        return Err(mismatch(target.data_type(), "MAP"));
    };
    let (offsets, entries) = used_part(map.offsets(), map.entries());
    let children = entries.as_struct().columns().iter().zip(from).zip(to).zip(fields);
    let children = children.map(|(((child, from), to), target)| evolve(child, from, to, target.data_type()));
    let entries = StructArray::try_new(fields.clone(), children.collect::<Result<_>>()?, None)?;
    Ok(Arc::new(MapArray::try_new(Arc::clone(target), offsets, entries, map.nulls().cloned(), false)?))
}

/// A sliced list keeps all its elements, but only those of the slice are to be converted.
fn used_part(offsets: &OffsetBuffer<i32>, elements: &dyn Array) -> (OffsetBuffer<i32>, ArrayRef) {
    let (first, last) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    let offsets = if first == 0 { offsets.clone() } else { OffsetBuffer::from_lengths(offsets.lengths()) };
    (offsets, elements.slice(first, last - first))
}

fn mismatch(found: &DataType, expected: impl std::fmt::Display) -> Error {
    Error::corrupt(format!("the file holds {found} where its schema says {expected}"))
}

#[cfg(test)]
mod tests;
