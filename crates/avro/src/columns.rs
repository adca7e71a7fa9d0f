//! Which columns are decoded, and the types that they are returned in.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StructArray};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, Fields};
use pagehop_base::{Error, Result, Strings};
use pagehop_blocks::{list_of, map_of, nested_rows, row_width, string_type};
use pagehop_dataset::FileRequest;

/// The columns of a request. A path into one gives all of it.
pub(crate) struct Projection {
    /// Among the fields of a record.
    pub(crate) positions: Vec<usize>,
    /// The decoded bytes of a row without its strings and items.
    pub(crate) row_width: u64,
    /// The most decoded bytes that a stored byte can add to those.
    pub(crate) expansion: u64,
}

impl Projection {
    pub(crate) fn new(stored: &Fields, intended: &Fields, request: &FileRequest) -> Result<(Fields, Self)> {
        let mut by_name = HashMap::with_capacity(stored.len());
        for (position, field) in stored.iter().enumerate() {
            // Of several with one name, the first is meant.
            by_name.entry(field.name()).or_insert(position);
        }
        let mut seen = HashSet::new();
        let mut positions = Vec::new();
        for column in request.columns {
            let position = by_name.get(&column.path()[0]);
            let &position = position.ok_or_else(|| Error::invalid(format!("no column {column}")))?;
            if seen.insert(position) {
                positions.push(position);
            }
        }
        let chosen = positions.iter().map(|&position| stored[position].clone()).collect();
        let fields = returned_fields(&chosen, intended, request.types.strings);
        let row = DataType::Struct(fields.clone());
        Ok((fields, Self { positions, row_width: row_width(&row), expansion: widest_item(&row) }))
    }
}

/// An item of a list or map may be stored in a single byte.
fn widest_item(data_type: &DataType) -> u64 {
    match data_type {
        DataType::Struct(fields) => {
            fields.iter().map(|field| widest_item(field.data_type())).max().unwrap_or(1)
        }
        DataType::List(item) | DataType::Map(item, _) => {
            row_width(item.data_type()).max(widest_item(item.data_type()))
        }
        _ => 1,
    }
}

/// The `stored` fields in the types that they are returned in.
pub(crate) fn returned_fields(stored: &Fields, intended: &Fields, strings: Strings) -> Fields {
    let intended: HashMap<_, _> = intended.iter().map(|field| (field.name(), field.data_type())).collect();
    let returned = |field: &Arc<Field>| {
        let intended = intended.get(field.name()).copied().unwrap_or(&DataType::Null);
        Field::new(field.name(), returned_type(field.data_type(), intended, strings), true)
    };
    stored.iter().map(returned).collect()
}

/// `intended` is `Null` if nothing is known.
fn returned_type(stored: &DataType, intended: &DataType, strings: Strings) -> DataType {
    use DataType::*;
    let intended_item = match intended {
        List(item) | FixedSizeList(item, _) | Map(item, _) => item.data_type(),
        _ => &Null,
    };
    match (stored, intended) {
        (Utf8 | Binary, _) => string_type(stored.clone(), strings),
        (Int32, Int8 | Int16) => intended.clone(),
        (Struct(fields), Struct(intended)) => Struct(returned_fields(fields, intended, strings)),
        (Struct(fields), _) => Struct(returned_fields(fields, &Fields::empty(), strings)),
        (Map(entry, _), _) | (List(entry), Map(..))
            if let Struct(parts) = returned_type(entry.data_type(), intended_item, strings)
                && parts.len() == 2 =>
        {
            map_of(parts[0].data_type().clone(), parts[1].data_type().clone())
        }
        (List(item), _) => list_of(returned_type(item.data_type(), intended_item, strings)),
        _ => stored.clone(),
    }
}

/// Turns an array as the library gives it into one of the type `to`. Fields go by their position.
pub(crate) fn retype(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    match to {
        _ if array.data_type() == to => Ok(array.clone()),
        DataType::Struct(fields) => {
            let mut children = Vec::with_capacity(fields.len());
            for (child, field) in array.as_struct().columns().iter().zip(fields) {
                children.push(retype(child, field.data_type())?);
            }
            let nulls = array.nulls().cloned();
            let rows = StructArray::try_new_with_length(fields.clone(), children, nulls, array.len());
            Ok(Arc::new(rows.map_err(Error::from_arrow)?))
        }
        DataType::List(item) | DataType::Map(item, _) => {
            let (offsets, items) = match array.as_map_opt() {
                Some(map) => (map.offsets(), Arc::new(map.entries().clone()) as ArrayRef),
                None => (array.as_list().offsets(), array.as_list::<i32>().values().clone()),
            };
            if matches!(to, DataType::Map(..)) && items.as_struct().column(0).null_count() > 0 {
                return Err(Error::unsupported("a map with a null key"));
            }
            nested_rows(to, offsets.clone(), retype(&items, item.data_type())?, array.nulls().cloned())
        }
        _ => {
            let strict = CastOptions { safe: false, ..CastOptions::default() };
            cast_with_options(array, to, &strict).map_err(Error::from_arrow)
        }
    }
}
