//! Paimon's newer kinds of table: data evolution, variants, blobs and second branches.
//!
//! Java wrote the tables of `format-tests/newer-tables`, with pages of 100 rows, and its reading of them is beside each.

mod blobs;
mod branches;
mod evolution;
mod variants;

use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use pagehop::{Metrics, Revision, ScanOptions, Storage, StorageOptions, Table};

use super::answers::{check_folder, read_file};
use super::drain;

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("newer-tables")
}

fn location(name: &str) -> PathBuf {
    folder().join(name).join("table")
}

/// Without a cache, so that each scan counts all that it needs.
fn open(name: &str) -> Table {
    let storage = Storage::new(StorageOptions::new().cache_size(0));
    Table::open_in(&storage, &*location(name), &Revision::latest()).wait().unwrap()
}

fn scan(name: &str, options: &ScanOptions) -> (RecordBatch, Metrics) {
    drain(open(name).scan(options)).unwrap()
}

/// Java's rows.
fn expected(name: &str) -> RecordBatch {
    read_file(folder().join(name).join("expected/latest.parquet"))
}

#[test]
fn they_read_as_java_reads_them() {
    check_folder(&folder());
}
