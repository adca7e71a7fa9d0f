//! The answers to single keys, kept in the storage's cache.
//!
//! A search takes a block of keys from each run and a page of each column, even if all are cached. A snapshot never
//! changes, so a key that is asked again can be spared that. Answers that are not asked again are evicted first.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use pagehop_base::{Cache, FileCache, Slot};
use pagehop_paimon_format::Value;

use super::Answers;
use super::keys::SoughtKeys;
use super::packed::PackedRow;
use crate::data_file::Tuple;

/// Those of one query on one snapshot.
pub(super) struct HotKeys {
    cache: FileCache,
    hasher: ahash::RandomState,
    schema: SchemaRef,
}

struct KeptAnswer {
    /// Keys with the same hash share a slot.
    key: Tuple,
    /// `None` if the key is absent, deleted or filtered out.
    row: Option<PackedRow>,
}

impl HotKeys {
    /// No other query or snapshot may have the same `owner`.
    pub(super) fn new(cache: &Cache, owner: u64, schema: SchemaRef) -> Self {
        Self { cache: cache.for_file(("hot keys", owner)), hasher: ahash::RandomState::new(), schema }
    }

    /// `None` unless `keys` is a single key whose answer is kept.
    pub(super) fn get(&self, keys: &SoughtKeys) -> Option<Answers> {
        let [key] = &keys.tuples[..] else { return None };
        let kept = self.cache.get::<KeptAnswer>(self.slot(key)).filter(|kept| kept.key == *key)?;
        Some(match &kept.row {
            Some(row) => Answers { rows: row.unpack(&self.schema)?, keys: vec![0] },
            None => Answers { rows: RecordBatch::new_empty(self.schema.clone()), keys: Vec::new() },
        })
    }

    /// Keeps the `rows` that answer `keys`, if that is a single key.
    pub(super) fn offer(&self, keys: &SoughtKeys, rows: &RecordBatch) {
        let [key] = &keys.tuples[..] else { return };
        let row = match rows.num_rows() {
            0 => None,
            1 => {
                let Some(row) = PackedRow::pack(rows) else { return };
                Some(row)
            }
            _ => return,
        };
        let len = size_of::<KeptAnswer>() + memory_len(key) + row.as_ref().map_or(0, PackedRow::memory_len);
        self.cache.put(self.slot(key), Arc::new(KeptAnswer { key: key.clone(), row }), len);
    }

    fn slot(&self, key: &Tuple) -> Slot {
        (self.hasher.hash_one(key), 0)
    }
}

fn memory_len(key: &Tuple) -> usize {
    let mut len = size_of_val(&key[..]);
    for value in key {
        if let Some(Value::Bytes(bytes)) = value {
            len += bytes.len();
        }
    }
    len
}
