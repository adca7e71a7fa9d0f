//! `inspect`: how the input is stored.

mod dataset;
mod file;
mod hindrances;
mod table;

use std::io::Write;
use std::ops::Range;

use arrow_schema::Schema;
use pagehop::{ScanOptions, StorageOptions};

use crate::failure::Result;
use crate::input::{Input, InputArguments, no_system_table};
use crate::text::{Grid, count, printable};

pub(crate) fn inspect(input: &InputArguments, out: &mut dyn Write) -> Result<()> {
    let storage = input.storage(StorageOptions::new())?;
    match input.open(&storage, &ScanOptions::new())? {
        Input::File(file) => file::inspect(&file, out),
        Input::Table(table) => table::inspect(&table, out),
        Input::Changes(_) | Input::System(_) => Err(no_system_table("inspect")),
        Input::Dataset(scan) => dataset::inspect(&scan, out),
    }
}

fn write_schema(schema: &Schema, out: &mut dyn Write) -> Result<()> {
    const COLUMNS: List = List { header: &["column", "type"], number_columns: 0..0, max_rows: usize::MAX };
    let mut rows = Vec::new();
    for field in schema.fields() {
        rows.push(vec![field.name().clone(), field.data_type().to_string()]);
    }
    COLUMNS.write(&rows, out)
}

/// The shape of one list in a report.
struct List {
    header: &'static [&'static str],
    /// The columns that are aligned to the right.
    number_columns: Range<usize>,
    max_rows: usize,
}

impl List {
    /// Writes an empty line, the header and the first rows, and says how many rows are left out.
    fn write(&self, rows: &[Vec<String>], out: &mut dyn Write) -> Result<()> {
        let header: Vec<String> = self.header.iter().map(|&title| title.to_owned()).collect();
        let mut lines = vec![header];
        for row in rows.iter().take(self.max_rows) {
            lines.push(row.iter().map(|cell| printable(cell).into_owned()).collect());
        }
        let grid = Grid::fitting(&lines, |column| self.number_columns.contains(&column));
        writeln!(out)?;
        for cells in &lines {
            writeln!(out, "{}", grid.line(cells, "  ").trim_end())?;
        }
        if rows.len() > self.max_rows {
            writeln!(out, "and {} more", count((rows.len() - self.max_rows) as u64))?;
        }
        Ok(())
    }
}
