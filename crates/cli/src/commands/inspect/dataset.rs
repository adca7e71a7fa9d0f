//! `inspect` on a dataset: its partitions, united columns and files.

use std::io::Write;

use pagehop::{DatasetFile, DatasetScan};
use serde_json::{Value, json};

use super::List;
use crate::failure::Result;
use crate::input::rows_in_files;
use crate::text::{count, printable, size};

const COLUMNS: List = List { header: &["column", "type"], number_columns: 0..0, max_rows: usize::MAX };
const FILES: List = List { header: &["rows", "size", "file"], number_columns: 0..2, max_rows: 20 };

pub(super) fn inspect(scan: &DatasetScan, out: &mut dyn Write) -> Result<()> {
    let files = scan.files();
    let bytes = bytes_in_files(scan);
    let rows = rows_in_files(scan);
    writeln!(out, "Dataset: {} files, {} rows, {}", count(files.len() as u64), count(rows), size(bytes))?;
    if !scan.partition_keys().is_empty() {
        writeln!(out, "Partitioned by: {}", printable(&scan.partition_keys().join(", ")))?;
    }
    let mut columns = Vec::new();
    for field in scan.schema().fields() {
        columns.push(vec![field.name().clone(), field.data_type().to_string()]);
    }
    COLUMNS.write(&columns, out)?;

    let file_rows: Vec<Vec<String>> = files.iter().map(file_cells).collect();
    FILES.write(&file_rows, out)?;
    writeln!(out, "\nInspect a single file for its layout, and what keeps it from skipping well.")?;
    Ok(())
}

pub(super) fn as_json(scan: &DatasetScan) -> Value {
    let mut columns = Vec::new();
    for field in scan.schema().fields() {
        columns.push(json!({"name": field.name(), "type": field.data_type().to_string()}));
    }
    let mut files = Vec::new();
    for file in scan.files() {
        files.push(
            json!({"path": file.location().to_string(), "rows": file.row_count(), "bytes": file.size()}),
        );
    }
    json!({
        "kind": "dataset",
        "rows": rows_in_files(scan),
        "bytes": bytes_in_files(scan),
        "partition_keys": scan.partition_keys(),
        "columns": columns,
        "files": files,
    })
}

fn bytes_in_files(scan: &DatasetScan) -> u64 {
    scan.files().iter().map(DatasetFile::size).fold(0, u64::saturating_add)
}

fn file_cells(file: &DatasetFile) -> Vec<String> {
    let rows = file.row_count().map(count).unwrap_or_default();
    vec![rows, size(file.size()), file.location().to_string()]
}
