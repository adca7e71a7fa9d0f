//! Which files belong to a dataset, and in what order.

use std::io::ErrorKind::NotFound;
use std::path::Path;

use bytes::Bytes;
use pagehop::{
    Dataset, DatasetOptions, ErrorKind, Input, Readable, Revision, ScanOptions, Storage,
    roaring::RoaringBitmap,
};

use super::store::Bucket;
use super::{Folder, assert_mentions, drain, file_of_ids, rows};
use crate::support::ids;

fn found(folder: &Folder, paths: &[&str]) -> Vec<i64> {
    ids(&folder.read(paths, &ScanOptions::new()).unwrap())
}

#[test]
fn files_come_sorted_by_path_and_lists_in_their_own_order() {
    let folder = Folder::with_files(&["a-b/x", "a.parquet", "a/deep/x", "a/x", "a0"]);
    assert_eq!(found(&folder, &[""]), [0, 1, 2, 3, 4]);
    assert_eq!(found(&folder, &["a0", "a", "a/x"]), [4, 2, 3, 3]);
}

#[test]
fn markers_are_passed_over_unless_they_are_named() {
    let folder = Folder::with_files(&["_k=1/x", "_temporary/0/x", ".hidden", "_private", "k_$folder$"]);
    folder.put("_SUCCESS", b"");
    folder.put("_k=1/.x.crc", b"crc");
    assert_eq!(rows(&folder.scan(&ScanOptions::new())), ["0|1"]);
    assert_eq!(found(&folder, &["_private", ".hidden", "_temporary"]), [3, 2, 1]);
    assert_eq!(found(&folder, &["**"]), [0]);
}

#[test]
fn globs_match_files_and_folders_and_an_existing_name_is_literal() {
    let folder = Folder::with_files(&["a/1.parquet", "a/2.pq", "b/c/3.parquet", "d[1]/x", "d1/x"]);
    assert_eq!(found(&folder, &["**/**/*.parquet"]), [0, 2]);
    assert_eq!(found(&folder, &["{b/c,a,a,missing}/[1-3].p?rquet"]), [0, 2]);
    assert_eq!(found(&folder, &["[ab]"]), [0, 1, 2]);
    assert_eq!(found(&folder, &["d[1]"]), [3]);
    assert_eq!(found(&folder, &["d[1]/*"]), [3]);
    assert_eq!(found(&folder, &["d[12]"]), [4]);
    assert!(folder.open(&["d[12]"], &DatasetOptions::new().globs(false)).is_err());
}

#[test]
fn what_is_missing_or_is_not_parquet_is_named() {
    let folder = Folder::with_files(&["good/x"]);
    folder.put("text/notes.txt", b"These are no rows of any table.");
    folder.put("empty/part-0", b"");
    folder.put("none/_SUCCESS", b"");
    let all = ScanOptions::new();
    assert_mentions(&folder.error(&["good", "text"], &all), &["text/notes.txt", "Parquet"]);
    assert_mentions(&folder.error(&["empty"], &all), &["empty/part-0"]);
    for path in ["none", "good/*.csv", "missing"] {
        let error = folder.read(&["good", path], &all).unwrap_err();
        assert_eq!(error.io_kind(), Some(NotFound));
        assert_mentions(&error.to_string(), &[path]);
    }
    assert_mentions(&folder.error(&[], &all), &["at least one"]);
    assert_mentions(&folder.error(&["good/{a"], &all), &["not a valid glob"]);
    assert_mentions(&folder.error(&["good"], &all.clone().rows(Some(0..1))), &["rows", "single file"]);
    assert_mentions(
        &folder.error(&["good"], &all.deletes(RoaringBitmap::new())),
        &["deletes", "single file"],
    );
}

#[cfg(unix)]
#[test]
fn links_are_followed_and_a_loop_is_an_error() {
    use std::os::unix::fs::symlink;
    let folder = Folder::with_files(&["a/x", "b/x"]);
    symlink(folder.path("b"), folder.path("a/to-b")).unwrap();
    symlink(folder.path("gone"), folder.path("a/dangling")).unwrap();
    assert_eq!(found(&folder, &["a"]), [1, 0]);
    symlink(folder.path("a"), folder.path("b/to-a")).unwrap();
    assert_mentions(&folder.error(&["a"], &ScanOptions::new()), &["a/to-b/to-a", "loop"]);
}

#[test]
fn tables_are_not_read_as_loose_files() {
    let markers = [
        ("_delta_log/00000000000000000000.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
        ("schema/schema-0", "Paimon"),
    ];
    for (marker, name) in markers {
        let folder = Folder::with_files(&["t/day=1/bucket-0/x.parquet"]);
        folder.put(&format!("t/{marker}"), b"{}");
        for path in ["", "t", "t/**/*.parquet"] {
            let error = folder.read(&[path], &ScanOptions::new()).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unsupported);
            assert_mentions(&error.to_string(), &[name]);
        }
    }

    let folder =
        Folder::with_files(&["t/day=1/bucket-0/x.parquet", "u/bucket-0/x", "u/metadata/x", "u/schema/x"]);
    folder.put("t/schema/schema-0", b"{}");
    assert_mentions(&folder.error(&["t/day=1"], &ScanOptions::new()), &["part of the Paimon table"]);
    assert_eq!(found(&folder, &["t/day=1/bucket-0/x.parquet"]), [0]);
    assert_eq!(found(&folder, &["u"]), [1, 2, 3]);
    let loose = folder.open(&["t/day=1"], &DatasetOptions::new().refuse_tables(false)).unwrap();
    assert_eq!(loose.count(&ScanOptions::new()).wait().unwrap(), 1);
}

#[test]
fn a_stores_folder_markers_are_passed_over() {
    let bucket = Bucket::default();
    bucket.put("t/k=1/x", file_of_ids(0..1));
    for marker in ["t", "t/k=1", "t/k=1_$folder$"] {
        bucket.put(marker, Bytes::new());
    }
    let dataset = Dataset::open_in(&bucket.storage(), ["t"], &DatasetOptions::new()).wait().unwrap();
    assert_eq!(rows(&drain(dataset.scan(&ScanOptions::new()).unwrap()).unwrap().0), ["0|1"]);
}

fn kind_of(storage: &Storage, locations: &[&str], revision: &Revision) -> String {
    let locations = locations.iter().copied();
    match Readable::open_in(storage, locations, revision, &DatasetOptions::new()).wait() {
        Ok(Readable::File(_)) => "file".to_owned(),
        Ok(Readable::Table(_)) => "table".to_owned(),
        Ok(_) => "dataset".to_owned(),
        Err(error) => error.to_string(),
    }
}

fn copy_into(bucket: &Bucket, from: &Path, to: &str) {
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let target = format!("{to}/{}", entry.file_name().display());
        if entry.path().is_dir() {
            copy_into(bucket, &entry.path(), &target);
        } else {
            bucket.put(&target, std::fs::read(entry.path()).unwrap().into());
        }
    }
}

#[test]
fn a_readable_costs_and_fails_as_an_input_does() {
    let tables = Path::new(env!("CARGO_MANIFEST_DIR")).join("tables");
    let mut samples: Vec<_> =
        tables.read_dir().unwrap().map(|entry| entry.unwrap().path().join("table")).collect();
    samples.sort();
    let table = samples.into_iter().find(|table| pagehop::Table::open(table.as_path()).is_ok()).unwrap();
    let bucket = Bucket::default();
    copy_into(&bucket, &table, "table");
    bucket.put("out.parquet/part-0", file_of_ids(0..1));
    bucket.put("loose/x", file_of_ids(0..1));
    bucket.put("loose/bad", Bytes::from_static(b"This is not a Parquet file."));

    let latest = Revision::latest();
    for (location, kind) in [("loose/x", "file"), ("table", "table"), ("table/", "table")] {
        Input::open_in(&bucket.storage(), location, &latest).wait().unwrap();
        let requests = bucket.state().requests;
        assert_eq!(kind_of(&bucket.storage(), &[location], &latest), kind);
        assert_eq!(bucket.state().requests, requests, "{location}");
    }
    let failures = [
        ("missing", Revision::latest()),
        ("missing.parquet", Revision::latest()),
        ("loose/bad", Revision::latest()),
        ("loose/x", Revision::snapshot(1)),
        ("table", Revision::snapshot(999)),
    ];
    for (location, revision) in failures {
        let expected = Input::open_in(&bucket.storage(), location, &revision).wait().unwrap_err();
        assert_eq!(kind_of(&bucket.storage(), &[location], &revision), expected.to_string());
    }
    for locations in [&["loose"][..], &["loose/"], &["out.parquet"], &["loose/?"], &["loose/x", "loose/x"]] {
        assert_eq!(kind_of(&bucket.storage(), locations, &latest), "dataset");
    }
    assert_mentions(&kind_of(&bucket.storage(), &["loose/?"], &Revision::snapshot(1)), &["for a table"]);

    let local = Folder::with_files(&["a/x"]);
    let kind = |path: &str| kind_of(&Storage::default(), &[path], &latest);
    assert_eq!(kind(&local.path("a/x")), "file");
    assert_eq!(kind(&local.path("a")), "dataset");
    assert_eq!(kind(&local.path("*/x")), "dataset");
    assert_eq!(kind(table.to_str().unwrap()), "table");
}
