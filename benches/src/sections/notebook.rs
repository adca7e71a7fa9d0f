//! TPC-H's query 6 in plain Polars and DuckDB, on rows from pagehop's Python package and from its peers.
//!
//! `python/notebook_peers.py` has the queries, and the ways in which each peer is tried.

use std::path::Path;

use anyhow::{Result, ensure};

use super::is_chosen;
use crate::data;
use crate::peers::Contender;
use crate::peers::python::{Peer, Python};
use crate::race::{Runner, Turns};
use crate::report::{self, Report, lead, millis, table};
use crate::workloads;

const CORES: usize = 2;
/// Plain pypaimon takes many seconds for a run.
const TABLE_ROUNDS: usize = 5;
const FOLDER_ROUNDS: usize = 15;

/// What the script calls pagehop, tuned pypaimon and plain pypaimon in each library.
const TABLE_PEERS: [(&str, [&str; 3]); 2] = [
    ("Polars", ["pagehop in Polars", "tuned pypaimon in Polars", "plain pypaimon in Polars"]),
    ("DuckDB", ["pagehop in DuckDB", "tuned pypaimon in DuckDB", "plain pypaimon in DuckDB"]),
];

/// The query on Paimon tables against pypaimon, and on folders against Polars' own reader.
pub fn queries(only: &str) -> Result<Report> {
    let python = Python::start_for_notebook(CORES)?;
    let (tables, table_leads) = on_tables(&python, only)?;
    let (folders, folder_leads) = on_folders(&python, only)?;
    Ok(Report::new(format!("{tables}\n{folders}"))
        .headline("notebook on tables", report::lead_span(&table_leads))
        .headline("notebook on folders", report::lead_span(&folder_leads)))
}

/// The table of results, and the leads in it.
fn on_tables(python: &Python, only: &str) -> Result<(String, Vec<f64>)> {
    let workload = workloads::q6();
    let mut rows = Vec::new();
    let mut leads = Vec::new();
    for (label, kind) in [("with deletion vectors", "deletes"), ("append", "parquet")] {
        for (library, [ours, tuned, plain]) in TABLE_PEERS {
            if !is_chosen(only, label, library) {
                continue;
            }
            let pypaimon = Python::start_for_pypaimon(CORES)?;
            let path = data::table(kind)?;
            let peers = [pypaimon.peer(tuned, &path, &workload), pypaimon.peer(plain, &path, &workload)];
            let turns = race(&path, &python.peer(ours, &path, &workload), &peers, TABLE_ROUNDS)?;
            let ratio = turns.ratio(tuned, ours).min(turns.ratio(plain, ours));
            leads.push(ratio);
            rows.push(vec![
                label.to_owned(),
                library.to_owned(),
                millis(turns.median(ours)),
                millis(turns.median(tuned)),
                millis(turns.median(plain)),
                lead(ratio),
            ]);
        }
    }
    let header =
        ["Paimon table", "query in", "pagehop, ms", "tuned pypaimon, ms", "plain pypaimon, ms", "lead"];
    Ok((table(&header, 2, rows), leads))
}

/// The table of results, and the leads in it.
fn on_folders(python: &Python, only: &str) -> Result<(String, Vec<f64>)> {
    let workload = workloads::q6();
    let mut rows = Vec::new();
    let mut leads = Vec::new();
    for (label, layout) in [("1,000 files in Hive partitions", "hive-1000"), ("4 files", "parts-4")] {
        if !is_chosen(only, label, "Polars") {
            continue;
        }
        let path = data::parquet_folder(layout)?;
        let ours = python.peer("pagehop in Polars", &path, &workload);
        let theirs = python.peer("scan_parquet in Polars", &path, &workload);
        let turns = race(&path, &ours, std::slice::from_ref(&theirs), FOLDER_ROUNDS)?;
        let ratio = turns.ratio(theirs.name, ours.name);
        leads.push(ratio);
        rows.push(vec![
            label.to_owned(),
            millis(turns.median(ours.name)),
            millis(turns.median(theirs.name)),
            lead(ratio),
        ]);
    }
    Ok((table(&["Parquet folder", "pagehop, ms", "`pl.scan_parquet`, ms", "lead"], 1, rows), leads))
}

/// Checks that all give the same sum, and then times them in turns.
fn race(path: &Path, ours: &Peer, peers: &[Peer], rounds: usize) -> Result<Turns> {
    let expected = ours.checksum()?;
    let mut runners = vec![Runner::of(ours.name, ours)];
    for peer in peers {
        let agrees = peer.checksum()?.agrees_with(&expected);
        ensure!(agrees, "{} and {} give different sums on {}", peer.name, ours.name, path.display());
        runners.push(Runner::of(peer.name, peer));
    }
    Turns::take(&runners, rounds)
}
