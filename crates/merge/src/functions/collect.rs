//! `collect`: concatenates lists.

use std::collections::{HashMap, HashSet};
use std::slice;

use arrow_array::ArrayRef;
use arrow_row::Rows;

use super::elements::{Collections, Elements};
use super::history::{Aggregator, History};
use crate::Result;
use crate::order::tuples;

pub(super) fn fold(column: &ArrayRef, history: &History, distinct: bool) -> Result<ArrayRef> {
    let lists = Collections::of_lists(column)?;
    let compares = distinct || history.has_retracts();
    let identities = compares.then(|| tuples(slice::from_ref(&lists.elements))).transpose()?;
    lists.fold(history, Collector { lists: &lists, identities, distinct })
}

struct Collector<'a> {
    lists: &'a Collections<'a>,
    /// Equal for equal elements. Plain concatenation does without them.
    identities: Option<Rows>,
    distinct: bool,
}

impl Aggregator for Collector<'_> {
    type Value = Elements;

    const SWAPS_LATE_ADDS: bool = false;

    fn read(&self, index: usize) -> Option<Elements> {
        self.lists.range(index).map(Vec::from_iter)
    }

    fn add(&mut self, older: Option<Elements>, newer: Option<Elements>) -> Result<Option<Elements>> {
        if older.is_none() && newer.is_none() {
            return Ok(None);
        }
        let mut all = older.unwrap_or_default();
        all.extend(newer.into_iter().flatten());
        if let (true, Some(identities)) = (self.distinct, &self.identities) {
            let mut seen = HashSet::new();
            all.retain(|&element| seen.insert(identities.row(element)));
        }
        Ok(Some(all))
    }

    /// Each retracted element removes the first one that equals it.
    fn retract(&mut self, mut row: Option<Elements>, gone: Option<Elements>) -> Result<Option<Elements>> {
        if let (Some(row), Some(gone), Some(identities)) = (&mut row, gone, &self.identities) {
            let mut to_remove = HashMap::<_, usize>::new();
            for element in gone {
                *to_remove.entry(identities.row(element)).or_default() += 1;
            }
            row.retain(|&element| match to_remove.get_mut(&identities.row(element)) {
                Some(count @ 1..) => {
                    *count -= 1;
                    false
                }
                _ => true,
            });
        }
        Ok(row)
    }
}
