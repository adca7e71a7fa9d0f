//! `scan.ignore-lost-files` and `scan.ignore-corrupt-files`.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use bytes::Bytes;
use pagehop::{Retractions, ScanOptions, Table};
use parquet::file::metadata::ParquetMetaDataReader;

use super::drain;
use super::laid_out::{GROUP_ROWS, LaidOut, Placed, Served, alter, sent_splits, sorted_ids};
use super::rows::{assert_same_rows, lines};
use super::writer::{File, Written};
use crate::support::{assert_mentions, matching};

const LOST: &str = "scan.ignore-lost-files";
const CORRUPT: &str = "scan.ignore-corrupt-files";

fn lose(file: &Path) {
    fs::remove_file(file).unwrap();
}

fn cut_short(file: &Path) {
    fs::write(file, &fs::read(file).unwrap()[..100]).unwrap();
}

fn zero(file: &Path) {
    fs::write(file, vec![0; fs::read(file).unwrap().len()]).unwrap();
}

/// Overwrites the pages of the last column in one row group.
fn garble_group(file: &Path, group: usize) {
    let mut bytes = fs::read(file).unwrap();
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&Bytes::from(bytes.clone())).unwrap();
    let (start, len) = metadata.row_group(group).columns().last().unwrap().byte_range();
    bytes[start as usize..][..len as usize].fill(0xFF);
    fs::write(file, bytes).unwrap();
}

fn garble(file: &Path) {
    garble_group(file, 0);
}

type Damage = fn(&Path);

const DAMAGES: [(&str, Damage); 4] = [(LOST, lose), (CORRUPT, cut_short), (CORRUPT, zero), (CORRUPT, garble)];

fn all_lines(table: &Table) -> Vec<String> {
    lines(&drain(table.scan(&ScanOptions::new())).unwrap().0, &[])
}

#[test]
fn every_kind_of_read_gives_the_rows_of_the_table_without_the_file() {
    let merged = [File::of_keys(0..60, 1, 5), File::of_keys(30..90, 3, 0), File::of_keys(50..70, 2, 1)];
    let plain = [File::of_keys(0..30, 1, 5), File::of_keys(30..60, 1, 5), File::of_keys(60..90, 1, 5)];
    let summing = [("merge-engine", "aggregation"), ("fields.b.aggregate-function", "sum")];
    for (options, files) in [(&[][..], &plain), (&[], &merged), (&summing, &merged)] {
        let expected = all_lines(&Written::new(options, &[files[0].clone(), files[2].clone()]).open());
        for (option, damage) in DAMAGES {
            let written = Written::new(options, files);
            damage(&written.path("bucket-0/data-1.parquet"));
            alter(&written.path(""), option, "true");
            check_reads(&Served::new(&written.path("")), option, &expected);
        }
    }
}

fn check_reads(served: &Served, option: &str, expected: &[String]) {
    let all = ScanOptions::new();
    let table = served.open();
    let (rows, metrics) = drain(table.scan(&all)).unwrap();
    assert_same_rows(lines(&rows, &[]), expected.to_vec(), option);
    assert_eq!(metrics.files_ignored, 1);
    let warnings = served.log().warnings.clone();
    assert_eq!(warnings.len(), 1, "{warnings:?}");
    assert_mentions(&warnings[0], option);
    assert_mentions(&warnings[0], "data-1.parquet");

    assert_eq!(table.count(&all).wait().unwrap(), expected.len() as u64);
    assert_eq!(drain(table.scan(&ScanOptions::new().limit(45))).unwrap().0.num_rows(), 45);
    assert_eq!(table.explain(&all).wait().unwrap().files.len(), 2);

    let keys: ArrayRef = Arc::new(Int64Array::from_iter_values(0..90));
    let (found, _) = drain(table.lookup(&RecordBatch::try_from_iter([("k", keys)]).unwrap(), &all)).unwrap();
    assert_same_rows(lines(&found, &[]), expected.to_vec(), option);

    // Leaving the file out would move all later positions.
    let error = drain(table.take(0..expected.len() as u64, &all)).unwrap_err();
    assert_mentions(error, "data-1.parquet");

    let mut from_splits = Vec::new();
    let mut ignored = 0;
    for split in sent_splits(&table, &all) {
        assert_eq!(split.exact_rows(), None);
        let (rows, metrics) = drain(split.read(&served.storage(), &all)).unwrap();
        from_splits.extend(lines(&rows, &[]));
        ignored += metrics.files_ignored;
    }
    assert_same_rows(from_splits, expected.to_vec(), option);
    assert_eq!(ignored, 1);
}

/// An append table whose one file has three row groups.
fn appended(options: &[&str], damage: impl Fn(&Path)) -> LaidOut {
    let file = Placed::new("", &[], 0..3 * GROUP_ROWS as i64);
    let table = LaidOut::new(&[], std::slice::from_ref(&file));
    damage(&table.root().join(&file.path));
    for option in options {
        alter(table.root(), option, "true");
    }
    table
}

#[test]
fn the_row_groups_before_the_damage_are_kept() {
    let damaged = appended(&[CORRUPT], |file| garble_group(file, 1));
    let table = damaged.open();
    for options in [ScanOptions::new().threads(1), ScanOptions::new().threads(3).split_size(1)] {
        assert_eq!(sorted_ids(table.scan(&options)), Vec::from_iter(0..GROUP_ROWS as i64));
        assert_eq!(table.count(&options).wait().unwrap(), GROUP_ROWS as u64);
    }
    // As in Java, damage that a scan does not read costs it no row.
    assert_eq!(sorted_ids(table.scan(&ScanOptions::new().columns(["id"]))).len(), 3 * GROUP_ROWS);
    assert_eq!(sorted_ids(table.scan(&matching("id = 250"))), [250]);
}

#[test]
fn each_option_ignores_only_its_own_fault() {
    for (option, damage) in DAMAGES {
        let other = if option == LOST { CORRUPT } else { LOST };
        assert!(drain(appended(&[other], damage).open().scan(&ScanOptions::new())).is_err());
    }
}

#[test]
fn a_store_that_fails_is_never_ignored() {
    let table = appended(&[LOST, CORRUPT], |_| ());
    let served = Served::new(table.root());
    for kind in [
        ErrorKind::PermissionDenied,
        ErrorKind::ResourceBusy,
        ErrorKind::InvalidData,
        ErrorKind::UnexpectedEof,
    ] {
        let opened = served.open();
        served.log().failing = Some((".parquet", kind));
        assert_eq!(drain(opened.scan(&ScanOptions::new())).unwrap_err().io_kind(), Some(kind));
        assert!(served.log().warnings.is_empty());
    }
}

#[test]
fn a_bad_deletion_vector_is_never_ignored() {
    let options = [("deletion-vectors.enabled", "true"), (LOST, "true"), (CORRUPT, "true")];
    for damage in [lose, zero] {
        let written = Written::new(&options, &[File { deleted: [3].into(), ..File::of_keys(0..10, 1, 5) }]);
        damage(&written.path("index/vectors"));
        assert_mentions(drain(written.open().scan(&ScanOptions::new())).unwrap_err(), "index/vectors");
    }
}

#[test]
fn a_compaction_ignores_nothing() {
    for (_, damage) in DAMAGES {
        let appended = appended(&[LOST, CORRUPT], damage);
        let keyed = Written::new(&[(LOST, "true"), (CORRUPT, "true")], &[File::of_keys(0..60, 1, 5)]);
        damage(&keyed.path("bucket-0/data-0.parquet"));
        for table in [appended.open(), keyed.open()] {
            let files = table.files().wait().unwrap();
            let error = drain(table.compact(&files, Retractions::Drop, &ScanOptions::new())).unwrap_err();
            assert_mentions(error, "0.parquet");
        }
    }
}
