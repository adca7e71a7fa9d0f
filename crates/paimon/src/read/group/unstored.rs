//! The columns of a group that none of its files is read for.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use arrow_schema::DataType;
use futures::{StreamExt, stream};
use pagehop_base::Result;
use pagehop_dataset::{Rows, batch_of};
use pagehop_paimon_format::{Field, Value, repeat};

use super::GroupReader;
use super::wanted::Wanted;
use crate::query::Tracked;

impl GroupReader {
    /// The `wanted` rows in these columns: the partition's values, those that row tracking implies, or nulls.
    pub(super) fn unstored(&self, columns: &[Field], wanted: &Wanted) -> Result<Rows> {
        let schema = self.schema_of(columns)?;
        let reader = self.clone();
        let columns = columns.to_vec();
        let batch = move |positions: Vec<u32>| {
            let mut arrays = Vec::with_capacity(columns.len());
            for (column, field) in columns.iter().zip(schema.fields()) {
                arrays.push(reader.unstored_values(&column.name, field.data_type(), &positions)?);
            }
            batch_of(&schema, arrays, positions.len())
        };
        let positions = stream::iter(wanted.clone().into_positions());
        Ok(positions.chunks(self.reading.context.budget.batch_rows).map(batch).boxed())
    }

    fn unstored_values(&self, name: &str, data_type: &DataType, positions: &[u32]) -> Result<ArrayRef> {
        let table = &self.reading.bound.schema;
        let newest = self.group.file(0);
        let value = match Tracked::named(name, table) {
            Some(Tracked::RowId) => {
                let first = self.group.row_ids().start;
                let ids = positions.iter().map(|&position| first + i64::from(position));
                return Ok(Arc::new(Int64Array::from_iter_values(ids)));
            }
            Some(Tracked::SequenceNumber) => Some(Value::Int((*newest.sequence_numbers.end()).into())),
            None => {
                let number = table.partition_keys.iter().position(|key| key == name);
                number.and_then(|number| newest.bucket.partition[number].clone())
            }
        };
        repeat(value.as_ref(), data_type, positions.len())
    }
}
