//! Merges within a scan's memory and open files, and the reasons that they give for skipped rows.

use arrow_array::RecordBatch;
use pagehop::{ScanOptions, SkipReason, Table};

use super::writer::{File, Written};
use super::{drain, sample};
use crate::support::matching;

const PARTIAL_UPDATE: (&str, &str) = ("merge-engine", "partial-update");
const KEYS: i64 = 600;

/// Runs that all have the same keys.
fn overlapping(options: &[(&str, &str)], runs: i64) -> Written {
    let files: Vec<_> = (0..runs).map(|run| File::of_keys(0..KEYS, run, 0)).collect();
    Written::new(options, &files)
}

#[test]
fn a_folded_batch_has_no_more_records_than_fit_the_memory() {
    const RUNS: i64 = 12;
    const RECORD_BYTES: u64 = 3 * 8;
    let written = overlapping(&[PARTIAL_UPDATE], RUNS);
    let table = written.open();
    let (expected, _) = drain(table.scan(&ScanOptions::new())).unwrap();
    // With the larger memory the runs stay open, and with the smaller they are closed between reads.
    for memory in [256 << 10, 16 << 10] {
        let options = ScanOptions::new().memory(memory);
        let batches: Vec<RecordBatch> = table.scan(&options).unwrap().map(Result::unwrap).collect();
        let fitting_keys = memory / 4 / (RUNS as u64 * RECORD_BYTES);
        let most_keys = batches.iter().map(RecordBatch::num_rows).max().unwrap() as u64;
        assert!((fitting_keys..=fitting_keys + 1).contains(&most_keys), "{most_keys} keys in {memory} bytes");
        assert_eq!(drain(table.scan(&options)).unwrap().0, expected);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn all_threads_together_keep_to_the_limit_on_open_files() {
    const SECTIONS: i64 = 6;
    const RUNS: i64 = 5;
    let mut files = Vec::new();
    for section in 0..SECTIONS {
        files.extend((0..RUNS).map(|run| File::of_keys(section * KEYS..(section + 1) * KEYS, run, 0)));
    }
    let written = Written::new(&[PARTIAL_UPDATE], &files);
    let folder = written.path("bucket-0");
    let open_now = || {
        let descriptors = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
        descriptors
            .filter(|entry| entry.path().read_link().is_ok_and(|file| file.starts_with(&folder)))
            .count()
    };
    let most_open = |options: ScanOptions| {
        let mut rows = 0;
        let mut most = 0;
        for batch in written.open().scan(&options.batch_size(50)).unwrap() {
            rows += batch.unwrap().num_rows() as i64;
            most = most.max(open_now());
        }
        assert_eq!(rows, SECTIONS * KEYS);
        most
    };
    assert!(most_open(ScanOptions::new()) >= RUNS as usize);
    assert!(most_open(ScanOptions::new().open_files(4)) <= 4);
    // The descriptors are not listed at one instant, so a file that closes and its successor may both be seen.
    assert!(most_open(ScanOptions::new().threads(6).open_files(6)) <= 6 + 3);
}

#[test]
fn losers_and_deleted_rows_are_each_counted_once_under_their_own_reason() {
    const DELETED: u64 = 25;
    let vectors = [("deletion-vectors.enabled", "true"), ("deletion-vectors.merge-on-read", "true")];
    let mut files =
        [File::of_keys(0..KEYS, 1, 5), File::of_keys(0..KEYS / 2, 2, 0), File::of_keys(0..10, 3, 0)];
    files[0].deleted.extend(0..DELETED as u32);
    let stored = (KEYS + KEYS / 2 + 10) as u64;
    for engine in [("merge-engine", "deduplicate"), PARTIAL_UPDATE] {
        let written = Written::new(&[vectors[0], vectors[1], engine], &files);
        for options in [ScanOptions::new(), ScanOptions::new().open_files(2).memory(8 << 10)] {
            let (_, metrics) = drain(written.open().scan(&options)).unwrap();
            let skipped = metrics.rows_skipped;
            assert_eq!(metrics.rows, KEYS as u64);
            assert_eq!(skipped.by(SkipReason::Deletes), DELETED, "{engine:?} {options:?}");
            assert_eq!(
                skipped.by(SkipReason::Merge),
                stored - DELETED - KEYS as u64,
                "{engine:?} {options:?}"
            );
            assert_eq!(skipped.total(), stored - KEYS as u64, "{engine:?} {options:?}");
        }
    }
}

#[test]
fn rows_that_a_file_index_rules_out_are_counted_as_such() {
    let table = Table::open(&*sample("events")).unwrap();
    let (_, metrics) = drain(table.scan(&matching("kind = 'refund'"))).unwrap();
    let skipped = metrics.rows_skipped;
    assert!(skipped.by(SkipReason::FileIndex) > 0, "{skipped:?}");
    assert_eq!(skipped.by(SkipReason::Ranges), 0);
}
