//! `collect`: concatenates lists.

use std::collections::HashMap;
use std::slice;

use arrow_array::ArrayRef;
use arrow_row::{Row, Rows};
use arrow_schema::DataType;
use pagehop_base::Result;

use super::elements::{Collections, Elements, Keyed};
use super::history::{Aggregator, History};
use crate::identity::identities;

pub(super) fn fold(column: &ArrayRef, history: &History, distinct: bool) -> Result<ArrayRef> {
    let lists = Collections::of_lists(column)?;
    let compares_elements = distinct || history.has_retracts();
    let identities =
        if compares_elements { Some(identities(slice::from_ref(&lists.elements))?) } else { None };
    let keeps_duplicates = is_compared_one_by_one(lists.elements.data_type());
    lists.fold(
        history,
        Collector { lists: &lists, identities: identities.as_ref(), distinct, keeps_duplicates },
    )
}

/// Java puts other elements into a hash set. These it compares only as they are added.
fn is_compared_one_by_one(element: &DataType) -> bool {
    element.is_nested() || element.is_binary()
}

struct Collector<'a> {
    lists: &'a Collections<'a>,
    /// Equal for equal elements. Plain concatenation does without them.
    identities: Option<&'a Rows>,
    distinct: bool,
    /// Whether duplicates stay in a list that took the row's place without going through the function.
    keeps_duplicates: bool,
}

impl<'a> Collector<'a> {
    fn identity(&self, element: usize) -> Row<'a> {
        self.identities.expect("elements are encoded whenever they may be compared").row(element)
    }

    /// Appends those of `elements` that equal none before them.
    fn add_distinct(&self, set: &mut Keyed<'a>, elements: Vec<usize>) {
        for element in elements {
            let identity = self.identity(element);
            if set.get_mut(identity).is_none() {
                set.insert(identity, element);
            }
        }
    }

    fn to_set(&self, elements: Elements<'a>) -> Keyed<'a> {
        match elements {
            Elements::Keyed(set) => set,
            Elements::Listed(list) if self.keeps_duplicates => {
                let mut bag = Keyed::new();
                for element in list {
                    bag.append(self.identity(element), element);
                }
                bag
            }
            Elements::Listed(list) => {
                let mut set = Keyed::new();
                self.add_distinct(&mut set, list);
                set
            }
        }
    }

    /// Each retracted element removes the first one that equals it.
    fn remove_from_list(&self, list: &mut Vec<usize>, retracted: Vec<usize>) {
        let mut to_remove: HashMap<Row, usize> = HashMap::new();
        for element in retracted {
            *to_remove.entry(self.identity(element)).or_default() += 1;
        }
        list.retain(|&element| match to_remove.get_mut(&self.identity(element)) {
            Some(count) if *count > 0 => {
                *count -= 1;
                false
            }
            _ => true,
        });
    }
}

impl<'a> Aggregator for Collector<'a> {
    type Value = Elements<'a>;

    const SWAPS_LATE_ADDS: bool = false;

    fn read(&self, index: usize) -> Option<Self::Value> {
        self.lists.read(index)
    }

    fn add(&mut self, older: Option<Self::Value>, newer: Option<Self::Value>) -> Result<Option<Self::Value>> {
        if older.is_none() && newer.is_none() {
            return Ok(None);
        }
        let older = older.unwrap_or(Elements::Listed(Vec::new()));
        let newer = newer.map(Elements::into_vec).unwrap_or_default();
        if self.distinct {
            let mut set = self.to_set(older);
            self.add_distinct(&mut set, newer);
            return Ok(Some(Elements::Keyed(set)));
        }
        let mut list = older.into_vec();
        list.extend(newer);
        Ok(Some(Elements::Listed(list)))
    }

    fn retract(
        &mut self,
        mut row: Option<Self::Value>,
        retracted: Option<Self::Value>,
    ) -> Result<Option<Self::Value>> {
        let Some(retracted) = retracted.map(Elements::into_vec) else {
            return Ok(row);
        };
        match &mut row {
            None => {}
            Some(Elements::Listed(list)) => self.remove_from_list(list, retracted),
            Some(Elements::Keyed(set)) => {
                for element in retracted {
                    set.remove(self.identity(element));
                }
            }
        }
        Ok(row)
    }
}
