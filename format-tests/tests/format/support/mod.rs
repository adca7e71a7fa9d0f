//! Making files, and watching what is read of them.
#![allow(dead_code, reason = "two test binaries share this, and each uses a part")]

pub(crate) mod craft;
pub(crate) mod oracle;
pub(crate) mod random;
pub(crate) mod recording;
pub(crate) mod server;
pub(crate) mod store;
pub(crate) mod thrift;

use std::fmt::Display;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int32Array, Int64Array, RecordBatch, RecordBatchReader, StringArray};
use arrow_cast::display::array_value_to_string;
use arrow_schema::DataType;
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use pagehop::{Batches, Metrics, ParquetFile, Result, ScanOptions};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use tempfile::NamedTempFile;

/// Settings for pages of exactly `rows` rows.
pub(crate) fn pages_of(rows: usize) -> WriterPropertiesBuilder {
    WriterProperties::builder().set_write_batch_size(rows).set_data_page_row_count_limit(rows)
}

pub(crate) fn write(batch: &RecordBatch, properties: WriterPropertiesBuilder) -> Bytes {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap().into()
}

/// A batch of nullable columns, after an `id` that is each row's position.
pub(crate) fn with_ids<const N: usize>(rows: usize, columns: [(&str, ArrayRef); N]) -> RecordBatch {
    let mut all = vec![("id", int64_column(rows, |row| row), true)];
    for (name, array) in columns {
        all.push((name, array, true));
    }
    RecordBatch::try_from_iter_with_nullable(all).unwrap()
}

pub(crate) fn int32_column(rows: usize, value_of_row: impl Fn(i32) -> i32) -> ArrayRef {
    Arc::new(Int32Array::from_iter_values((0..rows as i32).map(value_of_row)))
}

pub(crate) fn int64_column(rows: usize, value_of_row: impl Fn(i64) -> i64) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values((0..rows as i64).map(value_of_row)))
}

/// `id`, a `code` that is the same in every 1,000th row, a `needle` that is in no order, and `text` of 32 random letters.
pub(crate) fn bulky(rows: usize, seed: u64) -> RecordBatch {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut random_text = || (0..32).map(|_| random.alphabetic()).collect::<String>();
    let text: ArrayRef = Arc::new(StringArray::from_iter_values((0..rows).map(|_| random_text())));
    let code = int64_column(rows, |row| row % 1000);
    let needle = int64_column(rows, |row| row * 7919 % 1_000_003);
    with_ids(rows, [("code", code), ("needle", needle), ("text", text)])
}

pub(crate) fn open(file: &Bytes) -> ParquetFile {
    ParquetFile::from_source("test.parquet", file.clone()).unwrap()
}

/// A local file that is old enough to be cached.
pub(crate) fn on_disk(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file.as_file().set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    file
}

pub(crate) fn matching(sql: &str) -> ScanOptions {
    ScanOptions::new().filter(sql.parse().unwrap())
}

/// The batches that are left, or the error that ends them.
pub(crate) fn collect_batches(scan: &mut Batches) -> Result<Vec<RecordBatch>> {
    let mut batches = Vec::new();
    while let Some(batch) = scan.next_batch()? {
        batches.push(batch);
    }
    Ok(batches)
}

/// All rows in one batch. Every batch is kept alive until the end, and validated.
pub(crate) fn try_scan(file: &ParquetFile, options: &ScanOptions) -> Result<(RecordBatch, Metrics)> {
    let mut scan = file.scan(options)?;
    let batches = collect_batches(&mut scan)?;
    for column in batches.iter().flat_map(RecordBatch::columns) {
        column.to_data().validate_full().unwrap();
    }
    let rows = concat_batches(&scan.schema(), &batches).unwrap();
    Ok((rows, scan.metrics()))
}

pub(crate) fn scan(file: &Bytes, options: &ScanOptions) -> (RecordBatch, Metrics) {
    try_scan(&open(file), options).unwrap()
}

/// The type of `v`, and its values as text.
pub(crate) fn shown(file: &Bytes, options: &ScanOptions) -> (DataType, Vec<String>) {
    let (rows, _) = scan(file, options);
    let column = &rows["v"];
    let values = (0..column.len()).map(|row| array_value_to_string(column, row).unwrap()).collect();
    (column.data_type().clone(), values)
}

pub(crate) fn ids(batch: &RecordBatch) -> Vec<i64> {
    batch["id"].as_primitive::<Int64Type>().values().to_vec()
}

/// What `verify` finds, one error to a line.
pub(crate) fn verify_errors(file: &Bytes) -> String {
    open(file).verify().unwrap().iter().map(|error| format!("{error}\n")).collect()
}

#[track_caller]
pub(crate) fn assert_mentions(message: impl Display, words: &str) {
    assert!(!words.is_empty(), "every message contains the empty string");
    let message = message.to_string();
    assert!(message.contains(words), "{words:?} is not in {message:?}");
}

/// The seeds of a random test. `PAGEHOP_SEEDS=1000..50000` replaces its `default`.
pub(crate) fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(chosen) = std::env::var("PAGEHOP_SEEDS") else {
        return default;
    };
    let (start, end) = chosen.split_once("..").expect("PAGEHOP_SEEDS is a range such as 0..100");
    start.parse().unwrap()..end.parse().unwrap()
}
