//! The command as users run it.

mod release;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, Float64Array, Int64Array, ListArray, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use arrow_ipc::reader::StreamReader;
use pagehop::roaring::RoaringBitmap;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use serde_json::{Value, json};
use tempfile::TempDir;

const HOSTILE: &str = "a,\"b\"\n\u{1b}[2J\u{9b}\u{202e}é";

/// A folder with `ids.parquet`, of 100 pages of 1,000 rows, and `odd.parquet`, of awkward values.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("ids.parquet", [("id", Arc::new(Int64Array::from_iter_values(0..100_000)))]);
        let lists = [Some(vec![Some(1), None]), Some(vec![]), None];
        folder.write(
            "odd.parquet",
            [
                ("te,xt\u{7}", Arc::new(StringArray::from(vec![Some(HOSTILE), Some(""), None]))),
                ("float", Arc::new(Float64Array::from(vec![1.5, f64::NAN, f64::NEG_INFINITY]))),
                ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))),
                (
                    "time",
                    Arc::new(
                        TimestampMicrosecondArray::from(vec![Some(0), Some(i64::MAX), None])
                            .with_timezone("UTC"),
                    ),
                ),
            ],
        );
        folder
    }

    fn write<const N: usize>(&self, name: &str, columns: [(&str, ArrayRef); N]) {
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let properties =
            WriterProperties::builder().set_write_batch_size(1000).set_data_page_row_count_limit(1000);
        let properties = properties.set_dictionary_enabled(false).build();
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
        writer.write(&batch).unwrap();
        self.put(name, writer.into_inner().unwrap());
    }

    fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn get(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pagehop"));
        command.current_dir(&self.0).args(line.split(' '));
        command
    }

    fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    #[track_caller]
    fn ok(&self, line: &str) -> String {
        let output = self.run(line);
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn fails(&self, line: &str, status: i32, cause: &str) {
        let output = self.run(line);
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(status) && message.contains(cause) && message.lines().count() == 1,
            "{message}"
        );
    }

    /// Breaks the last values of page 89 of `ids.parquet`, and the header that follows them.
    fn damage(&self) {
        let mut bytes = self.get("ids.parquet");
        let first_value = bytes
            .windows(16)
            .position(|window| *window == [90_000_i64, 90_001].map(i64::to_le_bytes).concat())
            .unwrap();
        bytes[first_value - 40..first_value].fill(0xFF);
        self.put("ids.parquet", bytes);
    }
}

#[test]
fn rows_deletes_and_a_filter_combine_and_are_counted() {
    let folder = Folder::new();
    let mut deletes = Vec::new();
    RoaringBitmap::from_iter([11, 5000]).serialize_into(&mut deletes).unwrap();
    folder.put("deletes", deletes);
    let utf16 = "\u{FEFF}99999\r\n 10..14\r\n5000\r\n12..13\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    folder.put("rows.txt", utf16.collect::<Vec<_>>());
    let rows = folder.ok(
        "scan ids.parquet --rows @rows.txt --deletes deletes --where id!=13 --format csv --stats stats.json",
    );
    assert_eq!(rows, "id\n10\n12\n99999\n");
    let stats: Value = serde_json::from_slice(&folder.get("stats.json")).unwrap();
    assert_eq!(
        [
            &stats["rows"],
            &stats["pages_read"],
            &stats["pages_skipped"],
            &stats["pages_skipped_by"]["deletes"]
        ],
        [3, 2, 98, 1]
    );
    assert!(
        stats["bytes_read"].as_u64() < Some(25_000) && stats["elapsed_ms"].as_f64() > Some(0.0),
        "{stats}"
    );
}

#[test]
fn text_stays_text_in_every_format() {
    let folder = Folder::new();
    let (table, lines) = (folder.ok("scan odd.parquet"), folder.ok("scan odd.parquet --format jsonl"));
    for text in [&table, &lines, &folder.ok("inspect odd.parquet"), &folder.ok("explain odd.parquet")] {
        assert!(!text.contains(['\u{7}', '\u{1b}', '\u{9b}', '\u{202e}']), "{text:?}");
    }
    assert!(table.lines().count() == 5 && table.contains(r#"a,"b"\n\u{1b}[2J"#), "{table}");
    let rows: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        rows[0],
        json!({"te,xt\u{7}": HOSTILE, "float": 1.5, "list": [1, null], "time": "1970-01-01T00:00:00Z"})
    );
    assert_eq!(rows[1], json!({"te,xt\u{7}": "", "float": "NaN", "list": [], "time": i64::MAX.to_string()}));
    assert_eq!(rows[2], json!({"te,xt\u{7}": null, "float": "-inf", "list": null, "time": null}));
    let csv = folder.ok("scan odd.parquet --format csv --columns \"te,xt\u{7}\",list");
    assert_eq!(
        csv,
        format!("\"te,xt\u{7}\",list\n\"{}\",\"[1,null]\"\n\"\",\"[]\"\n,\n", HOSTILE.replace('"', "\"\""))
    );
}

#[test]
fn binary_formats_hold_the_same_rows() {
    let folder = Folder::new();
    folder.ok("scan odd.parquet --output copy.parquet");
    assert_eq!(folder.ok("scan copy.parquet --format jsonl"), folder.ok("scan odd.parquet --format jsonl"));
    let stream = folder.run("scan ids.parquet --format arrow --limit 5 --batch-size 3").stdout;
    let sizes: Vec<_> =
        StreamReader::try_new(&stream[..], None).unwrap().map(|batch| batch.unwrap().num_rows()).collect();
    assert_eq!(sizes, [3, 2]);
    assert_eq!(folder.ok("scan ids.parquet --format null"), "");
}

#[test]
fn each_mistake_gets_one_clear_line() {
    let folder = Folder::new();
    folder.put("empty", "");
    folder.put("text", "id,name\n1,one\n2,two\n");
    folder.fails("scan missing.parquet", 1, "missing.parquet: ");
    folder.fails("scan empty", 1, "empty: not a Parquet file: it is empty");
    folder.fails("inspect text", 1, "text: not a Parquet file");
    folder.fails("scan ids.parquet --deletes text", 1, "text: not a portable Roaring bitmap");
    folder.fails("scan ids.parquet --columns idd", 2, "did you mean \"id\"?");
    folder.fails("scan odd.parquet --columns text", 2, r#"did you mean "te,xt\u{7}"?"#);
    folder.fails("scan ids.parquet --where id>", 2, "--where: cannot parse the predicate");
    folder.fails("scan ids.parquet --rows @text", 2, "text: line 1: \"id\" is not a row position");
    folder.fails("scan ids.parquet --output ./ids.parquet", 2, "cannot be its output");
    let unknown_level = folder.command("scan ids.parquet").env("PAGEHOP_SIMD", "avx1024").output().unwrap();
    assert_eq!(unknown_level.status.code(), Some(2));
}

#[test]
fn a_failed_scan_leaves_the_output_as_it_was() {
    let folder = Folder::new();
    folder.damage();
    folder.put("old.csv", "precious");
    for output in ["old.csv", "new.csv"] {
        folder.fails(
            &format!("scan ids.parquet --output {output}"),
            1,
            r#"ids.parquet, row group 0, column "id", page 90: "#,
        );
    }
    assert_eq!((folder.get("old.csv"), fs::read_dir(&folder.0).unwrap().count()), (b"precious".to_vec(), 3));
}

#[test]
fn a_closed_pipe_ends_the_scan_quietly() {
    let folder = Folder::new();
    for format in ["table", "csv", "jsonl", "arrow", "parquet"] {
        let mut command = folder.command(&format!("scan ids.parquet --format {format}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{format}: {output:?}");
    }
}

#[test]
fn explain_maps_the_pages_and_inspect_names_what_hinders() {
    let folder = Folder::new();
    let map = folder.ok("explain ids.parquet --rows ..75000 --where id>=50000");
    assert!(
        map.contains(&format!("id *  {}{}{}  25/100 pages", "·".repeat(24), "█".repeat(12), "-".repeat(12))),
        "{map}"
    );
    assert!(folder.ok("inspect ids.parquet").contains("Nothing keeps this file from skipping well"));
    folder.write(
        "shuffled.parquet",
        [("n", Arc::new(Int64Array::from_iter_values((0..10_000).map(|row| row % 7))))],
    );
    assert!(folder.ok("inspect shuffled.parquet").contains("not clustered"));
}

#[test]
fn verify_passes_a_sound_file_and_places_a_fault() {
    let folder = Folder::new();
    assert!(folder.ok("verify ids.parquet").starts_with("ok: 100,000 rows"));
    folder.damage();
    let output = folder.run("verify ids.parquet");
    let report = String::from_utf8(output.stderr).unwrap();
    let faults = ["page 89: the column index is wrong", "page 90: the page header is malformed"];
    assert!(output.status.code() == Some(1) && faults.iter().all(|fault| report.contains(fault)), "{report}");
}

#[test]
fn a_table_is_scanned_counted_explained_and_inspected_but_never_written_to() {
    let folder = Folder::new();
    let table = include_dir::include_dir!("$CARGO_MANIFEST_DIR/demo-table");
    fs::create_dir(folder.0.path().join("t")).unwrap();
    table.extract(folder.0.path().join("t")).unwrap();
    assert_eq!(
        ["count t", "count t --snapshot 2", "count t --as-of 2999-01-01"].map(|line| folder.ok(line)),
        ["1500\n", "2000\n", "1500\n"]
    );
    assert_eq!(
        folder.ok("scan t --where order_id>299 --columns order_id --limit 2 --format csv"),
        "order_id\n300\n801\n"
    );
    assert!(folder.ok("explain t --where order_id=400").contains("500 hidden by its deletion vector"));
    assert!(folder.ok("inspect t").contains("region=west"));
    assert!(folder.ok("verify t").starts_with("ok: 1,500 rows"));
    folder.fails("scan t --output t/snapshot/new.csv", 2, "cannot be its output");
    folder.fails("scan t --columns prise", 2, "did you mean \"price\"");
    folder.fails("scan t --rows 1..2", 2, "single file");
    folder.fails("scan ids.parquet --tag x", 2, "single file");
}

/// Serves `file` by range on loopback, after turning the first request away. Returns the port.
fn serve(file: Vec<u8>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for (number, mut client) in listener.incoming().flatten().enumerate() {
            let head: Vec<_> = BufReader::new(&client)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            let range = head.iter().find_map(|line| line.strip_prefix("range: bytes=")?.split_once('-'));
            let (status, range) =
                match range.map(|(first, last)| (first.parse(), last.parse::<usize>().unwrap())) {
                    _ if number == 0 => (503, 0..1),
                    _ if !head[0].contains(" /a%20file ") => (404, 0..1),
                    Some((Ok(first), last)) => (206, first..last + 1),
                    Some((Err(_), len)) => (206, file.len() - len..file.len()),
                    None => (200, 0..file.len()),
                };
            let place = format!("Content-Range: bytes {}-{}/{}", range.start, range.end - 1, file.len());
            write!(client, "HTTP/1.1 {status} X\r\nConnection: close\r\nETag: \"1\"\r\n{place}\r\nContent-Length: {}\r\n\r\n", range.len()).unwrap();
            drop(client.write_all(&file[range]));
        }
    });
    port
}

#[test]
#[cfg(feature = "http")]
fn a_url_is_read_by_range_with_retries_and_its_password_is_not_shown() {
    let folder = Folder::new();
    let url = format!("http://me:hunter2@127.0.0.1:{}", serve(folder.get("ids.parquet")));
    assert_eq!(
        folder.ok(&format!("scan {url}/a%20file --where id=5 --format jsonl --max-gap 0 --stats stats")),
        "{\"id\":5}\n"
    );
    let stats: Value = serde_json::from_slice(&folder.get("stats")).unwrap();
    assert!(
        stats["requests"] == 3 && stats["retries"] == 1 && stats["bytes_read"].as_u64() < Some(75_000),
        "{stats}"
    );
    folder.fails(&format!("scan {url}/other.parquet"), 1, "pagehop: http://127.0.0.1:");
}
