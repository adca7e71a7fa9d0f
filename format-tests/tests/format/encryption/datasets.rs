//! Folders of encrypted files, and their splits. `paimon/encrypted.rs` has tables.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use pagehop::{Batches, Dataset, DatasetOptions, DatasetSplit};
use tempfile::TempDir;

use super::*;
use crate::support::{assert_mentions, collect_batches, ids, matching, write};

/// Three files of the same rows, of which one is not encrypted.
pub(super) fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    let files = [
        small(by_column(FooterMode::Encrypted)),
        small(by_column(FooterMode::Plaintext)),
        write(&staff(400), indexed(100)),
    ];
    for (number, bytes) in files.iter().enumerate() {
        let path = folder.path().join(format!("{number}.parquet"));
        fs::write(&path, bytes).unwrap();
        // Only then is it cached.
        let long_ago = SystemTime::now() - Duration::from_secs(60);
        File::options().write(true).open(path).unwrap().set_modified(long_ago).unwrap();
    }
    folder
}

pub(super) fn open_folder(folder: &TempDir, keys: Keys) -> Dataset {
    Dataset::open_in(&storage_with(keys), [folder.path()], &DatasetOptions::new()).wait().unwrap()
}

fn all_ids(scan: Result<Batches>) -> Result<Vec<i64>> {
    Ok(collect_batches(&mut scan?)?.iter().flat_map(ids).collect())
}

#[test]
fn a_folder_is_read_with_the_keys_of_its_storage() {
    let folder = folder();
    let options = matching("salary = 2500").threads(2);
    assert_eq!(all_ids(open_folder(&folder, all_keys()).scan(&options)).unwrap(), [250; 3]);
    let error = all_ids(open_folder(&folder, footer_key()).scan(&options)).unwrap_err();
    assert_eq!(error.column(), Some("salary"), "{error}");
}

#[test]
fn a_split_is_read_with_the_keys_of_its_worker() {
    let folder = folder();
    let dataset = open_folder(&folder, all_keys());
    let splits = dataset.plan(&matching("salary = 2500")).wait().unwrap();
    assert_eq!(splits.len(), 1);
    let sent = DatasetSplit::from_bytes(&splits[0].to_bytes().unwrap()).unwrap();
    // The split that has not been sent still has the planner's footers.
    for split in [&sent, &splits[0]] {
        let read_with = |keys| all_ids(split.read(&storage_with(keys), &ScanOptions::new()));
        assert_eq!(read_with(all_keys()).unwrap(), [250; 3]);
        assert_mentions(read_with(Keys::new()).unwrap_err(), "0.parquet: the footer is encrypted");
        assert_mentions(read_with(footer_key()).unwrap_err(), "0.parquet, row group 0");
    }
}
