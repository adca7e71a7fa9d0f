//! Options that changed after the rows were written, and metadata that a read must not lean on.

use std::fs;
use std::sync::Arc;

use apache_avro::types::Value as Avro;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use pagehop::{ErrorKind, Revision, ScanOptions, Storage, Table};
use serde_json::json;

use super::laid_out::{LaidOut, Placed, alter, sent_splits, sorted_ids};
use super::rows::lines;
use super::writer::{File, Written, record};
use super::{drain, sample};
use crate::support::{assert_mentions, matching};

#[test]
fn deletion_vectors_that_are_switched_off_are_off_for_earlier_snapshots_too() {
    let files = [File { deleted: [3].into(), ..File::of_keys(0..10, 1, 5) }, File::of_keys(9..12, 2, 0)];
    let written = Written::new(&[("deletion-vectors.enabled", "true")], &files);
    let row_counts = || {
        [Revision::latest(), Revision::snapshot(1)].map(|revision| {
            let table = Table::open_in(&Storage::default(), &*written.path(""), &revision).wait().unwrap();
            drain(table.scan(&ScanOptions::new())).unwrap().0.num_rows()
        })
    };
    assert_eq!(row_counts(), [9, 9]);
    alter(&written.path(""), "deletion-vectors.enabled", "false");
    assert_eq!(row_counts(), [12, 12]);
}

/// A postponed file in several blocks, whose keys fall and repeat. Every third record is a deletion.
fn postponed_avro(rows: i64) -> Vec<u8> {
    let schema = json!({ "type": "record", "name": "record", "fields": [
        { "name": "_KEY_id", "type": "long" },
        { "name": "_SEQUENCE_NUMBER", "type": "long" },
        { "name": "_VALUE_KIND", "type": "int" },
        { "name": "id", "type": "long" },
        { "name": "s", "type": ["null", "string"] },
    ]});
    let schema = apache_avro::Schema::parse(schema).unwrap();
    let mut writer = apache_avro::Writer::new(&schema, Vec::new()).unwrap();
    for row in 0..rows {
        let id = (rows - 1 - row) / 2;
        let text = if row % 2 == 0 { Some(format!("row {row}")) } else { None };
        let kind = if row % 3 == 0 { 3 } else { 0 };
        let fields = [
            ("_KEY_id", id.into()),
            ("_SEQUENCE_NUMBER", Avro::Long(-1)),
            ("_VALUE_KIND", kind.into()),
            ("id", id.into()),
            ("s", text.into()),
        ];
        writer.append_value(record(fields)).unwrap();
        if row % 4 == 3 {
            writer.flush().unwrap();
        }
    }
    writer.into_inner().unwrap()
}

/// One real bucket with the keys 0 and 1, and a postponed file of which the manifest says that it has ten rows.
fn postponed(content: Vec<u8>) -> LaidOut {
    let postponed = Placed {
        path: "bucket-postpone/data-0.avro".to_owned(),
        bucket: -2,
        total_buckets: -2,
        content: Some(content),
        ..Placed::new("", &[], 0..10)
    };
    let placed = Placed { total_buckets: 1, ..Placed::new("", &[], 0..2) };
    LaidOut::new(&[], &[postponed, placed]).keyed_by_id("-2")
}

#[test]
fn postponed_records_all_show_unmerged_once_the_buckets_are_fixed() {
    let laid_out = postponed(postponed_avro(10));
    let all = ScanOptions::new();
    assert_eq!(sorted_ids(laid_out.open().scan(&all)), [0, 1]);

    alter(laid_out.root(), "bucket", "1");
    let table = laid_out.open();
    let expected = [0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 4, 4];
    assert_eq!(sorted_ids(table.scan(&all)), expected);
    assert_eq!(table.count(&all).wait().unwrap(), 12);
    let mut from_splits = Vec::new();
    for split in sent_splits(&table, &all) {
        from_splits.extend(sorted_ids(split.read(&Storage::default(), &all)));
    }
    from_splits.sort_unstable();
    assert_eq!(from_splits, expected);

    let (rows, _) = drain(table.scan(&matching("id = 2").columns(["s"]).row_numbers("row"))).unwrap();
    assert_eq!(lines(&rows, &[]), [r#""row 4" | "4""#, r#"null | "5""#]);
}

#[test]
fn a_damaged_postponed_file_is_an_error() {
    let intact = postponed_avro(10);
    for content in [postponed_avro(8), postponed_avro(12), intact[..intact.len() - 1].to_vec(), vec![7; 50]] {
        let table = postponed(content);
        alter(table.root(), "bucket", "1");
        let error = drain(table.open().scan(&ScanOptions::new())).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
        assert_mentions(error, "data-0.avro");
    }

    let table = postponed(intact.clone());
    alter(table.root(), "bucket", "1");
    for at in 0..intact.len() {
        let mut damaged = intact.clone();
        damaged[at] ^= 0x81;
        table.put("bucket-postpone/data-0.avro", &damaged);
        if let Ok((rows, _)) = drain(table.open().scan(&ScanOptions::new())) {
            assert_eq!(rows.num_rows(), 12);
        }
    }
}

#[test]
fn file_indexes_are_left_alone_when_reading_them_is_switched_off() {
    let table = LaidOut::copy_of(&sample("events"));
    let refunds = matching("kind = 'refund'");
    let expected = table.open().count(&refunds).wait().unwrap();
    let explain = |options| table.open().explain(options).wait().unwrap();
    let absent = matching("kind = 'refun'");
    assert!(explain(&refunds).files.iter().any(|file| file.indexed_rows.is_some()));
    assert!(explain(&absent).pruned.files_by_index > 0);

    alter(table.root(), "file-index.read.enabled", "false");
    assert!(explain(&refunds).files.iter().all(|file| file.indexed_rows.is_none()));
    assert_eq!(explain(&absent).pruned.files_by_index, 0);
    assert_eq!(table.open().count(&refunds).wait().unwrap(), expected);
}

#[test]
fn a_default_value_does_not_replace_a_stored_null() {
    let table = LaidOut::new(&[], &[Placed { texts: vec![Some("a"), None], ..Placed::new("", &[], 0..2) }]);
    alter(table.root(), "fields.s.default-value", "x");
    let (rows, _) = drain(table.open().scan(&ScanOptions::new().columns(["s"]))).unwrap();
    assert_eq!(lines(&rows, &[]), [r#""a""#, "null"]);
}

#[test]
fn the_data_directory_may_lie_outside_the_table() {
    let elsewhere = tempfile::tempdir().unwrap();
    let table = LaidOut::new(&["DATE"], &[Placed::new("p0=1970-01-02", &[1], 0..2)]);
    fs::rename(table.root().join("p0=1970-01-02"), elsewhere.path().join("p0=1970-01-02")).unwrap();
    let path = elsewhere.path().display();
    for directory in [format!("{path}"), format!("file:{path}/"), format!("file://{path}")] {
        alter(table.root(), "data-file.path-directory", &directory);
        assert_eq!(sorted_ids(table.open().scan(&ScanOptions::new())), [0, 1], "{directory}");
    }
}

#[test]
fn a_manifests_bounds_of_text_never_prove_that_every_row_matches() {
    let texts = vec![Some("open"), Some("closed"), None];
    let files = [
        Placed { texts, ..Placed::new("", &[], 0..3) },
        Placed { texts: vec![Some("open")], ..Placed::new("", &[], 3..4) },
    ];
    let laid_out = LaidOut::new(&[], &files);
    let table = laid_out.open();
    for (filter, expected) in
        [("s = 'open'", &[0, 3][..]), ("s > 'd' OR id < 0", &[0, 3]), ("s IS NOT NULL", &[0, 1, 3])]
    {
        let options = matching(filter);
        assert_eq!(sorted_ids(table.scan(&options)), expected, "{filter}");
        assert_eq!(table.count(&options).wait().unwrap(), expected.len() as u64, "{filter}");
        assert_eq!(sorted_ids(table.scan(&options.limit(expected.len() as u64))), expected, "{filter}");
    }
}

#[test]
fn a_lookup_without_indexes_finds_keys_in_the_wrong_bucket() {
    let laid_out =
        LaidOut::new(&[], &[Placed { total_buckets: 16, ..Placed::new("", &[], 0..20) }]).keyed_by_id("16");
    let table = laid_out.open();
    let found = |use_indexes| {
        let mut found = Vec::new();
        // A single key rules buckets out in planning, and several are dealt to their buckets afterwards.
        for ids in [0..1, 1..2, 2..20] {
            let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(ids));
            let keys = RecordBatch::try_from_iter([("id", ids)]).unwrap();
            found.extend(sorted_ids(table.lookup(&keys, &ScanOptions::new().use_indexes(use_indexes))));
        }
        found
    };
    assert!(found(true).len() < 10);
    assert_eq!(found(false), Vec::from_iter(0..20));
}
