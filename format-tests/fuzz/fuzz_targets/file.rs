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
    let filters = schema.fields().iter().take(6).flat_map(|field| {
        let column = || col(field.name());
        [column().is_null(), column().is_in([1, 5]), column().gt("b")]
    });
    let scans = filters.map(|filter| some.clone().filter(filter));
    for options in scans.chain([some.clone().strings(Strings::Dictionary), some.clone().use_indexes(false)]) {
        drop(file.explain(&options));
        for batch in file.scan(&options).into_iter().flatten().flatten() {
            batch.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
        }
    }
});
