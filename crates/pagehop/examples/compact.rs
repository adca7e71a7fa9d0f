//! Compacts one bucket of a Paimon table into a new Parquet file outside it.
//!
//! ```sh
//! cargo run --example compact -- TABLE [PARTITION/]BUCKET OUT.parquet
//! ```

use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, absolute};
use std::process::ExitCode;

use pagehop::arrow_array::RecordBatchReader;
use pagehop::{Batches, Retractions, ScanOptions, Strings, Table};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

fn main() -> ExitCode {
    let outcome = match &std::env::args().collect::<Vec<_>>()[..] {
        [_, table, bucket, out] => compact(table, bucket, out.as_ref()),
        _ => Err("usage: compact TABLE [PARTITION/]BUCKET OUT.parquet".into()),
    };
    outcome
        .inspect_err(|error| eprintln!("compact: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn compact(location: &str, bucket: &str, out: &Path) -> Result<(), Box<dyn Error>> {
    let folder = absolute(out)?.parent().map(fs::canonicalize).transpose()?;
    if folder.zip(fs::canonicalize(location).ok()).is_some_and(|(folder, table)| folder.starts_with(table)) {
        return Err("only a commit may add a file to a table; choose a place outside it".into());
    }
    let table = Table::open(location)?;
    let mut files = table.files().wait()?;
    files.retain(|file| format!("{}{}", file.partition(), file.bucket()) == bucket);
    if files.is_empty() {
        return Err(format!("the bucket {bucket:?} has no files").into());
    }
    // With every file of the bucket among the inputs, nothing older is left for a retraction to hide.
    let records = table.compact(&files, Retractions::Drop, &ScanOptions::new().strings(Strings::Utf8))?;
    let rows = write(records, File::create_new(out)?).inspect_err(|_| drop(fs::remove_file(out)))?;
    println!("{} files became {rows} records in {}", files.len(), out.display());
    Ok(())
}

fn write(records: Batches, file: File) -> Result<i64, Box<dyn Error>> {
    let properties =
        WriterProperties::builder().set_compression(Compression::ZSTD(Default::default())).build();
    let mut writer = ArrowWriter::try_new(file, records.schema(), Some(properties))?;
    for batch in records {
        writer.write(&batch?)?;
    }
    Ok(writer.close()?.file_metadata().num_rows())
}
