//! Files under Parquet's modular encryption.

mod algorithms;
mod caching;
pub(crate) mod craft;
mod damage;
mod datasets;
mod keys;
mod published;
mod secrecy;
mod skipping;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, StringArray};
use bytes::Bytes;
use pagehop::{Keys, ParquetFile, Result, ScanOptions, Storage, StorageOptions};
use parquet::arrow::ArrowWriter;
use parquet::encryption::encrypt::{EncryptionPropertiesBuilder, FileEncryptionProperties};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::{EnabledStatistics, WriterPropertiesBuilder};

use crate::support::{int64_column, pages_of, try_scan, with_ids};

const FOOTER_KEY: &[u8; 16] = b"the footer's key";
const SALARY_KEY: &[u8; 16] = b"a key for salary";
const NAME_KEY: &[u8; 32] = b"a key of 256 bits for the names.";
const WRONG_KEY: &[u8; 16] = b"this fits nobody";

/// The leaves of [`staff`] that are encrypted.
const SALARY: usize = 1;
const NAME: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
enum FooterMode {
    Encrypted,
    Plaintext,
}

const FOOTER_MODES: [FooterMode; 2] = [FooterMode::Encrypted, FooterMode::Plaintext];

/// `id`, a `salary` that is ten times that, and a `name` that has seven values and some nulls.
fn staff(rows: usize) -> RecordBatch {
    let name_of = |row: usize| (row % 11 != 3).then(|| format!("name {}", row % 7));
    let names: StringArray = (0..rows).map(name_of).collect();
    with_ids(rows, [("salary", int64_column(rows, |row| row * 10)), ("name", Arc::new(names))])
}

/// Only `name` has a dictionary.
fn indexed(page_rows: usize) -> WriterPropertiesBuilder {
    pages_of(page_rows).set_dictionary_enabled(false).set_column_dictionary_enabled("name".into(), true)
}

fn unindexed(page_rows: usize) -> WriterPropertiesBuilder {
    indexed(page_rows).set_statistics_enabled(EnabledStatistics::Chunk).set_offset_index_disabled(true)
}

/// `salary` and `name` have a key each, and `id` is not encrypted.
fn by_column(mode: FooterMode) -> EncryptionPropertiesBuilder {
    uniform(mode)
        .with_column_key_and_metadata("salary", SALARY_KEY.to_vec(), b"salary's id".to_vec())
        .with_column_key_and_metadata("name", NAME_KEY.to_vec(), b"name's id".to_vec())
}

/// The footer's key encrypts every column.
fn uniform(mode: FooterMode) -> EncryptionPropertiesBuilder {
    FileEncryptionProperties::builder(FOOTER_KEY.to_vec())
        .with_footer_key_metadata(b"footer's id".to_vec())
        .with_plaintext_footer(mode == FooterMode::Plaintext)
}

fn footer_key() -> Keys {
    Keys::new().footer(FOOTER_KEY)
}

fn all_keys() -> Keys {
    footer_key().column("salary", SALARY_KEY).column("name", NAME_KEY)
}

/// A file that `parquet` has encrypted.
struct Encrypted {
    bytes: Bytes,
    metadata: ParquetMetaData,
}

impl Encrypted {
    fn new(rows: &RecordBatch, layout: WriterPropertiesBuilder, keys: EncryptionPropertiesBuilder) -> Self {
        let properties = layout.with_file_encryption_properties(keys.build().unwrap()).build();
        let mut bytes = Vec::new();
        let mut writer = ArrowWriter::try_new(&mut bytes, rows.schema(), Some(properties)).unwrap();
        writer.write(rows).unwrap();
        let metadata = writer.close().unwrap();
        Self { bytes: bytes.into(), metadata }
    }

    /// Where the data pages of an encrypted leaf are, going by the lengths of their two modules.
    fn pages(&self, group: usize, leaf: usize) -> Vec<Range<u64>> {
        let chunk = self.metadata.row_group(group).column(leaf);
        let end_of_module = |start: u64| {
            let length = self.bytes[start as usize..].first_chunk().unwrap();
            start + 4 + u64::from(u32::from_le_bytes(*length))
        };
        let (chunk_start, chunk_len) = chunk.byte_range();
        let mut pages = Vec::new();
        let mut start = chunk.data_page_offset() as u64;
        while start < chunk_start + chunk_len {
            let end = end_of_module(end_of_module(start));
            pages.push(start..end);
            start = end;
        }
        pages
    }
}

/// 400 rows of [`staff`] in four pages.
fn small(keys: EncryptionPropertiesBuilder) -> Bytes {
    Encrypted::new(&staff(400), indexed(100), keys).bytes
}

fn open(file: &Bytes, keys: &Keys) -> Result<ParquetFile> {
    ParquetFile::from_source_with("staff.parquet", file.clone(), keys, None)
}

fn read(file: &Bytes, keys: &Keys, options: &ScanOptions) -> Result<RecordBatch> {
    let (rows, _) = try_scan(&open(file, keys)?, options)?;
    Ok(rows)
}

fn only(column: &str) -> ScanOptions {
    ScanOptions::new().columns([column])
}

fn storage_with(keys: Keys) -> Storage {
    Storage::new(StorageOptions::new().keys(keys))
}
