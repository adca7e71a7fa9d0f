//! Where keys come from, and what happens without the right ones.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use pagehop::{Error, ErrorKind};

use super::*;
use crate::support::oracle::assert_same;
use crate::support::{assert_mentions, ids, matching};

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, kind: ErrorKind, column: Option<&str>, words: &str) {
    let error: Error = outcome.err().expect("an error");
    assert_eq!(error.kind(), kind, "{error}");
    assert_eq!(error.file(), Some("staff.parquet"), "{error}");
    assert_eq!(error.column(), column, "{error}");
    assert_mentions(error, words);
}

#[test]
fn an_encrypted_footer_needs_its_key() {
    use ErrorKind::{InvalidArgument, Unsupported};
    let file = small(by_column(FooterMode::Encrypted));
    let with = |keys: Keys| open(&file, &keys);
    assert_fails(with(Keys::new()), Unsupported, None, "the footer is encrypted, and no encryption keys");
    assert_fails(with(Keys::new().column("name", NAME_KEY)), InvalidArgument, None, "its key is missing");
    assert_fails(
        with(Keys::new().footer(WRONG_KEY)),
        InvalidArgument,
        None,
        "the footer cannot be decrypted",
    );
    assert_fails(
        with(Keys::new().footer("short")),
        InvalidArgument,
        None,
        "footer's encryption key has 5 bytes",
    );
}

#[test]
fn a_missing_or_wrong_key_fails_only_the_scans_of_its_column() {
    for mode in FOOTER_MODES {
        let bytes = small(by_column(mode));
        let missing = footer_key().column("name", NAME_KEY);
        let wrong = missing.clone().column("salary", WRONG_KEY);
        for (keys, words) in [(missing, "its key is missing"), (wrong, "the column cannot be decrypted")] {
            let file = open(&bytes, &keys).unwrap();
            for options in [ScanOptions::new(), only("salary"), matching("salary < 0").columns(["id"])] {
                assert_fails(try_scan(&file, &options), ErrorKind::InvalidArgument, Some("salary"), words);
            }
            let (others, _) = try_scan(&file, &ScanOptions::new().columns(["id", "name"])).unwrap();
            assert_same(&others, &staff(400).project(&[0, NAME]).unwrap(), "");

            assert_eq!(file.integer_bounds(&pagehop::col("salary")), None);
            assert_mentions(file.inspect().unwrap()[SALARY].bounds_ignored.unwrap(), "encryption keys");
            let errors = file.verify().unwrap();
            assert_eq!(errors.len(), 1);
            assert_eq!(errors[0].column(), Some("salary"));
        }
    }
}

#[test]
fn a_plaintext_footer_opens_without_keys_and_is_verified_with_its_own() {
    let file = small(by_column(FooterMode::Plaintext));
    assert_eq!(ids(&read(&file, &Keys::new(), &matching("id = 7").columns(["id"])).unwrap()), [7]);
    assert_fails(read(&file, &Keys::new(), &only("name")), ErrorKind::Unsupported, Some("name"), "encrypted");
    read(&file, &Keys::new().column("name", NAME_KEY), &only("name")).unwrap();

    let wrong = Keys::new().footer(WRONG_KEY);
    assert_fails(open(&file, &wrong), ErrorKind::InvalidArgument, None, "footer's signature does not match");

    let uniform = small(uniform(FooterMode::Plaintext));
    let outcome = read(&uniform, &Keys::new().column("id", FOOTER_KEY), &only("id"));
    assert_fails(outcome, ErrorKind::InvalidArgument, Some("id"), "encrypted like the footer");
}

#[test]
fn an_aad_prefix_is_stored_or_supplied_and_must_match() {
    for mode in FOOTER_MODES {
        let with_prefix = || by_column(mode).with_aad_prefix(b"staff 2024".to_vec());
        let stored = small(with_prefix().with_aad_prefix_storage(true));
        let unstored = small(with_prefix().with_aad_prefix_storage(false));
        let scan = |file, keys: Keys| read(file, &keys, &ScanOptions::new());
        let assert_refused = |outcome, words| assert_fails(outcome, ErrorKind::InvalidArgument, None, words);

        scan(&stored, all_keys()).unwrap();
        scan(&stored, all_keys().aad_prefix("staff 2024")).unwrap();
        assert_refused(scan(&stored, all_keys().aad_prefix("staff 2025")), "does not have the AAD prefix");

        let of_file = |name: &str| Some(name.replace(".parquet", " 2024").into());
        scan(&unstored, all_keys().aad_prefix_by_file(of_file)).unwrap();
        assert_refused(scan(&unstored, all_keys()), "an AAD prefix that it does not store");
        assert_refused(scan(&unstored, all_keys().aad_prefix("staff 2025")), "the AAD prefix is wrong");

        let without = small(by_column(mode));
        assert_refused(scan(&without, all_keys().aad_prefix("staff 2024")), "does not have the AAD prefix");

        if mode == FooterMode::Plaintext {
            read(&unstored, &Keys::new(), &only("id")).unwrap();
        }
    }
}

#[test]
fn a_retriever_is_asked_once_for_each_key_in_use() {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let keys = Keys::new().retriever(move |request| {
        let id = String::from_utf8_lossy(request.metadata);
        log.lock().unwrap().push(format!("{}, {:?}, {id}", request.file, request.column));
        Ok(Some(if request.column.is_some() { SALARY_KEY.to_vec() } else { FOOTER_KEY.to_vec() }))
    });
    let layout = indexed(100).set_max_row_group_row_count(Some(100));
    let written = Encrypted::new(&staff(400), layout, by_column(FooterMode::Encrypted));
    let file = open(&written.bytes, &keys).unwrap();
    for _ in 0..2 {
        assert_eq!(try_scan(&file, &only("salary").threads(2)).unwrap().0.num_rows(), 400);
    }
    let expected = ["staff.parquet, None, footer's id", r#"staff.parquet, Some("salary"), salary's id"#];
    assert_eq!(*asked.lock().unwrap(), expected);
}

#[test]
fn a_retriever_that_fails_is_asked_again() {
    let is_down = Arc::new(AtomicBool::new(true));
    let state = is_down.clone();
    let keys = footer_key().retriever(move |_| {
        if state.load(Ordering::Relaxed) {
            return Err(io::Error::new(io::ErrorKind::NotFound, "the vault is down"));
        }
        Ok(Some(SALARY_KEY.to_vec()))
    });
    let file = open(&small(by_column(FooterMode::Encrypted)), &keys).unwrap();
    let error = try_scan(&file, &only("salary")).unwrap_err();
    assert_eq!(error.io_kind(), None, "it must not pass for a lost file");
    assert_fails(
        Err::<(), _>(error),
        ErrorKind::Io,
        Some("salary"),
        "cannot be retrieved: the vault is down",
    );

    is_down.store(false, Ordering::Relaxed);
    try_scan(&file, &only("salary")).unwrap();
}

#[test]
fn a_range_of_bytes_has_the_same_row_groups_whichever_keys_there_are() {
    let layout = indexed(100).set_max_row_group_row_count(Some(100));
    let written = Encrypted::new(&staff(400), layout, by_column(FooterMode::Encrypted));
    let group = written.metadata.row_group(2);
    let middle = (group.file_offset().unwrap() + group.compressed_size() / 2) as u64;
    for keys in [all_keys(), footer_key()] {
        let rows = read(&written.bytes, &keys, &only("id").byte_range(middle..middle + 1)).unwrap();
        assert_eq!(ids(&rows), Vec::from_iter(200..300));
    }
}
