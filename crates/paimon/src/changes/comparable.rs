//! Columns in the form in which rows are compared. A variant has many encodings, and a compaction may change that.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::Field as ArrowField;
use arrow_select::nullif::nullif;
use pagehop_base::{Error, Result};
use pagehop_paimon_format::{Field, Type, TypeKind};

/// `columns`, which have these `fields`, with each variant replaced by its identity.
pub(super) fn comparable(columns: &[ArrayRef], fields: &[Field]) -> Result<Vec<ArrayRef>> {
    let of_column = |(column, field): (_, &Field)| {
        replaced(column, &field.ty).map_err(|error| error.in_column(&field.name))
    };
    columns.iter().zip(fields).map(of_column).collect()
}

fn has_variant(ty: &Type) -> bool {
    match &ty.kind {
        TypeKind::Variant | TypeKind::VariantFields(_) => true,
        TypeKind::Row(fields) => fields.iter().any(|field| has_variant(&field.ty)),
        TypeKind::Array(inner) | TypeKind::Map(_, inner) => has_variant(inner),
        _ => false,
    }
}

fn replaced(array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match &ty.kind {
        _ if !has_variant(ty) => array.clone(),
        TypeKind::Row(fields) | TypeKind::VariantFields(fields) => {
            // Under a null row there may be bytes that are no variant.
            let is_null = nulls.as_ref().map(|nulls| (!nulls.inner()).into());
            let mut children = Vec::with_capacity(fields.len());
            for child in array.as_struct().columns() {
                children.push(match &is_null {
                    Some(is_null) => nullif(child, is_null).map_err(Error::from_arrow)?,
                    None => child.clone(),
                });
            }
            row_of(comparable(&children, fields)?, nulls)
        }
        TypeKind::Array(element) => {
            let list = array.as_list();
            list_of(list.offsets(), replaced(list.values(), element)?, nulls)
        }
        TypeKind::Map(_, value) => {
            let map = array.as_map();
            list_of(
                map.offsets(),
                row_of(vec![map.keys().clone(), replaced(map.values(), value)?], None),
                nulls,
            )
        }
        _ => Arc::new(pagehop_variant::identities(array)?),
    })
}

fn unnamed(array: &ArrayRef) -> ArrowField {
    ArrowField::new("", array.data_type().clone(), true)
}

fn row_of(children: Vec<ArrayRef>, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(StructArray::new(children.iter().map(unnamed).collect(), children, nulls))
}

fn list_of(offsets: &OffsetBuffer<i32>, elements: ArrayRef, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(ListArray::new(Arc::new(unnamed(&elements)), offsets.clone(), elements, nulls))
}
