//! The I/O-free reader under a driver that is as awkward as it may be.

use std::sync::Arc;
use std::task::Poll;

use arrow_array::RecordBatch;
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use fastrand::Rng;
use pagehop::{Column, Error, Result, col};
use pagehop_base::{ArrowTypes, Budget, Fetched};
use pagehop_reader::{Binding, FileMetadata, Planner, Request, Scan, WindowReader};
use pagehop_row_ranges::RowSelection;

use crate::support::craft::footer;
use crate::support::oracle::{assert_same, keep};
use crate::support::{int32_column, pages_of, with_ids, write};

const ROWS: usize = 300_000;

/// Answers each wait with only a random part of one of the ranges asked for.
struct PartialDriver {
    file: Bytes,
    random: Rng,
    bytes_supplied: usize,
}

impl PartialDriver {
    fn run<T>(&mut self, mut poll: impl FnMut(&mut Fetched) -> Poll<Result<T>>) -> T {
        let mut fetched = Fetched::default();
        let mut missing = Vec::new();
        loop {
            if let Poll::Ready(result) = poll(&mut fetched) {
                return result.unwrap();
            }
            fetched.take_missing(&mut missing);
            let range = self.random.choice(&missing).expect("a pending reader names what it lacks");
            let cut = self.random.u64(range.clone());
            let part = if self.random.bool() { cut..range.end } else { range.start..cut + 1 };
            let bytes = self.file.slice(part.start as usize..part.end as usize);
            self.bytes_supplied += bytes.len();
            fetched.supply(part.start, bytes.into());
        }
    }

    /// Reads the footer, and starts a scan for `n = 4` that is planned for two threads.
    fn start_scan(&mut self, use_indexes: bool) -> Arc<Scan> {
        let size = self.file.len() as u64;
        let metadata = self.run(|fetched| FileMetadata::read(size, 100, fetched));
        let types = ArrowTypes::default();
        let mut resolve = |column: &Column| Ok::<_, Error>((column.clone(), metadata.domain(column, types)?));
        let filter = col("n").eq(4).bind(&mut resolve).unwrap();
        let request = Request { columns: None, filter: &filter, row_numbers: None, types, use_indexes };
        let binding = Arc::new(Binding::new(&metadata, request).unwrap());
        let mut budget = Budget::default();
        budget.threads = 2;
        Arc::new(Scan::new(Arc::new(metadata), binding, RowSelection::default(), None, budget))
    }

    /// Plans all windows, and has two readers take turns at them. Leaves only their bytes in `bytes_supplied`.
    fn read_with_two_readers(&mut self, scan: &Arc<Scan>) -> RecordBatch {
        let mut planner = Planner::new(scan.clone());
        let mut windows = Vec::new();
        while let Some(window) = self.run(|fetched| planner.next_window(fetched)) {
            windows.push(window);
        }
        assert!(windows.len() > 2);

        self.bytes_supplied = 0;
        let mut readers = [WindowReader::new(scan.clone()), WindowReader::new(scan.clone())];
        let mut batches = Vec::new();
        for (turn, window) in windows.into_iter().enumerate() {
            let reader = &mut readers[turn % 2];
            reader.start(window).unwrap();
            while let Some(batch) = self.run(|fetched| reader.next_batch(u64::MAX, fetched)) {
                batches.push(batch);
            }
        }
        concat_batches(scan.schema(), &batches).unwrap()
    }
}

#[test]
fn ranges_may_come_in_any_order_and_two_readers_fetch_a_shared_page_once() {
    // The column `n` is one page, which every window needs.
    let batch = with_ids(ROWS, [("n", int32_column(ROWS, |row| row % 9))]);
    let properties = pages_of(10_000)
        .set_dictionary_enabled(false)
        .set_data_page_size_limit(usize::MAX)
        .set_column_data_page_row_count_limit("n".into(), ROWS);
    let file = write(&batch, properties);
    let page_bytes = footer(&file).row_group(0).compressed_size() as usize;

    for use_indexes in [true, false] {
        let mut driver = PartialDriver { file: file.clone(), random: Rng::with_seed(9), bytes_supplied: 0 };
        let scan = driver.start_scan(use_indexes);
        let rows = driver.read_with_two_readers(&scan);
        assert_same(&rows, &keep(&batch, |row| row % 9 == 4), "");
        if use_indexes {
            assert_eq!(driver.bytes_supplied, page_bytes);
        }
    }
}
