//! `inspect`: how the input is stored.

mod dataset;
mod file;
mod hindrances;
mod table;

use std::io::Write;
use std::ops::Range;

use clap::{Args, ValueEnum};
use pagehop::report::TableReport;
use pagehop::{DatasetScan, ParquetFile, ScanOptions, StorageOptions};

use crate::failure::{Failure, Result};
use crate::input::{Input, InputArguments, no_system_table};
use crate::text::{Grid, count, printable, printable_json};

#[derive(Args)]
pub(crate) struct InspectArguments {
    #[command(flatten)]
    input: InputArguments,
    /// How to write the report
    #[arg(long, value_enum, default_value = "table")]
    format: ReportFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum ReportFormat {
    /// Sentences and aligned columns, for reading
    Table,
    /// One JSON object, with exact numbers and nothing left out
    Json,
}

enum Subject {
    File(ParquetFile),
    Table(Box<TableReport>),
    Dataset(DatasetScan),
}

pub(crate) fn inspect(arguments: &InspectArguments, out: &mut dyn Write) -> Result<()> {
    let subject = open(&arguments.input)?;
    let json = match (arguments.format, &subject) {
        (ReportFormat::Table, Subject::File(file)) => return file::inspect(file, out),
        (ReportFormat::Table, Subject::Table(report)) => return table::inspect(report, out),
        (ReportFormat::Table, Subject::Dataset(scan)) => return dataset::inspect(scan, out),
        (ReportFormat::Json, Subject::File(file)) => file::as_json(file)?,
        (ReportFormat::Json, Subject::Table(report)) => table::as_json(report),
        (ReportFormat::Json, Subject::Dataset(scan)) => dataset::as_json(scan),
    };
    writeln!(out, "{}", printable_json(&format!("{json:#}")))?;
    Ok(())
}

fn open(input: &InputArguments) -> Result<Subject> {
    let storage = input.store.storage(StorageOptions::new())?;
    let report = match input.open(&storage, &ScanOptions::new()) {
        Ok(Input::File(file)) => return Ok(Subject::File(file)),
        Ok(Input::Dataset(scan)) => return Ok(Subject::Dataset(scan)),
        Ok(Input::Table(table)) if !table.is_system_table() => table.report().wait()?,
        Ok(_) => return Err(no_system_table("inspect")),
        Err(Failure::Unsupported(refusal)) => match input.report_refused(&storage, &refusal) {
            Some(report) => report,
            None => return Err(Failure::Unsupported(refusal)),
        },
        Err(failure) => return Err(failure),
    };
    Ok(Subject::Table(Box::new(report)))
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
