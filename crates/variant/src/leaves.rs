//! Which of a file's columns some paths into a variant need.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StructArray};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, FieldRef, Fields};
use pagehop_base::Result;
use pagehop_predicate::Column;

use crate::{METADATA, TYPED_VALUE, VALUE, as_index, invalid};

/// As much of the `stored` type of variants as `paths` need, with every field nullable.
pub fn narrowed_type(stored: &Fields, paths: &[&[String]]) -> Fields {
    let mut fields = narrowed_node(stored, paths);
    if let Some((_, metadata)) = stored.find(METADATA) {
        fields.push(nullable(metadata, metadata.data_type().clone()));
    }
    fields.into()
}

fn narrowed_node(stored: &Fields, paths: &[&[String]]) -> Vec<Field> {
    let typed = stored.find(TYPED_VALUE).map(|(_, field)| field);
    let needs_all = paths.iter().any(|path| path.first().is_none_or(|name| as_index(name).is_some()));
    let mut needs_value = needs_all;
    let mut shredded = Vec::new();
    if !needs_all {
        let fields = typed.and_then(|typed| fields_of(typed)).unwrap_or_default();
        needs_value = paths.iter().any(|path| fields.find(&path[0]).is_none());
        for field in &fields {
            let below: Vec<_> =
                paths.iter().filter(|path| path[0] == *field.name()).map(|path| &path[1..]).collect();
            if below.is_empty() {
                continue;
            }
            // A field that is not a struct is damaged. It is kept, so that reading it gives the error.
            let narrowed = fields_of(field).map(|node| DataType::Struct(narrowed_node(&node, &below).into()));
            shredded.push(nullable(field, narrowed.unwrap_or_else(|| field.data_type().clone())));
        }
    }

    let mut kept = Vec::new();
    if needs_value && let Some((_, value)) = stored.find(VALUE) {
        kept.push(nullable(value, value.data_type().clone()));
    }
    match typed {
        Some(typed) if !shredded.is_empty() => kept.push(nullable(typed, DataType::Struct(shredded.into()))),
        // A struct cannot be read without any of its fields.
        Some(typed) if needs_all || kept.is_empty() => kept.push(nullable(typed, typed.data_type().clone())),
        _ => {}
    }
    kept
}

fn fields_of(field: &Field) -> Option<Fields> {
    if let DataType::Struct(fields) = field.data_type() { Some(fields.clone()) } else { None }
}

fn nullable(field: &FieldRef, data_type: DataType) -> Field {
    Field::new(field.name(), data_type, true)
}

/// The paths to read for a [`narrowed_type`], of variants that are stored in `column`.
pub fn leaves(column: &Column, narrowed: &Fields) -> Vec<Column> {
    let mut paths = Vec::new();
    for field in narrowed {
        let path = column.clone().field(field.name());
        match field.data_type() {
            DataType::Struct(fields) => paths.extend(leaves(&path, fields)),
            _ => paths.push(path),
        }
    }
    paths
}

/// `variants`, of which more may have been read, in exactly a [`narrowed_type`].
pub fn narrowed(variants: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    let (DataType::Struct(fields), Some(stored)) = (target, variants.as_struct_opt()) else {
        return cast(variants, target).map_err(invalid);
    };
    let mut columns = Vec::with_capacity(fields.len());
    for field in fields {
        let column = stored
            .column_by_name(field.name())
            .ok_or_else(|| invalid(format!("it has no {}", field.name())))?;
        columns.push(narrowed(column, field.data_type())?);
    }
    let narrowed =
        StructArray::try_new_with_length(fields.clone(), columns, stored.nulls().cloned(), stored.len());
    Ok(Arc::new(narrowed.map_err(invalid)?))
}

/// The node that a path ends in, if it is shredded all the way: its own path from `column`, and its fields.
pub(crate) fn shredded_node(column: &Column, stored: &Fields, path: &[String]) -> Option<(Column, Fields)> {
    let mut column = column.clone();
    let mut node = stored.clone();
    for name in path {
        if as_index(name).is_some() {
            return None;
        }
        let object = fields_of(node.find(TYPED_VALUE)?.1)?;
        node = fields_of(object.find(name)?.1)?;
        column = column.field(TYPED_VALUE).field(name);
    }
    Some((column, node))
}
