//! Commands on a Paimon table.

use std::fs;

use include_dir::include_dir;

use crate::folder::{Folder, assert_mentions};

/// A folder with the demo's table in `t`.
pub(crate) fn with_table() -> Folder {
    let folder = Folder::empty();
    fs::create_dir(folder.path("t")).unwrap();
    include_dir!("$CARGO_MANIFEST_DIR/demo-table").extract(folder.path("t")).unwrap();
    folder
}

#[test]
fn a_table_is_scanned_counted_explained_inspected_and_verified() {
    let folder = with_table();
    assert_eq!(folder.ok("count t"), "1500\n");
    assert_eq!(folder.ok("count t --snapshot 2"), "2000\n");
    assert_eq!(folder.ok("count t --as-of 2999-01-01"), "1500\n");
    let rows = folder.ok("scan t --where order_id>299 --columns order_id --limit 2 --format csv");
    assert_eq!(rows, "order_id\n300\n801\n");
    assert_mentions(&folder.ok("explain t --where order_id=400"), "500 hidden by its deletion vector");
    assert_mentions(&folder.ok("inspect t"), "region=west");
    assert!(folder.ok("verify t").starts_with("ok: 1,500 rows"));
}

#[test]
fn a_table_is_never_written_to_and_wrong_calls_are_named() {
    let folder = with_table();
    folder.fails("scan t --output t/snapshot/new.csv", 2, "cannot be its output");
    folder.fails("scan t --columns prise", 2, "did you mean \"price\"");
    folder.fails("scan t --no-partitions", 2, "--no-partitions is for loose files");
    folder.fails("scan t --partition-type region=string", 2, "--partition-type is for loose files");
    folder.fails("scan t --rows 1..2", 2, "single file");
}

#[test]
fn system_tables_are_ordinary_scans() {
    let folder = with_table();
    assert_eq!(folder.ok("count t$snapshots"), "4\n");
    assert_eq!(folder.ok("count t$files --snapshot 3 --where level=0"), "2\n");
    assert_eq!(folder.ok("count t$ro --snapshot 1"), "0\n");
    assert_eq!(
        folder.ok("scan t$partitions --columns partition,deleted_record_count --format csv"),
        "partition,deleted_record_count\n\"region=east\",500\n\"region=west\",8\n"
    );
    let rows = folder.ok("scan t$files --format jsonl");
    for strings in ["view", "dictionary"] {
        for format in ["table", "tsv", "spreadsheet", "json", "arrow", "feather", "null", "parquet"] {
            folder.ok(&format!("scan t$files --strings {strings} --format {format} --output out"));
        }
        assert_eq!(folder.ok("scan out --format jsonl"), rows);
    }

    folder.fails("scan t$files --output t/files.csv", 2, "cannot be its output");
    folder.fails("scan t$ro --output t/rows.csv", 2, "cannot be its output");
    folder.fails("explain t$files", 2, "takes the table itself");
    for name in ["ro", "files"] {
        folder.fails(&format!("changes t${name} --from 0"), 2, "changes takes a table");
    }
}

/// Sets an option of the table `t`.
pub(crate) fn set_option(folder: &Folder, name: &str, value: &str) {
    let mut schema = folder.read_json("t/schema/schema-0");
    schema["options"][name] = value.into();
    folder.write("t/schema/schema-0", schema.to_string());
}
