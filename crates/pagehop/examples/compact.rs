//! Compacts one bucket of a Paimon table into a new Parquet file outside it.
//!
//! ```sh
//! cargo run --example compact -- TABLE [PARTITION/]BUCKET OUT.parquet
//! ```

use std::error::Error;
use std::fs::{self, File};
use std::io;
use std::path::{self, Path};
use std::process::ExitCode;

use pagehop::arrow_array::RecordBatchReader;
use pagehop::{Batches, Retractions, ScanOptions, Strings, Table};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [table, bucket, out] = arguments.as_slice() else {
        eprintln!("compact: usage: compact TABLE [PARTITION/]BUCKET OUT.parquet");
        return ExitCode::FAILURE;
    };
    if let Err(error) = compact(table, bucket, Path::new(out)) {
        eprintln!("compact: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn compact(location: &str, bucket: &str, out: &Path) -> Result<(), Box<dyn Error>> {
    if is_within_table(out, location)? {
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
    match write(records, File::create_new(out)?) {
        Ok(rows) => {
            println!("{} files became {rows} records in {}", files.len(), out.display());
            Ok(())
        }
        Err(error) => {
            // Half a file is of no use. The error in writing it matters more than one in removing it.
            let _ = fs::remove_file(out);
            Err(error)
        }
    }
}

fn is_within_table(file: &Path, table: &str) -> io::Result<bool> {
    // A table that is no local path is in an object store.
    let Ok(table) = fs::canonicalize(table) else {
        return Ok(false);
    };
    match path::absolute(file)?.parent() {
        Some(folder) => Ok(fs::canonicalize(folder)?.starts_with(table)),
        None => Ok(false),
    }
}

/// Writes the records as Parquet, and returns how many there were.
fn write(records: Batches, file: File) -> Result<i64, Box<dyn Error>> {
    let compression = Compression::ZSTD(ZstdLevel::default());
    let properties = WriterProperties::builder().set_compression(compression).build();
    let mut writer = ArrowWriter::try_new(file, records.schema(), Some(properties))?;
    for batch in records {
        writer.write(&batch?)?;
    }
    let metadata = writer.close()?;
    Ok(metadata.file_metadata().num_rows())
}
