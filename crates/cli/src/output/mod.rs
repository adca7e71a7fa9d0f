//! Writing batches in each format.

mod binary;
mod cells;
mod destination;
mod lines;
mod paths_in_use;

use std::io::Write;
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use clap::ValueEnum;

pub(crate) use self::destination::Destination;
pub(crate) use self::paths_in_use::PathsInUse;
use crate::failure::{Failure, Result};

/// The batches to write. Reading one may fail.
pub(crate) type BatchSource<'a> = &'a mut dyn Iterator<Item = pagehop::Result<RecordBatch>>;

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
    /// The format that a file's extension stands for.
    pub(crate) fn for_path(path: Option<&Path>) -> Self {
        let extension = path.and_then(Path::extension).unwrap_or_default();
        match extension.to_string_lossy().to_lowercase().as_str() {
            "csv" => Self::Csv,
            "jsonl" | "ndjson" => Self::Jsonl,
            "arrow" | "arrows" => Self::Arrow,
            "parquet" => Self::Parquet,
            _ => Self::Table,
        }
    }

    /// Writes all `batches`. Text formats spell out control characters if `is_terminal`.
    pub(crate) fn write(
        self,
        schema: &SchemaRef,
        batches: BatchSource,
        out: &mut (dyn Write + Send),
        is_terminal: bool,
    ) -> Result<()> {
        if is_terminal && matches!(self, Self::Arrow | Self::Parquet) {
            return Err(Failure::WrongCall("this format is binary; redirect it or give --output".to_owned()));
        }
        match self {
            Self::Table => lines::write_table(schema, batches, out),
            Self::Csv => lines::write_csv(schema, batches, out, is_terminal),
            Self::Jsonl => lines::write_json(batches, out),
            Self::Arrow => binary::write_arrow(schema, batches, out),
            Self::Parquet => binary::write_parquet(schema, batches, out),
            Self::Null => discard(batches),
        }
    }
}

fn discard(batches: BatchSource) -> Result<()> {
    for batch in batches {
        batch?;
    }
    Ok(())
}
