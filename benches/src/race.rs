//! Timing contenders against each other.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::peers::python::Peer;
use crate::peers::{Contender, Floor, ParquetRs};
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
    /// The best other reader's time divided by pagehop's.
    pub(crate) lead: f64,
}

/// One workload on one file, and pagehop's way to run it.
pub(crate) struct Race<'a> {
    pub(crate) file: &'a str,
    pub(crate) workload: &'a Workload,
    pub(crate) ours: &'a dyn Contender,
}

impl Race<'_> {
    /// Checks that all contenders give the same rows, and then times them in turns.
    pub(crate) fn against(
        &self,
        parquet: Option<&ParquetRs>,
        python_peers: &[Peer],
        floor: Option<Floor>,
    ) -> Result<Outcome> {
        let Self { file, workload, ours } = *self;
        let expected = ours.checksum()?;
        let check = |name: &str, peer: &dyn Contender| {
            let agrees = peer.checksum()?.agrees_with(&expected);
            ensure!(agrees, "{name} and pagehop differ on {} of {file}", workload.name);
            Ok(())
        };

        let mut runners = vec![Runner::of("pagehop", ours)];
        let mut sit_out_time = f64::INFINITY;
        if let Some(parquet) = parquet {
            check("parquet", parquet)?;
            runners.push(Runner::of("parquet", parquet));
            sit_out_time = to_millis(parquet.time()?) * SIT_OUT_FACTOR;
        }
        let mut times_sitting_out = Vec::new();
        for peer in python_peers {
            check(peer.name, peer)?;
            let time = best_time(peer)?;
            if time > sit_out_time {
                times_sitting_out.push((peer.name.to_owned(), time));
            } else {
                runners.push(Runner::of(peer.name, peer));
            }
        }
        if let Some(floor) = floor {
            runners.push(Runner::new("floor", move || floor.time()));
        }

        let mut outcome = Turns::take(&runners, ROUNDS)?.outcome(file, &workload.name, expected.rows());
        outcome.times.extend(times_sitting_out);
        Ok(outcome)
    }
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

/// Each runner's milliseconds, round by round.
pub(crate) struct Turns(BTreeMap<String, Vec<f64>>);

impl Turns {
    /// Lets the runners take turns in rotation.
    pub(crate) fn take(runners: &[Runner], rounds: usize) -> Result<Self> {
        let mut times: BTreeMap<String, Vec<f64>> = BTreeMap::new();
        for _ in 0..rounds {
            for runner in runners {
                times.entry(runner.name.to_owned()).or_default().push(take_turn(&runner.run)?);
            }
        }
        Ok(Self(times))
    }

    /// For two that need no names but `first` and `second`.
    pub(crate) fn of_pair(first: &Run, second: &Run, rounds: usize) -> Result<Self> {
        Self::take(&[Runner::new("first", first), Runner::new("second", second)], rounds)
    }

    pub(crate) fn median(&self, name: &str) -> f64 {
        median(&self.0[name])
    }

    /// The median of the rounds' ratios of time. A machine's speed drifts, but little within a round.
    pub(crate) fn ratio(&self, dividend: &str, divisor: &str) -> f64 {
        let pairs = self.0[dividend].iter().zip(&self.0[divisor]);
        median(&pairs.map(|(dividend, divisor)| dividend / divisor).collect::<Vec<_>>())
    }

    /// The result of a race in which one runner is `pagehop`.
    pub(crate) fn outcome(&self, file: &str, workload: &str, rows: u64) -> Outcome {
        let peers = self.0.keys().filter(|name| !matches!(name.as_str(), "pagehop" | "floor"));
        Outcome {
            file: file.to_owned(),
            workload: workload.to_owned(),
            rows,
            times: self.0.keys().map(|name| (name.clone(), self.median(name))).collect(),
            lead: peers.map(|peer| self.ratio(peer, "pagehop")).fold(f64::INFINITY, f64::min),
        }
    }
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
