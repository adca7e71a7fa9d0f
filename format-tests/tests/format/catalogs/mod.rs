//! Tables by their names: in a warehouse folder, and through a REST catalog.

mod bounds;
mod faults;
mod folder;
mod java;
mod keys;
mod mock;
mod rest;
mod signing_in;
mod versions;
mod warehouse;

use arrow_array::RecordBatch;
use arrow_cast::display::array_value_to_string;
use pagehop::{Batches, Catalog, Error, Missing, Relation, Result, Revision, ScanOptions, Storage, Table};

use self::folder::{Warehouse, read_json, sample};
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

fn try_lines(scan: Result<Batches>) -> Result<Vec<String>> {
    Ok(lines_of(&collect_batches(&mut scan?)?))
}

/// The rows as text, sorted.
fn lines_of(batches: &[RecordBatch]) -> Vec<String> {
    let mut lines = Vec::new();
    for batch in batches {
        for row in 0..batch.num_rows() {
            let values = batch.columns().iter().map(|column| array_value_to_string(column, row).unwrap());
            lines.push(values.collect::<Vec<_>>().join("|"));
        }
    }
    lines.sort();
    lines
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
