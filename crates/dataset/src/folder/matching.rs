//! Which stored field stands for which wanted one.

use std::collections::HashMap;

use arrow_schema::{Field, Fields};

/// Where Arrow keeps a Parquet field's id.
const FIELD_ID: &str = "PARQUET:field_id";

/// How fields are matched, at every level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Matching {
    /// A wanted field that has an id goes by that, and any other by its name.
    pub(super) by_id: bool,
    pub(super) ignores_case: bool,
    /// Whether a timestamp without a zone may be read as one in UTC, as engines read INT96.
    pub(super) assumes_utc: bool,
}

/// The stored fields that a wanted one matches.
#[derive(Clone, Copy)]
pub(super) struct Match {
    /// The position of the first.
    pub(super) position: usize,
    pub(super) is_ambiguous: bool,
}

impl Matching {
    /// For each of the `wanted` fields, where it is among the `stored` ones.
    pub(super) fn find(self, stored: &Fields, wanted: &Fields) -> Vec<Option<Match>> {
        let by_name = index(stored, |field| Some(self.name_of(field)));
        let by_id = index(stored, |field| self.id_of(field).map(str::to_owned));
        let find = |field: &Field| match self.id_of(field) {
            Some(id) => by_id.get(id).copied(),
            None => by_name.get(&self.name_of(field)).copied(),
        };
        wanted.iter().map(|field| find(field)).collect()
    }

    /// The id that a field goes by, if any.
    pub(super) fn id_of(self, field: &Field) -> Option<&str> {
        field.metadata().get(FIELD_ID).filter(|_| self.by_id).map(|id| id.as_str())
    }

    fn name_of(self, field: &Field) -> String {
        if self.ignores_case { field.name().to_lowercase() } else { field.name().clone() }
    }
}

fn index(fields: &Fields, key_of: impl Fn(&Field) -> Option<String>) -> HashMap<String, Match> {
    let mut index: HashMap<String, Match> = HashMap::new();
    for (position, field) in fields.iter().enumerate() {
        if let Some(key) = key_of(field) {
            let first = Match { position, is_ambiguous: false };
            index.entry(key).and_modify(|known| known.is_ambiguous = true).or_insert(first);
        }
    }
    index
}
