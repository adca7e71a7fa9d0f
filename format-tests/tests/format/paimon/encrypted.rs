//! Tables whose data files are encrypted.

use bytes::Bytes;
use pagehop::{Keys, Revision, ScanOptions, Split, Storage, StorageOptions, Table};

use super::drain;
use super::writer::{File, Written};
use crate::encryption::craft::Encryption;
use crate::support::assert_mentions;

const KEY: &[u8; 16] = b"the table's key.";

fn two_runs() -> [File; 2] {
    [File::of_keys(0..300, 1, 5), File::of_keys(200..400, 2, 0)]
}

fn encrypted_table(options: &[(&str, &str)]) -> Written {
    let encrypt = |plain: &Bytes| Encryption::with_key(KEY).apply(plain);
    Written::new(options, &two_runs().map(|file| File { rewrite: Some(encrypt), ..file }))
}

fn storage_with(keys: Keys) -> Storage {
    Storage::new(StorageOptions::new().keys(keys))
}

fn open_with(written: &Written, keys: Keys) -> Table {
    Table::open_in(&storage_with(keys), written.path("").as_path(), &Revision::latest()).wait().unwrap()
}

#[test]
fn a_table_and_its_splits_are_merged_with_the_keys_of_their_storage() {
    let options = ScanOptions::new();
    let (expected, _) = drain(Written::new(&[], &two_runs()).open().scan(&options)).unwrap();
    let written = encrypted_table(&[]);
    let table = open_with(&written, Keys::new().footer(KEY));
    assert_eq!(drain(table.scan(&options)).unwrap().0, expected);

    let bytes = table.plan(&options).wait().unwrap()[0].to_bytes().unwrap();
    assert!(!bytes.windows(KEY.len()).any(|window| window == KEY));
    let split = Split::from_bytes(&bytes).unwrap();
    assert_eq!(drain(split.read(&storage_with(Keys::new().footer(KEY)), &options)).unwrap().0, expected);
    assert_mentions(drain(split.read(&Storage::default(), &options)).unwrap_err(), "the footer is encrypted");
}

#[test]
fn a_file_is_not_passed_over_as_corrupt_or_lost_for_want_of_its_key() {
    let written =
        encrypted_table(&[("scan.ignore-corrupt-files", "true"), ("scan.ignore-lost-files", "true")]);
    let failing = Keys::new().retriever(|_| Err(std::io::ErrorKind::NotFound.into()));
    for keys in [Keys::new(), Keys::new().footer([0; 16]), failing] {
        let error = drain(open_with(&written, keys).scan(&ScanOptions::new())).unwrap_err();
        assert_mentions(error, "footer");
    }
}
