//! Folders, globs and lists of files.

mod differential;
mod finding;
mod partitions;
mod schemas;
mod skipping;
mod splits;
mod store;

use std::fs;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchReader};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use pagehop::{Batches, Dataset, DatasetOptions, Metrics, Result, ScanOptions, Storage};
use tempfile::TempDir;

use crate::support::{pages_of, write};

/// A temporary folder.
struct Folder(TempDir);

impl Folder {
    /// Has a file at each path, whose one row has the path's position as its `id`.
    fn with_files(paths: &[&str]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (id, path) in (0..).zip(paths) {
            folder.put(path, &file_of_ids(id..id + 1));
        }
        folder
    }

    fn put(&self, path: &str, content: &[u8]) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn path(&self, path: &str) -> String {
        format!("{}/{path}", self.0.path().display())
    }

    fn open(&self, paths: &[&str], options: &DatasetOptions) -> Result<Dataset> {
        Dataset::open_in(&Storage::default(), paths.iter().map(|path| self.path(path)), options).wait()
    }

    fn read(&self, paths: &[&str], options: &ScanOptions) -> Result<RecordBatch> {
        let dataset = self.open(paths, &DatasetOptions::new())?;
        Ok(drain(dataset.scan(options)?)?.0)
    }

    fn scan(&self, options: &ScanOptions) -> RecordBatch {
        self.read(&[""], options).unwrap()
    }

    fn error(&self, paths: &[&str], options: &ScanOptions) -> String {
        self.read(paths, options).unwrap_err().to_string()
    }
}

fn file_of(columns: Vec<(&str, ArrayRef)>) -> Bytes {
    let with_nullability = |(name, array): (&str, ArrayRef)| {
        let is_nullable = array.logical_null_count() > 0;
        (name.to_owned(), array, is_nullable)
    };
    let batch = RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(with_nullability));
    write(&batch.unwrap(), pages_of(100))
}

fn file_of_ids(ids: std::ops::Range<i64>) -> Bytes {
    file_of(vec![("id", Arc::new(Int64Array::from_iter_values(ids)))])
}

fn drain(mut batches: Batches) -> Result<(RecordBatch, Metrics)> {
    let mut all = Vec::new();
    while let Some(batch) = batches.next_batch()? {
        assert!(batch.num_rows() > 0);
        assert_eq!(batch.schema(), batches.schema());
        all.push(batch);
    }
    Ok((concat_batches(&batches.schema(), &all).unwrap(), batches.metrics()))
}

/// Each row as its values with `|` between them.
fn rows(batch: &RecordBatch) -> Vec<String> {
    let options = FormatOptions::new().with_null("null");
    let columns: Vec<_> =
        batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
    let cells = |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>();
    (0..batch.num_rows()).map(|row| cells(row).join("|")).collect()
}

/// Each column as `name: type`.
fn columns(batch: &RecordBatch) -> Vec<String> {
    batch.schema().fields().iter().map(|field| format!("{}: {}", field.name(), field.data_type())).collect()
}

#[track_caller]
fn assert_mentions(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}
