//! Batches in the shape that data frame libraries work well with.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_cast::cast;
use arrow_schema::{DataType, FieldRef, Fields, Schema, SchemaRef};
use arrow_select::concat::concat_batches;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop::{Error, Result};

use crate::scan::Rows;

/// Beyond so many rows, a library's cost for each batch is lost in the work on its rows.
const MAX_JOINED_ROWS: usize = 8192;
const MAX_JOINED_BYTES: usize = 64 << 20;

/// The same rows with small batches joined. A selective filter leaves many, and each costs a call from Python.
///
/// A batch waits for no more rows than have come before it, so a consumer that stops early has at most
/// doubled the work.
pub(crate) fn joined(rows: Rows, schema: SchemaRef) -> Rows {
    // Joined dictionaries could outgrow the type of their keys.
    if schema.flattened_fields().iter().any(|field| matches!(field.data_type(), DataType::Dictionary(..))) {
        return rows;
    }
    let joiner = Joiner { rows: rows.fuse().boxed(), schema, rows_given: 0 };
    let next = async |mut joiner: Joiner| Ok(joiner.next().await?.map(|batch| (batch, joiner)));
    stream::try_unfold(joiner, next).boxed()
}

struct Joiner {
    rows: Rows,
    schema: SchemaRef,
    rows_given: usize,
}

impl Joiner {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        // Half, so that batches which are nearly full pass without a copy.
        let enough_rows = self.rows_given.clamp(1, MAX_JOINED_ROWS / 2);
        let mut batches = Vec::new();
        let mut rows = 0;
        let mut bytes = 0;
        while rows < enough_rows
            && bytes < MAX_JOINED_BYTES
            && let Some(batch) = self.rows.try_next().await?
        {
            rows += batch.num_rows();
            bytes += batch.get_array_memory_size();
            batches.push(batch);
        }
        self.rows_given = self.rows_given.saturating_add(rows);
        if batches.len() <= 1 {
            return Ok(batches.pop());
        }
        concat_batches(&self.schema, &batches).map(Some).map_err(Error::from_arrow)
    }
}

/// The same schema with plain strings and bytes for views, which many of pyarrow's functions refuse.
pub(crate) fn schema_without_views(schema: &Schema) -> SchemaRef {
    let fields: Fields = schema.fields().iter().map(field_without_views).collect();
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

fn field_without_views(field: &FieldRef) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(type_without_views(field.data_type())))
}

fn type_without_views(data_type: &DataType) -> DataType {
    use DataType::*;
    match data_type {
        Utf8View => Utf8,
        BinaryView => Binary,
        List(element) => List(field_without_views(element)),
        LargeList(element) => LargeList(field_without_views(element)),
        FixedSizeList(element, len) => FixedSizeList(field_without_views(element), *len),
        Map(entries, is_sorted) => Map(field_without_views(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(field_without_views).collect()),
        Dictionary(keys, values) => Dictionary(keys.clone(), Box::new(type_without_views(values))),
        other => other.clone(),
    }
}

/// Columns that already have their type are not copied.
pub(crate) fn cast_batch(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let mut columns = Vec::with_capacity(batch.num_columns());
    for (column, field) in batch.columns().iter().zip(schema.fields()) {
        columns.push(cast(column, field.data_type()).map_err(Error::from_arrow)?);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options).map_err(Error::from_arrow)
}
