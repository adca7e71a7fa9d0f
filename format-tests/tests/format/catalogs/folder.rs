//! A warehouse of sample tables that a test may change.

use std::fs;
use std::path::{Path, PathBuf};

use pagehop::{Catalog, Storage};
use serde_json::Value;
use tempfile::TempDir;

/// A folder with copies of the sample tables `accounts`, `events` and `orders` in the database `shop`.
pub(crate) struct Warehouse(TempDir);

impl Warehouse {
    pub(crate) fn new() -> Self {
        let warehouse = Self(tempfile::tempdir().unwrap());
        for name in ["accounts", "events", "orders"] {
            warehouse.add(name, &format!("shop.db/{name}"));
        }
        warehouse
    }

    pub(crate) fn root(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn path(&self, within_shop: &str) -> PathBuf {
        self.root().join("shop.db").join(within_shop)
    }

    pub(crate) fn add(&self, sample_name: &str, within: &str) {
        let from = sample(sample_name);
        for file in files_below(&from) {
            copy(&from.join(&file), &self.root().join(within).join(&file));
        }
    }

    /// Makes the branch `b` of a table, with its first schema and its first `snapshots`.
    pub(crate) fn add_branch(&self, table: &str, snapshots: i64) {
        let snapshots = (1..=snapshots).map(|id| format!("snapshot/snapshot-{id}"));
        for file in snapshots.chain(["schema/schema-0".to_owned()]) {
            let folder = self.path(table);
            copy(&folder.join(&file), &folder.join("branch/branch-b").join(&file));
        }
    }

    /// Sets an option in a schema file.
    pub(crate) fn set_option(&self, file: &str, name: &str, value: &str) {
        let mut schema = read_json(&self.path(file));
        schema["options"][name] = value.into();
        fs::write(self.path(file), schema.to_string()).unwrap();
    }

    pub(crate) fn catalog(&self) -> Catalog {
        Catalog::warehouse(&Storage::default(), self.root())
    }
}

pub(crate) fn sample(name: &str) -> PathBuf {
    // DataFusion's tests include this file too.
    let crates_folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let mut candidates =
        crates_folders.map(|folder| folder.join("format-tests/tables").join(name).join("table"));
    candidates.find(|folder| folder.exists()).unwrap()
}

/// Their paths within `folder`.
pub(crate) fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            files.extend(files_below(&entry.path()).iter().map(|file| name.join(file)));
        } else {
            files.push(name);
        }
    }
    files
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    fs::copy(from, to).unwrap();
}

pub(crate) fn read_json(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}
