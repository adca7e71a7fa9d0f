//! What the functions on lists and maps share. They fold indices of elements, and move the elements
//! once at the end.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray, UInt64Array};
use arrow_buffer::{NullBuffer, NullBufferBuilder, OffsetBuffer};
use arrow_row::Row;
use arrow_schema::DataType;
use arrow_select::take::take;

use super::history::{Aggregator, History};
use super::wrong_type;
use crate::{Error, Result};

/// The indices of the elements of one list, or of the entries of one map.
pub(super) type Elements = Vec<usize>;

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

    /// The indices of the elements of the collection at `index`.
    pub(super) fn range(&self, index: usize) -> Option<Range<usize>> {
        let is_valid = self.nulls.is_none_or(|nulls| nulls.is_valid(index));
        is_valid.then(|| self.offsets[index] as usize..self.offsets[index + 1] as usize)
    }

    /// Folds with a function whose results consist of unchanged elements.
    pub(super) fn fold(
        &self,
        history: &History,
        aggregator: impl Aggregator<Value = Elements>,
    ) -> Result<ArrayRef> {
        self.fold_with(history, aggregator, |chosen| gather(&self.elements, chosen.into_iter()))
    }

    /// Folds, and has `build` make an array of the elements of all results.
    pub(super) fn fold_with<E>(
        &self,
        history: &History,
        aggregator: impl Aggregator<Value = Vec<E>>,
        build: impl FnOnce(Vec<E>) -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        let (mut elements, mut lengths, mut nulls) = (Vec::new(), Vec::new(), NullBufferBuilder::new(0));
        history.play(aggregator, |result| {
            nulls.append(result.is_some());
            lengths.push(result.as_ref().map_or(0, Vec::len));
            elements.extend(result.into_iter().flatten());
            Ok(())
        })?;
        // No element is used twice, so the offsets fit as the column's own did.
        let (offsets, elements, nulls) =
            (OffsetBuffer::from_lengths(lengths), build(elements)?, nulls.finish());
        match self.data_type {
            DataType::List(field) => {
                Ok(Arc::new(ListArray::try_new(field.clone(), offsets, elements, nulls)?))
            }
            DataType::Map(field, _) => {
                let entries = elements.as_struct().clone();
                Ok(Arc::new(MapArray::try_new(field.clone(), offsets, entries, nulls, false)?))
            }
            other => Err(wrong_type(other)),
        }
    }
}

pub(super) fn gather(values: &ArrayRef, indices: impl Iterator<Item = usize>) -> Result<ArrayRef> {
    let indices = UInt64Array::from_iter_values(indices.map(|index| index as u64));
    Ok(take(values, &indices, None)?)
}

pub(super) fn nested_field<'a>(rows: &'a StructArray, name: &str) -> Result<&'a ArrayRef> {
    rows.column_by_name(name).ok_or_else(|| Error::corrupt(format!("the nested rows have no field `{name}`")))
}

/// Elements by key, in the order in which their keys first appeared.
pub(super) struct Keyed<'a, E> {
    places: HashMap<Row<'a>, usize>,
    slots: Vec<Option<E>>,
}

impl<'a, E> Keyed<'a, E> {
    pub(super) fn new() -> Self {
        Self { places: HashMap::new(), slots: Vec::new() }
    }

    /// How many keys have been given a slot.
    pub(super) fn key_count(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn contains(&self, key: Row<'a>) -> bool {
        self.places.contains_key(&key)
    }

    /// The place of `key`'s element, empty at first.
    pub(super) fn slot(&mut self, key: Row<'a>) -> &mut Option<E> {
        let place = *self.places.entry(key).or_insert_with(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        &mut self.slots[place]
    }

    pub(super) fn into_elements(self) -> Vec<E> {
        self.slots.into_iter().flatten().collect()
    }
}
