//! What a commit needs, as JSON.
//!
//! | Key | Meaning |
//! |---|---|
//! | `snapshot` | The snapshot that was compacted, from which a committer looks for conflicts |
//! | `partition`, `bucket`, `total_buckets` | The bucket. Its partition is a serialised `BinaryRow` in hex |
//! | `level` | The level of the promoted and the new files |
//! | `deleted` | The files that go, and their deletion vectors with them |
//! | `promoted` | The files that only move to `level`, and keep their deletion vectors |
//! | `data_files`, `changelog_files` | The new files. Their statistics are in their footers, where Java takes its own from |
//! | `deletion_vectors` | For a file that stays, its whole new vector in Roaring's portable 64-bit format |
//! | `copied_row_groups` | How many were not decoded. A commit has no use for it |

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use arrow_cast::display::array_value_to_string;
use pagehop::compaction::Compaction;
use pagehop::roaring::RoaringTreemap;
use pagehop::{DataFile, ParquetFile, ScanOptions, Table, col};
use serde_json::{Value, json};

use crate::work::Written;

/// The codes of `-U` and `-D` in `_VALUE_KIND`.
const RETRACTIONS: [i32; 2] = [1, 3];

/// Also writes the deletion vectors into `out`.
pub(crate) fn describe(
    table: &Table,
    compaction: &Compaction,
    written: &Written,
    out: &Path,
) -> Result<Value> {
    let inputs = compaction.inputs();
    let level = compaction.level();
    let stays = |file: &&DataFile| written.promoted.iter().any(|promoted| promoted.name() == file.name());
    let deleted: Vec<_> = inputs.iter().filter(|file| !stays(file)).map(identity).collect();
    let promoted: Vec<_> =
        written.promoted.iter().filter(|file| file.level() != level).map(identity).collect();

    let first_number = inputs.iter().map(|file| *file.sequence_numbers().start()).min().unwrap_or(0);
    let mut describer = Describer { table, level, next_number: first_number };
    let mut data_files = Vec::new();
    for path in &written.data_files {
        data_files.push(describer.new_file(path)?);
    }
    let mut changelog_files = Vec::new();
    for path in &written.changelog_files {
        changelog_files.push(describer.new_file(path)?);
    }
    let mut vectors = Vec::new();
    for (file, rows) in compaction.deletion_vectors() {
        vectors.push(write_vector(file, rows, out)?);
    }

    let bucket = inputs[0].identity();
    Ok(json!({
        "snapshot": table.snapshot_id(),
        "partition": hex(&bucket.partition),
        "bucket": bucket.bucket,
        "total_buckets": bucket.total_buckets,
        "level": level,
        "deleted": deleted,
        "promoted": promoted,
        "data_files": data_files,
        "changelog_files": changelog_files,
        "deletion_vectors": vectors,
        "copied_row_groups": written.copied_row_groups,
    }))
}

fn identity(file: &DataFile) -> Value {
    let identity = file.identity();
    json!({
        "name": identity.name,
        "level": identity.level,
        "extra_files": identity.extra_files,
        "embedded_index": identity.embedded_index.as_deref().map(hex),
        "external_path": identity.external_path,
    })
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn write_vector(file: &DataFile, rows: &RoaringTreemap, out: &Path) -> Result<Value> {
    let name = format!("{}.vector", file.name());
    let mut bytes = Vec::new();
    rows.serialize_into(&mut bytes)?;
    fs::write(out.join(&name), bytes).with_context(|| name.clone())?;
    Ok(json!({ "data_file": file.name(), "name": name, "cardinality": rows.len() }))
}

/// Reads what there is to say from the finished files, since the writer never sees the records that it copies.
struct Describer<'a> {
    table: &'a Table,
    level: i32,
    /// An append table stores no sequence numbers. Its rows are counted on from the first of the inputs.
    next_number: i64,
}

impl Describer<'_> {
    fn new_file(&mut self, path: &Path) -> Result<Value> {
        let file = ParquetFile::open(path)?;
        let rows = file.row_count();
        let mut described = json!({
            "name": path.file_name().map(|name| name.to_string_lossy()),
            "size": fs::metadata(path)?.len(),
            "rows": rows,
            "level": self.level,
            "schema_id": self.table.schema_id(),
            "first_key": [],
            "last_key": [],
            "retractions": 0,
        });
        if self.table.primary_keys().is_empty() {
            described["sequence_numbers"] = json!([self.next_number, self.next_number + rows as i64 - 1]);
            self.next_number += rows as i64;
            return Ok(described);
        }

        let numbers = file.integer_bounds(&col("_SEQUENCE_NUMBER")).context("a new file lacks statistics")?;
        described["sequence_numbers"] = json!([*numbers.start() as i64, *numbers.end() as i64]);
        described["first_key"] = json!(self.key_at(&file, 0)?);
        described["last_key"] = json!(self.key_at(&file, rows - 1)?);
        described["retractions"] = json!(count_retractions(&file)?);
        Ok(described)
    }

    /// Each column as text: a time as in ISO 8601, and bytes in hex.
    fn key_at(&self, file: &ParquetFile, row: u64) -> Result<Vec<String>> {
        let partition_keys = self.table.partition_keys();
        let columns = self.table.primary_keys().iter().filter(|name| !partition_keys.contains(name));
        let options = ScanOptions::new().column_paths(columns.map(col)).rows(Some(row..row + 1));
        let key = file.scan(&options)?.next().context("a new file lacks a row")??;
        key.columns().iter().map(|column| Ok(array_value_to_string(column, 0)?)).collect()
    }
}

fn count_retractions(file: &ParquetFile) -> Result<usize> {
    let options = ScanOptions::new().columns(["_VALUE_KIND"]).filter(col("_VALUE_KIND").is_in(RETRACTIONS));
    file.scan(&options)?.map(|batch| Ok(batch?.num_rows())).sum()
}
