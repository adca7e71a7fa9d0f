//! Partitions whose folders are not spelled as pagehop spells them.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;

use pagehop::{Retractions, ScanOptions};

use super::laid_out::{LaidOut, Placed, Served, alter, sent_splits, sorted_ids, word_of};
use super::rows::{assert_same_rows, lines};
use super::{drain, sample};
use crate::support::{assert_mentions, matching};

const HOUR_MILLIS: i64 = 3_600_000;

/// The first days of 1970, with one row each, in folders named by `spell`.
fn days(count: i64, spell: impl Fn(i64) -> String) -> LaidOut {
    let files: Vec<_> = (0..count).map(|day| Placed::new(&spell(day), &[day], day..day + 1)).collect();
    LaidOut::new(&["DATE"], &files)
}

fn iso_date(day: i64) -> String {
    if day < 31 { format!("p0=1970-01-{:02}", day + 1) } else { format!("p0=1970-02-{:02}", day - 30) }
}

#[test]
fn each_writers_folders_are_found_on_disk_on_a_store_and_by_a_split() {
    for (types, partition, folder) in [
        (&["DATE"][..], &[1][..], "p0=1970-01-02"),
        (&["BOOLEAN"], &[1], "p0=True"),
        (&["STRING"], &[word_of("10:30 %")], "p0=10:30 %"),
        (&["STRING"], &[word_of("a/b/c")], "p0=a/b/c"),
        (&["FLOAT"], &[123_456_792_f32.to_bits().into()], "p0=1.23456792E8"),
        (&["TIMESTAMP(3)"], &[123], "p0=1970-01-01T00%3A00%3A00.123456789"),
        (&["TIMESTAMP_LTZ(3)"], &[0], "p0=1970-01-01 05%3A45%3A00.000"),
        (&["BYTES"], &[word_of("x")], "p0=[B@1b6d3586"),
        (&["DATE", "STRING", "INT"], &[1, word_of("a/b"), 7], "p0=1970-01-02/p1=a/b/p2=7"),
    ] {
        let table = LaidOut::new(
            types,
            &[Placed::new(folder, partition, 0..2), Placed::new(folder, partition, 2..3)],
        );
        let all = ScanOptions::new();
        assert_eq!(sorted_ids(table.open().scan(&all)), [0, 1, 2], "{folder}");
        let files = table.open().files().wait().unwrap();
        assert_eq!(sorted_ids(table.open().compact(&files, Retractions::Drop, &all)), [0, 1, 2], "{folder}");

        let served = Served::new(table.root());
        assert_eq!(sorted_ids(served.open().scan(&all)), [0, 1, 2], "{folder}");
        assert_eq!(served.log().listed.len(), types.len() + 1, "{folder}");
        let splits = sent_splits(&served.open(), &all);
        let ids: Vec<_> =
            splits.iter().flat_map(|split| sorted_ids(split.read(&served.storage(), &all))).collect();
        assert_eq!(ids, [0, 1, 2], "{folder}");
    }
}

#[test]
fn a_partition_that_two_writers_spelled_apart_is_read_whole() {
    let folders = ["p0=1", "p0=1970-01-02", "p0=1", "p0=1970-01-02"];
    let files: Vec<_> =
        folders.iter().zip(0..).map(|(folder, id)| Placed::new(folder, &[1], id..id + 1)).collect();
    assert_eq!(sorted_ids(LaidOut::new(&["DATE"], &files).open().scan(&ScanOptions::new())), [0, 1, 2, 3]);
}

#[test]
fn a_folder_of_our_spelling_may_be_another_partitions() {
    let in_shanghai = |hour: i64| {
        Placed::new(&format!("p0=1970-01-01T{:02}%3A00", hour + 8), &[hour * HOUR_MILLIS], hour..hour + 1)
    };
    let table = LaidOut::new(&["TIMESTAMP_LTZ(3)"], &Vec::from_iter((0..16).map(in_shanghai)));
    assert_eq!(sorted_ids(table.open().scan(&ScanOptions::new())), Vec::from_iter(0..16));
    assert_eq!(sorted_ids(table.open().scan(&matching("p0 = TIMESTAMP '1970-01-01 09:00:00'"))), [9]);
}

#[test]
fn a_tidy_table_costs_no_listing_and_no_failed_request() {
    let table = days(20, |day| format!("p0={day}"));
    let served = Served::new(table.root());
    assert_eq!(sorted_ids(served.open().scan(&ScanOptions::new())).len(), 20);
    let log = served.log();
    assert_eq!(log.listed.len(), 0);
    assert_eq!(log.not_found, 0);
    // Two manifest lists, a manifest, and each data file's footer and pages.
    assert_eq!(log.requests, 3 + 2 * 20);
}

#[test]
fn listings_grow_no_faster_than_the_partitions() {
    const DAYS: usize = 50;
    let all = ScanOptions::new().threads(3);
    for spell in [iso_date, |day| format!("p0=unheard of {}", day * 37 % 50)] {
        let table = days(DAYS as i64, spell);
        let served = Served::new(table.root());
        let opened = served.open();
        assert_eq!(sorted_ids(opened.scan(&all)).len(), DAYS);
        assert_eq!(served.log().listed.len(), 1 + DAYS);
        assert_eq!(served.log().not_found, DAYS);
        // The table remembers.
        assert_eq!(sorted_ids(opened.scan(&all)).len(), DAYS);
        assert_eq!(served.log().listed.len(), 1 + DAYS);
        assert_eq!(served.log().not_found, DAYS);
    }

    let table = days(DAYS as i64, iso_date);
    let served = Served::new(table.root());
    let splits = sent_splits(&served.open(), &all);
    assert_eq!(splits.len(), DAYS);
    for split in splits {
        assert_eq!(sorted_ids(split.read(&served.storage(), &all)).len(), 1);
    }
    assert_eq!(served.log().listed.len(), 2 * DAYS);
}

#[test]
fn deletion_vectors_are_found_beside_their_files() {
    let expected = drain(LaidOut::copy_of(&sample("orders")).open().scan(&ScanOptions::new())).unwrap().0;
    let table = LaidOut::copy_of(&sample("orders"));
    alter(table.root(), "index-file-in-data-file-dir", "true");
    // Only the vectors move, as if another writer had added them. Each partition finds its own among both.
    for index in fs::read_dir(table.root().join("index")).unwrap().map(Result::unwrap) {
        for folder in ["region=%65ast", "region=%77est"] {
            let path = format!("{folder}/bucket-0/{}", index.file_name().to_str().unwrap());
            table.put(&path, &fs::read(index.path()).unwrap());
        }
    }
    let (rows, _) = drain(table.open().scan(&ScanOptions::new())).unwrap();
    assert_same_rows(lines(&rows, &[]), lines(&expected, &[]), "orders");
}

#[test]
fn a_file_that_is_in_no_folder_is_blamed_on_expiry() {
    let table = days(3, iso_date);
    fs::remove_dir_all(table.root().join(iso_date(1))).unwrap();
    let served = Served::new(table.root());
    let error = drain(served.open().scan(&ScanOptions::new())).unwrap_err();
    assert_mentions(&error, "p0=1/bucket-0");
    assert_mentions(&error, "expired");
    let listed = served.log().listed.clone();
    assert_eq!(listed.len(), HashSet::<&String>::from_iter(&listed).len());
}

#[test]
fn a_file_of_the_same_name_in_another_partition_is_not_taken() {
    let from_hive = |day: i64| Placed {
        path: format!("p0={day}/bucket-0/000000_0.parquet"),
        ..Placed::new("", &[day], day..day + 1)
    };
    let table = LaidOut::new(&["DATE"], &[from_hive(1), from_hive(2)]);
    fs::remove_dir_all(table.root().join("p0=1")).unwrap();
    assert_mentions(drain(table.open().scan(&ScanOptions::new())).unwrap_err(), "expired");
}

#[test]
fn a_listing_that_fails_is_an_error_and_is_not_remembered() {
    let table = days(1, iso_date);
    alter(table.root(), "scan.ignore-lost-files", "true");
    let served = Served::new(table.root());
    let opened = served.open();
    served.log().failing = Some(("table", ErrorKind::PermissionDenied));
    let error = drain(opened.scan(&ScanOptions::new())).unwrap_err();
    assert_eq!(error.io_kind(), Some(ErrorKind::PermissionDenied), "{error}");
    served.log().failing = None;
    assert_eq!(sorted_ids(opened.scan(&ScanOptions::new())), [0]);
}
