//! The formats that write a line for each row: an aligned table, CSV and JSON lines.

use std::io::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StructArray};
use arrow_schema::Schema;

use super::BatchSource;
use super::cells::{CellWriter, Cells};
use crate::failure::Result;
use crate::text::{Grid, printable};

/// A table's columns are as wide as this many first rows need.
const MEASURED_ROWS: usize = 1000;
const TABLE_SEPARATOR: &str = " │ ";

/// Calls `visit` with a writer for each of the batch's columns, and each row's index.
fn for_each_row(
    batch: &RecordBatch,
    mut visit: impl FnMut(&[CellWriter], usize) -> Result<()>,
) -> Result<()> {
    let columns = batch.columns().iter().map(Cells::new).collect::<Result<Vec<_>, _>>()?;
    let writers = columns.iter().map(Cells::writer).collect::<Result<Vec<_>, _>>()?;
    for row in 0..batch.num_rows() {
        visit(&writers, row)?;
    }
    Ok(())
}

/// Holds back the first rows until they have given the columns their widths, and then writes rows as they come.
pub(super) fn write_table(schema: &Schema, batches: BatchSource, out: &mut dyn Write) -> Result<()> {
    let header = schema.fields().iter().map(|field| printable(field.name()).into_owned()).collect();
    let mut first_lines = vec![header];
    let mut grid: Option<Grid> = None;
    for batch in batches {
        for_each_row(&batch?, |columns, row| {
            let cells = table_cells(columns, row)?;
            if let Some(grid) = &grid {
                writeln!(out, "{}", grid.line(&cells, TABLE_SEPARATOR))?;
                return Ok(());
            }
            first_lines.push(cells);
            if first_lines.len() > MEASURED_ROWS {
                grid = Some(start_table(schema, &first_lines, out)?);
            }
            Ok(())
        })?;
    }
    if grid.is_none() {
        start_table(schema, &first_lines, out)?;
    }
    Ok(())
}

/// Writes the header, which is the first of `lines`, and the rows after it. Returns the grid that fits them.
fn start_table(schema: &Schema, lines: &[Vec<String>], out: &mut dyn Write) -> Result<Grid> {
    let grid = Grid::fitting(lines, |column| schema.field(column).data_type().is_numeric());
    writeln!(out, "{}", grid.line(&lines[0], TABLE_SEPARATOR))?;
    writeln!(out, "{}", grid.rule())?;
    for cells in &lines[1..] {
        writeln!(out, "{}", grid.line(cells, TABLE_SEPARATOR))?;
    }
    Ok(grid)
}

fn table_cells(columns: &[CellWriter], row: usize) -> Result<Vec<String>> {
    let mut cells = Vec::with_capacity(columns.len());
    for column in columns {
        if column.is_null(row) {
            cells.push("NULL".to_owned());
        } else {
            let mut text = String::new();
            column.write_text(row, &mut text)?;
            cells.push(printable(&text).into_owned());
        }
    }
    Ok(cells)
}

/// Everything but numbers and booleans is quoted, so a null, which is written as nothing, differs from "".
pub(super) fn write_csv(
    schema: &Schema,
    batches: BatchSource,
    out: &mut dyn Write,
    is_terminal: bool,
) -> Result<()> {
    writeln!(out, "{}", csv_header(schema, is_terminal))?;
    let mut line = String::new();
    for batch in batches {
        for_each_row(&batch?, |columns, row| {
            line.clear();
            for (index, column) in columns.iter().enumerate() {
                if index > 0 {
                    line.push(',');
                }
                append_csv_field(column, row, is_terminal, &mut line)?;
            }
            writeln!(out, "{line}")?;
            Ok(())
        })?;
    }
    Ok(())
}

fn csv_header(schema: &Schema, is_terminal: bool) -> String {
    let mut names = Vec::new();
    for field in schema.fields() {
        let name = field.name();
        let is_word = !name.is_empty() && name.chars().all(|next| next.is_alphanumeric() || next == '_');
        names.push(if is_word { name.clone() } else { csv_quoted(name, is_terminal) });
    }
    names.join(",")
}

fn append_csv_field(column: &CellWriter, row: usize, is_terminal: bool, line: &mut String) -> Result<()> {
    if column.is_null(row) {
        return Ok(());
    }
    let start = line.len();
    column.write_text(row, line)?;
    if !column.is_unquoted() {
        let quoted = csv_quoted(&line[start..], is_terminal);
        line.replace_range(start.., &quoted);
    }
    Ok(())
}

fn csv_quoted(text: &str, is_terminal: bool) -> String {
    let text = if is_terminal { printable(text) } else { text.into() };
    format!("\"{}\"", text.replace('"', "\"\""))
}

pub(super) fn write_json(batches: BatchSource, out: &mut dyn Write) -> Result<()> {
    let mut line = String::new();
    for batch in batches {
        // A row is written as a struct of its columns would be.
        let rows: ArrayRef = Arc::new(StructArray::from(batch?));
        let cells = Cells::new(&rows)?;
        let writer = cells.writer()?;
        for row in 0..rows.len() {
            line.clear();
            writer.write_json(row, &mut line)?;
            writeln!(out, "{line}")?;
        }
    }
    Ok(())
}
