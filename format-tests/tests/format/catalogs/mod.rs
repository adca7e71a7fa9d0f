//! Tables by their names: in a warehouse folder, and through a REST catalog.

mod faults;
mod keys;
mod mock;
mod rest;
mod signing_in;
mod versions;
mod warehouse;

use std::fs;
use std::path::{Path, PathBuf};

use arrow_cast::display::array_value_to_string;
use pagehop::{Batches, Catalog, Error, Missing, Relation, Result, Revision, ScanOptions, Storage, Table};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::collect_batches;

/// Every name by which `accounts` or its metadata can be read.
const WAYS_TO_READ: [&str; 9] = [
    "accounts",
    "accounts$ro",
    "accounts$files",
    "accounts$options",
    "accounts$audit_log",
    "accounts$binlog",
    "accounts$branch_b",
    "accounts$branch_b$ro",
    "accounts$branch_b$files",
];

/// A folder with copies of the sample tables `accounts`, `events` and `orders` in the database `shop`.
struct Warehouse(TempDir);

impl Warehouse {
    fn new() -> Self {
        let warehouse = Self(tempfile::tempdir().unwrap());
        for name in ["accounts", "events", "orders"] {
            warehouse.add(name, &format!("shop.db/{name}"));
        }
        warehouse
    }

    fn root(&self) -> &Path {
        self.0.path()
    }

    fn path(&self, within_shop: &str) -> PathBuf {
        self.root().join("shop.db").join(within_shop)
    }

    fn add(&self, sample_name: &str, within: &str) {
        let from = sample(sample_name);
        for file in files_below(&from) {
            copy(&from.join(&file), &self.root().join(within).join(&file));
        }
    }

    /// Makes the branch `b` of a table, with its first schema and its first `snapshots`.
    fn add_branch(&self, table: &str, snapshots: i64) {
        let snapshots = (1..=snapshots).map(|id| format!("snapshot/snapshot-{id}"));
        for file in snapshots.chain(["schema/schema-0".to_owned()]) {
            let folder = self.path(table);
            copy(&folder.join(&file), &folder.join("branch/branch-b").join(&file));
        }
    }

    /// Sets an option in a schema file.
    fn set_option(&self, file: &str, name: &str, value: &str) {
        let mut schema = read_json(&self.path(file));
        schema["options"][name] = value.into();
        fs::write(self.path(file), schema.to_string()).unwrap();
    }

    fn catalog(&self) -> Catalog {
        Catalog::warehouse(&Storage::default(), self.root())
    }
}

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tables").join(name).join("table")
}

/// Their paths within `folder`.
fn files_below(folder: &Path) -> Vec<PathBuf> {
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

fn read_json(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

/// The rows of a scan as text, sorted.
fn try_lines(scan: Result<Batches>) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for batch in collect_batches(&mut scan?)? {
        for row in 0..batch.num_rows() {
            let values = batch.columns().iter().map(|column| array_value_to_string(column, row).unwrap());
            lines.push(values.collect::<Vec<_>>().join("|"));
        }
    }
    lines.sort();
    Ok(lines)
}

fn rows(table: &Table) -> Vec<String> {
    try_lines(table.scan(&ScanOptions::new())).unwrap()
}

/// The rows of a sample table, read by its path.
fn sample_rows(name: &str, revision: &Revision) -> Vec<String> {
    let rows = rows(&Table::open_in(&Storage::default(), &*sample(name), revision).wait().unwrap());
    assert!(!rows.is_empty());
    rows
}

fn try_table(catalog: &Catalog, name: &str) -> Result<Table> {
    catalog.table("shop", name, &Revision::latest()).wait()
}

fn table(catalog: &Catalog, name: &str) -> Table {
    try_table(catalog, name).unwrap()
}

/// The rows of whatever has this name.
fn try_read(catalog: &Catalog, name: &str) -> Result<Vec<String>> {
    let options = ScanOptions::new();
    try_lines(match catalog.open("shop", name, &Revision::latest()).wait()? {
        Relation::Table(table) => table.scan(&options),
        Relation::System(table) => table.scan(&options),
        Relation::Changes(changes) => changes.scan(&options),
        other => panic!("{other:?}"),
    })
}

#[track_caller]
fn assert_missing(error: &Error, expected: Missing) {
    assert_eq!(Missing::of(error), Some(&expected), "{error}");
}
