//! What repeated lookups read, and the handle. `model.rs` and `answers.rs` check the rows on all kinds of tables.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use pagehop::{Found, KeyLookup, Revision, ScanOptions, Storage, StorageOptions, Table};

use super::drain;
use super::writer::{File, Written};
use crate::support::{assert_mentions, matching};

fn keys(keys: impl IntoIterator<Item = i64>) -> RecordBatch {
    let column: ArrayRef = Arc::new(Int64Array::from_iter_values(keys));
    RecordBatch::try_from_iter([("k", column)]).unwrap()
}

/// A file with consecutive sequence numbers, in which `a` is `run`.
fn run_of(keys: impl IntoIterator<Item = i64>, run: i64) -> File {
    let mut file = File::of_keys(keys, run, 0);
    for (row, record) in file.records.iter_mut().enumerate() {
        record.sequence_number = run * 1_000_000 + row as i64;
    }
    file
}

/// Run 1 has the keys below 9,000, run 2 the even ones, and run 3 every third.
fn three_runs() -> [File; 3] {
    [1, 2, 3].map(|run| run_of((0..9000).step_by(run as usize), run))
}

fn get(handle: &KeyLookup, sought: impl IntoIterator<Item = i64>) -> Found {
    handle.get(&keys(sought)).wait().unwrap()
}

/// For each row, the position of its key and the run that it comes from.
fn answers(found: &Found) -> Vec<(u32, i64)> {
    let runs = found.rows["a"].as_primitive::<Int64Type>().values();
    found.keys.values().iter().copied().zip(runs.iter().copied()).collect()
}

fn open_in(storage: &Storage, written: &Written) -> Table {
    Table::open_in(storage, written.path("").as_path(), &Revision::latest()).wait().unwrap()
}

#[test]
fn each_row_names_its_key_with_a_cache_and_without() {
    let written = Written::new(&[], &three_runs());
    for cache_size in [0, 128 << 20] {
        let table = open_in(&Storage::new(StorageOptions::new().cache_size(cache_size)), &written);
        let handle = table.key_lookup(&ScanOptions::new()).unwrap();
        assert_eq!(answers(&get(&handle, [8998, -1, 7, 6, 9000, 7])), [(0, 2), (2, 1), (3, 3), (5, 1)]);
        assert_eq!(get(&handle, []).rows.schema(), handle.schema());

        let filtered = table.key_lookup(&matching("b > 1").columns(["a"])).unwrap();
        let found = get(&filtered, [7, 6, 4]);
        assert_eq!((answers(&found), found.rows.num_columns()), (vec![(1, 3), (2, 2)], 1));
    }
}

#[test]
fn a_hot_key_opens_no_file() {
    let written = Written::new(&[], &three_runs());
    let table = written.open();
    let handle = table.key_lookup(&ScanOptions::new()).unwrap();
    assert!(get(&handle, [4327]).metrics.bytes_read > 0);
    for _ in 0..2 {
        drain(table.lookup(&keys([4327]), &ScanOptions::new())).unwrap();
    }

    std::fs::remove_dir_all(written.path("bucket-0")).unwrap();
    let found = get(&handle, [4321]);
    assert_eq!(answers(&found), [(0, 1)]);
    let (rows, by_table) = drain(table.lookup(&keys([4321, 4321]), &ScanOptions::new())).unwrap();
    assert_eq!(rows, found.rows);
    for metrics in [found.metrics, by_table] {
        assert_eq!((metrics.requests, metrics.files_read, metrics.rows), (0, 0, 1));
        assert!(metrics.cache_hits >= 3, "{metrics:?}");
    }

    // The answer is kept now, and takes no pages. Its neighbour is not mistaken for it.
    let again = get(&handle, [4321]);
    assert_eq!((again.rows, again.metrics.cache_hits), (rows, 1));
    assert_eq!(get(&handle, [4327]).rows["k"].as_primitive::<Int64Type>().values(), &[4327]);
}

#[test]
fn older_runs_are_searched_only_if_the_engine_needs_them() {
    for (options, needs_all) in [(&[][..], false), (&[("sequence.field", "b")], true)] {
        let written = Written::new(options, &three_runs());
        let table = written.open();
        for file in table.files().wait().unwrap().iter().filter(|file| file.rows() > 3000) {
            std::fs::remove_file(file.location().as_str()).unwrap();
        }
        match table.key_lookup(&ScanOptions::new()).unwrap().get(&keys([600])).wait() {
            Ok(found) => assert_eq!((answers(&found), needs_all), (vec![(0, 3)], false)),
            Err(error) => assert!(needs_all, "{error}"),
        }
    }
}

#[test]
fn threads_share_a_handle() {
    let written = Written::new(&[], &three_runs());
    let handle = written.open().key_lookup(&ScanOptions::new()).unwrap();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let handle = &handle;
            scope.spawn(move || {
                for key in (thread..9000).step_by(53) {
                    let newest = (1..=3).rfind(|run| key % run == 0).unwrap();
                    assert_eq!(answers(&get(handle, [key])), [(0, newest)], "key {key}");
                }
            });
        }
    });
}

#[test]
fn a_moved_handle_sees_the_new_snapshot_and_reads_only_what_is_new() {
    let options = [("deletion-vectors.enabled", "true"), ("deletion-vectors.merge-on-read", "true")];
    let mut base = run_of(0..9000, 1);
    base.deleted.insert(3);
    let written = Written::new(&options, std::slice::from_ref(&base));
    let storage = Storage::default();
    let old = open_in(&storage, &written).key_lookup(&ScanOptions::new()).unwrap();
    assert_eq!(answers(&get(&old, [3, 4, 5, 7000])), [(1, 1), (2, 1), (3, 1)]);

    base.deleted.insert(4);
    written.commit(2, &[base, run_of(5..6, 2)]);
    let new = old.moved_to(&open_in(&storage, &written)).unwrap();
    assert_eq!(answers(&get(&new, [3, 4, 5])), [(2, 2)]);
    let unchanged = get(&new, [7000]);
    assert_eq!((answers(&unchanged), unchanged.metrics.files_read), (vec![(0, 1)], 0));
    assert_eq!(answers(&get(&old, [3, 4, 5])), [(1, 1), (2, 1)]);
}

#[test]
fn a_kept_answer_holds_for_its_own_snapshot_and_query_only() {
    let written = Written::new(&[], &[run_of(0..10, 1)]);
    let storage = Storage::default();
    let table = open_in(&storage, &written);
    let old = table.key_lookup(&ScanOptions::new()).unwrap();
    let filtered = table.key_lookup(&matching("a > 1")).unwrap();
    written.commit(2, &[run_of(0..10, 1), run_of(9..11, 2)]);
    let new = old.moved_to(&open_in(&storage, &written)).unwrap();

    for is_repeated in [false, true] {
        for (handle, key, run) in [
            (&old, 9, Some(1)),
            (&old, 10, None),
            (&filtered, 9, None),
            (&new, 9, Some(2)),
            (&new, 10, Some(2)),
        ] {
            let found = get(handle, [key]);
            assert_eq!(answers(&found), Vec::from_iter(run.map(|run| (0, run))), "key {key}");
            if is_repeated {
                assert_eq!(found.metrics.cache_hits, 1);
                // This one is the thread's last answer.
                assert_eq!(get(handle, [key]).rows, found.rows);
            }
        }
    }
}

#[test]
fn keys_out_of_order_in_a_file_that_needs_no_merge_are_still_found() {
    let mut file = run_of(0..100, 1);
    file.records.swap(10, 80);
    let written = Written::new(&[], &[file]);
    let handle = written.open().key_lookup(&ScanOptions::new()).unwrap();
    assert_eq!(answers(&get(&handle, [10, 80])), [(0, 1), (1, 1)]);
}

#[test]
fn a_key_repeated_at_the_edge_of_a_block_gives_both_rows_as_a_scan_does() {
    for key in [1022, 1023, 1024] {
        let written = Written::new(&[], &[run_of((0..=key).chain(key..3000), 1)]);
        let handle = written.open().key_lookup(&ScanOptions::new()).unwrap();
        assert_eq!(answers(&get(&handle, [key])), [(0, 1), (0, 1)], "key {key}");
    }
}

#[test]
fn verifying_reads_a_deletion_vector_that_a_lookup_has_cached() {
    let mut file = run_of(0..10, 1);
    file.level = 5;
    file.deleted.insert(3);
    let written = Written::new(&[("deletion-vectors.enabled", "true")], &[file]);
    let table = written.open();
    assert_eq!(answers(&get(&table.key_lookup(&ScanOptions::new()).unwrap(), [3])), []);
    std::fs::remove_file(written.path("index/vectors")).unwrap();
    assert_mentions(&table.verify().unwrap()[0], "deletion vector");
}

#[test]
fn mistakes_are_named() {
    let written = Written::new(&[], &three_runs());
    let table = written.open();
    assert_mentions(table.key_lookup(&ScanOptions::new().limit(1)).unwrap_err(), "takes no limit");
    let handle = table.key_lookup(&ScanOptions::new()).unwrap();
    let no_key = keys([1]).project(&[]).unwrap();
    assert_mentions(handle.get(&no_key).wait().unwrap_err(), "the keys lack this column");
}
