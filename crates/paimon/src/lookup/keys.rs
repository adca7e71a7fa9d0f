//! The keys that a lookup seeks, and which of them a bucket may hold.

use std::collections::{HashMap, HashSet};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;
use pagehop_base::{Error, Result, Strings};
use pagehop_paimon_format::{BucketFunction, BucketHash, Field, TableSchema, Value, values_of};
use pagehop_predicate::{Domain, Literal, Predicate, col};

use crate::data_file::{Bucket, Tuple};
use crate::query::arrow_field;

/// Distinct primary keys.
pub(super) struct Keys {
    /// The columns of the primary key, partition columns included.
    fields: Vec<Field>,
    all: HashSet<Tuple>,
    /// Which of a partition's columns belong to the key. Under cross-partition updates, not all do.
    partition_columns: Vec<usize>,
    /// By the values of those columns, so that no bucket has to go through the keys of other partitions.
    by_partition: HashMap<Tuple, Vec<HashedKey>>,
}

struct HashedKey {
    values: Tuple,
    /// `None` if the key's bucket cannot be told.
    hash: Option<BucketHash>,
}

impl Keys {
    /// `batch` has a column for each of the key's, by name. Without `use_indexes`, a key may be in any bucket.
    pub(super) fn new(batch: &RecordBatch, schema: &TableSchema, use_indexes: bool) -> Result<Self> {
        if schema.primary_keys.is_empty() {
            return Err(Error::invalid("the table has no primary key to look up"));
        }
        let fields: Vec<_> =
            schema.primary_keys.iter().filter_map(|name| schema.field(name)).cloned().collect();
        let mut columns = Vec::with_capacity(fields.len());
        for field in &fields {
            columns.push(key_column(batch, field).map_err(|error| error.in_column(&field.name))?);
        }
        let all: HashSet<_> = rows_as_tuples(&columns)?.into_iter().collect();

        let position_in_key = |field: &Field| fields.iter().position(|key| key.id == field.id);
        let mut partition_columns = Vec::new();
        let mut partition_positions = Vec::new();
        for (column, field) in schema.partition_fields().into_iter().enumerate() {
            if let Some(position) = position_in_key(field) {
                partition_columns.push(column);
                partition_positions.push(position);
            }
        }
        let function = BucketFunction::of(schema).filter(|_| use_indexes);
        let bucket_key_positions: Option<Vec<_>> =
            schema.bucket_key_fields().into_iter().map(position_in_key).collect();

        let mut by_partition: HashMap<Tuple, Vec<HashedKey>> = HashMap::new();
        for key in &all {
            let hash = match (&function, &bucket_key_positions) {
                (Some(function), Some(positions)) => function.hash(&project(key, positions)),
                _ => None,
            };
            let partition = project(key, &partition_positions);
            by_partition.entry(partition).or_default().push(HashedKey { values: key.clone(), hash });
        }
        Ok(Self { fields, all, partition_columns, by_partition })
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
            let values = keys.iter().filter_map(|key| key[position].as_ref());
            let mut test = col(&field.name).is_in(values.map(|value| literal(value, field)));
            if keys.iter().any(|key| key[position].is_none()) {
                test = test.or(col(&field.name).is_null());
            }
            tests.push(test);
        }
        Predicate::And(tests)
    }

    fn in_bucket(&self, bucket: &Bucket) -> Vec<&Tuple> {
        let partition = project(&bucket.partition, &self.partition_columns);
        let Some(keys) = self.by_partition.get(&partition) else { return Vec::new() };
        let may_be_here = |key: &&HashedKey| match (key.hash, bucket.of) {
            (Some(hash), Some(of)) => hash.bucket(of) == bucket.number,
            _ => true,
        };
        keys.iter().filter(may_be_here).map(|key| &key.values).collect()
    }
}

fn project(tuple: &Tuple, positions: &[usize]) -> Tuple {
    positions.iter().map(|&position| tuple[position].clone()).collect()
}

/// The column of `batch` that holds `field`, in the type of that field.
fn key_column(batch: &RecordBatch, field: &Field) -> Result<ArrayRef> {
    let Some(given) = batch.column_by_name(&field.name) else {
        return Err(Error::invalid("the keys lack this column"));
    };
    cast_exactly(given, arrow_field(field, Strings::Utf8)?.data_type())
}

/// A cast that rounds would find the row of another key.
fn cast_exactly(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let from = array.data_type();
    let options = CastOptions { safe: false, ..CastOptions::default() };
    let converted = cast_with_options(array, to, &options).map_err(Error::invalid)?;
    let restored = cast_with_options(&converted, from, &options).map_err(Error::invalid)?;
    if *restored != **array {
        return Err(Error::invalid(format!("some keys of the type {from} have no exact form as {to}")));
    }
    Ok(converted)
}

pub(super) fn rows_as_tuples(columns: &[ArrayRef]) -> Result<Vec<Tuple>> {
    let row_count = columns.first().map_or(0, |column| column.len());
    let mut tuples = vec![Tuple::new(); row_count];
    for column in columns {
        for (tuple, value) in tuples.iter_mut().zip(values_of(column)?) {
            tuple.push(value);
        }
    }
    Ok(tuples)
}

fn literal(value: &Value, field: &Field) -> Literal {
    match (value, field.ty.domain()) {
        (Value::Boolean(value), _) => Literal::Boolean(*value),
        (Value::Float(value), _) => Literal::Float(*value),
        (Value::Bytes(bytes), _) => Literal::Binary(bytes.clone()),
        (Value::Int(ticks), Domain::Instant { nanos_per_tick }) => {
            Literal::Timestamp(ticks * i128::from(nanos_per_tick))
        }
        (Value::Int(ticks), Domain::TimeOfDay { nanos_per_tick }) => {
            Literal::Time(*ticks as i64 * nanos_per_tick)
        }
        (Value::Int(unscaled), Domain::Exact { scale }) => Literal::decimal(*unscaled, scale),
        (Value::Int(value), _) => Literal::from(*value),
    }
}
