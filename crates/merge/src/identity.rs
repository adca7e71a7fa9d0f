//! When Java takes two elements of a list for equal: maps in any order of their entries, and all NaNs.

use std::slice;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray, UInt32Array};
use arrow_row::Rows;
use arrow_schema::{ArrowError, DataType};
use arrow_select::take::take;
use pagehop_base::{Error, Result};

use crate::order::{encode_tuples, with_canonical_nans};

/// The rows of `columns` as byte strings that are equal just where the rows are.
pub(crate) fn identities(columns: &[ArrayRef]) -> Result<Rows> {
    encode_tuples(&all_canonical(columns)?)
}

fn all_canonical(columns: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
    columns.iter().map(canonical).collect()
}

/// The same values, with one form for all that are equal.
fn canonical(array: &ArrayRef) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    match array.data_type() {
        DataType::Struct(fields) => {
            let columns = all_canonical(array.as_struct().columns())?;
            shared(StructArray::try_new_with_length(fields.clone(), columns, nulls, array.len()))
        }
        DataType::List(field) => {
            let lists = array.as_list::<i32>();
            shared(ListArray::try_new(
                field.clone(),
                lists.offsets().clone(),
                canonical(lists.values())?,
                nulls,
            ))
        }
        DataType::Map(field, _) => {
            let maps = array.as_map();
            shared(MapArray::try_new(
                field.clone(),
                maps.offsets().clone(),
                sorted_entries(maps)?,
                nulls,
                false,
            ))
        }
        _ => Ok(with_canonical_nans(array)),
    }
}

fn shared(array: Result<impl Array + 'static, ArrowError>) -> Result<ArrayRef> {
    Ok(Arc::new(array.map_err(Error::from_arrow)?))
}

/// The canonical entries, with those of each map in the order of their keys.
fn sorted_entries(maps: &MapArray) -> Result<StructArray> {
    let entries = canonical(&(Arc::new(maps.entries().clone()) as ArrayRef))?;
    let keys = encode_tuples(slice::from_ref(entries.as_struct().column(0)))?;
    let mut order: Vec<u32> = (0..entries.len() as u32).collect();
    for ends in maps.offsets().windows(2) {
        order[ends[0] as usize..ends[1] as usize].sort_by_key(|&entry| keys.row(entry as usize));
    }
    let sorted = take(&entries, &UInt32Array::from(order), None).map_err(Error::from_arrow)?;
    Ok(sorted.as_struct().clone())
}
