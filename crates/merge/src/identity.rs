//! When two rows, or two elements of a list, are the same. All NaNs are, and `-0.0` is not `0.0`.

use std::slice;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray, UInt32Array};
use arrow_ord::ord::{DynComparator, make_comparator};
use arrow_row::Rows;
use arrow_schema::{ArrowError, DataType, SortOptions};
use arrow_select::take::take;
use pagehop_base::{Error, Result};

use crate::order::{encode_tuples, with_canonical_nans};

/// Whether maps with the same entries in another order are the same.
#[derive(Clone, Copy, PartialEq, Eq)]
enum MapOrder {
    /// As Java compares the elements of a list.
    Ignored,
    /// As a reader of the rows sees them.
    Counts,
}

/// Tells whether a row of some columns equals a row of others, which have the same types.
pub struct RowComparer(Vec<DynComparator>);

impl RowComparer {
    /// Takes each column of the left rows with the same column of the right ones.
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a ArrayRef, &'a ArrayRef)>) -> Result<Self> {
        let mut comparators = Vec::new();
        for (left, right) in columns {
            let left = canonical(left, MapOrder::Counts)?;
            let right = canonical(right, MapOrder::Counts)?;
            comparators
                .push(make_comparator(&left, &right, SortOptions::default()).map_err(Error::from_arrow)?);
        }
        Ok(Self(comparators))
    }

    /// Whether these two rows are equal in every column.
    pub fn are_equal(&self, left: usize, right: usize) -> bool {
        self.0.iter().all(|compare| compare(left, right).is_eq())
    }
}

/// The rows of `columns` as byte strings that are equal just where a [`RowComparer`] finds the rows equal.
pub fn row_identities(columns: &[ArrayRef]) -> Result<Rows> {
    encode_tuples(&all_canonical(columns, MapOrder::Counts)?)
}

/// The rows of `columns` as byte strings that are equal just where Java takes elements of a list for equal.
pub(crate) fn identities(columns: &[ArrayRef]) -> Result<Rows> {
    encode_tuples(&all_canonical(columns, MapOrder::Ignored)?)
}

fn all_canonical(columns: &[ArrayRef], order: MapOrder) -> Result<Vec<ArrayRef>> {
    columns.iter().map(|column| canonical(column, order)).collect()
}

/// The same values, with one form for all that are equal.
fn canonical(array: &ArrayRef, order: MapOrder) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    match array.data_type() {
        DataType::Struct(fields) => {
            let columns = all_canonical(array.as_struct().columns(), order)?;
            shared(StructArray::try_new_with_length(fields.clone(), columns, nulls, array.len()))
        }
        DataType::List(field) => {
            let lists = array.as_list::<i32>();
            let elements = canonical(lists.values(), order)?;
            shared(ListArray::try_new(field.clone(), lists.offsets().clone(), elements, nulls))
        }
        DataType::Map(field, _) => {
            let maps = array.as_map();
            let entries = canonical_entries(maps, order)?;
            shared(MapArray::try_new(field.clone(), maps.offsets().clone(), entries, nulls, false))
        }
        _ => Ok(with_canonical_nans(array)),
    }
}

fn shared(array: Result<impl Array + 'static, ArrowError>) -> Result<ArrayRef> {
    Ok(Arc::new(array.map_err(Error::from_arrow)?))
}

/// Where their order is ignored, the entries of each map are sorted by their keys.
fn canonical_entries(maps: &MapArray, order: MapOrder) -> Result<StructArray> {
    let entries = canonical(&(Arc::new(maps.entries().clone()) as ArrayRef), order)?;
    if order == MapOrder::Counts {
        return Ok(entries.as_struct().clone());
    }
    let keys = encode_tuples(slice::from_ref(entries.as_struct().column(0)))?;
    let mut positions: Vec<u32> = (0..entries.len() as u32).collect();
    for ends in maps.offsets().windows(2) {
        positions[ends[0] as usize..ends[1] as usize].sort_by_key(|&entry| keys.row(entry as usize));
    }
    let sorted = take(&entries, &UInt32Array::from(positions), None).map_err(Error::from_arrow)?;
    Ok(sorted.as_struct().clone())
}
