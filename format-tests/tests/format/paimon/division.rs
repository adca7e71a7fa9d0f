//! One bucket, divided by key range.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use bytes::Bytes;
use pagehop::compaction::CompactionOptions;
use pagehop::{Batches, Retractions, ScanOptions, Split, Storage};
use parquet::basic::Type;
use parquet::file::metadata::ColumnIndexBuilder;

use super::drain;
use super::histories::outputs;
use super::writer::{File, Written};
use crate::support::craft::edited;
use crate::support::{assert_mentions, matching};

/// Each row's key and `a`, which is the run that it is from.
fn rows_of(scan: pagehop::Result<Batches>) -> Vec<(i64, i64)> {
    let (rows, _) = drain(scan).unwrap();
    let column = |name| rows[name].as_primitive::<Int64Type>().values().to_vec();
    column("k").into_iter().zip(column("a")).collect()
}

/// A base of `count` keys in two files, and an update of every third.
fn updated(count: i64) -> (Vec<File>, Vec<(i64, i64)>) {
    let files = vec![
        File::of_keys(0..count / 2, 1, 5),
        File::of_keys(count / 2..count, 1, 5),
        File::of_keys((0..count).step_by(3), 2, 0),
    ];
    (files, (0..count).map(|key| (key, if key % 3 == 0 { 2 } else { 1 })).collect())
}

fn splits_of(written: &Written, options: ScanOptions) -> Vec<Split> {
    written.open().plan(&options.split_size(100_000)).wait().unwrap()
}

#[test]
fn each_split_of_a_merge_reads_only_the_pages_of_its_keys() {
    let (files, expected) = updated(20_000);
    let written = Written::new(&[], &files);
    let (_, whole) = drain(written.open().scan(&ScanOptions::new())).unwrap();
    let splits = splits_of(&written, ScanOptions::new());
    assert!(splits.len() >= 3, "{splits:?}");

    let mut rows = Vec::new();
    let mut rows_passed = 0;
    for split in &splits {
        let bytes = split.to_bytes().unwrap();
        assert_mentions(String::from_utf8_lossy(&bytes), r#""required":["key_range"]"#);
        let read = || Split::from_bytes(&bytes).unwrap().read(&Storage::default(), &ScanOptions::new());
        let (_, metrics) = drain(read()).unwrap();
        assert!(metrics.pages_read < whole.pages_read / splits.len() as u64 + 30, "{metrics:?} of {whole:?}");
        rows_passed += metrics.rows_passed;
        rows.extend(rows_of(read()));
    }
    rows.sort_unstable();
    assert_eq!(rows, expected);
    assert_eq!(rows_passed, whole.rows_passed);

    assert_eq!(splits_of(&written, matching("k IN (5, 15000)")).len(), 1);
}

/// The update of [`updated`], with a column index by which all its keys are `SHIFT` greater than they are.
fn with_shifted_bounds<const SHIFT: i64>(file: &Bytes) -> Bytes {
    edited(file, 2, |chunk| {
        let mut index = ColumnIndexBuilder::new(Type::INT64);
        for page in chunk.offset_index.as_ref().unwrap().page_locations() {
            let first = page.first_row_index * 3 + SHIFT;
            index.append(false, first.to_le_bytes().to_vec(), (first + 147).to_le_bytes().to_vec(), 0, None);
        }
        chunk.column_index = Some(index.build().unwrap());
    })
}

#[test]
fn a_false_page_index_does_not_move_the_edges() {
    for rewrite in [with_shifted_bounds::<3000>, with_shifted_bounds::<-3000>] {
        let (mut files, expected) = updated(20_000);
        files[2].rewrite = Some(rewrite);
        let written = Written::new(&[], &files);
        let mut rows = Vec::new();
        for split in splits_of(&written, ScanOptions::new()) {
            rows.extend(rows_of(split.read(&Storage::default(), &ScanOptions::new())));
        }
        rows.sort_unstable();
        assert!(rows == expected, "{} rows for {}", rows.len(), expected.len());
    }
}

#[test]
fn one_bucket_is_scanned_and_compacted_on_threads() {
    let (files, expected) = updated(330_000);
    let written = Written::new(&[], &files);
    let table = written.open();
    let jobs = Arc::new(AtomicUsize::new(0));
    let started = jobs.clone();
    let options = ScanOptions::new().threads(2).memory(64 << 20).spawn_with(move |job| {
        started.fetch_add(1, Ordering::Relaxed);
        std::thread::spawn(job);
    });

    let mut rows = rows_of(table.scan(&options));
    rows.sort_unstable();
    assert!(rows == expected);
    assert_eq!(jobs.swap(0, Ordering::Relaxed), 1);

    let mut records = table.compact(&table.files().wait().unwrap(), Retractions::Drop, &options).unwrap();
    let first = records.next_batch().unwrap().unwrap().num_rows();
    assert_eq!(records.metrics().rows_passed, first as u64);
    assert!(rows_of(Ok(records)) == expected[first..]);
    assert_eq!(jobs.load(Ordering::Relaxed), 1);
}

#[test]
fn the_parts_of_a_compaction_are_ranges_of_its_keys() {
    let (files, expected) = updated(20_000);
    let written = Written::new(&[], &files);
    let table = written.open();
    let sized = ScanOptions::new().split_size(100_000);
    let planning =
        table.plan_compaction(&table.files().wait().unwrap(), &CompactionOptions::to_level(5), &sized);
    let compaction = planning.wait().unwrap();
    assert!(compaction.parts().len() >= 3, "{compaction:?}");

    let mut rows = Vec::new();
    for part in compaction.parts() {
        let (records, _) = outputs(part.read(&ScanOptions::new()).unwrap());
        assert!(records.len() < expected.len() / 2);
        rows.extend(records.iter().map(|record| (record.key(), record.values[1].unwrap())));
    }
    assert_eq!(rows, expected);
}
