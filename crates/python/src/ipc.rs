//! Keys and schemas from Python. They come as Arrow IPC streams, which unlike the C interface can be checked.

use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, Schema, SchemaRef};
use arrow_select::concat::concat_batches;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// `argument` is what an error names.
pub(crate) fn read_schema(argument: &str, stream: &[u8]) -> PyResult<SchemaRef> {
    Ok(read_batch(argument, stream)?.schema())
}

/// All the rows of a stream.
pub(crate) fn read_batch(argument: &str, stream: &[u8]) -> PyResult<RecordBatch> {
    let read = || {
        let reader = StreamReader::try_new(stream, None)?;
        let schema = reader.schema();
        concat_batches(&schema, &reader.collect::<Result<Vec<_>, ArrowError>>()?)
    };
    read().map_err(|error| PyValueError::new_err(format!("{argument}: {error}")))
}

/// A stream without rows.
pub(crate) fn write_schema(schema: &Schema) -> PyResult<Vec<u8>> {
    let stream = StreamWriter::try_new(Vec::new(), schema).and_then(StreamWriter::into_inner);
    stream.map_err(|error| PyValueError::new_err(error.to_string()))
}

/// The metadata of a schema that pyarrow has serialised, in its order and with the keys that repeat.
#[pyfunction]
pub(crate) fn metadata_entries(schema: &[u8]) -> PyResult<Vec<(&str, &str)>> {
    // A marker and a length come before the message.
    let message = arrow_ipc::root_as_message(schema.get(8..).unwrap_or_default());
    let message = message.map_err(|error| PyValueError::new_err(error.to_string()))?;
    let entries =
        message.header_as_schema().and_then(|schema| schema.custom_metadata()).into_iter().flatten();
    Ok(entries.map(|entry| (entry.key().unwrap_or_default(), entry.value().unwrap_or_default())).collect())
}
