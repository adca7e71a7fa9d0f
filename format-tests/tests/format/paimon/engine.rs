//! The merge engines, in the most obvious way.

use std::collections::BTreeMap;

use super::writer::{File, Record};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Engine {
    Deduplicate,
    IgnoringDeletes,
    BySequenceField,
    UnderVectors,
    PartialUpdate,
    Sum,
    FirstRow,
}

use Engine::*;

impl Engine {
    pub(super) fn options(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Deduplicate => &[],
            IgnoringDeletes => &[("ignore-delete", "true")],
            BySequenceField => &[("sequence.field", "b")],
            UnderVectors => {
                &[("deletion-vectors.enabled", "true"), ("deletion-vectors.merge-on-read", "true")]
            }
            PartialUpdate => &[("merge-engine", "partial-update"), ("ignore-delete", "true")],
            Sum => &[("merge-engine", "aggregation"), ("fields.default-aggregate-function", "sum")],
            FirstRow => &[("merge-engine", "first-row")],
        }
    }

    /// The result of one key's records.
    pub(super) fn merge(self, mut records: Vec<Record>) -> Option<Record> {
        records.sort_by_key(|record| record.sequence_number);
        // Paimon passes on a key's only record as it is, whatever the engine.
        if records.len() == 1 {
            return records.pop();
        }
        match self {
            Deduplicate | UnderVectors => records.pop(),
            IgnoringDeletes => records.into_iter().rfind(|record| !record.is_retraction()),
            BySequenceField => records.into_iter().max_by_key(|record| record.values[2]),
            FirstRow => records.into_iter().next(),
            PartialUpdate | Sum => Some(self.aggregate(&records)),
        }
    }

    /// An insert whose values are made from those of all `records`, which come oldest first.
    pub(super) fn aggregate(self, records: &[Record]) -> Record {
        let newest = records.last().unwrap();
        let mut values = [Some(newest.key()), None, None];
        for record in records {
            for (result, value) in values.iter_mut().zip(record.values).skip(1) {
                let Some(value) = value else { continue };
                *result = Some(match self {
                    Sum if record.is_retraction() => result.unwrap_or(0) - value,
                    Sum => result.unwrap_or(0) + value,
                    _ => value,
                });
            }
        }
        Record { values, sequence_number: newest.sequence_number, kind: 0 }
    }

    /// The result for each key, in key order. Retractions are among them.
    pub(super) fn replay(self, files: &[File]) -> Vec<Record> {
        let mut by_key: BTreeMap<i64, Vec<Record>> = BTreeMap::new();
        for file in files {
            for (row, record) in file.records.iter().enumerate() {
                if !file.deleted.contains(row as u32) {
                    by_key.entry(record.key()).or_default().push(record.clone());
                }
            }
        }
        by_key.into_values().filter_map(|records| self.merge(records)).collect()
    }
}
