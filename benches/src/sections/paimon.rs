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
use crate::report::{Report, lead, millis, table};
use crate::workloads::{self, Workload};

const ROUNDS: usize = 5;
const HEADER: [&str; 5] = ["workload", "against", "pagehop, ms", "the other, ms", "lead"];

/// pagehop against one peer on one workload.
struct Comparison {
    workload: String,
    peer: &'static str,
    our_millis: f64,
    their_millis: f64,
    lead: f64,
}

impl Comparison {
    /// pagehop is the first of the pair.
    fn of_pair(workload: &str, peer: &'static str, turns: &Turns) -> Self {
        Self {
            workload: workload.to_owned(),
            peer,
            our_millis: turns.median("first"),
            their_millis: turns.median("second"),
            lead: turns.ratio("second", "first"),
        }
    }

    fn row(&self) -> Vec<String> {
        vec![
            self.workload.clone(),
            self.peer.to_owned(),
            millis(self.our_millis),
            millis(self.their_millis),
            lead(self.lead),
        ]
    }
}

/// A table with deletion vectors, and planning over many files.
pub fn scans() -> Result<Report> {
    let python = Python::start_for_tables()?;
    let with_deletes = data::table("deletes")?;
    let many_files = data::table("many-files")?;
    let one_key = race(&with_deletes, &workloads::one_key(), &python)?;
    let q6 = race(&with_deletes, &workloads::q6(), &python)?;
    let full = race(&with_deletes, &workloads::full(), &python)?;
    let rows = vec![
        one_key.row(),
        q6.row(),
        full.row(),
        race_planning("planning 100,000 files", &many_files, &workloads::full(), &python)?.row(),
        race_planning("the same, for q6", &many_files, &workloads::q6(), &python)?.row(),
    ];
    let headline = format!("{:.1}x in full, {:.1}x on q6", full.lead, q6.lead);
    Ok(Report::new(table(&HEADER, 2, rows)).headline("paimon", headline))
}

/// Merging five runs against the peers. Any `only` leaves out Java, which is slow.
pub fn merges(only: &str) -> Result<Report> {
    let python = Python::start_for_tables()?;
    let path = data::table("runs-5")?;
    let one_key = race(&path, &workloads::one_key(), &python)?;
    let full = race(&path, &workloads::full(), &python)?;

    let ours = pagehop_on(&path, &workloads::full(), 1)?;
    let turns = Turns::of_pair(&|| ours.time(), &|| timed(|| scan_unmerged(&path)), ROUNDS)?;
    let unmerged = Comparison::of_pair("full", "the same files unmerged", &turns);
    let mut rows = vec![one_key.row(), full.row(), unmerged.row()];

    if only.is_empty() {
        let java = scan_with_java(&path)?;
        ensure!(java.rows == ours.checksum()?.rows(), "Java gives other rows");
        let their_millis = java.seconds * 1e3;
        let lead = their_millis / unmerged.our_millis;
        rows.push(Comparison { peer: "Java Paimon", their_millis, lead, ..unmerged }.row());
    }
    Ok(Report::new(table(&HEADER, 2, rows)).headline("merge", format!("{:.1}x", full.lead)))
}

/// A clustered filter on a table with data evolution, and full scans of ORC and Avro files.
pub fn formats(only: &str) -> Result<Report> {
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
            let mut row = race(&data::table(kind)?, workload, &python)?.row();
            row.insert(0, label.to_owned());
            rows.push(row);
        }
    }
    Ok(Report::new(table(&[&["table"][..], &HEADER].concat(), 3, rows)))
}

/// Checks that paimon-rust gives our rows, and times both in turns.
fn race(path: &Path, workload: &Workload, python: &Python) -> Result<Comparison> {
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
    Ok(Comparison::of_pair(&workload.name, peer.name, &turns))
}

/// Times opening a table and planning a scan.
fn race_planning(name: &str, path: &Path, workload: &Workload, python: &Python) -> Result<Comparison> {
    let ours = pagehop_on(path, workload, 1)?;
    let peer = paimon_rust(path, workload, python)?;
    let plan = || Ok(Table::open(path)?.plan(ours.options()).wait()?);
    let turns = Turns::of_pair(&|| timed(plan), &|| peer.time_planning(), ROUNDS)?;
    Ok(Comparison::of_pair(name, peer.name, &turns))
}

fn paimon_rust<'a>(path: &'a Path, workload: &'a Workload, python: &'a Python) -> Result<Peer<'a>> {
    python.contenders(path, workload).pop().context("paimon-rust cannot run this workload")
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
