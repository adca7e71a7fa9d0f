//! Finding the rows of many primary keys at once.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;
use arrow_select::filter::filter_record_batch;
use futures::StreamExt;
use pagehop_base::{Error, Result, Strings};
use pagehop_dataset::{Batches, Projection, Query, ScanOptions, batch_of, overlapped};
use pagehop_paimon_format::{BucketFunction, BucketHash, Field, TableSchema, Value, values_of};
use pagehop_predicate::{Domain, Literal, Predicate, col};

use crate::Table;
use crate::data_file::{Bucket, Tuple};
use crate::error::{Place, invalid};
use crate::plan::{Part, Plan, Pruner};
use crate::query::{Bound, arrow_field, resolve_paths};
use crate::read::{Reading, failed};

/// The keys that are sought.
struct Keys {
    /// The columns of the primary key, partition columns included.
    fields: Vec<Field>,
    /// Where each partition column is among them, if it is.
    partition: Vec<Option<usize>>,
    hashed: Vec<(Tuple, Option<BucketHash>)>,
    all: HashSet<Tuple>,
}

impl Table {
    /// The rows whose primary key is among `keys`, which has a column for each of the key's, by name.
    ///
    /// Each key is sought only in its own partition and bucket, and there only in the files and pages that
    /// may hold it. A key that is absent or deleted gives no row, and one that is repeated gives one.
    pub fn lookup(&self, keys: &RecordBatch, options: &ScanOptions) -> Result<Batches> {
        let (asked, budget) = self.bind(options)?;
        let lookup = Arc::new(Lookup::new(keys, asked.clone()).at(&self.0.root)?);
        let everywhere = lookup.bind(None).at(&self.0.root)?;

        Ok(self.start(asked.arrow.clone(), budget, asked.query.limit, move |table, mut context| async move {
            let hashes = lookup.keys.hashed.iter().map(|(_, hash)| *hash).collect();
            let plan =
                Plan::new(&table, &context.files, &Pruner { hashes, ..Pruner::new(&everywhere) }).await?;
            let schemas = Arc::new(plan.schemas);
            let by_bucket = plan.parts.chunk_by(|a, b| bucket_of(a) == bucket_of(b));
            let buckets: Vec<_> = by_bucket.map(<[Part]>::to_vec).collect();
            // Rows are dropped after they are read, so the limit cannot stop any file early.
            context.limit = None;
            let together =
                Reading::new(everywhere, schemas.clone(), context.clone()).begun_together(&buckets);
            let context = context.divided(together);

            let binder = lookup.clone();
            let read_bucket = move |parts: Vec<Part>| match binder.bind(bucket_of(&parts[0])) {
                Ok(bound) => Reading::new(bound, schemas.clone(), context.clone()).rows(parts),
                Err(error) => failed(error),
            };
            let rows = overlapped(buckets.into_iter().map(read_bucket), together);
            Ok(rows.map(move |batch| lookup.keep_sought(&batch?)).boxed())
        }))
    }
}

fn bucket_of(part: &Part) -> Option<&Bucket> {
    part.files().next().map(|file| &*file.bucket)
}

/// Some keys, and the scan that finds their rows.
struct Lookup {
    keys: Keys,
    /// What the caller has asked for.
    asked: Arc<Bound>,
    /// The same with the key's columns after the others, to tell the keys sought from other mixes of their values.
    query: Query,
}

impl Lookup {
    fn new(keys: &RecordBatch, asked: Arc<Bound>) -> Result<Self> {
        let keys = Keys::new(keys, &asked.schema)?;
        let mut paths = resolve_paths(&asked.schema, asked.query.columns.as_ref())?;
        paths.extend(asked.schema.primary_keys.iter().map(col));
        let query = Query { columns: Some(Projection::Paths(paths)), limit: None, ..asked.query.clone() };
        Ok(Self { keys, asked, query })
    }

    /// The scan for the keys that may be in `bucket`, or for all.
    fn bind(&self, bucket: Option<&Bucket>) -> Result<Arc<Bound>> {
        let mut filter = self.keys.predicate(bucket);
        if let Some(given) = &self.query.filter {
            filter = filter.and(given.clone());
        }
        Bound::new(&self.asked.schema, &Query { filter: Some(filter), ..self.query.clone() }).map(Arc::new)
    }

    /// The rows that have one of the keys, without the key's columns that were added.
    fn keep_sought(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let added = self.asked.columns.len()..self.asked.columns.len() + self.keys.fields.len();
        let keys = tuples(&batch.columns()[added.clone()])?;
        let is_sought: BooleanArray = keys.iter().map(|key| Some(self.keys.all.contains(key))).collect();
        let found = filter_record_batch(batch, &is_sought).map_err(Error::from_arrow)?;
        let columns = [&found.columns()[..added.start], &found.columns()[added.end..]].concat();
        batch_of(&self.asked.arrow, columns, found.num_rows())
    }
}

impl Keys {
    fn new(batch: &RecordBatch, schema: &TableSchema) -> Result<Self> {
        if schema.primary_keys.is_empty() {
            return Err(invalid("the table has no primary key to look up"));
        }
        let fields: Vec<_> =
            schema.primary_keys.iter().filter_map(|name| schema.field(name)).cloned().collect();
        let column = |field: &Field| {
            let given =
                batch.column_by_name(&field.name).ok_or_else(|| invalid("the keys lack this column"))?;
            cast_exactly(given, arrow_field(field, Strings::Utf8)?.data_type())
        };
        let columns = fields.iter().map(|field| column(field).map_err(|error| error.in_column(&field.name)));
        let all: HashSet<_> = tuples(&columns.collect::<Result<Vec<_>>>()?)?.into_iter().collect();

        let place_of = |field: &&Field| fields.iter().position(|key| key.id == field.id);
        let in_bucket_key: Option<Vec<_>> = schema.bucket_key_fields().iter().map(place_of).collect();
        let function = BucketFunction::of(schema).zip(in_bucket_key);
        let hash = |key: &Tuple| {
            let (function, places) = function.as_ref()?;
            function.hash(&places.iter().map(|&place| key[place].clone()).collect::<Vec<_>>())
        };
        let hashed = all.iter().map(|key| (key.clone(), hash(key))).collect();
        Ok(Self { partition: schema.partition_fields().iter().map(place_of).collect(), fields, hashed, all })
    }

    /// True for the keys that may be in `bucket`, or for all, and for other mixes of their values.
    fn predicate(&self, bucket: Option<&Bucket>) -> Predicate {
        let belongs = |(key, hash): &&(Tuple, Option<BucketHash>)| {
            bucket.is_none_or(|bucket| {
                let mut partition = self.partition.iter().zip(&bucket.partition);
                partition.all(|(place, value)| place.is_none_or(|place| key[place] == *value))
                    && hash.zip(bucket.of).is_none_or(|(hash, of)| hash.bucket(of) == bucket.number)
            })
        };
        let keys: Vec<_> = self.hashed.iter().filter(belongs).map(|(key, _)| key).collect();
        let tests = self.fields.iter().enumerate().map(|(place, field)| {
            let listed = col(&field.name)
                .is_in(keys.iter().filter_map(|key| Some(literal(key[place].as_ref()?, field))));
            if keys.iter().any(|key| key[place].is_none()) {
                listed.or(col(&field.name).is_null())
            } else {
                listed
            }
        });
        Predicate::And(tests.collect())
    }
}

/// A cast that rounds would find the row of another key.
fn cast_exactly(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let cast = |array, to| {
        cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() }).map_err(invalid)
    };
    let converted = cast(array, to)?;
    match *cast(&converted, array.data_type())? == **array {
        true => Ok(converted),
        false => {
            Err(invalid(format!("some keys of the type {} have no exact form as {to}", array.data_type())))
        }
    }
}

fn tuples(columns: &[ArrayRef]) -> Result<Vec<Tuple>> {
    let mut tuples = vec![Vec::new(); columns.first().map_or(0, |column| column.len())];
    for column in columns {
        tuples.iter_mut().zip(values_of(column).lift()?).for_each(|(tuple, value)| tuple.push(value));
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
