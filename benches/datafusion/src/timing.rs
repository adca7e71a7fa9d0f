//! Timing the readers in turns, so that a busy moment hits them alike.

use std::fs;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::ValueEnum;
use datafusion::prelude::SessionContext;

use crate::queries::Query;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Clock {
    /// Elapsed time
    Wall,
    /// The time that all threads have run, which other processes disturb less. Linux only
    Cpu,
}

impl Clock {
    fn read(self) -> Result<Duration> {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        match self {
            Self::Wall => Ok(START.elapsed()),
            Self::Cpu => cpu_time(),
        }
    }
}

fn cpu_time() -> Result<Duration> {
    let mut total = Duration::ZERO;
    for thread in fs::read_dir("/proc/self/task")? {
        let figures = fs::read_to_string(thread?.path().join("schedstat"))?;
        let nanos = figures.split(' ').next().context("the kernel gives no running time")?;
        total += Duration::from_nanos(nanos.parse()?);
    }
    Ok(total)
}

/// One query's best time with each contender, from its text to its last row.
pub(crate) struct Timing {
    pub(crate) query: u8,
    pub(crate) best: [Duration; 3],
}

pub(crate) async fn in_turns(
    contenders: &[SessionContext; 3],
    queries: &[Query],
    runs: u32,
    clock: Clock,
) -> Result<Vec<Timing>> {
    let mut timings: Vec<_> =
        queries.iter().map(|query| Timing { query: query.number, best: [Duration::MAX; 3] }).collect();
    for run in 0..runs as usize {
        eprintln!("timing, round {} of {runs}", run + 1);
        for (query, timing) in queries.iter().zip(&mut timings) {
            // Whoever goes first finds the allocator as another query left it, so the order rotates.
            for turn in 0..contenders.len() {
                let contender = (run + turn) % contenders.len();
                let start = clock.read()?;
                query.run(&contenders[contender]).await?;
                let time = clock.read()?.saturating_sub(start);
                timing.best[contender] = timing.best[contender].min(time);
            }
        }
    }
    Ok(timings)
}
