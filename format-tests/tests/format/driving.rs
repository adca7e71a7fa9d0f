//! The I/O-free reader under a driver that is as awkward as it may be.

use std::sync::Arc;
use std::task::Poll;

use arrow_array::Int32Array;
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use fastrand::Rng;
use pagehop::{Column, Error, Result, col};
use pagehop_base::{ArrowTypes, Budget, Fetched};
use pagehop_reader::{Binding, FileMetadata, Planner, Request, Scan, WindowReader};
use pagehop_row_ranges::RowSelection;

use crate::support::craft::footer;
use crate::support::oracle::{assert_same, keep};
use crate::support::{pages_of, with_ids, write};

/// Answers each wait with only a random part of one of the ranges asked for.
struct Grudging {
    file: Bytes,
    random: Rng,
    bytes_supplied: usize,
}

impl Grudging {
    fn run<T>(&mut self, mut poll: impl FnMut(&mut Fetched) -> Poll<Result<T>>) -> T {
        let (mut fetched, mut missing) = (Fetched::default(), Vec::new());
        loop {
            if let Poll::Ready(result) = poll(&mut fetched) {
                return result.unwrap();
            }
            fetched.take_missing(&mut missing);
            let range = self.random.choice(&missing).expect("a pending reader names what it lacks");
            let cut = self.random.u64(range.clone());
            let (start, end) = if self.random.bool() { (cut, range.end) } else { (range.start, cut + 1) };
            fetched.supply(start, self.file.slice(start as usize..end as usize).into());
            self.bytes_supplied += (end - start) as usize;
        }
    }
}

#[test]
fn ranges_may_come_in_any_order_and_two_readers_fetch_a_shared_page_once() {
    const ROWS: usize = 300_000;
    let batch =
        with_ids(ROWS, [("n", Arc::new(Int32Array::from_iter_values((0..ROWS as i32).map(|row| row % 9))))]);
    let properties = pages_of(10_000).set_dictionary_enabled(false).set_data_page_size_limit(usize::MAX);
    let file = write(&batch, properties.set_column_data_page_row_count_limit("n".into(), ROWS));
    let page_bytes = footer(&file).row_group(0).compressed_size() as usize;

    for use_indexes in [true, false] {
        let mut driver = Grudging { file: file.clone(), random: Rng::with_seed(9), bytes_supplied: 0 };
        let metadata = driver.run(|fetched| FileMetadata::read(file.len() as u64, 100, fetched));
        let types = ArrowTypes::default();
        let mut resolve = |column: &Column| Ok::<_, Error>((column.clone(), metadata.domain(column, types)?));
        let filter = col("n").eq(4).bind(&mut resolve).unwrap();
        let request = Request { columns: None, filter: &filter, row_numbers: None, types, use_indexes };
        let binding = Arc::new(Binding::new(&metadata, request).unwrap());
        let mut budget = Budget::default();
        budget.threads = 2;
        let scan = Arc::new(Scan::new(Arc::new(metadata), binding, RowSelection::default(), None, budget));
        let mut planner = Planner::new(scan.clone());
        let windows: Vec<_> =
            std::iter::from_fn(|| driver.run(|fetched| planner.next_window(fetched))).collect();
        assert!(windows.len() > 2);

        let (mut readers, mut batches) = ([(); 2].map(|()| WindowReader::new(scan.clone())), Vec::new());
        driver.bytes_supplied = 0;
        for (turn, window) in windows.into_iter().enumerate() {
            let reader = &mut readers[turn % 2];
            reader.start(window).unwrap();
            batches.extend(std::iter::from_fn(|| driver.run(|fetched| reader.next_batch(u64::MAX, fetched))));
        }
        assert_same(&concat_batches(scan.schema(), &batches).unwrap(), &keep(&batch, |row| row % 9 == 4), "");
        assert!(
            !use_indexes || driver.bytes_supplied == page_bytes,
            "{} of {page_bytes}",
            driver.bytes_supplied
        );
    }
}
