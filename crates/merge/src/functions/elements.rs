//! What the functions on lists and maps share. They fold indices of elements, and move the elements
//! once at the end.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray, UInt64Array};
use arrow_buffer::{NullBuffer, NullBufferBuilder, OffsetBuffer};
use arrow_row::Row;
use arrow_schema::DataType;
use arrow_select::take::take;
use pagehop_base::{Error, Result};

use super::history::{Aggregator, History};
use super::wrong_type;

/// The elements of one list, or the entries of one map, while it is being folded. An element is usually its index
/// in [`Collections::elements`].
pub(super) enum Elements<'a, E = usize> {
    /// As a record has them, or as plain appending leaves them.
    Listed(Vec<E>),
    /// Found by their keys. The row keeps this form from record to record, so that a record costs its own size and
    /// not that of the row.
    Keyed(Keyed<'a, E>),
}

impl<E> Elements<'_, E> {
    pub(super) fn into_vec(self) -> Vec<E> {
        match self {
            Self::Listed(elements) => elements,
            Self::Keyed(keyed) => keyed.slots.into_iter().flatten().collect(),
        }
    }
}

/// A column of lists, or of maps seen as lists of entries.
pub(super) struct Collections<'a> {
    data_type: &'a DataType,
    offsets: &'a [i32],
    nulls: Option<&'a NullBuffer>,
    pub(super) elements: ArrayRef,
}

impl<'a> Collections<'a> {
    pub(super) fn of_lists(column: &'a ArrayRef) -> Result<Self> {
        let data_type = column.data_type();
        let lists = column.as_list_opt::<i32>().ok_or_else(|| wrong_type(data_type))?;
        Ok(Self {
            data_type,
            offsets: lists.value_offsets(),
            nulls: lists.nulls(),
            elements: lists.values().clone(),
        })
    }

    pub(super) fn of_maps(maps: &'a MapArray) -> Self {
        let elements = Arc::new(maps.entries().clone());
        Self { data_type: maps.data_type(), offsets: maps.value_offsets(), nulls: maps.nulls(), elements }
    }

    /// The indices of the elements of the collection at `index`. `None` if it is null.
    pub(super) fn range(&self, index: usize) -> Option<Range<usize>> {
        if self.nulls.is_some_and(|nulls| nulls.is_null(index)) {
            return None;
        }
        Some(self.offsets[index] as usize..self.offsets[index + 1] as usize)
    }

    /// The collection at `index`. `None` if it is null.
    pub(super) fn read<'k>(&self, index: usize) -> Option<Elements<'k>> {
        Some(Elements::Listed(self.range(index)?.collect()))
    }

    /// Folds with a function whose results consist of unchanged elements.
    pub(super) fn fold<'k>(
        &self,
        history: &History,
        aggregator: impl Aggregator<Value = Elements<'k>>,
    ) -> Result<ArrayRef> {
        self.fold_with(history, aggregator, |chosen| gather(&self.elements, chosen.into_iter()))
    }

    /// Folds, and has `build` make an array of the elements of all results.
    pub(super) fn fold_with<'k, E>(
        &self,
        history: &History,
        aggregator: impl Aggregator<Value = Elements<'k, E>>,
        build: impl FnOnce(Vec<E>) -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        let mut all_elements = Vec::new();
        let mut lengths = Vec::new();
        let mut nulls = NullBufferBuilder::new(0);
        history.replay(aggregator, |result| {
            nulls.append(result.is_some());
            let elements = result.map(Elements::into_vec).unwrap_or_default();
            lengths.push(elements.len());
            all_elements.extend(elements);
            Ok(())
        })?;
        // No element is used twice, so the offsets fit as the column's own did.
        let offsets = OffsetBuffer::from_lengths(lengths);
        self.new_column(offsets, build(all_elements)?, nulls.finish())
    }

    /// A column of the same type as this one.
    fn new_column(
        &self,
        offsets: OffsetBuffer<i32>,
        elements: ArrayRef,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        match self.data_type {
            DataType::List(field) => {
                let lists = ListArray::try_new(field.clone(), offsets, elements, nulls);
                Ok(Arc::new(lists.map_err(Error::from_arrow)?))
            }
            DataType::Map(field, _) => {
                let entries = elements.as_struct().clone();
                let maps = MapArray::try_new(field.clone(), offsets, entries, nulls, false);
                Ok(Arc::new(maps.map_err(Error::from_arrow)?))
            }
            other => Err(wrong_type(other)),
        }
    }
}

/// The `values` at `indices`.
pub(super) fn gather(values: &ArrayRef, indices: impl Iterator<Item = usize>) -> Result<ArrayRef> {
    let indices = UInt64Array::from_iter_values(indices.map(|index| index as u64));
    take(values, &indices, None).map_err(Error::from_arrow)
}

pub(super) fn nested_field<'a>(rows: &'a StructArray, name: &str) -> Result<&'a ArrayRef> {
    rows.column_by_name(name).ok_or_else(|| Error::corrupt(format!("the nested rows have no field `{name}`")))
}

/// Elements by key, in the order in which their keys were inserted.
pub(super) struct Keyed<'a, E = usize> {
    /// For each key, an index into `slots`.
    positions: HashMap<Row<'a>, usize>,
    /// For a key that was appended several times, the indices after that one.
    duplicates: HashMap<Row<'a>, VecDeque<usize>>,
    /// A removed element leaves a `None`, so that the others keep their positions.
    slots: Vec<Option<E>>,
}

impl<'a, E> Keyed<'a, E> {
    pub(super) fn new() -> Self {
        Self { positions: HashMap::new(), duplicates: HashMap::new(), slots: Vec::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.positions.len()
    }

    pub(super) fn get_mut(&mut self, key: Row<'a>) -> Option<&mut E> {
        let position = *self.positions.get(&key)?;
        self.slots[position].as_mut()
    }

    /// Replaces the element of `key` where it stands, or appends it if the key is new.
    pub(super) fn insert(&mut self, key: Row<'a>, element: E) {
        match self.positions.entry(key) {
            Entry::Occupied(entry) => self.slots[*entry.get()] = Some(element),
            Entry::Vacant(entry) => {
                entry.insert(self.slots.len());
                self.slots.push(Some(element));
            }
        }
    }

    /// Appends an element even if its key has one.
    pub(super) fn append(&mut self, key: Row<'a>, element: E) {
        match self.positions.entry(key) {
            Entry::Occupied(_) => self.duplicates.entry(key).or_default().push_back(self.slots.len()),
            Entry::Vacant(entry) => {
                entry.insert(self.slots.len());
            }
        }
        self.slots.push(Some(element));
    }

    /// Removes the first element of `key`.
    pub(super) fn remove(&mut self, key: Row<'a>) {
        if let Some(position) = self.positions.remove(&key) {
            self.slots[position] = None;
        }
        if let Some(next) = self.duplicates.get_mut(&key).and_then(VecDeque::pop_front) {
            self.positions.insert(key, next);
        }
    }
}
