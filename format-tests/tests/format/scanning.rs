//! The options of a scan, and its threads.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use arrow_array::{ArrayRef, Int32Array, RecordBatch, RecordBatchReader, StringArray};
use arrow_schema::DataType;
use bytes::Bytes;
use pagehop::{Error, ErrorKind, ParquetFile, ScanOptions, Source, Strings, col};
use parquet::basic::Compression;

use crate::support::oracle::{assert_same, keep, read_all};
use crate::support::{assert_mentions, ids, int32_column, matching, open, pages_of, scan, with_ids, write};

fn names(rows: usize) -> Bytes {
    let name = |row: usize| {
        if row.is_multiple_of(9) { None } else { Some(format!("a rather long name {}", row % 50)) }
    };
    let names = Arc::new(StringArray::from_iter((0..rows).map(name)));
    write(&with_ids(rows, [("name", names)]), pages_of(1000))
}

fn no_columns() -> ScanOptions {
    ScanOptions::new().columns(Vec::<String>::new())
}

#[test]
fn columns_come_in_the_order_asked_and_may_be_none() {
    let file = names(100);
    let (rows, _) = scan(&file, &matching("id < 3").columns(["name", "id", "name"]).row_numbers("at"));
    let columns: Vec<_> = rows.schema().fields().iter().map(|field| field.name().clone()).collect();
    assert_eq!(columns, ["name", "id", "name", "at"]);
    let (rows, metrics) = scan(&file, &no_columns());
    assert_eq!(rows.num_columns(), 0);
    assert_eq!(rows.num_rows(), 100);
    assert_eq!(metrics.pages_read, 0);
}

#[test]
fn strings_come_as_views_unless_asked_otherwise() {
    let dictionary = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
    for (strings, expected) in [
        (Strings::default(), DataType::Utf8View),
        (Strings::Utf8, DataType::Utf8),
        (Strings::Dictionary, dictionary),
    ] {
        let (rows, _) = scan(&names(3000), &ScanOptions::new().strings(strings));
        assert_eq!(*rows["name"].data_type(), expected);
        assert_same(&rows, &read_all(&names(3000)), "");
    }
}

#[test]
fn a_wrong_call_is_refused_before_any_page_is_read() {
    let file = open(&names(10));
    let all = ScanOptions::new;
    let wrong = [
        (all().columns(["Nmae"]), r#"no column "Nmae"; did you mean "name"?"#),
        (matching("idd > 1"), r#"did you mean "id"?"#),
        (matching("name > 1"), "holds strings and cannot be compared with 1"),
        (matching("id LIKE '1%'"), "holds numbers"),
        (all().batch_size(0), "at least 1"),
        (all().row_numbers("id"), "cannot be named"),
    ];
    for (options, message) in wrong {
        let error = file.scan(&options).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{error}");
        assert_mentions(error, message);
    }
}

#[test]
fn windows_of_one_row_group_keep_their_order_on_any_number_of_threads() {
    let a = int32_column(400_000, |row| row % 11);
    let b = int32_column(400_000, |row| row % 1013);
    let batch = with_ids(400_000, [("a", a), ("b", b)]);
    let properties = pages_of(1000)
        .set_data_page_row_count_limit(23_000)
        .set_column_data_page_row_count_limit("b".into(), 170_000);
    let file = write(&batch, properties.set_compression(Compression::SNAPPY));
    let expected = keep(&batch, |row| row % 11 == 3 && row % 1013 < 500 || row % 1013 == 7);
    for (threads, use_indexes) in [(1, true), (2, true), (5, true), (3, false)] {
        let options = matching("a = 3 AND b < 500 OR b = 7").threads(threads).use_indexes(use_indexes);
        assert_same(&scan(&file, &options).0, &expected, "");
        assert_same(&scan(&file, &options.limit(9000)).0, &expected.slice(0, 9000), "");
    }
}

/// Counts the bytes that a scan's own threads read, or panics on them.
struct WatchedSource {
    file: Bytes,
    bytes_read_by_workers: AtomicU64,
    panics: bool,
}

impl Source for WatchedSource {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        if thread::current().name() == Some("pagehop") {
            self.bytes_read_by_workers.fetch_add(buffer.len() as u64, Ordering::Relaxed);
            assert!(!self.panics, "the source gave up");
        }
        self.file.read_exact_at(buffer, offset)
    }
}

impl WatchedSource {
    /// A file of 40 row groups.
    fn open(panics: bool) -> (ParquetFile, Arc<Self>) {
        let file = write(&with_ids(40_000, []), pages_of(500).set_max_row_group_row_count(Some(1000)));
        let source = Arc::new(Self { file, bytes_read_by_workers: AtomicU64::new(0), panics });
        (ParquetFile::from_source("watched", source.clone()).unwrap(), source)
    }

    /// Waits until the scan's threads have read something and then stopped, and returns how much they read.
    ///
    /// On a busy machine it may take a pause for the end, and so return too little, but never too much.
    fn wait_for_idle_workers(&self) -> u64 {
        let mut before = 0;
        for _ in 0..600 {
            thread::sleep(Duration::from_millis(200));
            let now = self.bytes_read_by_workers.load(Ordering::Relaxed);
            if now > 0 && now == before {
                return now;
            }
            before = now;
        }
        panic!("no thread of the scan has read anything");
    }
}

#[test]
fn threads_run_only_a_little_ahead_and_end_with_the_scan() {
    let (file, source) = WatchedSource::open(false);
    let mut batches = file.scan(&ScanOptions::new().threads(2)).unwrap();
    source.wait_for_idle_workers();
    assert_eq!(batches.next().unwrap().unwrap().num_rows(), 1000);
    let read_ahead = source.wait_for_idle_workers();
    assert!(read_ahead < source.file.len() as u64 / 4, "{read_ahead} of {} bytes", source.file.len());

    drop(batches);
    drop(file);
    assert_eq!(Arc::strong_count(&source), 1, "a thread still holds the source");
}

#[test]
#[should_panic(expected = "the source gave up")]
fn a_panic_on_a_worker_does_not_pass_for_the_end_of_the_rows() {
    let (file, source) = WatchedSource::open(true);
    let batches = file.scan(&ScanOptions::new().threads(2)).unwrap();
    // Otherwise this thread might decode every row group itself.
    source.wait_for_idle_workers();
    for batch in batches {
        batch.unwrap();
    }
}

#[test]
fn a_file_cut_short_during_a_scan_is_an_error_that_ends_it() {
    for threads in [1, 2] {
        let mut stored = tempfile::NamedTempFile::new().unwrap();
        stored.write_all(&names(50_000)).unwrap();
        let file = ParquetFile::open(stored.path()).unwrap();
        stored.as_file().set_len(5000).unwrap();

        let mut batches = file.scan(&ScanOptions::new().threads(threads)).unwrap();
        let error = Error::try_from(batches.find_map(Result::err).unwrap()).unwrap();
        assert_eq!(error.kind(), ErrorKind::Io);
        assert_eq!(error.file(), stored.path().to_str());
        assert_mentions(error, "has become shorter");
        assert!(batches.next().is_none());
    }
}

#[test]
fn a_file_without_rows_has_a_schema_and_no_batches() {
    let mut batches = open(&names(0)).scan(&matching("id = 1").threads(2)).unwrap();
    assert!(batches.next().is_none());
    assert_eq!(batches.schema().fields().len(), 2);
}

#[test]
fn a_list_of_100_000_values_is_ordinary() {
    let file = names(3000);
    let has_listed_id = col("id").is_in((0..100_000).map(|value| value * 1000 - 1));
    let (rows, _) = scan(&file, &ScanOptions::new().filter(has_listed_id));
    assert_eq!(ids(&rows), [999, 1999, 2999]);

    let has_listed_name = col("name").is_in((49..100_049).map(|value| format!("a rather long name {value}")));
    let (rows, _) = scan(&file, &ScanOptions::new().filter(!has_listed_name).rows([48..52, 0..1]));
    assert_eq!(ids(&rows), [48, 50, 51]);
}

#[test]
fn a_file_of_10_000_columns_is_ordinary() {
    let names: Vec<String> = (0..10_000).map(|number| format!("c{number}")).collect();
    let columns = (0..10_000).map(|number| Arc::new(Int32Array::from(vec![number, -number])) as ArrayRef);
    let wide = RecordBatch::try_from_iter(names.iter().zip(columns)).unwrap();
    let options = ScanOptions::new().columns(names).filter(col("c9999").lt(0));
    let (rows, _) = scan(&write(&wide, pages_of(2)), &options);
    assert_same(&rows, &wide.slice(1, 1), "");
}
