//! DuckDB, Polars and pyarrow, in a Python process that times them and waits between runs.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::Contender;
use crate::checksum::Checksum;
use crate::data::in_crate;
use crate::workloads::Workload;

pub(crate) fn has(module: &str) -> bool {
    let probe = Command::new("python3").args(["-c", &format!("import numpy, pyarrow, {module}")]).output();
    probe.is_ok_and(|probe| probe.status.success())
}

/// Writes the rows of `source` to `target` as another writer does.
pub(crate) fn rewrite(variant: &str, source: &Path, target: &Path) -> Result<()> {
    let status = Command::new("python3")
        .arg(in_crate("python/writers.py"))
        .arg(variant)
        .args([source, target])
        .status()?;
    ensure!(status.success(), "the writer for {variant} failed or is not installed");
    Ok(())
}

/// The process, and the peers that are installed.
pub struct Python {
    pipes: RefCell<(Child, BufReader<ChildStdout>)>,
    peers: Vec<&'static str>,
}

impl Python {
    /// `None` unless the `python3` on the path has numpy and pyarrow.
    pub fn start() -> Option<Self> {
        let peers: Vec<_> = ["polars", "duckdb", "pyarrow"].into_iter().filter(|peer| has(peer)).collect();
        Self::run("python/peers.py", peers)
    }

    /// The process for paimon-rust. `None` unless pypaimon-rust is installed as well.
    pub fn start_for_tables() -> Option<Self> {
        Self::run(
            "python/paimon_peer.py",
            has("pypaimon_rust").then_some("paimon-rust").into_iter().collect(),
        )
    }

    fn run(script: &str, peers: Vec<&'static str>) -> Option<Self> {
        peers.first()?;
        let mut child = Command::new("python3")
            .arg(in_crate(script))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .ok()?;
        let replies = BufReader::new(child.stdout.take()?);
        Some(Self { pipes: RefCell::new((child, replies)), peers })
    }

    /// How long paimon-rust takes to open a table and plan a scan.
    pub(crate) fn time_planning(&self, path: &Path, workload: &Workload) -> Result<Duration> {
        Peer { python: self, peer: "paimon-rust", path, workload }
            .ask("plan_seconds")
            .map(Duration::from_secs_f64)
    }

    /// None of them takes deletes or a list of rows.
    pub(crate) fn contenders<'a>(
        &'a self,
        path: &'a Path,
        workload: &'a Workload,
    ) -> impl Iterator<Item = (&'static str, Box<dyn Contender + 'a>)> {
        let able = self.peers.iter().filter(|_| workload.rows.is_none() && workload.deletes.is_none());
        able.map(move |&peer| (peer, Box::new(Peer { python: self, peer, path, workload }) as _))
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        drop(self.pipes.get_mut().0.wait());
    }
}

struct Peer<'a> {
    python: &'a Python,
    peer: &'static str,
    path: &'a Path,
    workload: &'a Workload,
}

impl Peer<'_> {
    fn ask<T: DeserializeOwned>(&self, question: &str) -> Result<T> {
        let Self { peer, path, workload, .. } = self;
        let (child, replies) = &mut *self.python.pipes.borrow_mut();
        let request = json!({ "question": question, "peer": peer, "path": path, "workload": workload, "sql": workload.sql() });
        child.stdin.as_ref().context("no pipe")?.write_all(format!("{request}\n").as_bytes())?;
        Ok(serde_json::from_str(&replies.lines().next().with_context(|| format!("{peer} failed"))??)?)
    }
}

impl Contender for Peer<'_> {
    fn time(&self) -> Result<Duration> {
        self.ask("seconds").map(Duration::from_secs_f64)
    }

    fn checksum(&self) -> Result<Checksum> {
        self.ask("checksum")
    }
}
