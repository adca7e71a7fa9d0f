//! Timing contenders against each other.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::data;
use crate::peers::python::Python;
use crate::peers::{Contender, Floor, Pagehop, ParquetRs};
use crate::workloads::Workload;

const ROUNDS: usize = 9;
/// Within a round, a quick contender is run again and again for this long.
const TURN: Duration = Duration::from_millis(25);
/// A Python peer this much slower than `parquet` in its better trial keeps that time and sits out the rounds.
const HOPELESS: f64 = 1.5;

/// The times of one workload on one file, in milliseconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub(crate) file: String,
    pub(crate) workload: String,
    pub(crate) rows: u64,
    pub(crate) times: BTreeMap<String, f64>,
}

impl Outcome {
    pub(crate) fn best_peer(&self) -> f64 {
        let peers = self.times.iter().filter(|(name, _)| !matches!(name.as_str(), "pagehop" | "floor"));
        peers.map(|(_, time)| *time).fold(f64::INFINITY, f64::min)
    }

    pub(crate) fn speedup(&self) -> f64 {
        self.best_peer() / self.times["pagehop"]
    }
}

/// Checks that all contenders give the same rows, and then times them in turns.
pub fn race(file: &str, workload: &Workload, python: Option<&Python>, with_floor: bool) -> Result<Outcome> {
    let path = data::file(file)?;
    let (ours, parquet) = (Pagehop::new(&path, workload, 1)?, ParquetRs::at_its_best(&path, workload)?);
    let others: Vec<_> = python.into_iter().flat_map(|python| python.contenders(&path, workload)).collect();
    let expected = ours.checksum()?;
    for (name, peer) in others.iter().map(|(name, peer)| (*name, &**peer)).chain([("parquet", &parquet as _)])
    {
        ensure!(
            peer.checksum()?.agrees_with(&expected),
            "{name} and pagehop differ on {} of {file}",
            workload.name
        );
    }

    let floor = with_floor.then(|| Floor::of(&ours)).transpose()?;
    let mut runners: Vec<Runner> =
        vec![("pagehop", Box::new(|| ours.time())), ("parquet", Box::new(|| parquet.time()))];
    runners.extend(floor.as_ref().map(|floor| ("floor", Box::new(|| floor.time()) as _)));
    let (mut times, bar) = (BTreeMap::new(), parquet.time()?.mul_f64(HOPELESS));
    for (name, peer) in &others {
        match best_time(&**peer)? {
            time if time > bar => drop(times.insert(name.to_string(), millis(time))),
            _ => runners.push((name, Box::new(|| peer.time()))),
        }
    }
    times.extend(in_turns(&runners, ROUNDS)?);
    Ok(Outcome { file: file.to_owned(), workload: workload.name.clone(), rows: expected.rows, times })
}

/// A name, and a way to time one run.
pub type Runner<'a> = (&'a str, Box<dyn Fn() -> Result<Duration> + 'a>);

/// The median of each runner's best turn, in milliseconds. Other tenants of a machine only ever add time.
pub fn in_turns(runners: &[Runner], rounds: usize) -> Result<BTreeMap<String, f64>> {
    let mut turns = vec![Vec::new(); runners.len()];
    for _ in 0..rounds {
        for ((_, run), turns) in runners.iter().zip(&mut turns) {
            turns.push(median(repeat(run, 1)?));
        }
    }
    Ok(runners
        .iter()
        .zip(turns)
        .map(|((name, _), turns)| (name.to_string(), millis(turns.into_iter().min().unwrap_or_default())))
        .collect())
}

pub(crate) fn best_time(contender: &dyn Contender) -> Result<Duration> {
    Ok(repeat(&|| contender.time(), 2)?.into_iter().min().unwrap_or_default())
}

fn repeat(run: &dyn Fn() -> Result<Duration>, at_least: usize) -> Result<Vec<Duration>> {
    let mut times = Vec::new();
    while times.len() < at_least || times.iter().sum::<Duration>() < TURN {
        times.push(run()?);
    }
    Ok(times)
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    times[times.len() / 2]
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
