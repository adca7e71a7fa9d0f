//! Writing batches in each format.

mod arrow;
mod cells;
mod delimited;
mod destination;
mod drafts;
mod lines;
mod open;
mod parquet;
mod paths_in_use;
mod signals;
mod spreadsheet;
mod stats;

use std::io::Write;
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use clap::ValueEnum;
use pagehop::report::Annotations;

use self::delimited::Dialect;
pub(crate) use self::destination::{Destination, Outputs, is_stream};
pub(crate) use self::drafts::Draft;
pub(crate) use self::open::OpenOutput;
pub(crate) use self::paths_in_use::PathsInUse;
pub(crate) use self::signals::StopRequest;
pub(crate) use self::stats::{add_stats, stats_as_json};
use crate::failure::{Failure, Result};

/// The batches to write. Reading one may fail.
pub(crate) type BatchSource<'a> = &'a mut dyn Iterator<Item = pagehop::Result<RecordBatch>>;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    /// Aligned columns, for reading
    Table,
    /// Values with commas between them, and text exactly as it is
    Csv,
    /// The same with tabs
    Tsv,
    /// CSV with an apostrophe before text that a spreadsheet would run, or take for a number or date
    Spreadsheet,
    /// One JSON array of all rows
    Json,
    /// One JSON object for each row
    Jsonl,
    /// An Arrow IPC stream
    Arrow,
    /// An Arrow IPC file
    Feather,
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
            "tsv" | "tab" => Self::Tsv,
            "json" => Self::Json,
            "jsonl" | "ndjson" | "jsonlines" | "ldjson" => Self::Jsonl,
            "arrow" | "arrows" => Self::Arrow,
            "feather" | "ftr" | "ipc" => Self::Feather,
            "parquet" | "parq" | "pq" | "pqt" => Self::Parquet,
            _ => Self::Table,
        }
    }

    /// Whether nothing can read it before its end is written.
    pub(crate) fn needs_end(self) -> bool {
        matches!(self, Self::Json | Self::Feather | Self::Parquet)
    }

    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Table | Self::Csv | Self::Tsv | Self::Spreadsheet | Self::Json | Self::Jsonl)
    }

    fn refuse_binary(self, is_terminal: bool) -> Result<()> {
        if is_terminal && matches!(self, Self::Arrow | Self::Feather | Self::Parquet) {
            return Err(Failure::WrongCall("this format is binary; redirect it or give --output".to_owned()));
        }
        Ok(())
    }

    /// Writes all `batches`. Only Parquet keeps the `annotations`. Text formats spell out control characters if
    /// `is_terminal`.
    pub(crate) fn write(
        self,
        schema: &SchemaRef,
        annotations: &Annotations,
        batches: BatchSource,
        out: &mut (dyn Write + Send),
        is_terminal: bool,
    ) -> Result<()> {
        self.refuse_binary(is_terminal)?;
        match self {
            Self::Table => lines::write_table(schema, batches, out),
            Self::Csv => delimited::write(Dialect::Csv, schema, batches, out, is_terminal),
            Self::Tsv => delimited::write(Dialect::Tsv, schema, batches, out, is_terminal),
            Self::Spreadsheet => delimited::write(Dialect::Spreadsheet, schema, batches, out, is_terminal),
            Self::Json => lines::write_json_array(batches, out),
            Self::Jsonl => lines::write_json_lines(batches, out),
            Self::Arrow => arrow::write_stream(schema, batches, out),
            Self::Feather => arrow::write_file(schema, batches, out),
            Self::Parquet => parquet::write(schema, annotations, batches, out),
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
