//! Lookups of single keys in a table of five runs, against Java's `LocalTableQuery`.

use std::cell::RefCell;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Barrier};
use std::time::Duration;

use anyhow::{Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{ArrayRef, Int32Array, Int64Array, RecordBatch};
use pagehop::{KeyLookup, ParquetFile, Revision, ScanOptions, Storage, StorageOptions, Table};
use serde::Deserialize;

use super::cached::CACHE_SIZE;
use crate::data::{self, in_crate};
use crate::process::JsonProcess;
use crate::race::{Runner, Turns, timed};
use crate::report::{Report, lead, lead_span, table};

const ROUNDS: usize = 11;
/// A run looks up so many keys, each in a call of its own.
const KEY_COUNT: usize = 2000;
/// Enough that no run of new keys repeats one.
const POOL_SIZE: usize = 200 * KEY_COUNT;
/// Java compiles its code during these, and new keys come to nearly all blocks and pages.
const WARM_UPS: usize = 20;

/// An order and a line number.
type Key = (i64, i32);

#[derive(Deserialize)]
struct JavaRun {
    seconds: f64,
    /// The sum of `l_partkey`, which each run of the table changes in its own way.
    checksum: i64,
}

/// One key again and again, the same scattered keys in each run, and keys that were never asked for, on
/// tables with page indexes and without.
pub fn hot_keys() -> Result<Report> {
    let pool = scattered_keys()?;
    let unused = RefCell::new(pool.chunks(KEY_COUNT).skip(1).cycle());
    let kinds: [(&str, &dyn Fn() -> Vec<Key>); 3] = [
        ("one", &|| vec![pool[0]; KEY_COUNT]),
        ("the same 2,000", &|| pool[..KEY_COUNT].to_vec()),
        ("new ones", &|| unused.borrow_mut().next().unwrap_or_default().to_vec()),
    ];
    let mut rows = Vec::new();
    let mut leads = Vec::new();
    for (writer, path) in [("Java", data::table("runs-5")?), ("pypaimon", data::table_by_pypaimon()?)] {
        let storage = Storage::new(StorageOptions::new().cache_size(CACHE_SIZE));
        let table = Table::open_in(&storage, path.as_path(), &Revision::latest()).wait()?;
        let java = JsonProcess::start(Command::new(in_crate("paimon/run")).arg("lookups").arg(&path))?;
        for (label, keys) in kinds {
            let turns = race(&path, &table, &java, keys)?;
            leads.push(turns.ratio("java", "handle"));
            let mut row = vec![writer.to_owned(), label.to_owned()];
            row.extend(cells(&turns));
            rows.push(row);
        }
    }
    let header = [
        "writer",
        "keys",
        "`KeyLookup`, µs",
        "`Table::lookup`, µs",
        "Java, µs",
        "lead over Java",
        "first lookup, µs",
        "over the first",
        "gain on 2 threads",
    ];
    Ok(Report::new(table(&header, 2, rows)).headline("lookups", lead_span(&leads)))
}

/// `keys` gives those of the next run.
fn race(path: &Path, table: &Table, java: &JsonProcess, keys: &dyn Fn() -> Vec<Key>) -> Result<Turns> {
    let handle = table.key_lookup(&ScanOptions::new())?;
    for _ in 0..WARM_UPS {
        let keys = keys();
        let expected = java.request::<JavaRun>(&keys)?.checksum;
        let batches = key_batches(&keys)?;
        ensure!(by_handle(&handle, &batches)? == expected, "the handle and Java differ");
        ensure!(by_table(table, &batches)? == expected, "the table and Java differ");
    }

    let time_run = |run: &dyn Fn(&[RecordBatch]) -> Result<i64>| {
        let batches = key_batches(&keys())?;
        timed(|| run(&batches))
    };
    let first_key = key_batches(&keys()[..1])?;
    let runners = [
        Runner::new("handle", || time_run(&|batches| by_handle(&handle, batches))),
        Runner::new("java", || Ok(Duration::from_secs_f64(java.request::<JavaRun>(&keys())?.seconds))),
        Runner::new("table", || time_run(&|batches| by_table(table, batches))),
        Runner::new("first", || {
            let table = Table::open(path)?;
            timed(|| by_table(&table, &first_key))
        }),
        Runner::new("two threads", || on_two_threads(&handle, [keys(), keys()])),
    ];
    Turns::take(&runners, ROUNDS)
}

fn cells(turns: &Turns) -> Vec<String> {
    let micros_per_key = |name| format!("{:.1}", turns.median(name) * 1e3 / KEY_COUNT as f64);
    vec![
        micros_per_key("handle"),
        micros_per_key("table"),
        micros_per_key("java"),
        lead(turns.ratio("java", "handle")),
        format!("{:.0}", turns.median("first") * 1e3),
        format!("{:.0}x", turns.ratio("first", "handle") * KEY_COUNT as f64),
        lead(2.0 * turns.ratio("handle", "two threads")),
    ]
}

fn by_handle(handle: &KeyLookup, batches: &[RecordBatch]) -> Result<i64> {
    let mut sum = 0;
    for keys in batches {
        sum += checksum(&black_box(handle.get(keys).wait()?).rows);
    }
    Ok(sum)
}

fn by_table(table: &Table, batches: &[RecordBatch]) -> Result<i64> {
    let options = ScanOptions::new();
    let mut sum = 0;
    for keys in batches {
        for rows in table.lookup(keys, &options)? {
            sum += checksum(&black_box(rows?));
        }
    }
    Ok(sum)
}

/// How long the slower of two threads takes, when they start together with a run each.
fn on_two_threads(handle: &KeyLookup, [first, mut second]: [Vec<Key>; 2]) -> Result<Duration> {
    // Equal runs would otherwise ask for each key at the same moment.
    second.reverse();
    let start = Barrier::new(2);
    let run = |keys: &[Key]| {
        let batches = key_batches(keys);
        start.wait();
        timed(|| by_handle(handle, &batches?))
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(|| run(&second));
        Ok(run(&first)?.max(other.join().expect("a lookup does not panic")?))
    })
}

fn checksum(rows: &RecordBatch) -> i64 {
    rows["l_partkey"].as_primitive::<Int64Type>().values().iter().sum()
}

fn key_batches(keys: &[Key]) -> Result<Vec<RecordBatch>> {
    keys.iter().map(key_batch).collect()
}

fn key_batch(&(order, line): &Key) -> Result<RecordBatch> {
    let columns: [(&str, ArrayRef); 2] = [
        ("l_orderkey", Arc::new(Int64Array::from(vec![order]))),
        ("l_linenumber", Arc::new(Int32Array::from(vec![line]))),
    ];
    Ok(RecordBatch::try_from_iter(columns)?)
}

/// The keys of random rows, in random order.
fn scattered_keys() -> Result<Vec<Key>> {
    let file = ParquetFile::open(data::file("lineitem-rust")?)?;
    let mut random = fastrand::Rng::with_seed(3);
    let rows = random.choose_multiple(0..file.row_count(), POOL_SIZE);
    let options = ScanOptions::new().columns(["l_orderkey", "l_linenumber"]);
    let mut keys = Vec::new();
    for batch in file.scan(&options.rows(rows.into_iter().map(|row| row..row + 1)))? {
        let batch = batch?;
        let orders = batch.column(0).as_primitive::<Int64Type>().values();
        let lines = batch.column(1).as_primitive::<Int32Type>().values();
        keys.extend(orders.iter().copied().zip(lines.iter().copied()));
    }
    random.shuffle(&mut keys);
    Ok(keys)
}
