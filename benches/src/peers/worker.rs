//! A build of pagehop in a process of its own: the program in `benches/worker`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use pagehop_bench_worker::{Checksum, Request, Scan};

use super::Contender;
use crate::data::in_crate;
use crate::process::{JsonProcess, on_cores, output};

/// Builds the worker against a git revision, or else against this checkout, and returns its path.
pub fn build(revision: Option<&str>) -> Result<PathBuf> {
    let mut script = Command::new(in_crate("worker/build"));
    if let Some(revision) = revision {
        script.arg(revision);
    }
    Ok(PathBuf::from(output(&mut script)?.trim_end()))
}

/// A worker that has been given its scan.
pub(crate) struct Worker(JsonProcess);

impl Worker {
    pub(crate) fn start(program: &Path, scan: &Scan) -> Result<Self> {
        Self::start_by(Command::new(std::path::absolute(program)?), scan)
    }

    pub(crate) fn start_on_cores(program: &Path, scan: &Scan, cores: usize) -> Result<Self> {
        Self::start_by(on_cores(cores, std::path::absolute(program)?), scan)
    }

    fn start_by(mut command: Command, scan: &Scan) -> Result<Self> {
        let process = JsonProcess::start(&mut command)?;
        process.send(scan)?;
        Ok(Self(process))
    }
}

impl Contender for Worker {
    fn time(&self) -> Result<Duration> {
        self.0.request(&Request::Seconds).map(Duration::from_secs_f64)
    }

    fn checksum(&self) -> Result<Checksum> {
        self.0.request(&Request::Checksum)
    }
}
