//! The engine's own functions as stages of a scan.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::ArrowError;
use pagehop::roaring::RoaringBitmap;
use pagehop::{Dataset, RowFilter, ScanOptions, bloom_filter};
use parquet::bloom_filter::Sbbf;

use super::paged_file;
use crate::support::recording::record;
use crate::support::{assert_mentions, ids, matching, on_disk, open, scan, try_scan};

/// A test of the integers in `column`, and how many rows it has been shown.
fn counting(column: &str, passes: fn(i64) -> bool) -> (RowFilter, Arc<AtomicUsize>) {
    let shown = Arc::new(AtomicUsize::new(0));
    let counter = shown.clone();
    let filter = RowFilter::new([column], move |batch| {
        counter.fetch_add(batch.num_rows(), Relaxed);
        Ok(BooleanArray::from_unary(batch.column(0).as_primitive::<Int64Type>(), passes))
    });
    (filter, shown)
}

#[test]
fn it_sees_only_the_rows_that_are_left_and_makes_later_pages_needless() {
    let (filter, shown) = counting("id", |id| id / 1000 == 4);
    let options = matching("code < 10").deletes(RoaringBitmap::from_iter([4001])).row_filter(filter);
    let found = record(&paged_file(6000, 6000), &options);
    assert_eq!(found.rows.num_rows(), 9);
    assert_eq!(shown.load(Relaxed), 59);
    assert_eq!(found.pages(2), [4]);
}

#[test]
fn one_that_drops_nothing_comes_to_run_after_one_that_drops_much() {
    let (useless, shown) = counting("id", |_| true);
    let (selective, _) = counting("code", |code| code == 7);
    let options = ScanOptions::new().row_filter(useless).row_filter(selective);
    assert_eq!(scan(&paged_file(60_000, 1000), &options).0.num_rows(), 60);
    // How soon the order changes depends on their times, but its share of dropped rows fades with each window.
    assert!(shown.load(Relaxed) < 40_000, "{shown:?}");
}

#[test]
fn on_the_dictionary_it_is_asked_once_for_each_entry_and_for_null() {
    let shown = Arc::new(AtomicUsize::new(0));
    let counter = shown.clone();
    let is_short_or_null = RowFilter::new(["colour"], move |batch| {
        counter.fetch_add(batch.num_rows(), Relaxed);
        Ok(batch
            .column(0)
            .as_string_view()
            .iter()
            .map(|text| Some(text.is_none_or(|text| text.len() < 4)))
            .collect())
    });
    let options = ScanOptions::new().row_filter(is_short_or_null.on_dictionary()).batch_size(500);
    let (rows, _) = scan(&paged_file(6000, 6000), &options);
    assert_eq!(ids(&rows), Vec::from_iter((0..6000).step_by(3)));
    assert_eq!(shown.load(Relaxed), 6);
}

#[test]
fn in_a_dataset_it_skips_pages_too_and_its_splits_are_not_serialised() {
    let file = on_disk(&paged_file(6000, 6000));
    let dataset = Dataset::open(file.path()).unwrap();
    let options = ScanOptions::new().row_filter(counting("id", |id| id == 4321).0);
    let mut batches = dataset.scan(&options).unwrap();
    let rows: Vec<RecordBatch> = batches.by_ref().map(Result::unwrap).collect();
    assert_eq!(ids(&rows[0]), [4321]);
    assert_eq!(batches.metrics().pages_read, 6 + 1 + 1);
    let split = &dataset.plan(&options).wait().unwrap()[0];
    assert_mentions(split.to_bytes().unwrap_err(), r#"the predicate row_filter("id") is not supported"#);
}

#[test]
fn a_callback_that_fails_or_miscounts_ends_the_scan_with_the_cause() {
    let file = open(&paged_file(100, 100));
    let error = |filter| try_scan(&file, &ScanOptions::new().row_filter(filter)).unwrap_err();
    let failing = RowFilter::new(["id"], |_| Err(ArrowError::DivideByZero));
    assert_mentions(error(failing), r#"row_filter("id") has failed: Divide by zero"#);
    let short = RowFilter::new(["id"], |_| Ok(vec![true].into()));
    assert_mentions(error(short), "gave 1 answers for 100 rows");
    assert_mentions(error(RowFilter::new([""; 0], |_| unreachable!())), "a row filter has no column");
    assert_mentions(error(RowFilter::new(["idd"], |_| unreachable!())), "idd");
}

#[test]
fn a_bloom_filter_of_parquets_making_keeps_its_keys() {
    let mut bloom = Sbbf::new(&[0; 1024]);
    bloom.insert(&4321_i64);
    bloom.insert(&"blue");
    let mut bitset = Vec::new();
    bloom.write_bitset(&mut bitset).unwrap();
    let file = paged_file(6000, 6000);
    let passing = |column| scan(&file, &ScanOptions::new().filter(bloom_filter(column, &bitset).unwrap())).0;
    assert_eq!(ids(&passing("id")), [4321]);
    assert_eq!(ids(&passing("colour")), Vec::from_iter((2..6000).step_by(6)));
    assert_mentions(bloom_filter("id", &bitset[..40]).unwrap_err(), "blocks of 32 bytes");
}
