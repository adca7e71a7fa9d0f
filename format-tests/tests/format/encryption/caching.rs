//! What has been decrypted is reused only with the same keys.

use std::sync::atomic::{AtomicUsize, Ordering};

use pagehop::Footer;

use super::*;
use crate::support::oracle::assert_same;
use crate::support::recording::record_with;
use crate::support::{assert_mentions, matching, on_disk};

#[test]
fn a_storage_caches_decrypted_pages_for_itself_alone() {
    for mode in FOOTER_MODES {
        let on_disk = on_disk(&small(by_column(mode)));
        let scan = |storage: &Storage| {
            let file = ParquetFile::open_in(storage, on_disk.path()).wait()?;
            try_scan(&file, &matching("salary > 1000"))
        };
        let options = StorageOptions::new();
        let storage = Storage::new(options.clone().keys(all_keys()));
        let (rows, _) = scan(&storage).unwrap();
        let (same_rows, warm) = scan(&storage).unwrap();
        assert_eq!(same_rows, rows);
        assert_eq!(warm.bytes_read, 0);

        for keys in [Keys::new(), footer_key(), all_keys().column("salary", WRONG_KEY)] {
            assert_mentions(scan(&Storage::new(options.clone().keys(keys))).unwrap_err(), "encrypt");
        }
    }
}

#[test]
fn a_scan_goes_on_from_the_pages_that_an_earlier_one_has_located() {
    let rows = staff(10_000);
    let on_disk = on_disk(&Encrypted::new(&rows, unindexed(1000), by_column(FooterMode::Encrypted)).bytes);
    let file = ParquetFile::open_in(&storage_with(all_keys()), on_disk.path()).wait().unwrap();
    for row in [3500, 8500, 5500] {
        let (found, _) = try_scan(&file, &ScanOptions::new().rows(std::iter::once(row..row + 1))).unwrap();
        assert_same(&found, &rows.slice(row as usize, 1), "");
    }
}

#[test]
fn a_kept_footer_lends_nobody_its_keys() {
    for mode in FOOTER_MODES {
        let bytes = small(by_column(mode));
        let file = open(&bytes, &all_keys()).unwrap();
        try_scan(&file, &ScanOptions::new()).unwrap();
        let footer = file.footer();
        let on_disk = on_disk(&bytes);
        for keys in [Keys::new(), footer_key(), all_keys().column("salary", WRONG_KEY)] {
            let from_source =
                ParquetFile::from_source_with("staff.parquet", bytes.clone(), &keys, Some(&footer));
            let from_path =
                ParquetFile::open_with_footer(&storage_with(keys), on_disk.path(), &footer).wait();
            for opened in [from_source, from_path] {
                let outcome = opened.and_then(|file| try_scan(&file, &only("salary")));
                assert_mentions(outcome.unwrap_err(), "encrypt");
            }
        }
    }
}

#[test]
fn a_kept_footer_is_not_read_again_whatever_the_keys() {
    for mode in FOOTER_MODES {
        let bytes = small(by_column(mode));
        let footer = open(&bytes, &footer_key()).unwrap().footer();
        let tail = footer.to_bytes();
        assert!(bytes.ends_with(&tail));
        let raw = Footer::from_bytes(tail.clone(), footer.stat().clone()).unwrap();
        for footer in [footer, raw] {
            let scan = record_with(&bytes, &all_keys(), Some(&footer), &ScanOptions::new());
            assert_same(&scan.rows, &staff(400), "");
            assert_eq!(scan.bytes_in((bytes.len() - tail.len()) as u64..bytes.len() as u64), 0);
        }
    }
}

#[test]
fn a_kept_footer_spares_the_same_keys_their_retriever() {
    let calls = Arc::new(AtomicUsize::new(0));
    let count = calls.clone();
    let keys = Keys::new().retriever(move |_| {
        count.fetch_add(1, Ordering::Relaxed);
        Ok(Some(FOOTER_KEY.to_vec()))
    });
    let bytes = small(uniform(FooterMode::Encrypted));
    let footer = open(&bytes, &keys).unwrap().footer();
    let file = ParquetFile::from_source_with("staff.parquet", bytes, &keys.clone(), Some(&footer)).unwrap();
    try_scan(&file, &ScanOptions::new()).unwrap();
    assert_eq!(calls.load(Ordering::Relaxed), 1);
}
