//! From the whole columns that a merge has folded to those that a scan returns.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::BooleanBuffer;
use pagehop_base::{Error, Result};
use pagehop_dataset::batch_of;

use crate::query::{BoundQuery, convert};
use crate::read::shapes::FileShape;

pub(crate) struct FoldedOutput {
    bound: Arc<BoundQuery>,
    /// That of the folded values.
    shape: Arc<FileShape>,
    /// For each returned column, where it is among those.
    positions: Vec<usize>,
}

impl FoldedOutput {
    /// Refuses a query that no folded row can answer.
    pub(crate) fn check(bound: &BoundQuery) -> Result<()> {
        if bound.query.row_numbers.is_some() || bound.query.file_names.is_some() {
            return Err(Error::unsupported(
                "a file name or row number for a row that is folded from several records",
            ));
        }
        Ok(())
    }

    pub(crate) fn new(bound: Arc<BoundQuery>, shape: Arc<FileShape>) -> Self {
        let position_by_id: HashMap<_, _> =
            shape.columns.iter().enumerate().map(|(at, field)| (field.id, at)).collect();
        let positions = bound.columns.iter().map(|column| position_by_id[&column.id]).collect();
        Self { bound, shape, positions }
    }

    /// Which of the folded rows pass the conditions that had to wait for them. `None` if there are no such conditions.
    pub(crate) fn passing(&self, values: &RecordBatch) -> Result<Option<BooleanBuffer>> {
        self.shape.after_folding.as_ref().map(|filter| filter.evaluate(values)).transpose()
    }

    pub(crate) fn returned(&self, values: &RecordBatch) -> Result<RecordBatch> {
        batch_of(&self.bound.arrow, self.columns(values)?, values.num_rows())
    }

    /// The returned columns, in which a retraction may have nulls that their schema forbids.
    pub(crate) fn columns(&self, values: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let mut columns = Vec::with_capacity(self.positions.len());
        for (index, &position) in self.positions.iter().enumerate() {
            let from = &self.shape.columns[position].ty;
            let target = self.bound.arrow.field(index).data_type();
            columns.push(convert(values.column(position), from, &self.bound.columns[index], target)?);
        }
        Ok(columns)
    }
}
