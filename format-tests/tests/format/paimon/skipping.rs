//! What table scans leave unread, by count.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Float64Array, Int32Array, RecordBatch};
use pagehop::{ScanOptions, SkipReason, Table};

use super::rows::lines;
use super::writer::{File, Written};
use super::{drain, sample};
use crate::support::{assert_mentions, matching};

fn open(name: &str) -> Table {
    Table::open(&*sample(name)).unwrap()
}

/// 100 pages of the keys 0..5000, and a newer run that updates the first half and the last key.
fn half_updated() -> Written {
    Written::new(&[], &[File::of_keys(0..5000, 1, 5), File::of_keys((0..2500).chain([4999]), 2, 0)])
}

/// The pages of `k`, `_SEQUENCE_NUMBER` and `_VALUE_KIND` in both runs of [`half_updated`].
const KEY_PAGES: u64 = 3 * (100 + 51);

#[test]
fn partitions_and_deleted_pages_are_not_read() {
    let table = open("orders");
    let options = matching("region = 'east'");
    let pruned = table.explain(&options).wait().unwrap().pruned;
    assert!(pruned.files_by_partition + pruned.manifests_skipped > 0, "{pruned:?}");
    let (_, all) = drain(table.scan(&ScanOptions::new())).unwrap();
    let (_, one) = drain(table.scan(&options)).unwrap();
    assert!(one.rows > 0);
    assert!(one.files_read < all.files_read, "{one:?} {all:?}");
    assert!(all.pages_skipped.by(SkipReason::Deletes) > 0, "{all:?}");
}

#[test]
fn a_key_is_sought_in_one_bucket_and_one_page_of_each_run() {
    let pruned = open("accounts").explain(&matching("account_id = 7")).wait().unwrap().pruned;
    assert!(pruned.files_by_bucket > 0, "{pruned:?}");
    let (rows, metrics) = drain(half_updated().open().scan(&matching("k = 70").columns(["a"]))).unwrap();
    assert_eq!(rows["a"].as_primitive::<Int64Type>().values(), &[2]);
    // Three key columns in each of two runs, and the winner's value.
    assert_eq!(metrics.pages_read, 2 * 3 + 1);
}

#[test]
fn keys_prune_even_where_they_are_mixed_with_values() {
    let options = matching("(k = 70 AND a = 2) OR NOT (k != 80 OR a = 2)").columns(["b"]);
    let (rows, metrics) = drain(half_updated().open().scan(&options)).unwrap();
    assert_eq!(rows.num_rows(), 1);
    assert!(metrics.pages_read < 10, "{metrics:?}");
}

#[test]
fn only_the_pages_of_winners_are_read_and_a_value_filter_prunes_those() {
    let written = half_updated();
    let (rows, metrics) = drain(written.open().scan(&ScanOptions::new().columns(["a"]))).unwrap();
    assert_eq!(rows.num_rows(), 5000);
    assert_eq!(metrics.pages_read, KEY_PAGES + 50 + 51);
    // The old versions all have a = 1, and none of them may come back.
    let (rows, metrics) = drain(written.open().scan(&matching("a = 1").columns(["b"]))).unwrap();
    assert_eq!(rows.num_rows(), 2499);
    assert_eq!(metrics.pages_read, KEY_PAGES + 50);
}

#[test]
fn sequence_numbers_are_not_read_where_the_files_order_the_records() {
    let mut files = [File::of_keys(0..100, 0, 5), File::of_keys(0..100, 100, 0)];
    for record in files.iter_mut().flat_map(|file| &mut file.records) {
        record.sequence_number += record.key();
    }
    let written = Written::new(&[], &files);
    let (rows, metrics) = drain(written.open().scan(&matching("a = 100").columns(["b"]))).unwrap();
    assert_eq!(rows.num_rows(), 100);
    assert_eq!(metrics.pages_read, 2 * 2 * 2 + 2);
}

#[test]
fn runs_that_overlap_nothing_are_read_without_their_keys() {
    let written = Written::new(&[], &[File::of_keys(0..100, 1, 0), File::of_keys(100..200, 2, 0)]);
    let (_, metrics) = drain(written.open().scan(&ScanOptions::new().columns(["a"]))).unwrap();
    assert_eq!(metrics.pages_read, 4);
}

#[test]
fn a_count_and_a_limit_need_no_more_files_than_the_metadata_calls_for() {
    let mut files = [0, 1, 2].map(|number| File::of_keys(100 * number..100 * number + 100, 1, 5));
    files[0].deleted.extend(0..40);
    let written = Written::new(&[("deletion-vectors.enabled", "true")], &files);
    let table = written.open();
    assert_eq!(table.explain(&ScanOptions::new().limit(61)).wait().unwrap().pruned.files_by_limit, 1);
    std::fs::remove_dir_all(written.path("bucket-0")).unwrap();
    assert_eq!(table.count(&ScanOptions::new()).wait().unwrap(), 260);
    assert_eq!(table.count(&matching("k >= 100")).wait().unwrap(), 200);
}

#[test]
fn a_file_index_narrows_the_rows() {
    let explained = open("events").explain(&matching("kind = 'refund'")).wait().unwrap();
    assert!(
        explained.files.iter().any(|file| file.indexed_rows.is_some_and(|rows| rows < file.rows / 2)),
        "{explained:?}"
    );
}

#[test]
fn a_winner_comes_with_its_file_and_position() {
    let options = matching("k IN (3000, 4999)").columns(["k"]).file_names("file").row_numbers("row");
    let (rows, _) = drain(half_updated().open().scan(&options)).unwrap();
    let mut lines = lines(&rows, &[]);
    lines.sort();
    assert_eq!(lines, [r#""3000" | "data-0.parquet" | "3000""#, r#""4999" | "data-1.parquet" | "2500""#]);
}

#[test]
fn a_lookup_takes_keys_of_any_type_that_holds_them_exactly() {
    let written = half_updated();
    let table = written.open();
    let look_up = |keys: ArrayRef| {
        let keys = RecordBatch::try_from_iter([("k", keys)]).unwrap();
        table.lookup(&keys, &ScanOptions::new().columns(["a"]))
    };
    let (rows, metrics) = drain(look_up(Arc::new(Int32Array::from(vec![9, 9, -1, 4000])))).unwrap();
    assert_eq!(rows.num_rows(), 2);
    assert!(metrics.pages_read < 20, "{metrics:?}");
    assert_mentions(look_up(Arc::new(Float64Array::from(vec![9.5]))).unwrap_err(), "no exact form");
}
