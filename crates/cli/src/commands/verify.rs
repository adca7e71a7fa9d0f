use std::io::Write;

use pagehop::{Error, Input, ParquetFile, ScanOptions, Storage, StorageOptions, Table};

use crate::failure::{Failure, Result};
use crate::input::InputArguments;
use crate::text::count;

pub(crate) fn verify(input: &InputArguments, out: &mut impl Write) -> Result<()> {
    let (rows, faults) = match input.open()? {
        Input::File(file) => (file.row_count(), file.verify()?),
        Input::Table(table) => verify_table(&table, &input.storage(StorageOptions::new())?)?,
    };
    let mut faults = faults.into_iter().map(Failure::from);
    let Some(last) = faults.next_back() else {
        return Ok(writeln!(
            out,
            "ok: {} rows agree with their indexes, statistics and checksums",
            count(rows)
        )?);
    };
    for fault in faults {
        fault.report();
    }
    Err(last)
}

/// Verifies each data file, then reads the table, which checks deletion vectors and the order of merged keys.
fn verify_table(table: &Table, storage: &Storage) -> Result<(u64, Vec<Error>)> {
    let mut faults = Vec::new();
    // Postponed files are Avro, and any other format is refused by the scan below.
    for file in table.files().wait()?.iter().filter(|file| file.name().ends_with(".parquet")) {
        let found = ParquetFile::open_in(storage, file.location()).wait().and_then(|file| file.verify());
        faults.extend(found.unwrap_or_else(|fault| vec![fault]));
    }
    let mut batches = table.scan(&ScanOptions::new())?;
    if faults.is_empty() {
        faults.extend(std::iter::from_fn(|| batches.next_batch().transpose()).find_map(Result::err));
    }
    Ok((batches.metrics().rows, faults))
}
