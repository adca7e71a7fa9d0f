//! `inspect`: how the input is stored.

mod file;
mod hindrances;
mod table;

use std::io::Write;

use pagehop::{Input, StorageOptions};

use crate::failure::Result;
use crate::input::InputArguments;
use crate::text::{Grid, count, printable};

pub(crate) fn inspect(input: &InputArguments, out: &mut dyn Write) -> Result<()> {
    let storage = input.storage(StorageOptions::new())?;
    match input.open(&storage)? {
        Input::File(file) => file::inspect(&file, out),
        Input::Table(table) => table::inspect(&table, out),
    }
}

/// The shape of one list in a report.
struct List {
    header: &'static [&'static str],
    /// So many columns hold text. Those after them hold numbers, and are aligned to the right.
    text_columns: usize,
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
        let grid = Grid::fitting(&lines, |column| column >= self.text_columns);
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
