//! Tables that are damaged, expire, or use what is not supported.

use std::fs;

use pagehop::{ErrorKind, Revision, ScanOptions, Storage, Table};

use super::writer::{File, Written};
use super::{drain, sample};
use crate::support::assert_mentions;

#[track_caller]
fn assert_fails(written: &Written, words: &[&str]) {
    let error = match Table::open(&*written.path("")) {
        Ok(table) => drain(table.scan(&ScanOptions::new())).unwrap_err(),
        Err(error) => error,
    };
    assert_ne!(error.kind(), ErrorKind::InvalidArgument, "{error}");
    for word in words {
        assert_mentions(&error, word);
    }
}

fn with_vector(options: &[(&str, &str)]) -> Written {
    Written::new(options, &[File { deleted: [3].into(), ..File::of_keys(0..10, 1, 5) }])
}

const VECTORS: [(&str, &str); 1] = [("deletion-vectors.enabled", "true")];

#[test]
fn a_deletion_vector_that_is_missing_or_damaged_is_an_error() {
    let written = with_vector(&VECTORS);
    let intact = fs::read(written.path("index/vectors")).unwrap();
    for at in 1..intact.len() {
        let mut damaged = intact.clone();
        damaged[at] ^= 1;
        fs::write(written.path("index/vectors"), damaged).unwrap();
        assert_fails(&written, &["index/vectors", "data-0.parquet"]);
    }
    fs::remove_file(written.path("index/vectors")).unwrap();
    assert_fails(&written, &["index/vectors", "deletion vector"]);
    assert_fails(
        &Written::new(&VECTORS, &[File { deleted: [10].into(), ..File::of_keys(0..10, 1, 5) }]),
        &["does not fit"],
    );
}

#[test]
fn a_snapshot_that_expires_during_a_scan_is_an_error() {
    for gone in ["bucket-0/data-1.parquet", "manifest/manifest"] {
        let written = Written::new(&[], &[File::of_keys(0..10, 1, 5), File::of_keys(10..20, 1, 5)]);
        let batches = written.open().scan(&ScanOptions::new());
        fs::remove_file(written.path(gone)).unwrap();
        let error = drain(batches).unwrap_err().to_string();
        assert_mentions(&error, gone);
        assert_mentions(&error, "expired");
    }
}

#[test]
fn keys_out_of_order_are_an_error_and_not_a_wrong_merge() {
    for keys in [vec![1, 5, 3, 9], vec![1, 5, 5, 9]] {
        assert_fails(
            &Written::new(&[], &[File::of_keys(0..10, 1, 5), File::of_keys(keys, 2, 0)]),
            &["data-1.parquet", "order"],
        );
    }
}

#[test]
fn an_unknown_kind_of_record_is_refused_with_or_without_a_merge() {
    let mut file = File::of_keys(0..10, 1, 5);
    // No kind has the number 7. The deletion makes the manifest say that kinds must be read.
    file.records[3].kind = 7;
    file.records[4].kind = 3;
    assert_fails(&Written::new(&[], std::slice::from_ref(&file)), &["data-0.parquet", "_VALUE_KIND"]);
    assert_fails(&Written::new(&[], &[file, File::of_keys(0..10, 2, 0)]), &["data-0.parquet", "_VALUE_KIND"]);
}

#[test]
fn a_data_file_that_is_not_the_listed_one_is_an_error() {
    let written = Written::new(&[], &[File::of_keys(0..10, 1, 5), File::of_keys(10..90, 1, 5)]);
    fs::copy(written.path("bucket-0/data-1.parquet"), written.path("bucket-0/data-0.parquet")).unwrap();
    assert_fails(&written, &["data-0.parquet", "expected"]);
}

#[test]
fn a_stale_or_garbled_hint_does_not_hide_the_latest_snapshot() {
    let written = Written::new(&[], &[File::of_keys(0..10, 1, 5)]);
    let first = fs::read_to_string(written.path("snapshot/snapshot-1")).unwrap();
    for id in 2..=10 {
        let snapshot = first.replace(r#""id":1"#, &format!(r#""id":{id}"#));
        fs::write(written.path(&format!("snapshot/snapshot-{id}")), snapshot).unwrap();
    }
    for hint in ["1", "10\n", "", "nine"] {
        fs::write(written.path("snapshot/LATEST"), hint).unwrap();
        assert_eq!(written.open().snapshot_id(), Some(10), "{hint:?}");
    }
    fs::write(written.path("snapshot/LATEST"), "11").unwrap();
    assert_fails(&written, &["snapshot, 11, is missing"]);
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    for (name, value, named) in [
        ("chain-table.enabled", "true", "chain-table.enabled"),
        ("merge-engine", "magic", "magic"),
        ("pk-clustering-override", "true", "pk-clustering-override"),
        ("branch", "b", "branch"),
    ] {
        assert_fails(&Written::new(&[(name, value)], &[]), &[named]);
    }
}

#[test]
fn a_revision_that_does_not_exist_is_named() {
    let error =
        |revision| Table::open_in(&Storage::default(), &*sample("events"), &revision).wait().unwrap_err();
    assert_mentions(error(Revision::snapshot(99)), "no snapshot 99; the table has 1 to 2");
    assert_mentions(error(Revision::tag("nope")), r#"no tag "nope""#);
    assert_mentions(error(Revision::as_of(5)), "as old as");
    assert_mentions(error(Revision::latest().on_branch("../x")), "not the name");
    assert_mentions(Table::open(&*sample("nothing")).unwrap_err(), "not a Paimon table");
}
