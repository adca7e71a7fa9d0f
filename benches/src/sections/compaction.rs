//! Compactions: against Java, on two threads, and of more and more runs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use pagehop_bench_worker::{PreparedScan, Scan, ScanKind};
use serde::Deserialize;
use serde_json::Value;

use crate::data::{self, in_crate};
use crate::memory::Job;
use crate::peers::Contender;
use crate::process::{JsonProcess, on_cores, output, run};
use crate::race::{Runner, Turns, timed};
use crate::report::{Report, lead, millis, table};
use crate::workloads;

const ROUNDS: usize = 9;
/// What a second core gives moves more from one round to the next than a time does.
const THREAD_ROUNDS: usize = 21;
/// For what takes many seconds.
const FEW_ROUNDS: usize = 3;

/// Java's options. The second set spares its lookup files their compression and their bloom filters.
const JAVA_SETTINGS: [&[(&str, &str)]; 2] =
    [&[], &[("lookup.cache-spill-compression", "none"), ("lookup.cache.bloom.filter.enabled", "false")]];

/// All three tables, or those whose name contains `only`.
pub fn races(only: &str) -> Result<Report> {
    let mut summary = Vec::new();
    if "level 0".contains(only) {
        summary.push(level_0()?);
    }
    if "threads".contains(only) {
        summary.push(threads()?);
    }
    let report = Report::new(summary.join("\n"));
    if "runs".contains(only) {
        return Ok(report.long_tables(by_run_count()?));
    }
    Ok(report)
}

/// What a compaction of level 0 has done.
#[derive(Debug, Deserialize)]
struct Compacted {
    seconds: f64,
    records: u64,
    /// The rows in the new deletion vectors.
    deleted: u64,
}

/// The example `compact` against Java. Both read and write, on one core.
fn level_0() -> Result<String> {
    let example = build_example()?;
    // Java writes into the table, so it gets a copy.
    let scratch = std::env::temp_dir().join(format!("pagehop-compaction-{}", std::process::id()));
    let path = scratch.join("table");
    fs::create_dir(&scratch)?;
    run(Command::new("cp").arg("-R").arg(data::table("level-0")?).arg(&path))?;
    let outcome = race_level_0(&example, &path, &scratch.join("out"));
    fs::remove_dir_all(&scratch)?;
    outcome
}

fn race_level_0(example: &Path, path: &Path, out: &Path) -> Result<String> {
    let java = JsonProcess::start(on_cores(1, in_crate("paimon/run")).arg("compactions").arg(path))?;
    let with_java =
        |settings: &[(&str, &str)]| java.request::<Compacted>(&BTreeMap::from_iter(settings.iter().copied()));
    let ours = compact_with(example, path, out)?;

    // These runs warm Java up, too.
    let mut trials = Vec::new();
    for settings in JAVA_SETTINGS.repeat(2) {
        let theirs = with_java(settings)?;
        ensure!(
            theirs.records == ours.records && theirs.deleted == ours.deleted,
            "Java did {theirs:?}, and pagehop {ours:?}"
        );
        trials.push((theirs.seconds, settings));
    }
    let (_, best) = trials.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).context("there are settings")?;

    let time_of = |compacted: Compacted| Duration::from_secs_f64(compacted.seconds);
    let turns = Turns::of_pair(
        &|| compact_with(example, path, out).map(time_of),
        &|| with_java(best).map(time_of),
        FEW_ROUNDS,
    )?;
    let row = vec![
        ours.records.to_string(),
        millis(turns.median("first")),
        millis(turns.median("second")),
        lead(turns.ratio("second", "first")),
    ];
    Ok(table(&["records of level 0", "pagehop, ms", "Java, ms", "lead"], 0, vec![row]))
}

/// A plain release build, as the worker is.
fn build_example() -> Result<PathBuf> {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(in_crate("..")).args([
        "build",
        "--release",
        "--locked",
        "-p",
        "pagehop-examples",
        "--example",
        "compact",
    ]);
    for line in output(cargo.arg("--message-format=json-render-diagnostics"))?.lines() {
        if let Some(path) = serde_json::from_str::<Value>(line)?["executable"].as_str() {
            return Ok(path.into());
        }
    }
    Err(Error::msg("cargo has built no example"))
}

/// The time is that of the whole process.
fn compact_with(example: &Path, path: &Path, out: &Path) -> Result<Compacted> {
    let mut printed = String::new();
    let time = timed(|| {
        printed = output(on_cores(1, example).arg(path).arg("0").arg(out))?;
        Ok(())
    })?;
    fs::remove_dir_all(out)?;
    let commit: Value = serde_json::from_str(&printed)?;
    let total = |list: &str, key: &str| {
        commit[list].as_array().into_iter().flatten().filter_map(|item| item[key].as_u64()).sum()
    };
    Ok(Compacted {
        seconds: time.as_secs_f64(),
        records: total("data_files", "rows"),
        deleted: total("deletion_vectors", "cardinality"),
    })
}

fn read_of(kind: ScanKind, path: &Path, threads: usize) -> Result<PreparedScan> {
    Scan { threads, ..workloads::full().to_scan(kind, path) }.prepare().map_err(Error::from_boxed)
}

/// The one bucket of five runs, on one thread and on two.
fn threads() -> Result<String> {
    let path = data::table("runs-5")?;
    let mut rows = Vec::new();
    for (name, kind) in [("merged scan", ScanKind::Table), ("compaction read", ScanKind::Compaction)] {
        let is_ordered = matches!(kind, ScanKind::Compaction);
        let one = read_of(kind.clone(), &path, 1)?;
        let two = read_of(kind, &path, 2)?;
        let mut expected = one.checksum()?;
        if !is_ordered {
            expected = expected.in_any_order();
        }
        ensure!(two.checksum()?.agrees_with(&expected), "two threads give another {name}");
        let runners = [
            Runner::new("one", || one.time()),
            Runner::new("two", || two.time()),
            Runner::new("pair", || time_of_each_of_two(&one)),
        ];
        let turns = Turns::take(&runners, THREAD_ROUNDS)?;
        rows.push(vec![
            name.to_owned(),
            millis(turns.median("one")),
            millis(turns.median("two")),
            lead(turns.ratio("one", "two")),
            format!("{:.2}x", 2.0 * turns.ratio("one", "pair")),
            Job { is_compaction: is_ordered, threads: 2, ..Job::scan(path.as_path()) }.peak_megabytes()?,
        ]);
    }
    Ok(table(
        &["five runs", "one thread, ms", "two, ms", "gain", "of two separate reads", "peak MB on two"],
        1,
        rows,
    ))
}

/// Two reads that share nothing show what the machine's second core is worth at the moment.
fn time_of_each_of_two(read: &PreparedScan) -> Result<Duration> {
    thread::scope(|scope| {
        let other = scope.spawn(|| read.time());
        let own = read.time()?;
        Ok((own + other.join().expect("a read does not panic")?) / 2)
    })
}

/// Time and memory of a scan and of a compaction's read, from two runs to 200.
fn by_run_count() -> Result<String> {
    let tables = [
        ("2", "runs-2", FEW_ROUNDS),
        ("5", "runs-5", FEW_ROUNDS),
        ("10", "runs-10", FEW_ROUNDS),
        ("50", "runs-50", ROUNDS),
        ("200 of 200,000 rows", "deep", 1),
    ];
    let mut rows = Vec::new();
    for (label, kind, rounds) in tables {
        let path = data::table(kind)?;
        let scan = Job::scan(path.as_path());
        let compaction = Job { is_compaction: true, ..Job::scan(path.as_path()) };
        let turns = Turns::of_pair(&|| timed(|| scan.run()), &|| timed(|| compaction.run()), rounds)?;
        rows.push(vec![
            label.to_owned(),
            millis(turns.median("first")),
            scan.peak_megabytes()?,
            millis(turns.median("second")),
            compaction.peak_megabytes()?,
            lead(turns.ratio("second", "first")),
        ]);
    }
    Ok(table(&["runs", "scan, ms", "peak MB", "compaction read, ms", "peak MB", "in scans"], 1, rows))
}
