//! `count`: how many rows a scan gives.

use std::io::Write;

use pagehop::{ParquetFile, ScanOptions};

use crate::arguments::ScanArguments;
use crate::failure::Result;
use crate::input::Input;

pub(crate) fn count(arguments: &ScanArguments, out: &mut dyn Write) -> Result<()> {
    let no_columns: [&str; 0] = [];
    let options = arguments.options()?.columns(no_columns);
    let rows = match arguments.open(&options)? {
        Input::File(file) => count_file(&file, &options)?,
        Input::Table(table) => table.count(&options).wait()?,
        Input::Dataset(scan) => {
            arguments.refuse_output_flags("count")?;
            scan.count().wait()?
        }
    };
    writeln!(out, "{rows}")?;
    Ok(())
}

/// A scan with no columns reads only the pages that its filter needs.
fn count_file(file: &ParquetFile, options: &ScanOptions) -> Result<u64> {
    let mut batches = file.scan(options)?;
    while batches.next_batch()?.is_some() {}
    Ok(batches.metrics().rows)
}
