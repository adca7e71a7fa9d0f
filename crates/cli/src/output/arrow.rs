//! Arrow IPC, as a stream and as a file.

use std::io::Write;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{ArrayRef, GenericByteViewArray, RecordBatch, RecordBatchOptions};
use arrow_cast::cast;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{DataType, FieldRef, Fields, Schema, SchemaRef};

use super::BatchSource;
use crate::failure::Result;

pub(super) type Stream<'a> = StreamWriter<&'a mut dyn Write>;

pub(super) fn write_stream(schema: &SchemaRef, batches: BatchSource, out: &mut dyn Write) -> Result<()> {
    let mut stream = Stream::try_new(out, schema)?;
    append_to_stream(&mut stream, batches)?;
    stream.finish()?;
    Ok(())
}

pub(super) fn append_to_stream(stream: &mut Stream, batches: BatchSource) -> Result<()> {
    for batch in batches {
        stream.write(&without_unused_bytes(batch?)?)?;
    }
    Ok(())
}

/// A file may have only one dictionary for a column, and a scan's change as it goes, so their values are written.
pub(super) fn write_file(schema: &SchemaRef, batches: BatchSource, out: &mut dyn Write) -> Result<()> {
    let fields: Fields = schema.fields().iter().map(without_dictionaries).collect();
    let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
    let mut writer = FileWriter::try_new(out, &schema)?;
    for batch in batches {
        let batch = batch?;
        let mut columns = Vec::new();
        for (column, field) in batch.columns().iter().zip(schema.fields()) {
            columns.push(cast(column, field.data_type())?);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        let plain = RecordBatch::try_new_with_options(schema.clone(), columns, &options)?;
        writer.write(&without_unused_bytes(plain)?)?;
    }
    writer.finish()?;
    Ok(())
}

fn without_dictionaries(field: &FieldRef) -> FieldRef {
    use DataType::*;
    let data_type = match field.data_type() {
        Dictionary(_, values) => values.as_ref().clone(),
        Struct(fields) => Struct(fields.iter().map(without_dictionaries).collect()),
        List(element) => List(without_dictionaries(element)),
        LargeList(element) => LargeList(without_dictionaries(element)),
        ListView(element) => ListView(without_dictionaries(element)),
        LargeListView(element) => LargeListView(without_dictionaries(element)),
        FixedSizeList(element, len) => FixedSizeList(without_dictionaries(element), *len),
        Map(entries, is_sorted) => Map(without_dictionaries(entries), *is_sorted),
        _ => return field.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// Views may refer to a whole dictionary, which the output would otherwise repeat with every batch.
fn without_unused_bytes(batch: RecordBatch) -> Result<RecordBatch> {
    if batch.num_columns() == 0 {
        return Ok(batch);
    }
    let mut columns: Vec<ArrayRef> = Vec::new();
    for column in batch.columns() {
        columns.push(match column.data_type() {
            DataType::Utf8View => Arc::new(compacted(column.as_string_view())),
            DataType::BinaryView => Arc::new(compacted(column.as_binary_view())),
            _ => column.clone(),
        });
    }
    Ok(RecordBatch::try_new(batch.schema(), columns)?)
}

/// Copies the values to new buffers if they use less than half of theirs.
fn compacted<T: ByteViewType>(views: &GenericByteViewArray<T>) -> GenericByteViewArray<T> {
    let bytes_held: usize = views.data_buffers().iter().map(|buffer| buffer.len()).sum();
    if bytes_held > 2 * views.total_buffer_bytes_used() { views.gc() } else { views.clone() }
}
