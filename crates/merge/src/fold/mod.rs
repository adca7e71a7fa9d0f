//! Folds the records of each key into one row.
//!
//! An engine first decides what each record does to the row, which gives one list of [`Action`]s
//! for each set of columns that behave alike. Each column then applies its list with its function.

mod aggregation;
mod partial_update;

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow_schema::{Fields, Schema, SchemaRef};
use arrow_select::filter::filter_record_batch;
use pagehop_base::{Error, Result};

pub(crate) use self::aggregation::Aggregation;
pub(crate) use self::partial_update::PartialUpdate;
use crate::error::within_column;
use crate::functions::{Action, ColumnFunction};
use crate::rules::Engine;
use crate::{Record, RowKind};

/// One row for each key, in the order of the records.
#[derive(Clone, Debug)]
pub struct Folded {
    /// The merged values.
    pub values: RecordBatch,
    /// The kind of each row. A retraction means that the key has no live row.
    pub kinds: Vec<RowKind>,
    /// The sequence number of each row.
    pub sequence_numbers: Vec<i64>,
}

impl Folded {
    /// The same without the keys that have no live row.
    pub fn without_retractions(mut self) -> Result<Self> {
        if self.kinds.iter().all(|kind| kind.is_add()) {
            return Ok(self);
        }
        let is_add = BooleanArray::from_iter(self.kinds.iter().map(|kind| Some(kind.is_add())));
        let mut keeps = is_add.values().iter();
        self.sequence_numbers.retain(|_| keeps.next() == Some(true));
        self.kinds.retain(|kind| kind.is_add());
        self.values = filter_record_batch(&self.values, &is_add).map_err(Error::from_arrow)?;
        Ok(self)
    }
}

/// What a key's result has besides its values.
struct Outcome {
    kind: RowKind,
    sequence_number: i64,
}

impl Outcome {
    /// The outcome of a key whose result is `record` as it stands.
    fn of(record: &Record) -> Self {
        Self { kind: record.kind, sequence_number: record.sequence_number }
    }
}

/// What an engine makes of some keys. Each column has one value for each outcome.
struct FoldedColumns {
    columns: Vec<ArrayRef>,
    outcomes: Vec<Outcome>,
}

pub(crate) fn fold(engine: &Engine, values: &RecordBatch, records: &[Record]) -> Result<Folded> {
    check_records(values, records)?;
    let FoldedColumns { columns, outcomes } = match engine {
        Engine::PartialUpdate(Ok(engine)) => engine.fold(values, records)?,
        Engine::PartialUpdate(Err(bad_options)) => return Err(bad_options.to_error()),
        Engine::Aggregation(engine) => engine.fold(values, records)?,
        // The merger has already picked the one record of each key.
        Engine::Deduplicate | Engine::FirstRow => FoldedColumns {
            columns: values.columns().to_vec(),
            outcomes: records.iter().map(Outcome::of).collect(),
        },
    };
    Ok(Folded {
        values: batch_of(all_nullable(values.schema_ref()), columns, outcomes.len())?,
        kinds: outcomes.iter().map(|outcome| outcome.kind).collect(),
        sequence_numbers: outcomes.iter().map(|outcome| outcome.sequence_number).collect(),
    })
}

/// A batch that may have rows and yet no columns.
pub(crate) fn batch_of(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema, columns, &options).map_err(Error::from_arrow)
}

/// A fold leaves a null where no record had a value, whatever the column declares.
fn all_nullable(schema: &Schema) -> SchemaRef {
    let fields: Fields =
        schema.fields().iter().map(|field| field.as_ref().clone().with_nullable(true)).collect();
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

fn check_records(values: &RecordBatch, records: &[Record]) -> Result<()> {
    if values.num_rows() != records.len() {
        return Err(Error::corrupt(format!(
            "{} rows of values for {} records",
            values.num_rows(),
            records.len()
        )));
    }
    if records.first().is_some_and(|first| !first.starts_key) {
        return Err(Error::corrupt("the records to fold begin in the middle of a key"));
    }
    Ok(())
}

/// The records of each key.
fn records_by_key(records: &[Record]) -> impl Iterator<Item = &[Record]> {
    records.chunk_by(|_, next| !next.starts_key)
}

/// Folds each column by the function and the actions that `plan` has for its name.
fn fold_columns<'a>(
    values: &RecordBatch,
    records: &[Record],
    plan: impl Fn(&str) -> Option<(&'a ColumnFunction, &'a [Action])>,
) -> Result<Vec<ArrayRef>> {
    let mut folded = Vec::with_capacity(values.num_columns());
    for (field, column) in values.schema_ref().fields().iter().zip(values.columns()) {
        let result = match plan(field.name()) {
            Some((function, actions)) => function.fold(column, records, actions),
            None => Err(Error::corrupt("the table has no such column")),
        };
        folded.push(result.map_err(|error| within_column(error, field.name()))?);
    }
    Ok(folded)
}
