//! Folders of Hive partitions, against DuckDB and Polars.
//!
//! Every contender is a process of its own that is kept to as many cores as it may use threads, since
//! each also starts threads for listing and reading. A run opens and lists the folder anew.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use pagehop_bench_worker::{Scan, ScanKind};

use super::is_chosen;
use crate::data;
use crate::peers::Contender;
use crate::peers::python::Python;
use crate::peers::worker::Worker;
use crate::race::{Outcome, Runner, Turns};
use crate::report::{self, Report, millis};
use crate::workloads::{self, Workload};

const FILE_COUNTS: [usize; 2] = [1_000, 10_000];
const READERS: [&str; 3] = ["pagehop", "polars", "duckdb"];
const ROUNDS: usize = 5;

/// Each reader's time in both folders, and how it grows from the one to the other.
pub fn scans(worker: &Path, only: &str) -> Result<Report> {
    let mut outcomes = Vec::new();
    let mut growth_rows = Vec::new();
    for threads in [1, 2] {
        let python = Python::start_for_folders(threads)?;
        for mut workload in workloads::partitioned() {
            workload.name += if threads == 1 { ", 1 thread" } else { ", 2 threads" };
            let mut by_file_count = Vec::new();
            for file_count in FILE_COUNTS {
                if is_chosen(only, &folder_label(file_count), &workload.name) {
                    by_file_count.push(race(worker, &python, file_count, &workload, threads)?);
                }
            }
            if let [few, many] = &by_file_count[..] {
                growth_rows.push(growth_row(&workload.name, &few.times, &many.times));
            }
            outcomes.extend(by_file_count);
        }
    }
    let header = ["time in 10,000 files over that in 1,000", READERS[0], READERS[1], READERS[2]];
    let growth = report::table(&header, 1, growth_rows);
    outcomes.sort_by(|a, b| a.file.cmp(&b.file));
    let leads: Vec<_> = outcomes.iter().map(|outcome| outcome.lead).collect();
    Ok(Report::new(report::leads("folder", &report::by_file(&outcomes)))
        .long_tables(format!("{}\n{growth}", report::times(&outcomes)))
        .headline("datasets", report::lead_span(&leads)))
}

fn folder_label(file_count: usize) -> String {
    format!("{file_count} files")
}

/// Checks that all readers give the same rows, and then times them in turns.
fn race(
    worker: &Path,
    python: &Python,
    file_count: usize,
    workload: &Workload,
    threads: usize,
) -> Result<Outcome> {
    let folder = data::parquet_folder(&format!("hive-{file_count}"))?;
    let scan = Scan { threads, ..workload.to_scan(ScanKind::Dataset, folder.as_path()) };
    let ours = Worker::start_on_cores(worker, &scan, threads)?;
    let expected = ours.checksum().context("pagehop cannot scan the folder")?;
    ensure!(expected.rows() > 0, "{} keeps no rows", workload.name);

    let peers = python.contenders(&folder, workload);
    let mut runners = vec![Runner::of("pagehop", &ours)];
    for peer in &peers {
        ensure!(
            peer.checksum()?.agrees_with(&expected),
            "{} and pagehop differ on {}",
            peer.name,
            workload.name
        );
        runners.push(Runner::of(peer.name, peer));
    }
    let turns = Turns::take(&runners, ROUNDS)?;

    let file = folder_label(file_count);
    eprintln!("{file}, {}: pagehop took {} ms", workload.name, millis(turns.median("pagehop")));
    Ok(turns.outcome(&file, &workload.name, expected.rows()))
}

fn growth_row(workload: &str, few: &BTreeMap<String, f64>, many: &BTreeMap<String, f64>) -> Vec<String> {
    let mut row = vec![workload.to_owned()];
    for reader in READERS {
        row.push(format!("{:.1}x", many[reader] / few[reader]));
    }
    row
}
