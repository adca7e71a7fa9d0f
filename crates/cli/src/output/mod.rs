//! Writing batches in each format.

mod cells;
mod destination;
mod lines;

use std::io::Write;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{ArrayRef, GenericByteViewArray, RecordBatch};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{DataType, SchemaRef};
use clap::ValueEnum;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;

pub(crate) use self::destination::Destination;
use crate::failure::{Failure, Result};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    /// Aligned columns, for reading
    Table,
    Csv,
    /// One JSON object for each row
    Jsonl,
    /// An Arrow IPC stream
    Arrow,
    Parquet,
    /// Decode everything, write nothing
    Null,
}

impl Format {
    pub(crate) fn for_path(path: Option<&Path>) -> Self {
        match path
            .and_then(Path::extension)
            .and_then(|extension| extension.to_str())
            .map(str::to_lowercase)
            .as_deref()
        {
            Some("csv") => Self::Csv,
            Some("jsonl" | "ndjson") => Self::Jsonl,
            Some("arrow" | "arrows") => Self::Arrow,
            Some("parquet") => Self::Parquet,
            _ => Self::Table,
        }
    }

    /// Writes all `batches`. Text formats spell out control characters if `is_terminal`.
    pub(crate) fn write(
        self,
        schema: &SchemaRef,
        mut batches: impl Iterator<Item = Result<RecordBatch>>,
        out: &mut (impl Write + Send),
        is_terminal: bool,
    ) -> Result<()> {
        match self {
            Self::Arrow | Self::Parquet if is_terminal => {
                Err(Failure::WrongCall("this format is binary; redirect it or give --output".to_owned()))
            }
            Self::Table => lines::table(schema, batches, out),
            Self::Csv => lines::csv(schema, batches, out, is_terminal),
            Self::Jsonl => lines::json(batches, out),
            Self::Arrow => {
                let mut writer = StreamWriter::try_new(out, schema)?;
                batches
                    .try_for_each(|batch| Ok::<_, Failure>(writer.write(&without_unused_bytes(batch?)?)?))?;
                Ok(writer.finish()?)
            }
            Self::Parquet => {
                let properties =
                    WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
                let mut writer = ArrowWriter::try_new(out, schema.clone(), Some(properties.build()))?;
                batches.try_for_each(|batch| Ok::<_, Failure>(writer.write(&batch?)?))?;
                Ok(writer.close().map(drop)?)
            }
            Self::Null => batches.try_for_each(|batch| batch.map(drop)),
        }
    }
}

/// Views may refer to a whole dictionary, which a stream would otherwise repeat with every batch.
fn without_unused_bytes(batch: RecordBatch) -> Result<RecordBatch> {
    fn trimmed<T: ByteViewType>(views: &GenericByteViewArray<T>) -> Option<ArrayRef> {
        let held: usize = views.data_buffers().iter().map(|buffer| buffer.len()).sum();
        (held > 2 * views.total_buffer_bytes_used()).then(|| std::sync::Arc::new(views.gc()) as _)
    }
    let columns = batch.columns().iter().map(|column| {
        let smaller = match column.data_type() {
            DataType::Utf8View => trimmed(column.as_string_view()),
            DataType::BinaryView => trimmed(column.as_binary_view()),
            _ => None,
        };
        smaller.unwrap_or_else(|| column.clone())
    });
    Ok(if batch.num_columns() == 0 {
        batch
    } else {
        RecordBatch::try_new(batch.schema(), columns.collect())?
    })
}
