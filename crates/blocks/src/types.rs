//! The Arrow types that both formats return.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, ListArray, MapArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};
use pagehop_base::{Error, Result, Strings};

/// How deeply a file's types may nest, which bounds the recursion of all that reads them.
pub const MAX_DEPTH: usize = 64;

/// The type for text or bytes, where `plain` is `Utf8` or `Binary`.
pub fn string_type(plain: DataType, strings: Strings) -> DataType {
    match (strings, plain) {
        (Strings::View, DataType::Utf8) => DataType::Utf8View,
        (Strings::View, _) => DataType::BinaryView,
        (Strings::Dictionary, plain) => DataType::Dictionary(Box::new(DataType::Int32), Box::new(plain)),
        (_, plain) => plain,
    }
}

/// A list, with the name that Parquet gives its elements.
pub fn list_of(element: DataType) -> DataType {
    DataType::List(Arc::new(Field::new("element", element, true)))
}

/// A map, with the names that Parquet gives its parts.
pub fn map_of(key: DataType, value: DataType) -> DataType {
    let parts = vec![Field::new("key", key, false), Field::new("value", value, true)];
    DataType::Map(Arc::new(Field::new("key_value", DataType::Struct(parts.into()), false)), false)
}

/// Lists or maps, as `data_type` says, of these elements or entries.
pub fn nested_rows(
    data_type: &DataType,
    offsets: OffsetBuffer<i32>,
    items: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    Ok(match data_type {
        DataType::List(element) => {
            Arc::new(ListArray::try_new(element.clone(), offsets, items, nulls).map_err(Error::from_arrow)?)
        }
        DataType::Map(entry, _) => {
            let map = MapArray::try_new(entry.clone(), offsets, items.as_struct().clone(), nulls, false);
            Arc::new(map.map_err(Error::from_arrow)?)
        }
        other => unreachable!("{other} has no items"),
    })
}

/// The bytes that a value takes even if it is null or empty.
pub fn row_width(data_type: &DataType) -> u64 {
    /// That of a view, which is more than an offset or a dictionary's key takes.
    const VARIABLE_WIDTH: u64 = 16;
    match data_type {
        DataType::Boolean => 1,
        DataType::FixedSizeBinary(len) => u64::from(len.unsigned_abs()),
        DataType::Struct(fields) => 1 + fields.iter().map(|field| row_width(field.data_type())).sum::<u64>(),
        other => other.primitive_width().map_or(VARIABLE_WIDTH, |width| width as u64),
    }
}
