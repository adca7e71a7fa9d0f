//! An aligned table, and JSON.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::{ArrayRef, StructArray};
use arrow_schema::Schema;

use super::BatchSource;
use super::cells::{CellWriter, Cells, for_each_row};
use crate::failure::Result;
use crate::text::{Grid, printable};

/// A table's columns are as wide as this many first rows need.
const MEASURED_ROWS: usize = 1000;
const TABLE_SEPARATOR: &str = " │ ";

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

pub(super) fn write_json_lines(batches: BatchSource, out: &mut dyn Write) -> Result<()> {
    for_each_object(batches, |object| writeln!(out, "{object}"))
}

pub(super) fn write_json_array(batches: BatchSource, out: &mut dyn Write) -> Result<()> {
    write!(out, "[")?;
    let mut separator = "";
    for_each_object(batches, |object| {
        write!(out, "{separator}\n{object}")?;
        separator = ",";
        Ok(())
    })?;
    writeln!(out, "\n]")?;
    Ok(())
}

/// Calls `visit` with each row as a JSON object.
fn for_each_object(batches: BatchSource, mut visit: impl FnMut(&str) -> io::Result<()>) -> Result<()> {
    let mut object = String::new();
    for batch in batches {
        // A row is written as a struct of its columns would be.
        let rows: ArrayRef = Arc::new(StructArray::from(batch?));
        let cells = Cells::new(&rows)?;
        let writer = cells.writer()?;
        for row in 0..rows.len() {
            object.clear();
            writer.write_json(row, &mut object)?;
            visit(&object)?;
        }
    }
    Ok(())
}
