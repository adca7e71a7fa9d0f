//! `merge_map` and `merge_map_with_keytime`.

use std::slice;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, MapArray, StringViewArray, StructArray};
use arrow_row::Rows;
use pagehop_base::Result;

use super::elements::{Collections, Elements, Keyed, nested_field};
use super::history::{Aggregator, History, cannot_retract};
use super::listagg::as_text;
use super::wrong_type;
use crate::order::encode_tuples;

/// `merge_map`: a newer entry replaces the one with its key.
pub(super) fn fold(column: &ArrayRef, history: &History) -> Result<ArrayRef> {
    merge(as_maps(column)?, history, None)
}

/// `merge_map_with_keytime`: the maps' values are rows, and of two with one key the later stays. Their time is in
/// `time_field`, or by default in their last field.
pub(super) fn fold_by_time(
    column: &ArrayRef,
    history: &History,
    time_field: Option<&str>,
) -> Result<ArrayRef> {
    let maps = as_maps(column)?;
    let rows = maps.values().as_struct_opt().ok_or_else(|| wrong_type(column.data_type()))?;
    let times = match time_field {
        Some(name) => nested_field(rows, name)?,
        None => rows.columns().last().ok_or_else(|| wrong_type(column.data_type()))?,
    };
    merge(maps, history, Some(TimedRows { rows, times: as_text(times)? }))
}

fn as_maps(column: &ArrayRef) -> Result<&MapArray> {
    column.as_map_opt().ok_or_else(|| wrong_type(column.data_type()))
}

fn merge(column: &MapArray, history: &History, timed: Option<TimedRows>) -> Result<ArrayRef> {
    let maps = Collections::of_maps(column);
    let keys = encode_tuples(slice::from_ref(column.keys()))?;
    maps.fold(history, MapMerger { maps: &maps, keys: &keys, timed })
}

/// The values of all entries, and the time of each.
struct TimedRows<'a> {
    rows: &'a StructArray,
    times: StringViewArray,
}

impl TimedRows<'_> {
    /// Whether the entry `new` is later than `current`. One without a time never is.
    fn is_later(&self, new: usize, current: Option<usize>) -> bool {
        let Some(new_time) = self.time(new) else {
            return false;
        };
        let Some(current_time) = current.and_then(|entry| self.time(entry)) else {
            return true;
        };
        // Java compares its own strings here, not their UTF-8 bytes.
        new_time.encode_utf16().gt(current_time.encode_utf16())
    }

    fn time(&self, entry: usize) -> Option<&str> {
        if self.rows.is_null(entry) || self.times.is_null(entry) {
            return None;
        }
        Some(self.times.value(entry))
    }
}

struct MapMerger<'a> {
    maps: &'a Collections<'a>,
    /// The key of each entry.
    keys: &'a Rows,
    timed: Option<TimedRows<'a>>,
}

impl<'a> MapMerger<'a> {
    fn to_keyed(&self, entries: Elements<'a>) -> Keyed<'a> {
        match entries {
            Elements::Keyed(map) => map,
            Elements::Listed(entries) => {
                let mut map = Keyed::new();
                for entry in entries {
                    map.insert(self.keys.row(entry), entry);
                }
                map
            }
        }
    }

    fn merge_entry(&self, map: &mut Keyed<'a>, entry: usize) {
        let key = self.keys.row(entry);
        let Some(timed) = &self.timed else {
            map.insert(key, entry);
            return;
        };
        if timed.rows.is_null(entry) {
            map.remove(key);
        } else if timed.is_later(entry, map.get_mut(key).copied()) {
            map.insert(key, entry);
        }
    }
}

impl<'a> Aggregator for MapMerger<'a> {
    type Value = Elements<'a>;

    fn read(&self, index: usize) -> Option<Self::Value> {
        self.maps.read(index)
    }

    fn add(&mut self, older: Option<Self::Value>, newer: Option<Self::Value>) -> Result<Option<Self::Value>> {
        let Some(newer) = newer else {
            return Ok(older);
        };
        let Some(older) = older else {
            return Ok(Some(newer));
        };
        let mut map = self.to_keyed(older);
        for entry in newer.into_vec() {
            self.merge_entry(&mut map, entry);
        }
        Ok(Some(Elements::Keyed(map)))
    }

    fn retract(
        &mut self,
        row: Option<Self::Value>,
        retracted: Option<Self::Value>,
    ) -> Result<Option<Self::Value>> {
        if self.timed.is_some() {
            return Err(cannot_retract());
        }
        let Some(retracted) = retracted else {
            return Ok(row);
        };
        let Some(row) = row else {
            return Ok(None);
        };
        let mut map = self.to_keyed(row);
        for entry in retracted.into_vec() {
            map.remove(self.keys.row(entry));
        }
        Ok(Some(Elements::Keyed(map)))
    }
}
