//! Casts of lists, maps and rows to text: `[1, null]`, `{a -> 1}` and `{1, a}`.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringViewArray};
use arrow_schema::DataType;

use super::evolve;
use crate::types::UNLIMITED;
use crate::{Field, Result, Type, TypeKind};

/// `from` is an `ARRAY`, `MAP` or `ROW`. Java neither cuts nor pads the text, whatever length its type has.
pub(super) fn spell(array: &ArrayRef, from: &Type) -> Result<ArrayRef> {
    let of_texts = with_text_children(from);
    let target = of_texts.to_arrow(&DataType::Utf8View, &DataType::BinaryView)?;
    let array = evolve(array, from, &of_texts, &target)?;
    let texts = (0..array.len()).map(|row| array.is_valid(row).then(|| joined(&array, row)));
    Ok(Arc::new(StringViewArray::from_iter(texts)))
}

fn with_text_children(ty: &Type) -> Type {
    let text = || Type::from(TypeKind::VarChar(UNLIMITED));
    let as_text = |field: &Field| Field { id: field.id, name: field.name.clone(), ty: text() };
    Type::from(match &ty.kind {
        TypeKind::Row(fields) => TypeKind::Row(fields.iter().map(as_text).collect()),
        TypeKind::Map(..) => TypeKind::Map(text().into(), text().into()),
        _ => TypeKind::Array(text().into()),
    })
}

/// The children of `array` are text.
fn joined(array: &ArrayRef, row: usize) -> String {
    let span = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
    if let Some(rows) = array.as_struct_opt() {
        let fields: Vec<_> = rows.columns().iter().map(|field| text_at(field, row)).collect();
        return format!("{{{}}}", fields.join(", "));
    }
    if let Some(maps) = array.as_map_opt() {
        let entry = |at| format!("{} -> {}", text_at(maps.keys(), at), text_at(maps.values(), at));
        let entries: Vec<_> = span(maps.offsets()).map(entry).collect();
        return format!("{{{}}}", entries.join(", "));
    }
    let lists = array.as_list::<i32>();
    let elements: Vec<_> = span(lists.offsets()).map(|at| text_at(lists.values(), at)).collect();
    format!("[{}]", elements.join(", "))
}

fn text_at(texts: &ArrayRef, index: usize) -> &str {
    if texts.is_null(index) { "null" } else { texts.as_string_view().value(index) }
}
