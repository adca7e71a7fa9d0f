//! Footers whose counts of rows disagree. A count never differs from a scan.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, ListArray, RecordBatch};
use bytes::Bytes;
use pagehop::{ErrorKind, ParquetFile, ScanOptions};

use crate::support::thrift::{Thrift, with_footer};
use crate::support::{
    assert_mentions, int32_column, open, pages_of, try_scan, verify_errors, with_ids, write,
};

/// Two row groups of 10 rows.
fn in_two_groups(batch: &RecordBatch) -> Bytes {
    write(batch, pages_of(5).set_max_row_group_row_count(Some(10)))
}

fn flat() -> Bytes {
    in_two_groups(&with_ids(20, [("v", int32_column(20, |row| row))]))
}

/// Its only column has three values in each row.
fn lists() -> Bytes {
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>((0..20).map(|row| Some([Some(row); 3])));
    in_two_groups(&RecordBatch::try_from_iter([("v", Arc::new(lists) as ArrayRef)]).unwrap())
}

fn with_total(file: &Bytes, rows: i64) -> Bytes {
    with_footer(file, |footer| footer.set(3, Thrift::I64(rows)))
}

fn with_group_rows(file: &Bytes, rows: i64) -> Bytes {
    with_footer(file, |footer| footer[4][1].set(3, Thrift::I64(rows)))
}

fn with_values(file: &Bytes, leaf: usize, values: i64) -> Bytes {
    with_footer(file, |footer| footer[4][1][1][leaf][3].set(5, Thrift::I64(values)))
}

#[track_caller]
fn assert_has_20_rows(file: &Bytes) {
    let file = open(file);
    assert_eq!(file.row_count(), 20);
    assert_eq!(try_scan(&file, &ScanOptions::new()).unwrap().0.num_rows(), 20);
}

#[track_caller]
fn assert_refused(file: Bytes, cause: &str) {
    let error = ParquetFile::from_source("test.parquet", file).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
    assert_mentions(error, cause);
}

#[test]
fn the_chunks_and_the_total_overrule_a_row_group() {
    for claim in [0, 9, 5000, -1, i64::MAX] {
        let file = with_group_rows(&flat(), claim);
        assert_has_20_rows(&file);
        assert_mentions(verify_errors(&file), &format!("row group 1: the row group claims {claim} rows"));
    }
    assert_has_20_rows(&with_footer(&flat(), |footer| footer[4][1].remove(3)));
}

#[test]
fn the_chunks_and_the_row_groups_overrule_the_total() {
    for claim in [0, 19, i64::MAX] {
        assert_has_20_rows(&with_total(&flat(), claim));
    }
    assert_has_20_rows(&with_footer(&flat(), |footer| footer.remove(3)));
    assert_has_20_rows(&with_total(&lists(), 0));
}

#[test]
fn a_chunk_that_is_overruled_fails_only_its_own_scans() {
    let file = open(&with_values(&flat(), 0, 5000));
    assert_eq!(try_scan(&file, &ScanOptions::new().columns(["v"])).unwrap().0.num_rows(), 20);
    assert_mentions(try_scan(&file, &ScanOptions::new()).unwrap_err(), "5000 values for 10 rows");
}

#[test]
fn a_footer_without_a_majority_is_refused() {
    assert_refused(with_total(&with_group_rows(&flat(), 5000), 5010), "10 values for 5000 rows");
    assert_refused(with_total(&with_group_rows(&flat(), 0), 10), "10 values for 0 rows");
    assert_refused(with_values(&with_group_rows(&flat(), 0), 0, 0), "10 values for 0 rows");
    assert_refused(with_group_rows(&lists(), 0), "30 values for 0 rows");
    assert_refused(with_group_rows(&lists(), 31), "30 values for 31 rows");
    assert_refused(with_group_rows(&lists(), 12), "20 rows for the file, and 22 for its row groups");
}

#[test]
fn a_huge_count_that_nothing_contradicts_fails_at_the_pages() {
    const HUGE: i64 = 1 << 60;
    let file = with_values(&with_values(&with_group_rows(&flat(), HUGE), 0, HUGE), 1, HUGE);
    let file = with_total(&file, HUGE + 10);
    for use_indexes in [true, false] {
        let error = try_scan(&open(&file), &ScanOptions::new().use_indexes(use_indexes)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
    }
    assert_mentions(verify_errors(&file), "row group 1");
}

#[test]
fn a_row_group_without_rows_needs_no_chunks() {
    let empty = Thrift::of([(1, Thrift::List(Vec::new())), (3, Thrift::I64(0))]);
    assert_has_20_rows(&with_footer(&flat(), |footer| footer[4].items().insert(0, empty)));
}
