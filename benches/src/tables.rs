//! Paimon tables, against paimon-rust and Java Paimon.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use pagehop::{ParquetFile, ScanOptions, Table};

use crate::data::{self, in_crate};
use crate::memory::{Job, output};
use crate::peers::python::Python;
use crate::peers::{Contender, Pagehop};
use crate::race::{Runner, in_turns};
use crate::report::{millis, table};
use crate::workloads::{self, Workload};

const ROUNDS: usize = 5;

fn peer() -> Result<Python> {
    Python::start_for_tables().context("this section needs numpy, pyarrow and pypaimon-rust")
}

fn lookup() -> Workload {
    Workload::new("one key", "", &["l_orderkey = 3000003", "l_linenumber = 2"])
}

fn lineitem(name: &str) -> Workload {
    workloads::lineitem(1).into_iter().find(|workload| workload.name == name).unwrap_or_default()
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let started = Instant::now();
    work().map(|_| started.elapsed())
}

fn compared(name: &str, ours: f64, peer: &str, theirs: f64) -> Vec<String> {
    vec![name.to_owned(), peer.to_owned(), millis(ours), millis(theirs), format!("**{:.2}x**", theirs / ours)]
}

const HEADER: [&str; 5] = ["workload", "against", "pagehop, ms", "the other, ms", "lead"];

/// Checks that paimon-rust gives our rows, and times both in turns.
fn race(path: &Path, workload: &Workload, python: &Python) -> Result<Vec<String>> {
    let ours = Pagehop::new(path, workload, 1)?;
    let (name, peer) = python.contenders(path, workload).next().context("no peer")?;
    let expected = ours.checksum()?;
    ensure!(
        expected.rows > 0 && peer.checksum()?.agrees_with(&expected),
        "{name} and pagehop differ on {}",
        workload.name
    );
    let times =
        in_turns(&[("ours", Box::new(|| ours.time())), ("theirs", Box::new(|| peer.time()))], ROUNDS)?;
    Ok(compared(&workload.name, times["ours"], name, times["theirs"]))
}

/// A table with deletion vectors, and planning over many files.
pub fn scans() -> Result<String> {
    let (python, deletes, many) = (peer()?, data::table("deletes")?, data::table("many-files")?);
    let mut rows = [lookup(), lineitem("q6"), lineitem("full")]
        .iter()
        .map(|workload| race(&deletes, workload, &python))
        .collect::<Result<Vec<_>>>()?;
    for (name, workload) in
        [("planning 100,000 files", lineitem("full")), ("the same, for q6", lineitem("q6"))]
    {
        let options = Pagehop::new(&many, &workload, 1)?.options;
        let runners: [Runner; 2] = [
            ("ours", Box::new(|| timed(|| Ok(Table::open(&*many)?.plan(&options).wait()?)))),
            ("theirs", Box::new(|| python.time_planning(&many, &workload))),
        ];
        let times = in_turns(&runners, ROUNDS)?;
        rows.push(compared(name, times["ours"], "paimon-rust", times["theirs"]));
    }
    Ok(table(&HEADER, 2, rows))
}

/// Merging five runs against the peers, then more and fewer runs.
pub fn merges(only: &str) -> Result<String> {
    let (python, five, full) = (peer()?, data::table("runs-5")?, lineitem("full"));
    let mut rows = vec![race(&five, &lookup(), &python)?, race(&five, &full, &python)?];
    let ours = Pagehop::new(&five, &full, 1)?;
    let times = in_turns(
        &[("merged", Box::new(|| ours.time())), ("unmerged", Box::new(|| timed(|| scan_unmerged(&five))))],
        ROUNDS,
    )?;
    rows.push(compared("full", times["merged"], "the same files unmerged", times["unmerged"]));
    if !only.is_empty() {
        return Ok(table(&HEADER, 2, rows));
    }
    let java: serde_json::Value = serde_json::from_str(&output(
        Command::new("taskset").args(["-c", "0"]).arg(in_crate("paimon/run")).arg("time").arg(&five),
    )?)?;
    ensure!(java["rows"] == ours.checksum()?.rows, "Java gives other rows");
    rows.push(compared(
        "full",
        times["merged"],
        "Java Paimon",
        java["seconds"].as_f64().context("no time")? * 1e3,
    ));

    let by_runs = [
        ("2", "runs-2"),
        ("5", "runs-5"),
        ("10", "runs-10"),
        ("50", "runs-50"),
        ("200 of 200,000 rows", "deep"),
    ]
    .map(|(runs, kind)| {
        let mut row = vec![runs.to_owned()];
        for is_compaction in [false, true] {
            let job = Job { is_compaction, ..Job::scan(&*data::table(kind)?) };
            let times =
                in_turns(&[("job", Box::new(|| timed(|| job.run())))], if kind == "deep" { 1 } else { 3 })?;
            row.extend([millis(times["job"]), job.peak_megabytes()?]);
        }
        Ok(row)
    });
    let by_runs = by_runs.into_iter().collect::<Result<Vec<_>>>()?;
    Ok(table(&HEADER, 2, rows)
        + "\n"
        + &table(&["runs", "scan, ms", "peak MB", "compaction read, ms", "peak MB"], 1, by_runs))
}

/// The table's own columns of every record in every file.
fn scan_unmerged(path: &Path) -> Result<()> {
    let table = Table::open(path)?;
    let options = ScanOptions::new()
        .columns(table.schema(&ScanOptions::new())?.fields().iter().map(|field| field.name()));
    for file in table.files().wait()? {
        ParquetFile::open(file.location().as_str())?.scan(&options)?.try_for_each(|batch| batch.map(drop))?;
    }
    Ok(())
}
