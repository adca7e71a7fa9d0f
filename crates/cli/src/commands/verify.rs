//! `verify`: reads everything, and reports each place where data and metadata disagree.

use std::io::Write;

use pagehop::{
    Batches, DatasetScan, Error, Location, ParquetFile, ScanOptions, Storage, StorageOptions, Table,
};

use crate::failure::{Failure, Result};
use crate::input::{Input, InputArguments, no_system_table, rows_in_files};
use crate::text::count;

/// What verifying found.
#[derive(Default)]
struct Findings {
    rows: u64,
    errors: Vec<Error>,
}

pub(crate) fn verify(input: &InputArguments, out: &mut dyn Write) -> Result<()> {
    let storage = input.store.storage(StorageOptions::new())?;
    let mut findings = match input.open(&storage, &ScanOptions::new())? {
        Input::File(file) => Findings { rows: file.row_count(), errors: file.verify()? },
        Input::Table(table) => verify_table(&table)?,
        Input::Changes(_) | Input::System(_) => return Err(no_system_table("verify")),
        Input::Dataset(scan) => verify_dataset(&scan, &storage),
    };

    // The last error is returned, so that `main` prints it and takes the exit status from it.
    let Some(last_error) = findings.errors.pop() else {
        let rows = count(findings.rows);
        writeln!(out, "ok: {rows} rows agree with their indexes, statistics and checksums")?;
        return Ok(());
    };
    for error in findings.errors {
        Failure::from(error).report();
    }
    Err(last_error.into())
}

/// Verifies the data files and the table's claims about them, then reads the table, which also merges and casts.
fn verify_table(table: &Table) -> Result<Findings> {
    let mut findings = Findings { rows: 0, errors: table.verify()? };
    findings.read_all(table.scan(&ScanOptions::new())?);
    Ok(findings)
}

/// Verifies each file. Preparing the scan has shown that their schemas and partitions fit together.
fn verify_dataset(scan: &DatasetScan, storage: &Storage) -> Findings {
    let mut findings = Findings { rows: rows_in_files(scan), errors: Vec::new() };
    for file in scan.files() {
        findings.verify_file(storage, file.location());
    }
    findings
}

impl Findings {
    /// A file that cannot be opened is one more finding, so that the other files are still verified.
    fn verify_file(&mut self, storage: &Storage, location: &Location) {
        let opened = ParquetFile::open_in(storage, location).wait();
        match opened.and_then(|file| file.verify()) {
            Ok(errors) => self.errors.extend(errors),
            Err(error) => self.errors.push(error),
        }
    }

    /// Counts the rows of a scan, unless there are errors already, which it would only repeat.
    fn read_all(&mut self, mut batches: Batches) {
        while self.errors.is_empty() {
            match batches.next_batch() {
                Ok(Some(batch)) => self.rows += batch.num_rows() as u64,
                Ok(None) => break,
                Err(error) => self.errors.push(error),
            }
        }
    }
}
