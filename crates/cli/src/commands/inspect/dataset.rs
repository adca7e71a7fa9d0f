//! `inspect` on a dataset: its partitions, united columns and files.

use std::io::Write;

use pagehop::{DatasetFile, DatasetScan};

use super::{List, write_schema};
use crate::failure::Result;
use crate::input::rows_in_files;
use crate::text::{count, printable, size};

const FILES: List = List { header: &["rows", "size", "file"], number_columns: 0..2, max_rows: 20 };

pub(super) fn inspect(scan: &DatasetScan, out: &mut dyn Write) -> Result<()> {
    let files = scan.files();
    let bytes = files.iter().map(DatasetFile::size).fold(0, u64::saturating_add);
    let rows = rows_in_files(scan);
    writeln!(out, "Dataset: {} files, {} rows, {}", count(files.len() as u64), count(rows), size(bytes))?;
    if !scan.partition_keys().is_empty() {
        writeln!(out, "Partitioned by: {}", printable(&scan.partition_keys().join(", ")))?;
    }
    write_schema(&scan.schema(), out)?;

    let file_rows: Vec<Vec<String>> = files.iter().map(file_cells).collect();
    FILES.write(&file_rows, out)?;
    writeln!(out, "\nInspect a single file for its layout, and what keeps it from skipping well.")?;
    Ok(())
}

fn file_cells(file: &DatasetFile) -> Vec<String> {
    let rows = file.row_count().map(count).unwrap_or_default();
    vec![rows, size(file.size()), file.location().to_string()]
}
