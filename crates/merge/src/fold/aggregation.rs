//! The `aggregation` engine: every column has a function, and every record goes through it.

use std::collections::HashMap;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::Schema;

use super::{Outcome, fold_columns, keys};
use crate::functions::{Action, Choice, ColumnFunction};
use crate::options::Options;
use crate::{Record, Result, RowKind};

#[derive(Debug)]
pub(crate) struct Aggregation {
    functions: HashMap<String, ColumnFunction>,
    delete_removes_row: bool,
}

impl Aggregation {
    pub(crate) fn new(
        options: &Options,
        columns: &Schema,
        primary_keys: &[String],
        sequence_fields: &[String],
    ) -> Result<Self> {
        let mut functions = HashMap::new();
        for column in columns.fields().iter().map(|field| field.name()) {
            let function = if primary_keys.contains(column) {
                Choice::Key.into()
            } else if sequence_fields.contains(column) {
                ColumnFunction::new("last_value", options, column)?
            } else {
                let name = ColumnFunction::configured_name(options, column).unwrap_or("last_non_null_value");
                ColumnFunction::new(name, options, column)?
            };
            functions.insert(column.clone(), function);
        }
        Ok(Self { functions, delete_removes_row: options.flag("aggregation.remove-record-on-delete")? })
    }

    pub(super) fn fold(
        &self,
        values: &RecordBatch,
        records: &[Record],
    ) -> Result<(Vec<ArrayRef>, Vec<Outcome>)> {
        let actions: Vec<_> = records.iter().map(|record| self.action(record)).collect();
        let columns = fold_columns(values, records, |name| Some((self.functions.get(name)?, &actions[..])))?;
        let outcomes = keys(records).filter_map(<[_]>::last).map(|newest| {
            // Any other retraction leaves a live row, even if nothing was ever added.
            let kind = if self.replaces_row(newest) { newest.kind } else { RowKind::Insert };
            (kind, newest.sequence_number)
        });
        Ok((columns, outcomes.collect()))
    }

    fn replaces_row(&self, record: &Record) -> bool {
        record.is_result || (self.delete_removes_row && record.kind == RowKind::Delete)
    }

    fn action(&self, record: &Record) -> Action {
        if self.replaces_row(record) {
            Action::Replace
        } else if record.kind.is_add() {
            Action::Add
        } else {
            Action::Retract
        }
    }
}
