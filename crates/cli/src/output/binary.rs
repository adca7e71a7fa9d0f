//! The binary formats: Arrow IPC and Parquet.

use std::io::Write;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{ArrayRef, GenericByteViewArray, RecordBatch};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;

use super::BatchSource;
use crate::failure::Result;

pub(super) fn write_parquet(
    schema: &SchemaRef,
    batches: BatchSource,
    out: &mut (dyn Write + Send),
) -> Result<()> {
    let compression = Compression::ZSTD(ZstdLevel::default());
    let properties = WriterProperties::builder().set_compression(compression).build();
    let mut writer = ArrowWriter::try_new(out, schema.clone(), Some(properties))?;
    for batch in batches {
        writer.write(&batch?)?;
    }
    writer.close()?;
    Ok(())
}

pub(super) fn write_arrow(schema: &SchemaRef, batches: BatchSource, out: &mut dyn Write) -> Result<()> {
    let mut writer = StreamWriter::try_new(out, schema)?;
    for batch in batches {
        writer.write(&without_unused_bytes(batch?)?)?;
    }
    writer.finish()?;
    Ok(())
}

/// Views may refer to a whole dictionary, which a stream would otherwise repeat with every batch.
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
