//! `$files`.

use std::cell::OnceCell;
use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_paimon_format::{BinaryRow, Field, ManifestEntry, TableSchema};
use pagehop_predicate::Key;

use super::definition::ColumnType::{BigInt, Int, Text, Texts, Timestamp};
use super::definition::{Cell, Column, Definition, Source, once_read};
use super::spelling::{key_text, partition_text, values_of};
use super::statistics::SpelledStatistics;
use crate::data_file::{Bucket, POSTPONED, StoredFile};
use crate::query::schema_of;
use crate::report::list_all;
use crate::state::State;

/// The extensions that follow that of a text format.
const COMPRESSION_EXTENSIONS: [&str; 6] = ["gz", "bz2", "deflate", "snappy", "lz4", "zst"];

pub(super) static FILES: Definition<File> = Definition {
    name: "files",
    columns: &[
        Column::nullable("partition", Text, |row| Ok(row.partition.as_ref().into())),
        Column::required("bucket", Int, |row| Ok(row.entry.bucket.into())),
        Column::required("file_path", Text, |row| Ok(row.stored.location().to_string().into())),
        Column::required("file_format", Text, |row| Ok(format_of(&row.entry.name).into())),
        Column::required("schema_id", BigInt, |row| Ok(row.entry.schema_id.into())),
        Column::required("level", Int, |row| Ok(row.entry.level.into())),
        Column::required("record_count", BigInt, |row| Ok(row.entry.row_count.into())),
        Column::required("file_size_in_bytes", BigInt, |row| Ok(row.entry.size.into())),
        Column::nullable("min_key", Text, |row| row.key(&row.entry.min_key)),
        Column::nullable("max_key", Text, |row| row.key(&row.entry.max_key)),
        Column::required("null_value_counts", Text, |row| Ok(row.statistics()?.null_counts.as_str().into())),
        Column::required("min_value_stats", Text, |row| Ok(row.statistics()?.least.as_str().into())),
        Column::required("max_value_stats", Text, |row| Ok(row.statistics()?.greatest.as_str().into())),
        Column::nullable("min_sequence_number", BigInt, |row| Ok(row.entry.min_sequence.into())),
        Column::nullable("max_sequence_number", BigInt, |row| Ok(row.entry.max_sequence.into())),
        Column::nullable("creation_time", Timestamp, |row| Ok(row.entry.creation_millis.into())),
        Column::nullable("deleteRowCount", BigInt, |row| Ok(row.entry.retract_count.into())),
        Column::nullable("file_source", Text, |row| Ok(row.entry.source.map(source_name).into())),
        Column::nullable("first_row_id", BigInt, |row| Ok(row.entry.first_row_id.into())),
        Column::nullable("write_cols", Texts, |row| {
            Ok(row.entry.write_columns.clone().map(Cell::Texts).into())
        }),
    ],
    records: |source| once_read(files(source)),
};

pub(super) struct File {
    partition: Arc<str>,
    stored: Arc<StoredFile>,
    entry: Box<ManifestEntry>,
    /// The schema that it was written in.
    file_schema: Arc<TableSchema>,
    table_schema: Arc<TableSchema>,
    statistics: OnceCell<SpelledStatistics>,
}

async fn files(source: Arc<Source>) -> Result<Vec<File>> {
    let table = &source.table;
    let listing = list_all(table, &source.files).await?;
    let mut files = Vec::new();
    for candidates in listing.buckets {
        let Some(first) = candidates.first() else { continue };
        let bucket = &first.file.bucket;
        let partition: Arc<str> = partition_text(&table.schema, &bucket.partition).into();
        if is_postponed(table, bucket)
            || !source.may_want("partition", &Key::Bytes(partition.as_bytes().to_vec()))
            || !source.may_want("bucket", &Key::int(bucket.number))
        {
            continue;
        }
        for candidate in candidates {
            files.push(File {
                partition: partition.clone(),
                file_schema: schema_of(&listing.schemas, candidate.file.schema_id)?.clone(),
                table_schema: table.schema.clone(),
                stored: candidate.file,
                entry: candidate.entry.expect("the listing has kept its entries"),
                statistics: OnceCell::new(),
            });
        }
    }
    Ok(files)
}

/// Whether its files wait for a bucket to be chosen. Java shows those only in `$buckets`.
pub(super) fn is_postponed(table: &State, bucket: &Bucket) -> bool {
    bucket.number == POSTPONED && table.schema.options().postpones_buckets()
}

impl File {
    fn key(&self, row: &BinaryRow) -> Result<Cell> {
        if row.arity() == 0 {
            return Ok(Cell::Null);
        }
        let fields = self.sort_fields();
        let values = values_of(row, &fields).map_err(|error| self.locate(error))?;
        Ok(key_text(&fields, &values).into())
    }

    /// The columns that the manifest has the first and last values of.
    fn sort_fields(&self) -> Vec<&Field> {
        let schema = &self.file_schema;
        match schema.raw_options().get("clustering.columns") {
            Some(names) if schema.options().overrides_key_order && self.entry.level > 0 => {
                names.split(',').filter_map(|name| schema.field(name.trim())).collect()
            }
            _ => schema.key_fields(),
        }
    }

    fn statistics(&self) -> Result<&SpelledStatistics> {
        if let Some(known) = self.statistics.get() {
            return Ok(known);
        }
        let spelled = SpelledStatistics::new(&self.entry, &self.file_schema, &self.table_schema);
        let spelled = spelled.map_err(|error| self.locate(error))?;
        Ok(self.statistics.get_or_init(|| spelled))
    }

    fn locate(&self, error: Error) -> Error {
        error.within(format_args!("the manifest's entry for {}", self.entry.name))
    }
}

/// Empty if the name has no extension.
fn format_of(name: &str) -> &str {
    let Some((stem, extension)) = name.rsplit_once('.') else { return "" };
    match stem.rsplit_once('.') {
        Some((_, format)) if COMPRESSION_EXTENSIONS.contains(&extension) => format,
        _ => extension,
    }
}

fn source_name(code: i8) -> String {
    match code {
        0 => "APPEND".to_owned(),
        1 => "COMPACT".to_owned(),
        other => other.to_string(),
    }
}
