//! Tables with variants, blobs, vectors and row tracking, and those in ORC.

use std::fs::File;
use std::os::unix::fs::symlink;

use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::DataType;
use serde_json::{Value, json};

use crate::folder::{Folder, assert_mentions};
use crate::formats::annotations_after;

/// A folder in which `t` leads to one of the tables that Java wrote.
fn with_stored(table: &str) -> Folder {
    let folder = Folder::empty();
    symlink(format!("{}/../../format-tests/{table}/table", env!("CARGO_MANIFEST_DIR")), folder.path("t"))
        .unwrap();
    folder
}

fn only_row(folder: &Folder, arguments: &str) -> Value {
    serde_json::from_str(&folder.ok(&format!("scan {arguments} --format jsonl"))).unwrap()
}

#[test]
fn variants_and_paths_into_them_are_printed_as_json() {
    let folder = with_stored("newer-tables/variant_shredded");
    for strings in ["view", "utf8", "dictionary"] {
        let scan = format!("t --where id=-500 --strings {strings} --columns");
        let row = only_row(&folder, &format!("{scan} doc"));
        assert_eq!(row["doc"]["tags"], json!(["x", "y-473", "z"]));
        assert_eq!(only_row(&folder, &format!("{scan} doc.name")), json!({"doc": {"name": "name -473"}}));
        assert_eq!(folder.ok(&format!("scan {scan} doc.id --format csv")), "doc\n\"{\"\"id\"\":-473}\"\n");
        assert_mentions(&folder.ok(&format!("scan {scan} doc")), r#""name":"name -473""#);
    }
}

#[test]
fn binary_formats_keep_variants_where_they_are() {
    let folder = with_stored("newer-tables/variant_shredded");
    for strings in ["view", "dictionary"] {
        assert_eq!(annotations_after(&folder, &format!("t --strings {strings}")), ["doc VARIANT"]);
        let path = format!("t --strings {strings} --columns doc.user.age");
        assert_eq!(annotations_after(&folder, &path), ["doc.user.age VARIANT"]);
    }

    folder.ok("scan t --where id=-500 --columns doc --output doc.parquet");
    assert_eq!(only_row(&folder, "doc.parquet")["doc"]["id"], -473);
    assert!(only_row(&folder, "doc.parquet --columns doc.value")["doc"]["value"].is_string());

    folder.ok("scan t --columns doc.name --output out.arrow");
    folder.ok("scan t --columns doc.name --output out.feather");
    let stream = StreamReader::try_new(File::open(folder.path("out.arrow")).unwrap(), None).unwrap();
    let file = FileReader::try_new(File::open(folder.path("out.feather")).unwrap(), None).unwrap();
    for schema in [stream.schema(), file.schema()] {
        let DataType::Struct(paths) = schema.field(0).data_type() else { panic!("{schema}") };
        assert_eq!(schema.field(0).extension_type_name(), None);
        assert_eq!(paths[0].extension_type_name(), Some("arrow.parquet.variant"));
    }
}

#[test]
fn blobs_are_bytes_or_descriptors() {
    let folder = with_stored("newer-tables/blob_updated");
    let sound = |flags: &str| {
        only_row(&folder, &format!("t --where id=-499 --columns sound{flags}"))["sound"].clone()
    };
    assert!(sound("").as_str().unwrap().starts_with("1eff919f"));
    assert_eq!(sound(" --blobs contents"), sound(""));
    // Its version, and `BLOBDESC` backwards.
    assert!(sound(" --blobs descriptors").as_str().unwrap().starts_with("0243534544424f4c42"));
}

#[test]
fn row_tracking_is_a_system_table() {
    let folder = with_stored("newer-tables/vector_files_updated");
    let header = folder.ok("scan t$row_tracking --limit 0 --format csv");
    assert_eq!(header, "id,embedding,text,codes,_ROW_ID,_SEQUENCE_NUMBER\n");
    assert_eq!(only_row(&folder, "t$row_tracking --where id=-499")["codes"], json!([37, 37, 37]));
    folder.fails("changes t$row_tracking --from 0", 2, "changes takes a table");
    with_stored("tables/orders").fails("scan t$row_tracking", 2, "row-tracking.enabled");
}

#[test]
fn the_reports_take_files_of_every_format() {
    let mut tables = vec!["newer-tables/blob_updated"];
    if cfg!(feature = "orc") {
        tables.push("old-tables/manifests_orc_0.8.2");
    }
    for table in tables {
        let folder = with_stored(table);
        let report = folder.ok("inspect t");
        assert!(!report.contains("Cannot be scanned") && !report.contains("Not every"), "{report}");
        assert_eq!(folder.ok("explain t").contains("4 of the files are not Parquet"), table.contains("orc"));
        assert!(folder.ok("verify t").starts_with("ok: "));
    }
}
