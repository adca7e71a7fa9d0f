//! Folds the records of each key into one row.
//!
//! An engine first decides what each record does to the row, which gives one list of [`Action`]s
//! for each set of columns that behave alike. Each column then plays its list through its function.

mod aggregation;
mod partial_update;

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{Fields, Schema};

pub(crate) use self::aggregation::Aggregation;
pub(crate) use self::partial_update::PartialUpdate;
use crate::functions::{Action, ColumnFunction};
use crate::rules::Engine;
use crate::{Error, Record, Result, RowKind};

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

/// The kind and the sequence number of a key's result.
type Outcome = (RowKind, i64);

pub(crate) fn fold(engine: &Engine, values: &RecordBatch, records: &[Record]) -> Result<Folded> {
    check_records(values, records)?;
    let (columns, outcomes) = match engine {
        Engine::PartialUpdate(engine) => engine.clone()?.fold(values, records)?,
        Engine::Aggregation(engine) => engine.fold(values, records)?,
        Engine::Deduplicate | Engine::FirstRow => (
            values.columns().to_vec(),
            records.iter().map(|winner| (winner.kind, winner.sequence_number)).collect(),
        ),
    };
    let schema = values.schema_ref();
    let fields: Fields =
        schema.fields().iter().map(|field| field.as_ref().clone().with_nullable(true)).collect();
    let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
    let options = RecordBatchOptions::new().with_row_count(Some(outcomes.len()));
    let (kinds, sequence_numbers) = outcomes.into_iter().unzip();
    Ok(Folded {
        values: RecordBatch::try_new_with_options(schema, columns, &options)?,
        kinds,
        sequence_numbers,
    })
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
fn keys(records: &[Record]) -> impl Iterator<Item = &[Record]> {
    records.chunk_by(|_, next| !next.starts_key)
}

/// Folds each column by the function and the actions that `plan` has for its name.
fn fold_columns<'a>(
    values: &RecordBatch,
    records: &[Record],
    plan: impl Fn(&str) -> Option<(&'a ColumnFunction, &'a [Action])>,
) -> Result<Vec<ArrayRef>> {
    let fold_column = |name: &str, column| {
        let (function, actions) = plan(name).ok_or_else(|| Error::corrupt("the table has no such column"))?;
        function.fold(column, records, actions)
    };
    let columns = values.schema_ref().fields().iter().zip(values.columns());
    columns
        .map(|(field, column)| {
            fold_column(field.name(), column).map_err(|error| error.in_column(field.name()))
        })
        .collect()
}
