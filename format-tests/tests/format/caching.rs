//! What the storage's cache saves a scan, in counted bytes. `differential.rs` has random scans through it.

use std::fs::File;
use std::time::{Duration, SystemTime};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use bytes::Bytes;
use pagehop::{Metrics, ParquetFile, ScanOptions, Storage, StorageOptions};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterPropertiesBuilder};
use tempfile::NamedTempFile;

use crate::support::oracle::assert_same;
use crate::support::store::{Simulated, scan_in};
use crate::support::{bulky, ids, matching, on_disk, open, pages_of, try_scan, write};

const ROWS: usize = 40_000;

fn indexed() -> WriterPropertiesBuilder {
    pages_of(1000).set_compression(Compression::ZSTD(ZstdLevel::default()))
}

fn unindexed() -> WriterPropertiesBuilder {
    indexed().set_statistics_enabled(EnabledStatistics::Chunk).set_offset_index_disabled(true)
}

fn storage_of(cache_size: u64) -> Storage {
    Storage::new(StorageOptions::new().cache_size(cache_size))
}

fn scan_disk(storage: &Storage, file: &NamedTempFile, options: &ScanOptions) -> (Vec<i64>, Metrics) {
    let opened = ParquetFile::open_in(storage, file.path()).wait().unwrap();
    let (rows, metrics) = try_scan(&opened, options).unwrap();
    (ids(&rows), metrics)
}

#[test]
fn a_repeated_scan_of_a_local_file_reads_nothing_and_counts_its_hits() {
    for properties in [indexed(), unindexed()] {
        let file = on_disk(&write(&bulky(ROWS, 1), properties));
        for options in [ScanOptions::new(), matching("id = 31234"), matching("code = 7").threads(2)] {
            let storage = Storage::default();
            let (rows, cold) = scan_disk(&storage, &file, &options);
            assert!(cold.cache_misses >= cold.pages_read + cold.dictionaries_read, "{options:?}");
            for _ in 0..2 {
                let (same_rows, warm) = scan_disk(&storage, &file, &options);
                assert_eq!(same_rows, rows);
                assert_eq!((warm.bytes_read, warm.cache_misses), (0, 0), "{options:?}");
                assert_eq!(warm.pages_read, cold.pages_read);
                assert!(warm.cache_hits >= warm.pages_read + warm.dictionaries_read, "{options:?}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn cached_pages_are_not_fetched_from_a_store() {
    let rows = bulky(ROWS, 1);
    for properties in [indexed(), unindexed()] {
        let store = Simulated::new(&write(&rows, properties));
        let storage = Storage::new(store.options());
        scan_in(&storage, "file", &ScanOptions::new()).await.unwrap();
        store.state().reads.clear();
        let (again, _) = scan_in(&storage, "file", &ScanOptions::new()).await.unwrap();
        assert_same(&again, &rows, "from the cache");
        assert_eq!(store.state().reads, []);
    }
}

#[test]
fn without_an_index_a_later_scan_goes_straight_to_the_pages_that_an_earlier_one_passed() {
    let file = on_disk(&write(&bulky(ROWS, 1), unindexed().set_dictionary_enabled(false)));
    let storage = Storage::default();
    let requests_for = |row: u64| {
        let (found, metrics) =
            scan_disk(&storage, &file, &ScanOptions::new().rows(std::iter::once(row..row + 1)));
        assert_eq!(found, [row as i64]);
        metrics.requests
    };
    assert!(requests_for(30_000) > 30);
    // One page of each column.
    assert_eq!(requests_for(25_000), 4);
    // The pages in between are passed now, but not the first thirty again.
    assert!((5..=20).contains(&requests_for(33_000)));
}

#[test]
fn a_large_scan_adds_little_and_leaves_what_is_in_use() {
    const CACHE_SIZE: u64 = 1 << 20;
    let storage = storage_of(CACHE_SIZE);
    let small = on_disk(&write(&bulky(2000, 1), indexed()));
    let large = on_disk(&write(&bulky(2 * ROWS, 2), indexed().set_dictionary_enabled(false)));
    for _ in 0..3 {
        scan_disk(&storage, &small, &ScanOptions::new());
    }

    let (_, first) = scan_disk(&storage, &large, &ScanOptions::new());
    assert!(first.bytes_read > 2 * CACHE_SIZE);
    let (_, second) = scan_disk(&storage, &large, &ScanOptions::new());
    // A sixteenth of the cache, in pages of 8 kB or more.
    assert!((1..=8).contains(&second.cache_hits), "{second:?}");
    let (_, hot) = scan_disk(&storage, &small, &ScanOptions::new());
    assert_eq!(hot.bytes_read, 0);
}

#[test]
fn a_local_file_that_is_written_anew_misses_the_cache() {
    let storage = Storage::default();
    let plain = || pages_of(1000).set_dictionary_enabled(false);
    let file = on_disk(&write(&bulky(5000, 1), plain()));
    scan_disk(&storage, &file, &ScanOptions::new());

    let new = bulky(5000, 2);
    std::fs::write(file.path(), write(&new, plain())).unwrap();
    let settled = SystemTime::now() - Duration::from_secs(30);
    File::options().write(true).open(file.path()).unwrap().set_modified(settled).unwrap();
    let opened = ParquetFile::open_in(&storage, file.path()).wait().unwrap();
    assert_same(&try_scan(&opened, &ScanOptions::new()).unwrap().0, &new, "the new content");
}

#[test]
fn a_scan_without_indexes_or_without_a_cache_reads_the_file() {
    let file = on_disk(&write(&bulky(5000, 1), indexed()));
    for (storage, use_indexes) in [(Storage::default(), false), (storage_of(0), true)] {
        scan_disk(&storage, &file, &ScanOptions::new());
        let (_, again) = scan_disk(&storage, &file, &ScanOptions::new().use_indexes(use_indexes));
        assert!(again.bytes_read > 100_000);
        assert_eq!((again.cache_hits, again.cache_misses), (0, 0));
    }
}

#[test]
fn bytes_in_memory_are_decoded_where_they_lie() {
    let file: Bytes = write(&bulky(5000, 1), pages_of(1000).set_dictionary_enabled(false));
    let batch = open(&file).scan(&ScanOptions::new()).unwrap().next_batch().unwrap().unwrap();
    assert_eq!(batch["id"].as_primitive::<Int64Type>().value(17), 17);
    assert!(file.as_ptr_range().contains(&batch["text"].as_string_view().value(17).as_ptr()));
}
