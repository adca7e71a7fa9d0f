//! Paimon tables, against paimon-rust and Java Paimon.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use pagehop::{ParquetFile, ScanOptions, Table};
use serde::Deserialize;

use super::is_chosen;
use crate::data::{self, in_crate};
use crate::peers::python::{Peer, Python};
use crate::peers::{Contender, pagehop_on};
use crate::process::{on_cores, output};
use crate::race::{Turns, timed};
use crate::report::{lead, millis, table};
use crate::workloads::{self, Workload};

const ROUNDS: usize = 5;
const HEADER: [&str; 5] = ["workload", "against", "pagehop, ms", "the other, ms", "lead"];

/// A table with deletion vectors, and planning over many files.
pub fn scans() -> Result<String> {
    let python = Python::start_for_tables()?;
    let with_deletes = data::table("deletes")?;
    let many_files = data::table("many-files")?;
    let rows = vec![
        race(&with_deletes, &workloads::one_key(), &python)?,
        race(&with_deletes, &workloads::q6(), &python)?,
        race(&with_deletes, &workloads::full(), &python)?,
        race_planning("planning 100,000 files", &many_files, &workloads::full(), &python)?,
        race_planning("the same, for q6", &many_files, &workloads::q6(), &python)?,
    ];
    Ok(table(&HEADER, 2, rows))
}

/// Merging five runs against the peers. Any `only` leaves out Java, which is slow.
pub fn merges(only: &str) -> Result<String> {
    let python = Python::start_for_tables()?;
    let path = data::table("runs-5")?;
    let full = workloads::full();
    let mut rows = vec![race(&path, &workloads::one_key(), &python)?, race(&path, &full, &python)?];

    let ours = pagehop_on(&path, &full, 1)?;
    let turns = Turns::of_pair(&|| ours.time(), &|| timed(|| scan_unmerged(&path)), ROUNDS)?;
    rows.push(comparison_row("full", "the same files unmerged", &turns));
    if !only.is_empty() {
        return Ok(table(&HEADER, 2, rows));
    }

    let java = scan_with_java(&path)?;
    ensure!(java.rows == ours.checksum()?.rows(), "Java gives other rows");
    let merged = turns.median("first");
    let java_time = java.seconds * 1e3;
    rows.push(vec![
        "full".into(),
        "Java Paimon".into(),
        millis(merged),
        millis(java_time),
        lead(java_time / merged),
    ]);
    Ok(table(&HEADER, 2, rows))
}

/// A clustered filter on a table with data evolution, and full scans of ORC and Avro files.
pub fn formats(only: &str) -> Result<String> {
    let python = Python::start_for_tables()?;
    let range = workloads::clustered_range();
    // Each of these has another file than the filter's column.
    let columns = ["l_partkey", "l_extendedprice", "l_shipdate"].map(String::from).to_vec();
    let narrow_range = Workload { name: "range, three columns".into(), columns, ..range.clone() };
    let full = workloads::full();

    let mut rows = Vec::new();
    for (label, kind, workload) in [
        ("data evolution", "evolved", &range),
        ("data evolution", "evolved", &narrow_range),
        ("ORC", "orc", &full),
        ("Avro", "avro", &full),
    ] {
        if is_chosen(only, label, &workload.name) {
            let mut row = race(&data::table(kind)?, workload, &python)?;
            row.insert(0, label.to_owned());
            rows.push(row);
        }
    }
    Ok(table(&[&["table"][..], &HEADER].concat(), 3, rows))
}

/// Checks that paimon-rust gives our rows, and times both in turns.
fn race(path: &Path, workload: &Workload, python: &Python) -> Result<Vec<String>> {
    let ours = pagehop_on(path, workload, 1)?;
    let peer = paimon_rust(path, workload, python)?;
    let expected = ours.checksum()?;
    ensure!(
        expected.rows() > 0 && peer.checksum()?.agrees_with(&expected),
        "{} and pagehop differ on {}",
        peer.name,
        workload.name
    );
    let turns = Turns::of_pair(&|| ours.time(), &|| peer.time(), ROUNDS)?;
    Ok(comparison_row(&workload.name, peer.name, &turns))
}

/// Times opening a table and planning a scan.
fn race_planning(name: &str, path: &Path, workload: &Workload, python: &Python) -> Result<Vec<String>> {
    let ours = pagehop_on(path, workload, 1)?;
    let peer = paimon_rust(path, workload, python)?;
    let plan = || Ok(Table::open(path)?.plan(ours.options()).wait()?);
    let turns = Turns::of_pair(&|| timed(plan), &|| peer.time_planning(), ROUNDS)?;
    Ok(comparison_row(name, peer.name, &turns))
}

fn paimon_rust<'a>(path: &'a Path, workload: &'a Workload, python: &'a Python) -> Result<Peer<'a>> {
    python.contenders(path, workload).pop().context("paimon-rust cannot run this workload")
}

/// pagehop is the first of the pair.
fn comparison_row(workload: &str, peer: &str, turns: &Turns) -> Vec<String> {
    vec![
        workload.to_owned(),
        peer.to_owned(),
        millis(turns.median("first")),
        millis(turns.median("second")),
        lead(turns.ratio("second", "first")),
    ]
}

/// The table's own columns of every record in every file.
fn scan_unmerged(path: &Path) -> Result<()> {
    let table = Table::open(path)?;
    let schema = table.schema(&ScanOptions::new())?;
    let options = ScanOptions::new().columns(schema.fields().iter().map(|field| field.name()));
    for file in table.files().wait()? {
        for batch in ParquetFile::open(file.location().as_str())?.scan(&options)? {
            batch?;
        }
    }
    Ok(())
}

#[derive(Deserialize)]
struct JavaScan {
    seconds: f64,
    rows: u64,
}

fn scan_with_java(path: &Path) -> Result<JavaScan> {
    let mut java = on_cores(1, in_crate("paimon/run"));
    java.arg("time").arg(path);
    Ok(serde_json::from_str(&output(&mut java)?)?)
}
