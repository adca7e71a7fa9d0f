//! The `aggregation` engine: every column has a function, and every record goes through it.

use std::collections::HashMap;

use arrow_array::RecordBatch;
use pagehop_base::Result;

use super::{FoldedColumns, Outcome, fold_columns, records_by_key};
use crate::functions::{Action, Choice, ColumnFunction};
use crate::options::MergeOptions;
use crate::rules::{ColumnNames, name_set};
use crate::{Record, RowKind};

#[derive(Debug)]
pub(crate) struct Aggregation {
    /// By the name of the column.
    functions: HashMap<String, ColumnFunction>,
    delete_removes_row: bool,
}

impl Aggregation {
    pub(crate) fn new(
        options: &MergeOptions,
        columns: &ColumnNames,
        sequence_fields: &[String],
    ) -> Result<Self> {
        let sequence_fields = name_set(sequence_fields);
        let mut functions = HashMap::new();
        for &column in &columns.in_order {
            let function = if columns.is_key(column) {
                ColumnFunction::from(Choice::Key)
            } else if sequence_fields.contains(column) {
                ColumnFunction::new("last_value", &options.of_column(column))?
            } else {
                let name = options.aggregate_function(column).unwrap_or("last_non_null_value");
                ColumnFunction::new(name, &options.of_column(column))?
            };
            functions.insert(column.to_owned(), function);
        }
        Ok(Self { functions, delete_removes_row: options.aggregation_removes_on_delete()? })
    }

    pub(super) fn fold(&self, values: &RecordBatch, records: &[Record]) -> Result<FoldedColumns> {
        let actions: Vec<_> = records.iter().map(|record| self.action(record)).collect();
        let columns = fold_columns(values, records, |name| {
            let function = self.functions.get(name)?;
            Some((function, actions.as_slice()))
        })?;
        let outcomes = records_by_key(records).map(|of_key| self.outcome(of_key)).collect();
        Ok(FoldedColumns { columns, outcomes })
    }

    pub(crate) fn function(&self, column: &str) -> Option<&ColumnFunction> {
        self.functions.get(column)
    }

    pub(crate) fn functions(&self) -> impl Iterator<Item = &ColumnFunction> {
        self.functions.values()
    }

    fn outcome(&self, records_of_key: &[Record]) -> Outcome {
        let newest = records_of_key.last().expect("a key has at least one record");
        if self.replaces_row(newest) {
            return Outcome::of(newest);
        }
        // Any other retraction leaves a live row, even if nothing was ever added.
        Outcome { kind: RowKind::Insert, sequence_number: newest.sequence_number }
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
