//! Lookups of single keys in a table of five runs, against Java's `LocalTableQuery`.

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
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
use crate::report::{lead, table};

const ROUNDS: usize = 21;
/// A run looks up so many keys, each in a call of its own.
const KEY_COUNT: usize = 2000;
/// Java compiles its code while it does these.
const WARM_UPS: usize = 50;

/// An order and a line number.
type Key = (i64, i32);

#[derive(Deserialize)]
struct JavaRun {
    seconds: f64,
    /// The sum of `l_partkey`, which each run of the table changes in its own way.
    checksum: i64,
}

/// One key again and again, and many scattered ones, on tables with page indexes and without.
pub fn hot_keys() -> Result<String> {
    let scattered = scattered_keys()?;
    let repeated = vec![scattered[KEY_COUNT / 2]; KEY_COUNT];
    let mut rows = Vec::new();
    for (writer, path) in [("Java", data::table("runs-5")?), ("pypaimon", data::table_by_pypaimon()?)] {
        let storage = Storage::new(StorageOptions::new().cache_size(CACHE_SIZE));
        let table = Table::open_in(&storage, path.as_path(), &Revision::latest()).wait()?;
        let java = JsonProcess::start(Command::new(in_crate("paimon/run")).arg("lookups").arg(&path))?;
        for (label, keys) in [("one", &repeated), ("2,000", &scattered)] {
            let mut row = vec![writer.to_owned(), label.to_owned()];
            row.extend(race(&path, &table, &java, keys)?);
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
    Ok(table(&header, 2, rows))
}

fn race(path: &Path, table: &Table, java: &JsonProcess, keys: &[Key]) -> Result<Vec<String>> {
    let options = ScanOptions::new();
    let handle = table.key_lookup(&options)?;
    let batches: Vec<_> = keys.iter().map(|&key| key_batch(key)).collect::<Result<_>>()?;
    let by_java = || java.request::<JavaRun>(&keys);
    let by_table = |table: &Table, keys: &RecordBatch| -> Result<i64> {
        table.lookup(keys, &options)?.map(|rows| Ok(checksum(&rows?))).sum()
    };
    let all_by_table = || batches.iter().map(|keys| by_table(table, keys)).sum::<Result<i64>>();

    let expected = by_java()?.checksum;
    for _ in 0..WARM_UPS {
        by_java()?;
    }
    for _ in 0..2 {
        ensure!(look_up(&handle, &batches)? == expected, "the handle and Java differ");
        ensure!(all_by_table()? == expected, "the table and Java differ");
    }

    let runners = [
        Runner::new("handle", || timed(|| look_up(&handle, &batches))),
        Runner::new("java", || Ok(Duration::from_secs_f64(by_java()?.seconds))),
        Runner::new("table", || timed(all_by_table)),
        Runner::new("first", || {
            let table = Table::open(path)?;
            timed(|| by_table(&table, &batches[KEY_COUNT / 2]))
        }),
        Runner::new("two threads", || timed(|| look_up_on_two_threads(&handle, &batches))),
    ];
    let turns = Turns::take(&runners, ROUNDS)?;
    let micros_per_key = |name| format!("{:.1}", turns.median(name) * 1e3 / KEY_COUNT as f64);
    Ok(vec![
        micros_per_key("handle"),
        micros_per_key("table"),
        micros_per_key("java"),
        lead(turns.ratio("java", "handle")),
        format!("{:.0}", turns.median("first") * 1e3),
        format!("{:.0}x", turns.ratio("first", "handle") * KEY_COUNT as f64),
        lead(2.0 * turns.ratio("handle", "two threads")),
    ])
}

fn look_up(handle: &KeyLookup, batches: &[RecordBatch]) -> Result<i64> {
    let mut sum = 0;
    for keys in batches {
        sum += checksum(&black_box(handle.get(keys).wait()?).rows);
    }
    Ok(sum)
}

/// Each thread looks up all keys, and starts at another.
fn look_up_on_two_threads(handle: &KeyLookup, batches: &[RecordBatch]) -> Result<i64> {
    let (front, back) = batches.split_at(batches.len() / 2);
    std::thread::scope(|scope| {
        let other = scope.spawn(|| anyhow::Ok(look_up(handle, back)? + look_up(handle, front)?));
        Ok(look_up(handle, batches)? + other.join().expect("a lookup does not panic")?)
    })
}

fn checksum(rows: &RecordBatch) -> i64 {
    rows["l_partkey"].as_primitive::<Int64Type>().values().iter().sum()
}

fn key_batch((order, line): Key) -> Result<RecordBatch> {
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
    let rows = random.choose_multiple(0..file.row_count(), KEY_COUNT);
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
