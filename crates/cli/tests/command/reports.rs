//! `count`, `explain` and `inspect`: what they say, and where and how they write it.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use serde_json::{Value, json};

use crate::folder::{AWKWARD_TEXT, Folder, assert_mentions, integers};
use crate::tables::{set_option, with_table};

/// A file, a dataset and a table, each with a filter that metadata cannot settle, and the rows that pass it.
const INPUTS: [(&str, u64); 3] =
    [("in/a --where id<1500", 1500), ("in --where id<1500", 3000), ("t --where order_id<7", 6)];

fn with_inputs() -> Folder {
    let folder = with_table();
    folder.write_parquet("in/a", [("id", integers(0..10_000))]);
    folder.write_parquet("in/b", [("id", integers(0..10_000))]);
    folder
}

fn sum(rows: &Value, key: &str) -> u64 {
    rows.as_array().unwrap().iter().filter_map(|row| row[key].as_u64()).sum()
}

#[test]
fn count_follows_output_format_and_stats() {
    let folder = with_inputs();
    for (input, rows) in INPUTS {
        assert_eq!(folder.ok(&format!("count {input} --output out --stats stats")), "");
        assert_eq!(folder.read("out"), format!("{rows}\n").as_bytes());
        let stats = folder.read_json("stats");
        assert_eq!(stats["rows"], rows);
        assert!(stats["pages_read"].as_u64() > Some(0) && stats["bytes_read"].as_u64() > Some(0), "{stats}");

        assert_eq!(folder.ok(&format!("count {input} --format csv")), format!("count\n{rows}\n"));
        assert_eq!(folder.ok(&format!("count {input} --format null")), "");
        folder.ok(&format!("count {input} --output out.pq"));
        assert_eq!(folder.ok("scan out.pq --format jsonl"), format!("{{\"count\":{rows}}}\n"));
    }
    folder.fails("count in/a --output in/a", 2, "cannot be its output");
    folder.fails("explain t --stats t/stats", 2, "cannot be its output");
}

#[test]
fn the_stats_of_a_count_from_metadata_show_no_page() {
    let folder = with_inputs();
    for (input, rows) in [("in/a", 10_000), ("in", 20_000), ("t", 1500)] {
        folder.ok(&format!("count {input} --stats stats"));
        let stats = folder.read_json("stats");
        assert_eq!([&stats["rows"], &stats["pages_read"], &stats["files_ignored"]], [rows, 0, 0]);
        assert!(stats["bytes_read"].as_u64() > Some(0), "{stats}");
    }
}

#[test]
fn explain_follows_output_format_and_stats() {
    let folder = with_inputs();
    for (input, _) in INPUTS {
        assert_eq!(folder.ok(&format!("explain {input} --output out.txt")), "");
        assert_eq!(folder.read("out.txt"), folder.ok(&format!("explain {input}")).as_bytes());

        folder.ok(&format!("explain {input} --output plan.json --stats stats"));
        let stats = folder.read_json("stats");
        assert_eq!(stats["planned_bytes"], sum(&folder.read_json("plan.json"), "planned_bytes"));
        assert_eq!(stats["pages_read"], 0);
        assert!(stats["bytes_read"].as_u64() > Some(0), "{stats}");
    }
    let row: Value = serde_json::from_str(&folder.ok("explain in/a --where id<1500 --format jsonl")).unwrap();
    let expected = json!({
        "file": "in/a", "row_group": 0, "first_row": 0, "rows": 10_000, "candidate_rows": 2000, "column": "id",
        "tested": true, "for_merge": false, "skipped": null, "pages": 10, "planned_pages": 2,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&row[key], value, "{key}");
    }
}

#[test]
fn explain_draws_both_passes_of_a_merge() {
    let table = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../format-tests/tables/accounts/table");
    let mut command = Folder::empty().command("explain --columns owner --where balance<-99999");
    let plan =
        String::from_utf8(command.current_dir(table).arg(".").arg("--no-index").output().unwrap().stdout);
    let plan = plan.unwrap();
    for line in ["  account_id (merge) ", "  _VALUE_KIND (merge) ", "  owner ", "  balance * "] {
        assert_mentions(&plan, line);
    }
}

#[test]
fn inspect_says_when_rows_wait_for_a_compaction() {
    let folder = with_table();
    assert_mentions(
        &folder.ok("inspect t --snapshot 3"),
        "Invisible until compaction: 508 records in 2 files at level 0",
    );
    assert!(!folder.ok("inspect t").contains("Invisible"));

    let mut schema = folder.read_json("t/schema/schema-0");
    schema["options"] = json!({"bucket": "1"});
    folder.write("t/schema/schema-0", schema.to_string());
    assert!(!folder.ok("inspect t --snapshot 3").contains("Invisible"));

    schema["options"]["merge-engine"] = "first-row".into();
    folder.write("t/schema/schema-0", schema.to_string());
    assert_mentions(&folder.ok("inspect t --snapshot 3"), "Invisible until compaction: 508 records");
}

/// What `inspect` says of a column whose pages end only with their row group.
fn inspect_one_page(column: ArrayRef, is_indexed: bool) -> String {
    let batch = RecordBatch::try_from_iter([("c", column)]).unwrap();
    let statistics = if is_indexed { EnabledStatistics::Page } else { EnabledStatistics::Chunk };
    let properties = WriterProperties::builder()
        .set_data_page_row_count_limit(usize::MAX)
        .set_data_page_size_limit(usize::MAX)
        .set_dictionary_enabled(false)
        .set_compression(parquet::basic::Compression::ZSTD(Default::default()))
        .set_statistics_enabled(statistics)
        .set_offset_index_disabled(!is_indexed)
        .build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    let folder = Folder::empty();
    folder.write("f", writer.into_inner().unwrap());
    folder.ok("inspect f")
}

#[test]
fn inspect_names_one_huge_page_with_or_without_an_index() {
    let long_texts = |rows| Arc::new(StringArray::from(vec!["x".repeat(5000); rows]));
    for is_indexed in [true, false] {
        assert_mentions(&inspect_one_page(long_texts(2000), is_indexed), "One huge page, of up to 10.0 MB");
        assert_mentions(
            &inspect_one_page(integers(0..90_000), is_indexed),
            "One huge page, of up to 720.0 kB",
        );
        assert!(!inspect_one_page(long_texts(200), is_indexed).contains("huge"));
        assert!(!inspect_one_page(integers(0..20_000), is_indexed).contains("huge"));
    }
}

fn inspect_as_json(folder: &Folder, arguments: &str) -> Value {
    let text = folder.ok(&format!("inspect {arguments} --format json"));
    assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{text}");
    serde_json::from_str(&text).unwrap()
}

#[test]
fn inspect_shows_tags_branches_and_paimons_types() {
    let folder = with_table();
    folder.write("t/tag/tag-monday", folder.read("t/snapshot/snapshot-2"));
    folder.write("t/branch/branch-trial/schema/schema-0", folder.read("t/schema/schema-0"));
    set_option(&folder, "s3.secret-key", "sesame");
    set_option(&folder, "fs.azure.sas.lake.account", "sesame");
    set_option(&folder, "data-file.external-paths", "s3://lake/a, s3://user:sesame@lake/b");
    set_option(&folder, "note", AWKWARD_TEXT);
    let report = folder.ok("inspect t");
    assert!(!report.contains("sesame"), "{report}");
    for words in ["\nmonday         2\n", "\nbranch\ntrial\n", "INT NOT NULL", "s3.secret-key=(hidden)"] {
        assert_mentions(&report, words);
    }
    assert!(!report.contains("Cannot be scanned"), "{report}");

    let report = inspect_as_json(&folder, "t");
    assert_eq!(report["tags"], json!([{"name": "monday", "snapshot_id": 2}]));
    assert_eq!(report["branches"], json!(["trial"]));
    assert_eq!(
        report["columns"][0],
        json!({"name": "order_id", "type": "Int32", "paimon_type": "INT NOT NULL"})
    );
    assert_eq!(report["totals"]["deleted_records"], 508);
    assert_eq!(report["levels"][0]["partition"], "region=east");
    assert_eq!(report["options"]["s3.secret-key"], "(hidden)");
    assert_eq!(report["options"]["note"], AWKWARD_TEXT);
    assert_eq!(report["refusal"], Value::Null);
}

#[test]
fn inspect_says_why_a_table_cannot_be_scanned() {
    for (option, value, cause) in [
        ("chain-table.enabled", "true", "a chain table"),
        ("merge-engine", "newest", "this merge engine"),
        ("sequence.field", "gone", "gone"),
    ] {
        let folder = with_table();
        set_option(&folder, option, value);
        let report = folder.ok("inspect t");
        assert_mentions(&report, "snapshot 4: 3 files, 2,008 records");
        assert_mentions(report.lines().find(|line| line.starts_with("Cannot be scanned: ")).unwrap(), cause);
        assert_mentions(inspect_as_json(&folder, "t")["refusal"].as_str().unwrap(), cause);
        assert_eq!(folder.ok("count t$files"), "3\n");
    }
    let folder = with_table();
    set_option(&folder, "query-auth.enabled", "true");
    folder.fails("inspect t", 1, "query-auth.enabled");
}

#[test]
fn inspect_gives_files_and_datasets_as_json() {
    let folder = Folder::with_files();
    let file = inspect_as_json(&folder, "ids.parquet");
    assert_eq!(file["rows"], 100_000);
    assert_eq!(file["columns"][0]["pages"], 100);
    assert_eq!(file["hindrances"], json!([]));

    let dataset = inspect_as_json(&folder, "ids.parquet odd.parquet");
    assert_eq!(dataset["rows"], 100_003);
    assert_eq!(dataset["files"][1]["bytes"], folder.read("odd.parquet").len());
    assert_eq!(dataset["columns"][0], json!({"name": "id", "type": "Int64"}));
}
