//! Commands on a single local file, and their output.

use std::fs;
use std::io::Read;
use std::process::Stdio;
use std::sync::Arc;

use arrow_array::StructArray;
use arrow_ipc::reader::StreamReader;
use pagehop::roaring::RoaringBitmap;
use serde_json::{Value, json};

use crate::folder::{AWKWARD_TEXT, Folder, assert_mentions, integers};

/// Breaks the last values of page 89 of `ids.parquet`, and the header that follows them.
fn damage_ids(folder: &Folder) {
    let mut bytes = folder.read("ids.parquet");
    let first_values = [90_000_i64, 90_001].map(i64::to_le_bytes).concat();
    let page_90 = bytes.windows(first_values.len()).position(|window| window == first_values).unwrap();
    bytes[page_90 - 40..page_90].fill(0xFF);
    folder.write("ids.parquet", bytes);
}

#[test]
fn rows_deletes_and_a_filter_combine_and_are_counted() {
    let folder = Folder::with_files();
    let mut deletes = Vec::new();
    RoaringBitmap::from_iter([11, 5000]).serialize_into(&mut deletes).unwrap();
    folder.write("deletes", deletes);
    let utf16 = "\u{FEFF}99999\r\n 10..14\r\n5000\r\n12..13\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    folder.write("rows.txt", utf16.collect::<Vec<_>>());

    let rows = folder
        .ok("scan ids.parquet --rows @rows.txt --deletes deletes --where id!=13 --format csv --stats stats");
    assert_eq!(rows, "id\n10\n12\n99999\n");

    let stats = folder.read_json("stats");
    assert_eq!(stats["rows"], 3);
    assert_eq!(stats["pages_read"], 2);
    assert_eq!(stats["pages_skipped"], 98);
    assert_eq!(stats["pages_skipped_by"]["deletes"], 1);
    assert!(stats["bytes_read"].as_u64().unwrap() < 25_000, "{stats}");
    assert!(stats["elapsed_ms"].as_f64().unwrap() > 0.0, "{stats}");
}

#[test]
fn quotes_tell_a_name_with_a_dot_from_a_nested_field() {
    let folder = Folder::empty();
    let nested = StructArray::try_from(vec![("b", integers([2])), ("c", integers([3]))]).unwrap();
    folder.write_parquet("f", [("a.b", integers([1])), ("a", Arc::new(nested))]);
    let row = |columns: &str| folder.ok(&format!("scan f --format jsonl --columns {columns}"));

    assert_eq!(row(r#""a.b",a.b"#).trim(), r#"{"a.b":1,"a":{"b":2}}"#);
    assert_eq!(row(r#""a"."b""#).trim(), r#"{"a":{"b":2}}"#);
    assert_eq!(row("a.b").trim(), r#"{"a.b":1}"#);
    assert_eq!(row(r#""a.c""#).trim(), r#"{"a":{"c":3}}"#);
}

#[test]
fn text_stays_text_in_every_format() {
    let folder = Folder::with_files();
    let table = folder.ok("scan odd.parquet");
    let lines = folder.ok("scan odd.parquet --format jsonl");
    for text in [&table, &lines, &folder.ok("inspect odd.parquet"), &folder.ok("explain odd.parquet")] {
        assert!(!text.contains(['\u{7}', '\u{1b}', '\u{9b}', '\u{202e}']), "{text:?}");
    }
    assert_eq!(table.lines().count(), 5, "{table}");
    assert_mentions(&table, r#"a,"b"\n\u{1b}[2J"#);

    let rows: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let first =
        json!({"te,xt\u{7}": AWKWARD_TEXT, "float": 1.5, "list": [1, null], "time": "1970-01-01T00:00:00Z"});
    let second = json!({"te,xt\u{7}": "", "float": "NaN", "list": [], "time": i64::MAX.to_string()});
    let third = json!({"te,xt\u{7}": null, "float": "-inf", "list": null, "time": null});
    assert_eq!(rows, [first, second, third]);

    let csv = folder.ok("scan odd.parquet --format csv --columns \"te,xt\u{7}\",list");
    let escaped = AWKWARD_TEXT.replace('"', "\"\"");
    assert_eq!(csv, format!("\"te,xt\u{7}\",list\n\"{escaped}\",\"[1,null]\"\n\"\",\"[]\"\n,\n"));
}

#[test]
fn binary_formats_hold_the_same_rows() {
    let folder = Folder::with_files();
    folder.ok("scan odd.parquet --output copy.parquet");
    assert_eq!(folder.ok("scan copy.parquet --format jsonl"), folder.ok("scan odd.parquet --format jsonl"));

    let stream = folder.run("scan ids.parquet --format arrow --limit 5 --batch-size 3").stdout;
    let batches = StreamReader::try_new(stream.as_slice(), None).unwrap();
    let ids: Vec<_> = batches.map(|batch| batch.unwrap()["id"].clone()).collect();
    assert_eq!(ids, [integers(0..3), integers(3..5)]);

    assert_eq!(folder.ok("scan ids.parquet --format null"), "");
}

#[test]
fn each_mistake_gets_one_clear_line() {
    let folder = Folder::with_files();
    folder.write("empty", "");
    folder.write("text", "id,name\n1,one\n2,two\n");
    folder.fails("scan missing.parquet", 1, "missing.parquet: ");
    folder.fails("scan empty", 1, "empty: not a Parquet file: it is empty");
    folder.fails("inspect text", 1, "text: not a Parquet file");
    folder.fails("scan ids.parquet --deletes text", 1, "text: not a portable Roaring bitmap");
    folder.fails("scan ids.parquet --columns idd", 2, "did you mean \"id\"?");
    folder.fails("scan odd.parquet --columns text", 2, r#"did you mean "te,xt\u{7}"?"#);
    folder.fails("scan ids.parquet --where id>", 2, "--where: cannot parse the predicate");
    folder.fails("scan ids.parquet --rows @text", 2, "text: line 1: \"id\" is not a row position");
    folder.fails("scan ids.parquet --output ./ids.parquet", 2, "cannot be its output");
    folder.fails("scan ids.parquet --tag x", 2, "single file");
    let unknown_level = folder.command("scan ids.parquet").env("PAGEHOP_SIMD", "avx1024").output().unwrap();
    assert_eq!(unknown_level.status.code(), Some(2));
}

#[test]
fn a_failed_scan_leaves_the_output_as_it_was() {
    let folder = Folder::with_files();
    damage_ids(&folder);
    folder.write("old.csv", "precious");
    let place = r#"ids.parquet, row group 0, column "id", page 90: "#;
    folder.fails("scan ids.parquet --output old.csv", 1, place);
    folder.fails("scan ids.parquet --output new.csv", 1, place);
    assert_eq!(folder.read("old.csv"), b"precious");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 3, "a draft or new.csv is left");
}

#[test]
fn a_closed_pipe_ends_the_scan_quietly() {
    let folder = Folder::with_files();
    for format in ["table", "csv", "jsonl", "arrow", "parquet"] {
        let mut command = folder.command(&format!("scan ids.parquet --format {format}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdout.take().unwrap();
        pipe.read_exact(&mut [0]).unwrap();
        drop(pipe);
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{format}: {output:?}");
        assert!(output.stderr.is_empty(), "{format}: {output:?}");
    }
}

#[test]
fn explain_maps_the_pages() {
    let plan = Folder::with_files().ok("explain ids.parquet --rows ..75000 --where id>=50000");
    let map = ["·".repeat(24), "█".repeat(12), "-".repeat(12)].concat();
    assert_mentions(&plan, &format!("id *  {map}  25/100 pages"));
    assert_mentions(&plan, "- outside --rows   · settled by the page index");
}

#[test]
fn inspect_names_what_hinders_skipping() {
    let folder = Folder::with_files();
    assert_mentions(&folder.ok("inspect ids.parquet"), "Nothing keeps this file from skipping well");
    folder.write_parquet("shuffled.parquet", [("n", integers((0..10_000).map(|row| row % 7)))]);
    assert_mentions(&folder.ok("inspect shuffled.parquet"), "not clustered");
}

#[test]
fn verify_passes_a_sound_file_and_places_each_error() {
    let folder = Folder::with_files();
    assert!(folder.ok("verify ids.parquet").starts_with("ok: 100,000 rows"));

    damage_ids(&folder);
    let output = folder.run("verify ids.parquet");
    assert_eq!(output.status.code(), Some(1));
    let report = String::from_utf8(output.stderr).unwrap();
    assert_mentions(&report, "page 89: the column index is wrong");
    assert_mentions(&report, "page 90: the page header is malformed");
}
