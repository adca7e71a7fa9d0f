//! `merge_map` and `merge_map_with_keytime`.

use std::collections::HashSet;
use std::slice;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, MapArray, StringViewArray, StructArray};
use arrow_row::Rows;

use super::elements::{Collections, Elements, Keyed, nested_field};
use super::history::{Aggregator, History, cannot_retract};
use super::listagg::as_text;
use super::wrong_type;
use crate::Result;
use crate::order::tuples;

pub(super) fn fold(column: &ArrayRef, history: &History) -> Result<ArrayRef> {
    merge(as_maps(column)?, history, None)
}

/// The maps' values are rows, whose `time_field`, by default the last, decides between them.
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
    maps.fold(history, MapMerger { maps: &maps, keys: tuples(slice::from_ref(column.keys()))?, timed })
}

struct TimedRows<'a> {
    rows: &'a StructArray,
    times: StringViewArray,
}

impl TimedRows<'_> {
    /// The entry that a key holds after `offered` has met `held`.
    fn choose(&self, held: Option<usize>, offered: usize) -> Option<usize> {
        if self.rows.is_null(offered) {
            return None;
        }
        let is_later = match (held.and_then(|held| self.time(held)), self.time(offered)) {
            // Java compares its own strings here, not their UTF-8 bytes.
            (Some(held), Some(offered)) => offered.encode_utf16().gt(held.encode_utf16()),
            (_, offered) => offered.is_some(),
        };
        if is_later { Some(offered) } else { held }
    }

    fn time(&self, entry: usize) -> Option<&str> {
        (self.rows.is_valid(entry) && self.times.is_valid(entry)).then(|| self.times.value(entry))
    }
}

struct MapMerger<'a> {
    maps: &'a Collections<'a>,
    keys: Rows,
    timed: Option<TimedRows<'a>>,
}

impl Aggregator for MapMerger<'_> {
    type Value = Elements;

    fn read(&self, index: usize) -> Option<Elements> {
        self.maps.range(index).map(Vec::from_iter)
    }

    fn add(&mut self, older: Option<Elements>, newer: Option<Elements>) -> Result<Option<Elements>> {
        let (older, newer) = match (older, newer) {
            (Some(older), Some(newer)) => (older, newer),
            (older, newer) => return Ok(older.or(newer)),
        };
        let mut merged = Keyed::new();
        for entry in older {
            *merged.slot(self.keys.row(entry)) = Some(entry);
        }
        for entry in newer {
            let slot = merged.slot(self.keys.row(entry));
            *slot = self.timed.as_ref().map_or(Some(entry), |timed| timed.choose(*slot, entry));
        }
        Ok(Some(merged.into_elements()))
    }

    fn retract(&mut self, mut row: Option<Elements>, gone: Option<Elements>) -> Result<Option<Elements>> {
        if self.timed.is_some() {
            return Err(cannot_retract());
        }
        if let (Some(row), Some(gone)) = (&mut row, gone) {
            let gone: HashSet<_> = gone.into_iter().map(|entry| self.keys.row(entry)).collect();
            row.retain(|&entry| !gone.contains(&self.keys.row(entry)));
        }
        Ok(row)
    }
}
