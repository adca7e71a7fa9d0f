//! Making files, and watching what is read of them.
#![allow(dead_code, reason = "two test binaries share this, and each uses a part")]

pub(crate) mod craft;
pub(crate) mod oracle;
pub(crate) mod random;
pub(crate) mod recording;
pub(crate) mod store;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchReader, StringArray};
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use pagehop::{Metrics, ParquetFile, Result, ScanOptions};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};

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
    let ids = ("id", Arc::new(Int64Array::from_iter_values(0..rows as i64)) as ArrayRef);
    RecordBatch::try_from_iter_with_nullable(
        [ids].into_iter().chain(columns).map(|(name, array)| (name, array, true)),
    )
    .unwrap()
}

/// `id`, a `code` that is the same in every 1,000th row, a `needle` that is in no order, and `text` of 32 random letters.
pub(crate) fn bulky(rows: usize, seed: u64) -> RecordBatch {
    let mut random = fastrand::Rng::with_seed(seed);
    let numbers = |of_row: fn(i64) -> i64| {
        Arc::new(Int64Array::from_iter_values((0..rows as i64).map(of_row))) as ArrayRef
    };
    let text = StringArray::from_iter_values(
        (0..rows).map(|_| (0..32).map(|_| random.alphabetic()).collect::<String>()),
    );
    with_ids(
        rows,
        [
            ("code", numbers(|row| row % 1000)),
            ("needle", numbers(|row| row * 7919 % 1_000_003)),
            ("text", Arc::new(text)),
        ],
    )
}

pub(crate) fn open(file: &Bytes) -> ParquetFile {
    ParquetFile::from_source("test.parquet", file.clone()).unwrap()
}

pub(crate) fn matching(sql: &str) -> ScanOptions {
    ScanOptions::new().filter(sql.parse().unwrap())
}

/// All rows in one batch. Every batch is kept alive until the end, and validated.
pub(crate) fn try_scan(file: &ParquetFile, options: &ScanOptions) -> Result<(RecordBatch, Metrics)> {
    let mut scan = file.scan(options)?;
    let batches: Vec<_> = std::iter::from_fn(|| scan.next_batch().transpose()).collect::<Result<_>>()?;
    batches
        .iter()
        .flat_map(RecordBatch::columns)
        .for_each(|column| column.to_data().validate_full().unwrap());
    Ok((concat_batches(&scan.schema(), &batches).unwrap(), scan.metrics()))
}

pub(crate) fn scan(file: &Bytes, options: &ScanOptions) -> (RecordBatch, Metrics) {
    try_scan(&open(file), options).unwrap()
}

pub(crate) fn ids(batch: &RecordBatch) -> Vec<i64> {
    batch["id"].as_primitive::<Int64Type>().values().to_vec()
}

/// What `verify` finds, one fault to a line.
pub(crate) fn faults(file: &Bytes) -> String {
    open(file).verify().unwrap().iter().map(|fault| format!("{fault}\n")).collect()
}
