//! Opening a file by a footer that the caller has kept. `encryption/caching.rs` has those of encrypted files.

use std::fs::{self, File};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use pagehop::store::Stat;
use pagehop::{ErrorKind, Footer, Keys, Location, Metrics, ParquetFile, ScanOptions, Storage};

use crate::support::recording::record_with;
use crate::support::store::Simulated;
use crate::support::{ids, int64_column, matching, on_disk, open, pages_of, try_scan, with_ids, write};

/// 1,000 rows whose `v` counts from `first`. From 1,000 to 5,000, that makes no difference to the size.
fn counting_from(first: i64) -> Bytes {
    let rows = with_ids(1000, [("v", int64_column(1000, |row| first + row))]);
    write(&rows, pages_of(100).set_dictionary_enabled(false))
}

/// The footer with its length and magic.
fn footer_range(file: &Bytes) -> Range<u64> {
    let len = u32::from_le_bytes(*file[file.len() - 8..].first_chunk().unwrap());
    file.len() as u64 - 8 - u64::from(len)..file.len() as u64
}

fn raw_footer(file: &Bytes, version: Option<&str>) -> Footer {
    let stat = Stat { size: file.len() as u64, version: version.map(str::to_owned) };
    Footer::from_bytes(file.slice(footer_range(file).start as usize..), stat).unwrap()
}

fn scan_path(path: &Path, footer: &Footer, options: &ScanOptions) -> (Vec<i64>, Metrics) {
    let file = ParquetFile::open_with_footer(&Storage::default(), path, footer).wait().unwrap();
    let (rows, metrics) = try_scan(&file, options).unwrap();
    (ids(&rows), metrics)
}

#[test]
fn a_source_is_opened_without_a_read_of_its_footer() {
    let file = counting_from(1000);
    let lookup = matching("v = 1234");
    let first = record_with(&file, &Keys::new(), None, &lookup);
    let footer_bytes = footer_range(&file);
    assert_eq!(first.bytes_in(footer_bytes.clone()), footer_bytes.end - footer_bytes.start);

    for footer in [open(&file).footer(), raw_footer(&file, None)] {
        let again = record_with(&file, &Keys::new(), Some(&footer), &lookup);
        assert_eq!(again.rows, first.rows);
        assert_eq!(again.bytes_in(footer_bytes.clone()), 0);
        assert_eq!(footer.to_bytes(), file.slice(footer_bytes.start as usize..));
        assert!(footer.memory_size() > footer.to_bytes().len());
    }
}

#[test]
fn a_footer_does_not_keep_its_file_alive() {
    fn assert_shareable(_: &(impl Clone + Send + Sync + 'static)) {}
    let file = Bytes::from(counting_from(1000).to_vec());
    let footer = open(&file).footer();
    assert_shareable(&footer);
    assert!(file.is_unique());
}

#[test]
fn a_source_of_another_size_is_read_anew() {
    let footer = open(&write(&with_ids(10, []), pages_of(5))).footer();
    let scan = record_with(&counting_from(1000), &Keys::new(), Some(&footer), &matching("v = 1234"));
    assert_eq!(ids(&scan.rows), [234]);
}

#[test]
fn a_local_file_is_not_read_for_its_footer_until_it_changes() {
    let old = counting_from(1000);
    let new = counting_from(5000);
    assert_eq!(old.len(), new.len());
    let on_disk = on_disk(&old);
    let footer = ParquetFile::open(on_disk.path()).unwrap().footer();

    // The old statistics rule this out.
    let lookup = matching("v = 5234");
    let (rows, metrics) = scan_path(on_disk.path(), &footer, &lookup);
    assert!(rows.is_empty());
    assert_eq!(metrics.requests, 0);

    fs::write(on_disk.path(), new).unwrap();
    assert_eq!(scan_path(on_disk.path(), &footer, &lookup).0, [234]);
    File::set_modified(on_disk.as_file(), SystemTime::now() - Duration::from_secs(30)).unwrap();
    assert_eq!(scan_path(on_disk.path(), &footer, &lookup).0, [234]);
}

#[test]
fn the_footer_of_a_file_too_new_for_a_version_is_not_believed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(file.path(), counting_from(1000)).unwrap();
    let footer = ParquetFile::open(file.path()).unwrap().footer();
    fs::write(file.path(), counting_from(5000)).unwrap();
    let stored = Footer::from_bytes(footer.to_bytes(), footer.stat().clone()).unwrap();
    for footer in [footer, stored] {
        assert_eq!(scan_path(file.path(), &footer, &matching("v = 5234")).0, [234]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_is_only_asked_for_the_version() {
    let file = counting_from(1000);
    let store = Simulated::new(&file);
    let first = ParquetFile::open_in(&Storage::new(store.options()), "file").inline().await.unwrap();
    let reopen = async |location: Location, footer: &Footer| {
        store.state().reads.clear();
        store.state().stats = 0;
        let storage = Storage::new(store.options());
        ParquetFile::open_with_footer(&storage, location, footer).inline().await.unwrap()
    };
    let footers = [first.footer(), raw_footer(&file, Some("0"))];
    for footer in &footers {
        assert_eq!(reopen("file".into(), footer).await.fingerprint(), first.fingerprint());
        assert!(store.state().reads.is_empty());
        assert_eq!(store.state().stats, 1);

        reopen(Location::from("file").with_size(file.len() as u64).immutable(), footer).await;
        assert!(store.state().reads.is_empty());
        assert_eq!(store.state().stats, 0);
    }

    let replacement = counting_from(5000);
    store.state().file = replacement.clone();
    store.state().version += 1;
    for footer in &footers {
        assert_eq!(reopen("file".into(), footer).await.fingerprint(), open(&replacement).fingerprint());
    }
}

#[test]
fn raw_bytes_must_hold_the_whole_footer_and_may_hold_the_indexes() {
    let file = counting_from(1000);
    let stat = Stat { size: file.len() as u64, version: None };
    let start = footer_range(&file).start as usize;
    for bytes in [Bytes::new(), file.slice(start + 1..), file.slice(start..file.len() - 8)] {
        assert_eq!(Footer::from_bytes(bytes, stat.clone()).unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
    assert!(Footer::from_bytes(file.clone(), Stat { size: 100, version: None }).is_err());

    let with_indexes = Footer::from_bytes(file.slice(start - 2000..), stat).unwrap();
    let scan = record_with(&file, &Keys::new(), Some(&with_indexes), &matching("v = 1234"));
    assert_eq!(ids(&scan.rows), [234]);
    assert_eq!(scan.metrics.requests, 2, "one page of each column");
}

#[test]
fn a_wrong_footer_without_a_version_does_not_mislead_other_scans() {
    let old = counting_from(1000);
    let on_disk = on_disk(&counting_from(5000));
    let storage = Storage::default();
    let wrong = Footer::from_bytes(old.clone(), Stat { size: old.len() as u64, version: None }).unwrap();
    let misled = ParquetFile::open_with_footer(&storage, on_disk.path(), &wrong).wait().unwrap();
    try_scan(&misled, &matching("v = 1234")).unwrap();

    let file = ParquetFile::open_in(&storage, on_disk.path()).wait().unwrap();
    assert_eq!(ids(&try_scan(&file, &matching("v = 5234")).unwrap().0), [234]);
}
