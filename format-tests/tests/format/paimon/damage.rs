//! Tables that are damaged, expire, or use what is not supported.

use std::fs;

use pagehop::{ErrorKind, Revision, ScanOptions, Storage, Table};

use super::writer::{File, Written};
use super::{drain, sample};

#[track_caller]
fn assert_fails(written: &Written, words: &[&str]) {
    let error =
        Table::open(&*written.path("")).and_then(|table| drain(table.scan(&ScanOptions::new()))).unwrap_err();
    assert!(
        words.iter().all(|word| error.to_string().contains(word))
            && error.kind() != ErrorKind::InvalidArgument,
        "{error}"
    );
}

fn with_vector(options: &[(&str, &str)]) -> Written {
    Written::new(options, &[File { deleted: [3].into(), ..File::of_keys(0..10, 1, 5) }])
}

const VECTORS: [(&str, &str); 1] = [("deletion-vectors.enabled", "true")];

#[test]
fn a_deletion_vector_that_is_missing_damaged_or_unexpected_is_an_error() {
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
    assert_fails(&with_vector(&[]), &["deletion-vectors.enabled"]);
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
        assert!(error.contains(gone) && error.contains("expired"), "{error}");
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
    (file.records[3].kind, file.records[4].kind) = (7, 3);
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
        fs::write(
            written.path(&format!("snapshot/snapshot-{id}")),
            first.replace(r#""id":1"#, &format!(r#""id":{id}"#)),
        )
        .unwrap();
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
    let features = [
        ("data-evolution.enabled", "true"),
        ("scan.fallback-branch", "b"),
        ("merge-engine", "magic"),
        ("pk-clustering-override", "true"),
        ("branch", "b"),
    ];
    for (name, value) in features {
        assert_fails(&Written::new(&[(name, value)], &[]), &[if value == "magic" { value } else { name }]);
    }
}

#[test]
fn a_revision_that_does_not_exist_is_named() {
    let open = |revision| {
        Table::open_in(&Storage::default(), &*sample("events"), &revision).wait().unwrap_err().to_string()
    };
    assert!(open(Revision::snapshot(99)).contains("no snapshot 99; the table has 1 to 2"));
    assert!(open(Revision::tag("nope")).contains(r#"no tag "nope""#));
    assert!(open(Revision::as_of(5)).contains("as old as"));
    assert!(open(Revision::latest().on_branch("../x")).contains("not the name"));
    assert!(Table::open(&*sample("nothing")).unwrap_err().to_string().contains("not a Paimon table"));
}
