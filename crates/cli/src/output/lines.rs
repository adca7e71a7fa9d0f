//! The formats that write a line for each row.

use std::io::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StructArray};
use arrow_schema::Schema;

use super::cells::{CellWriter, Cells};
use crate::failure::Result;
use crate::text::{Grid, printable};

/// A table's columns are as wide as this many first rows need.
const MEASURED_ROWS: usize = 1000;

fn for_each_row(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    mut visit: impl FnMut(&[CellWriter], usize) -> Result<()>,
) -> Result<()> {
    for batch in batches {
        let batch = batch?;
        let columns = batch.columns().iter().map(Cells::new).collect::<Result<Vec<_>, _>>()?;
        let writers = columns.iter().map(Cells::writer).collect::<Result<Vec<_>, _>>()?;
        (0..batch.num_rows()).try_for_each(|row| visit(&writers, row))?;
    }
    Ok(())
}

pub(super) fn table(
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    out: &mut impl Write,
) -> Result<()> {
    const SEPARATOR: &str = " │ ";
    fn start(schema: &Schema, rows: &[Vec<String>], out: &mut impl Write) -> Result<Grid> {
        let grid = Grid::fitting(rows, |column| schema.field(column).data_type().is_numeric());
        writeln!(out, "{}\n{}", grid.line(&rows[0], SEPARATOR), grid.rule())?;
        rows[1..].iter().try_for_each(|row| writeln!(out, "{}", grid.line(row, SEPARATOR)))?;
        Ok(grid)
    }
    let mut first_rows =
        vec![schema.fields().iter().map(|field| printable(field.name()).into_owned()).collect()];
    let mut grid: Option<Grid> = None;
    for_each_row(batches, |columns, row| {
        let cell = |column: &CellWriter| {
            let mut text = String::new();
            if column.is_null(row) {
                Ok("NULL".to_owned())
            } else {
                column.text(row, &mut text).map(|()| printable(&text).into_owned())
            }
        };
        let cells = columns.iter().map(cell).collect::<Result<Vec<_>, _>>()?;
        if let Some(grid) = &grid {
            return Ok(writeln!(out, "{}", grid.line(&cells, SEPARATOR))?);
        }
        first_rows.push(cells);
        grid = (first_rows.len() > MEASURED_ROWS).then(|| start(schema, &first_rows, out)).transpose()?;
        Ok(())
    })?;
    if grid.is_none() { start(schema, &first_rows, out).map(drop) } else { Ok(()) }
}

/// Everything but numbers and booleans is quoted, so a null, which is written as nothing, differs from "".
pub(super) fn csv(
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    out: &mut impl Write,
    is_terminal: bool,
) -> Result<()> {
    let quoted = |text: &str| {
        format!("\"{}\"", if is_terminal { printable(text) } else { text.into() }.replace('"', "\"\""))
    };
    let is_word =
        |name: &str| !name.is_empty() && name.chars().all(|next| next.is_alphanumeric() || next == '_');
    let names = schema
        .fields()
        .iter()
        .map(|field| if is_word(field.name()) { field.name().clone() } else { quoted(field.name()) });
    writeln!(out, "{}", names.collect::<Vec<_>>().join(","))?;
    let mut line = String::new();
    for_each_row(batches, |columns, row| {
        line.clear();
        for (index, column) in columns.iter().enumerate() {
            line.push_str(if index == 0 { "" } else { "," });
            let start = line.len();
            if !column.is_null(row) {
                column.text(row, &mut line)?;
                if !column.is_bare() {
                    line.replace_range(start.., &quoted(&line[start..]));
                }
            }
        }
        Ok(writeln!(out, "{line}")?)
    })
}

pub(super) fn json(batches: impl Iterator<Item = Result<RecordBatch>>, out: &mut impl Write) -> Result<()> {
    let as_one_column = batches.map(|batch| {
        Ok(RecordBatch::try_from_iter([("row", Arc::new(StructArray::from(batch?)) as ArrayRef)])?)
    });
    let mut line = String::new();
    for_each_row(as_one_column, |columns, row| {
        line.clear();
        columns[0].json(row, &mut line)?;
        Ok(writeln!(out, "{line}")?)
    })
}
