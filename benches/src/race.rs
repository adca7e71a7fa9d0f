//! Timing contenders against each other.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::data;
use crate::peers::python::Python;
use crate::peers::{Contender, Floor, ParquetRs, pagehop_on};
use crate::workloads::Workload;

const ROUNDS: usize = 9;
/// Within a turn, a quick contender is run again and again for this many milliseconds.
const TURN_MILLIS: f64 = 25.0;
/// A Python peer this much slower than `parquet` in its better trial keeps that time and sits out the rounds.
const SIT_OUT_FACTOR: f64 = 1.5;

/// Runs something once, and says how long that took.
type Run<'a> = dyn Fn() -> Result<Duration> + 'a;

/// The times of one workload on one file, in milliseconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub(crate) file: String,
    pub(crate) workload: String,
    pub(crate) rows: u64,
    pub(crate) times: BTreeMap<String, f64>,
}

impl Outcome {
    /// The best other reader's time divided by pagehop's.
    pub(crate) fn lead(&self) -> f64 {
        let mut best_peer = f64::INFINITY;
        for (name, &time) in &self.times {
            if name != "pagehop" && name != "floor" {
                best_peer = best_peer.min(time);
            }
        }
        best_peer / self.times["pagehop"]
    }
}

/// Checks that all contenders give the same rows, and then times them in turns.
pub(crate) fn race(
    file: &str,
    workload: &Workload,
    python: Option<&Python>,
    with_floor: bool,
) -> Result<Outcome> {
    let path = data::file(file)?;
    let ours = pagehop_on(&path, workload, 1)?;
    let parquet = ParquetRs::at_its_best(&path, workload)?;
    let python_peers = match python {
        Some(python) => python.contenders(&path, workload),
        None => Vec::new(),
    };

    let expected = ours.checksum()?;
    let check = |name: &str, peer: &dyn Contender| {
        ensure!(
            peer.checksum()?.agrees_with(&expected),
            "{name} and pagehop differ on {} of {file}",
            workload.name
        );
        Ok(())
    };
    check("parquet", &parquet)?;
    for peer in &python_peers {
        check(peer.name, peer)?;
    }

    let mut runners = vec![Runner::of("pagehop", &ours), Runner::of("parquet", &parquet)];
    if with_floor {
        let floor = Floor::of(&ours)?;
        runners.push(Runner::new("floor", move || floor.time()));
    }
    let mut times = BTreeMap::new();
    let sit_out_time = to_millis(parquet.time()?) * SIT_OUT_FACTOR;
    for peer in &python_peers {
        let time = best_time(peer)?;
        if time > sit_out_time {
            times.insert(peer.name.to_owned(), time);
        } else {
            runners.push(Runner::of(peer.name, peer));
        }
    }
    times.extend(in_turns(&runners, ROUNDS)?);
    Ok(Outcome { file: file.to_owned(), workload: workload.name.clone(), rows: expected.rows(), times })
}

/// A name, and a way to time one run.
pub(crate) struct Runner<'a> {
    name: &'a str,
    run: Box<Run<'a>>,
}

impl<'a> Runner<'a> {
    pub(crate) fn new(name: &'a str, run: impl Fn() -> Result<Duration> + 'a) -> Self {
        Self { name, run: Box::new(run) }
    }

    pub(crate) fn of(name: &'a str, contender: &'a dyn Contender) -> Self {
        Self::new(name, || contender.time())
    }
}

/// Each runner's best turn, in milliseconds. Other tenants of a machine only ever add time.
pub(crate) fn in_turns(runners: &[Runner], rounds: usize) -> Result<BTreeMap<String, f64>> {
    let mut best_turns = BTreeMap::new();
    for _ in 0..rounds {
        for runner in runners {
            let time = take_turn(&runner.run)?;
            let best = best_turns.entry(runner.name.to_owned()).or_insert(time);
            *best = time.min(*best);
        }
    }
    Ok(best_turns)
}

/// As [`in_turns`], for two that need no names.
pub(crate) fn time_pair(first: &Run, second: &Run, rounds: usize) -> Result<(f64, f64)> {
    let times = in_turns(&[Runner::new("first", first), Runner::new("second", second)], rounds)?;
    Ok((times["first"], times["second"]))
}

/// The median of the runs of one turn, in milliseconds.
pub(crate) fn take_turn(run: &Run) -> Result<f64> {
    Ok(median(&repeat(run, 1)?))
}

/// The best of two runs or more, in milliseconds.
pub(crate) fn best_time(contender: &dyn Contender) -> Result<f64> {
    let times = repeat(&|| contender.time(), 2)?;
    Ok(times.into_iter().fold(f64::INFINITY, f64::min))
}

/// The milliseconds of as many runs as fill a turn.
fn repeat(run: &Run, at_least: usize) -> Result<Vec<f64>> {
    let mut times = Vec::new();
    while times.len() < at_least || times.iter().sum::<f64>() < TURN_MILLIS {
        times.push(to_millis(run()?));
    }
    Ok(times)
}

/// How long some work takes, without the dropping of its result.
pub(crate) fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let started = Instant::now();
    let _result = work()?;
    Ok(started.elapsed())
}

pub(crate) fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
}

fn to_millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
