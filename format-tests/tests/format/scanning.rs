//! The options of a scan, and its threads.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::{ArrayRef, Int32Array, RecordBatch, RecordBatchReader, StringArray};
use arrow_schema::DataType;
use bytes::Bytes;
use pagehop::{Error, ErrorKind, ParquetFile, ScanOptions, Source, Strings, col};
use parquet::basic::Compression;

use crate::support::oracle::{assert_same, keep, read_all};
use crate::support::{ids, matching, open, pages_of, scan, try_scan, with_ids, write};

fn names(rows: usize) -> Bytes {
    let names = Arc::new(StringArray::from_iter(
        (0..rows).map(|row| (row % 9 > 0).then(|| format!("a rather long name {}", row % 50))),
    ));
    write(&with_ids(rows, [("name", names)]), pages_of(1000))
}

fn no_columns() -> ScanOptions {
    ScanOptions::new().columns([""; 0])
}

#[test]
fn columns_come_in_the_order_asked_and_may_be_none() {
    let file = names(100);
    let (rows, _) = scan(&file, &matching("id < 3").columns(["name", "id", "name"]).row_numbers("at"));
    let columns: Vec<_> = rows.schema().fields().iter().map(|field| field.name().clone()).collect();
    assert_eq!(columns, ["name", "id", "name", "at"]);
    let (rows, metrics) = scan(&file, &no_columns());
    assert_eq!((rows.num_columns(), rows.num_rows(), metrics.pages_read), (0, 100, 0));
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
        assert!(error.kind() == ErrorKind::InvalidArgument && error.to_string().contains(message), "{error}");
    }
}

#[test]
fn windows_of_one_row_group_keep_their_order_on_any_number_of_threads() {
    let column =
        |value: fn(i32) -> i32| Arc::new(Int32Array::from_iter_values((0..400_000).map(value))) as ArrayRef;
    let batch = with_ids(400_000, [("a", column(|row| row % 11)), ("b", column(|row| row % 1013))]);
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

/// Counts the bytes read. It may panic, but only on a thread of the scan's own.
struct Metered {
    file: Bytes,
    read: AtomicU64,
    panics: bool,
}

impl Source for Metered {
    fn size(&self) -> std::io::Result<u64> {
        self.file.size()
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> std::io::Result<()> {
        self.read.fetch_add(buffer.len() as u64, Ordering::Relaxed);
        assert!(!self.panics || std::thread::current().name() != Some("pagehop"), "the source gave up");
        self.file.read_exact_at(buffer, offset)
    }
}

fn metered(panics: bool) -> (ParquetFile, Arc<Metered>) {
    let file = write(&with_ids(40_000, []), pages_of(500).set_max_row_group_row_count(Some(1000)));
    let source = Arc::new(Metered { file, read: AtomicU64::new(0), panics });
    (ParquetFile::from_source("metered", source.clone()).unwrap(), source)
}

#[test]
fn threads_run_only_a_little_ahead_and_end_with_the_scan() {
    let (file, source) = metered(false);
    let mut batches = file.scan(&ScanOptions::new().threads(2)).unwrap();
    assert_eq!(batches.next().unwrap().unwrap().num_rows(), 1000);
    drop((batches, file));
    assert_eq!(Arc::strong_count(&source), 1);
    assert!(source.read.load(Ordering::Relaxed) < source.file.len() as u64 / 4);
}

#[test]
#[should_panic(expected = "the source gave up")]
fn a_panic_on_a_worker_does_not_pass_for_the_end_of_the_rows() {
    let (file, source) = metered(true);
    let opened = source.read.load(Ordering::Relaxed);
    let batches = file.scan(&ScanOptions::new().threads(2)).unwrap();
    while source.read.load(Ordering::Relaxed) == opened {
        std::thread::yield_now();
    }
    batches.for_each(drop);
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
        assert_eq!((error.kind(), error.file()), (ErrorKind::Io, stored.path().to_str()));
        assert!(error.to_string().contains("has become shorter") && batches.next().is_none(), "{error}");
    }
}

#[test]
fn a_file_without_rows_has_a_schema_and_no_batches() {
    let mut batches = open(&names(0)).scan(&matching("id = 1").threads(2)).unwrap();
    assert!(batches.next().is_none() && batches.schema().fields().len() == 2);
}

#[test]
fn lists_of_100_000_values_and_10_000_columns_are_ordinary() {
    let file = names(3000);
    let (rows, _) =
        scan(&file, &ScanOptions::new().filter(col("id").is_in((0..100_000).map(|value| value * 1000 - 1))));
    assert_eq!(ids(&rows), [999, 1999, 2999]);
    let long_list = col("name").is_in((49..100_049).map(|value| format!("a rather long name {value}")));
    assert_eq!(
        ids(&scan(&file, &ScanOptions::new().filter(!long_list).rows([48..52, 0..1])).0),
        [48, 50, 51]
    );

    let wide = RecordBatch::try_from_iter(
        (0..10_000).map(|at| (format!("c{at}"), Arc::new(Int32Array::from(vec![at, -at])) as ArrayRef)),
    );
    let wide = wide.unwrap();
    let options =
        ScanOptions::new().columns((0..10_000).map(|at| format!("c{at}"))).filter(col("c9999").lt(0));
    assert_same(&try_scan(&open(&write(&wide, pages_of(2))), &options).unwrap().0, &wide.slice(1, 1), "");
}
