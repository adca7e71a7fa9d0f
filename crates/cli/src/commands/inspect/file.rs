//! `inspect` on a file: how each column is stored and indexed.

use std::collections::BTreeSet;
use std::io::Write;
use std::ops::RangeInclusive;

use pagehop::ParquetFile;
use pagehop::report::ColumnLayout;
use serde_json::{Value, json};

use super::hindrances::find_hindrances;
use crate::failure::Result;
use crate::text::{Grid, count, printable, size};

const HEADER: [&str; 10] = [
    "column",
    "type",
    "stored as",
    "size",
    "uncompressed",
    "pages",
    "lookup reads",
    "indexes",
    "codec",
    "encodings",
];
const NUMBER_COLUMNS: RangeInclusive<usize> = 3..=6;

pub(super) fn inspect(file: &ParquetFile, out: &mut dyn Write) -> Result<()> {
    let columns = file.inspect()?;
    let row_groups = file.row_groups().len();
    let rows = count(file.row_count());
    let bytes = bytes_in_columns(&columns);
    writeln!(out, "{rows} rows, {row_groups} row groups, {} leaf columns, {}", columns.len(), size(bytes))?;
    writeln!(out, "Written by {}\n", printable(file.created_by().unwrap_or("an unnamed writer")))?;

    let mut lines = vec![HEADER.map(String::from).to_vec()];
    for column in &columns {
        lines.push(column_cells(column, row_groups));
    }
    let grid = Grid::fitting(&lines, |column| NUMBER_COLUMNS.contains(&column));
    for cells in &lines {
        writeln!(out, "{}", grid.line(cells, "  "))?;
    }

    let hindrances = find_hindrances(&columns, row_groups, file.row_count());
    if hindrances.is_empty() {
        writeln!(out, "\nNothing keeps this file from skipping well.")?;
    } else {
        writeln!(out, "\nWhat keeps this file from skipping well:")?;
    }
    for hindrance in &hindrances {
        writeln!(out, "- {}", printable(hindrance))?;
    }
    Ok(())
}

pub(super) fn as_json(file: &ParquetFile) -> Result<Value> {
    let columns = file.inspect()?;
    let row_groups = file.row_groups().len();
    Ok(json!({
        "kind": "file",
        "rows": file.row_count(),
        "row_groups": row_groups,
        "bytes": bytes_in_columns(&columns),
        "created_by": file.created_by(),
        "columns": Value::from_iter(columns.iter().map(column_json)),
        "hindrances": find_hindrances(&columns, row_groups, file.row_count()),
    }))
}

fn column_json(column: &ColumnLayout) -> Value {
    json!({
        "name": column.column,
        "type": column.data_type.to_string(),
        "physical_type": column.physical_type,
        "bytes": column.bytes,
        "uncompressed_bytes": column.uncompressed_bytes,
        "dictionary_bytes": column.dictionary_bytes,
        "pages": (column.pages > 0).then_some(column.pages),
        "lookup_share": column.lookup_share,
        "offset_indexes": column.offset_indexes,
        "column_indexes": column.column_indexes,
        "bloom_filters": column.bloom_filters,
        "codecs": column.codecs,
        "encodings": column.encodings,
    })
}

fn bytes_in_columns(columns: &[ColumnLayout]) -> u64 {
    columns.iter().map(|column| column.bytes).fold(0, u64::saturating_add)
}

fn column_cells(column: &ColumnLayout, row_groups: usize) -> Vec<String> {
    let pages = if column.pages == 0 { "?".to_owned() } else { count(column.pages) };
    vec![
        printable(&column.column).into_owned(),
        printable(&column.data_type.to_string()).into_owned(),
        column.physical_type.clone(),
        size(column.bytes),
        size(column.uncompressed_bytes),
        pages,
        format!("{:.0}%", (column.lookup_share * 100.0).ceil()),
        describe_indexes(column, row_groups),
        joined(&column.codecs),
        joined(&column.encodings),
    ]
}

/// The kinds of index that the column has, with a count for those that only some row groups have.
fn describe_indexes(column: &ColumnLayout, row_groups: usize) -> String {
    let mut indexes = Vec::new();
    for (name, chunks) in [
        ("offset", column.offset_indexes),
        ("column", column.column_indexes),
        ("bloom", column.bloom_filters),
    ] {
        if chunks == 0 {
            continue;
        }
        if chunks == row_groups {
            indexes.push(name.to_owned());
        } else {
            indexes.push(format!("{name} ({chunks}/{row_groups})"));
        }
    }
    if indexes.is_empty() {
        return "none".to_owned();
    }
    indexes.join(", ")
}

fn joined(names: &BTreeSet<String>) -> String {
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    names.join(", ")
}
