//! The answers to single keys, kept in the storage's cache.
//!
//! A search takes a block of keys from each run and a page of each column, even if all are cached. A snapshot never
//! changes, so a key that is asked again can be spared that.

use std::cell::RefCell;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use pagehop_base::{Cache, FileCache, Slot};
use pagehop_paimon_format::Value;

use super::Answers;
use super::keys::SoughtKeys;
use super::packed::PackedRow;
use crate::data_file::Tuple;

/// A thread may hold on to a key outside the cache's size.
const MAX_KEY_BYTES: usize = 4 << 10;
/// The cache's table of entries never shrinks, so absent keys must not fill it with tiny ones.
const MIN_CHARGED_BYTES: usize = 1 << 10;

thread_local! {
    /// The rows of a join often come grouped by their key, and cloning a batch is quicker than unpacking it.
    static LAST_ANSWER: RefCell<Option<LastAnswer>> = const { RefCell::new(None) };
}

/// The kept answers of one query on one snapshot.
pub(super) struct HotKeys {
    id: u64,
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

struct LastAnswer {
    id: u64,
    kept: Arc<KeptAnswer>,
    /// Its schema is this thread's own copy, so that threads do not contend for the count of its references.
    rows: RecordBatch,
}

impl HotKeys {
    /// No other query or snapshot may have the same `id`.
    pub(super) fn new(cache: &Cache, id: u64, schema: SchemaRef) -> Self {
        Self { id, cache: cache.for_file(("hot keys", id)), hasher: ahash::RandomState::new(), schema }
    }

    /// `None` unless `keys` is a single key whose answer is kept.
    pub(super) fn get(&self, keys: &SoughtKeys) -> Option<Answers> {
        let [key] = &keys.tuples[..] else { return None };
        // A thread that is ending has no last answer any more, and searches.
        let Ok(Some(rows)) = LAST_ANSWER.try_with(|last| self.rows_of(key, &mut last.borrow_mut())) else {
            return None;
        };
        Some(Answers { keys: vec![0; rows.num_rows()], rows })
    }

    fn rows_of(&self, key: &Tuple, last: &mut Option<LastAnswer>) -> Option<RecordBatch> {
        let own_last = last.as_ref().filter(|last| last.id == self.id);
        if let Some(last) = own_last
            && last.kept.key == *key
        {
            return Some(last.rows.clone());
        }

        let kept = self.cache.get::<KeptAnswer>(self.slot(key)).filter(|kept| kept.key == *key)?;
        let schema = match own_last {
            Some(last) => last.rows.schema(),
            None => Arc::new(Schema::clone(&self.schema)),
        };
        let rows = match &kept.row {
            Some(row) => row.unpack(&schema)?,
            None => RecordBatch::new_empty(schema),
        };
        *last = Some(LastAnswer { id: self.id, kept, rows: rows.clone() });
        Some(rows)
    }

    /// Keeps the `rows` that answer `keys`, if that is a single key.
    pub(super) fn offer(&self, keys: &SoughtKeys, rows: &RecordBatch) {
        let [key] = &keys.tuples[..] else { return };
        let key_len = memory_len(key);
        if key_len > MAX_KEY_BYTES {
            return;
        }
        let row = match rows.num_rows() {
            0 => None,
            1 => {
                let Some(row) = PackedRow::pack(rows) else { return };
                Some(row)
            }
            _ => return,
        };
        let len = size_of::<KeptAnswer>() + key_len + row.as_ref().map_or(0, PackedRow::memory_len);
        let kept = Arc::new(KeptAnswer { key: key.clone(), row });
        self.cache.put(self.slot(key), kept, len.max(MIN_CHARGED_BYTES));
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
