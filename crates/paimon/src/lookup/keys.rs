//! The keys that a lookup seeks, and which of them a bucket may hold.

use std::collections::{HashMap, HashSet};

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;
use arrow_select::filter::filter;
use pagehop_base::{Error, Result, Strings};
use pagehop_paimon_format::{BucketFunction, BucketHash, Field, TableSchema};
use pagehop_predicate::Predicate;

use crate::data_file::{Bucket, Tuple};
use crate::query::{arrow_field, is_among, rows_as_tuples};

/// The columns of a table's primary key, partition columns included, with their Arrow types.
pub(super) struct KeyColumns(Vec<(String, DataType)>);

/// Primary keys as a caller has given them, in the table's types.
pub(super) struct SoughtKeys {
    pub(super) columns: Vec<ArrayRef>,
    /// The same by rows.
    pub(super) tuples: Vec<Tuple>,
}

impl KeyColumns {
    pub(super) fn of(schema: &TableSchema) -> Result<Self> {
        if schema.primary_keys.is_empty() {
            return Err(Error::invalid("the table has no primary key to look up"));
        }
        if schema.options().other_branch.is_some() {
            return Err(Error::unsupported("looking keys up in a table with a fallback or primary branch"));
        }
        let mut columns = Vec::new();
        for field in primary_key(schema) {
            columns.push((field.name.clone(), arrow_field(field, Strings::Utf8)?.data_type().clone()));
        }
        Ok(Self(columns))
    }

    /// `batch` has a column for each of the key's, by name.
    pub(super) fn read(&self, batch: &RecordBatch) -> Result<SoughtKeys> {
        if u32::try_from(batch.num_rows()).is_err() {
            return Err(Error::limit("a lookup takes at most four billion keys"));
        }
        let mut columns = Vec::with_capacity(self.0.len());
        for (name, data_type) in &self.0 {
            let Some(given) = batch.column_by_name(name) else {
                return Err(Error::invalid("the keys lack this column").in_column(name));
            };
            columns.push(cast_exactly(given, data_type).map_err(|error| error.in_column(name))?);
        }
        Ok(SoughtKeys { tuples: rows_as_tuples(&columns)?, columns })
    }
}

impl SoughtKeys {
    /// The same without repeats.
    pub(super) fn distinct(self) -> Result<Self> {
        if self.tuples.len() < 2 {
            return Ok(self);
        }
        let mut seen = HashSet::new();
        let is_first: BooleanArray = self.tuples.iter().map(|key| Some(seen.insert(key))).collect();
        let mut columns = Vec::with_capacity(self.columns.len());
        for column in &self.columns {
            columns.push(filter(column, &is_first).map_err(Error::from_arrow)?);
        }
        Ok(Self { tuples: rows_as_tuples(&columns)?, columns })
    }
}

/// Which parts of a primary key tell its partition, its bucket, and its place in that.
pub(super) struct KeyParts {
    /// Which of a partition's columns belong to the key. Under cross-partition updates, not all do.
    partition_columns: Vec<usize>,
    /// Where those are in the key.
    partition_positions: Vec<usize>,
    /// With the positions of the bucket key. `None` if a key's bucket cannot be told.
    bucketing: Option<(BucketFunction, Vec<usize>)>,
    /// Where the columns are by which files are sorted.
    pub(super) sorted_positions: Vec<usize>,
}

impl KeyParts {
    /// Without `use_indexes`, a key may be in any bucket.
    pub(super) fn new(schema: &TableSchema, use_indexes: bool) -> Self {
        let position_in_key = |field: &Field| primary_key(schema).position(|key| key.id == field.id);
        let mut partition_columns = Vec::new();
        let mut partition_positions = Vec::new();
        for (column, field) in schema.partition_fields().into_iter().enumerate() {
            if let Some(position) = position_in_key(field) {
                partition_columns.push(column);
                partition_positions.push(position);
            }
        }
        let function = if use_indexes { BucketFunction::of(schema) } else { None };
        let bucket_key_positions = schema.bucket_key_fields().into_iter().map(position_in_key).collect();
        Self {
            partition_columns,
            partition_positions,
            bucketing: function.zip(bucket_key_positions),
            sorted_positions: schema.key_fields().into_iter().filter_map(position_in_key).collect(),
        }
    }

    /// Those of a partition's values that its keys have too.
    pub(super) fn of_partition(&self, partition: &Tuple) -> Tuple {
        project(partition, &self.partition_columns)
    }

    /// The same values, taken from a key.
    pub(super) fn partition_of_key(&self, key: &Tuple) -> Tuple {
        project(key, &self.partition_positions)
    }

    /// `None` if the key's bucket cannot be told.
    pub(super) fn hash(&self, key: &Tuple) -> Option<BucketHash> {
        let (function, positions) = self.bucketing.as_ref()?;
        function.hash(&project(key, positions))
    }
}

fn primary_key(schema: &TableSchema) -> impl Iterator<Item = &Field> {
    schema.primary_keys.iter().filter_map(|name| schema.field(name))
}

/// Distinct primary keys, for a filtered scan.
pub(super) struct Keys {
    fields: Vec<Field>,
    parts: KeyParts,
    all: HashSet<Tuple>,
    /// So that no bucket has to go through the keys of other partitions.
    by_partition: HashMap<Tuple, Vec<HashedKey>>,
}

struct HashedKey {
    values: Tuple,
    /// `None` if the key's bucket cannot be told.
    hash: Option<BucketHash>,
}

impl Keys {
    pub(super) fn new(keys: &[Tuple], schema: &TableSchema, use_indexes: bool) -> Self {
        let parts = KeyParts::new(schema, use_indexes);
        let all: HashSet<_> = keys.iter().cloned().collect();
        let mut by_partition: HashMap<Tuple, Vec<HashedKey>> = HashMap::new();
        for key in &all {
            let hashed = HashedKey { values: key.clone(), hash: parts.hash(key) };
            by_partition.entry(parts.partition_of_key(key)).or_default().push(hashed);
        }
        Self { fields: primary_key(schema).cloned().collect(), parts, all, by_partition }
    }

    pub(super) fn contains(&self, key: &Tuple) -> bool {
        self.all.contains(key)
    }

    /// The hashes of all keys, if each has one.
    pub(super) fn bucket_hashes(&self) -> Option<HashSet<BucketHash>> {
        self.by_partition.values().flatten().map(|key| key.hash).collect()
    }

    /// True for the keys that may be in `bucket`, or for all, and for other combinations of their values.
    pub(super) fn predicate(&self, bucket: Option<&Bucket>) -> Predicate {
        let keys = match bucket {
            Some(bucket) => self.in_bucket(bucket),
            None => self.all.iter().collect(),
        };
        let mut tests = Vec::with_capacity(self.fields.len());
        for (position, field) in self.fields.iter().enumerate() {
            tests.push(is_among(field, keys.iter().map(|key| &key[position])));
        }
        Predicate::And(tests)
    }

    fn in_bucket(&self, bucket: &Bucket) -> Vec<&Tuple> {
        let partition = self.parts.of_partition(&bucket.partition);
        let Some(keys) = self.by_partition.get(&partition) else { return Vec::new() };
        let may_be_here = |key: &&HashedKey| match (key.hash, bucket.total_buckets) {
            (Some(hash), Some(total_buckets)) => hash.bucket(total_buckets) == bucket.number,
            _ => true,
        };
        keys.iter().filter(may_be_here).map(|key| &key.values).collect()
    }
}

pub(super) fn project(tuple: &Tuple, positions: &[usize]) -> Tuple {
    positions.iter().map(|&position| tuple[position].clone()).collect()
}

/// A cast that rounds would find the row of another key.
fn cast_exactly(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let from = array.data_type();
    if from == to {
        return Ok(array.clone());
    }
    let options = CastOptions { safe: false, ..CastOptions::default() };
    let converted = cast_with_options(array, to, &options).map_err(Error::invalid)?;
    let restored = cast_with_options(&converted, from, &options).map_err(Error::invalid)?;
    if *restored != **array {
        return Err(Error::invalid(format!("some keys of the type {from} have no exact form as {to}")));
    }
    Ok(converted)
}
