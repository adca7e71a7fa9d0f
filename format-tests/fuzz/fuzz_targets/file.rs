//! Any bytes, read as a file in every way, give valid arrays or an error.
#![no_main]

use arrow_array::RecordBatchReader;
use pagehop::{ParquetFile, ScanOptions, Strings, col};

/// A few bytes can soundly describe billions of null rows.
const MAX_ROWS: u64 = 20_000;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(file) = ParquetFile::from_source("input", bytes::Bytes::copy_from_slice(input)) else { return };
    drop(file.inspect());
    if file.row_count() <= MAX_ROWS {
        drop(file.verify());
    }
    let some = ScanOptions::new().rows([1..3, 9..40, 300..MAX_ROWS]).batch_size(17).limit(500);
    let Ok(schema) = file.scan(&some).map(|batches| batches.schema()) else { return };

    let mut scans = Vec::new();
    for field in schema.fields().iter().take(6) {
        let column = || col(field.name());
        for filter in [column().is_null(), column().is_in([1, 5]), column().gt("b")] {
            scans.push(some.clone().filter(filter));
        }
    }
    scans.push(some.clone().strings(Strings::Dictionary));
    scans.push(some.clone().use_indexes(false));
    // So little memory that rows are measured one by one.
    scans.push(some.clone().memory(1000));

    for options in scans {
        drop(file.explain(&options));
        let Ok(batches) = file.scan(&options) else { continue };
        for batch in batches.flatten() {
            for column in batch.columns() {
                column.to_data().validate_full().unwrap();
            }
        }
    }
});
