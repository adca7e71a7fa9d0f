//! Finding single keys in sorted runs, with the order and the rules of a merge.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::ScalarBuffer;
use arrow_row::{Row, Rows};
use arrow_schema::DataType;
use pagehop_base::{Error, Result};

use super::batch::{Batch, BatchEncoder, KeyBatch};
use super::keys::Keys;
use super::versions::{self, Version, VersionSource};
use crate::error::refusal;
use crate::{Record, RowKind, Rules};

/// Brings the keys that are sought and those of a table's files to one form, and resolves the versions found.
pub struct KeySearch {
    rules: Rules,
    encoder: BatchEncoder,
}

/// A key in a form that compares as the table orders it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SortKey<'a>(u128, Cow<'a, [u8]>);

/// Keys in any order.
pub struct SortKeys(Keys);

/// Consecutive records of one file. There is at least one.
pub struct KeyBlock {
    keys: Keys,
    sequence_fields: Option<Rows>,
    /// `None` where one number stands in for all of the file's.
    sequence_numbers: Option<ScalarBuffer<i64>>,
    kinds: Vec<i8>,
}

/// A record that has been found in a [`KeyBlock`].
pub struct FoundVersion {
    /// The block.
    pub block: Arc<KeyBlock>,
    /// Where in the block.
    pub index: usize,
    /// The caller's name for the row. It comes back in [`Record::row`].
    pub row: u64,
    /// The level of its file.
    pub level: i32,
    /// Its sequence number, if the block has none.
    pub file_sequence_number: i64,
}

impl KeySearch {
    /// `sequence_types` are the types of [`Rules::sequence_fields`].
    pub fn new(rules: &Rules, key_types: &[DataType], sequence_types: &[DataType]) -> Result<Self> {
        Ok(Self { rules: rules.clone(), encoder: BatchEncoder::new(rules, key_types, sequence_types)? })
    }

    /// The keys in these `columns`, which have at least one row.
    pub fn sought(&self, columns: &[ArrayRef]) -> Result<SortKeys> {
        self.encoder.encode_keys(columns, 0).map(SortKeys)
    }

    /// Checks a batch as a merge does. Its row numbers and its level are not kept.
    pub fn block(&self, batch: KeyBatch, keeps_sequence_numbers: bool) -> Result<KeyBlock> {
        let Some(batch) = self.encoder.encode(batch, 0, &Batch::default())? else {
            return Err(Error::corrupt("a block of keys is empty"));
        };
        // These are copies, since the arrays may be parts of larger buffers.
        Ok(KeyBlock {
            keys: batch.keys,
            sequence_fields: batch.sequence_fields,
            sequence_numbers: keeps_sequence_numbers.then(|| batch.sequence_numbers.to_vec().into()),
            kinds: batch.kinds.to_vec(),
        })
    }

    /// Appends the records that a merge would give for the versions of one key, which are in the order of their
    /// runs. [`Record::run`] is a position in `found`.
    pub fn resolve(&self, found: &[FoundVersion], out: &mut Vec<Record>) -> Result<()> {
        if u16::try_from(found.len()).is_err() {
            return Err(refusal(format!("a key has more than {} versions", u16::MAX)));
        }
        let mut versions = Vec::with_capacity(found.len());
        for (run, version) in found.iter().enumerate() {
            let numbers = version.block.sequence_numbers.as_ref();
            versions.push(Version {
                sequence_number: numbers
                    .map_or(version.file_sequence_number, |numbers| numbers[version.index]),
                index: version.index as u32,
                run: run as u16,
                kind: RowKind::from_checked(version.block.kinds[version.index]),
                starts_key: run == 0,
            });
        }
        versions::resolve(&self.rules, found, &mut versions, out)
    }
}

impl SortKey<'_> {
    fn at(keys: &Keys, index: usize) -> SortKey<'_> {
        let (head, tie_breaker) = keys.get(index);
        SortKey(head, tie_breaker.into())
    }

    /// A copy that borrows nothing.
    pub fn into_owned(self) -> SortKey<'static> {
        SortKey(self.0, self.1.into_owned().into())
    }
}

impl SortKeys {
    /// The key in this row.
    pub fn get(&self, index: usize) -> SortKey<'_> {
        SortKey::at(&self.0, index)
    }
}

impl KeyBlock {
    /// The key of the record at `index`.
    pub fn key(&self, index: usize) -> SortKey<'_> {
        SortKey::at(&self.keys, index)
    }

    /// The index of the record with this key.
    pub fn find(&self, key: &SortKey) -> Option<usize> {
        self.keys.find(key.0, &key.1)
    }

    /// About how much memory it takes.
    pub fn memory_len(&self) -> usize {
        size_of::<Self>()
            + self.keys.memory_len()
            + self.sequence_fields.as_ref().map_or(0, Rows::size)
            + self.sequence_numbers.as_ref().map_or(0, |numbers| size_of_val(&numbers[..]))
            + self.kinds.len()
    }
}

impl VersionSource for FoundVersion {
    fn sequence_fields(&self, index: usize) -> Option<Row<'_>> {
        Some(self.block.sequence_fields.as_ref()?.row(index))
    }

    fn level(&self) -> i32 {
        self.level
    }

    fn row(&self, _: usize) -> u64 {
        self.row
    }
}
