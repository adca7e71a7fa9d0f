//! The prefetcher, on a file in memory that passes for remote.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use bytes::Bytes;
use futures::FutureExt;
use pagehop_base::{ArrowTypes, Budget, Error};
use pagehop_dataset::Worker;
use pagehop_predicate::{Column, col};
use pagehop_reader::{Binding, Request};
use pagehop_row_ranges::RowSelection;
use pagehop_storage::{Files, Reply, Stat, Storage, StorageOptions, Store};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use pollster::block_on;

use super::Prefetcher;
use crate::driver::Driver;
use crate::job::Job;
use crate::open_file::OpenFile;
use crate::worker::WindowWorker;

struct OneFile(Bytes);

impl Store for OneFile {
    async fn stat(&self, _: &str) -> io::Result<Stat> {
        Ok(Stat { size: self.0.len() as u64, version: None })
    }

    async fn read(&self, _: &str, range: Range<u64>, _: Option<&str>) -> io::Result<Reply> {
        Ok(Reply::new(self.0.slice(range.start as usize..range.end as usize)))
    }
}

/// Several windows, in which every page's `needle` spans all values, so that no index helps.
fn haystack() -> Bytes {
    const ROWS: i64 = 400_000;
    let needles: ArrayRef = Arc::new(Int64Array::from_iter_values((0..ROWS).map(|row| row * 7919 % ROWS)));
    let hay: ArrayRef = Arc::new(Int64Array::from_iter_values(0..ROWS));
    let batch =
        RecordBatch::try_from_iter([("needle", needles), ("hay", hay.clone()), ("more hay", hay)]).unwrap();
    let properties = WriterProperties::builder().set_dictionary_enabled(false).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap().into()
}

#[test]
fn several_workers_can_filter_at_once() {
    let files = Files::new(&Storage::new(StorageOptions::new().store(OneFile(haystack()))), Arc::default());
    let file = block_on(OpenFile::open(&files, &"haystack".into())).unwrap();
    let types = ArrowTypes::default();
    let mut resolve =
        |column: &Column| Ok::<_, Error>((column.clone(), file.metadata.domain(column, types)?));
    let filter = col("needle").eq(200_001).bind(&mut resolve).unwrap();
    let request = Request { columns: None, filter: &filter, row_numbers: None, types, use_indexes: true };
    let binding = Arc::new(Binding::new(&file.metadata, request).unwrap());
    let scan = Arc::new(file.new_scan(binding, RowSelection::default(), None, Budget::default(), None));
    let driver = Driver::new(&file.object, files.account());
    let mut prefetcher = Prefetcher::new(&scan, driver.sibling());
    let run = |job: Job| {
        let mut worker = WindowWorker::new(&scan, driver.sibling());
        worker.start(job).unwrap();
        let mut rows = 0;
        while let Some(batch) = block_on(worker.next_batch()).unwrap() {
            rows += batch.num_rows();
        }
        rows
    };

    // The first window is filtered alone, to see whether that pays. The next two are given out together.
    let mut rows = run(block_on(prefetcher.next_job()).unwrap().unwrap());
    let second = block_on(prefetcher.next_job()).unwrap().unwrap();
    let third =
        prefetcher.next_job().now_or_never().expect("it does not wait for the second").unwrap().unwrap();
    assert!(matches!((&second, &third), (Job::Filter(..), Job::Filter(..))));
    rows += run(third);
    rows += run(second);
    while let Some(job) = block_on(prefetcher.next_job()).unwrap() {
        rows += run(job);
    }
    assert_eq!(rows, 1);
}
