//! Readers in a Python process, which times them itself and waits between runs.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use pagehop_bench_worker::Checksum;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::Contender;
use crate::data::in_crate;
use crate::process::{JsonProcess, on_cores, run};
use crate::workloads::Workload;

/// DuckDB on a table in its own format, which it makes from the file beforehand.
pub(crate) const DUCKDB_TABLE: &str = "duckdb table";
/// Polars on the file's bytes, which are read beforehand.
pub(crate) const POLARS_FROM_MEMORY: &str = "polars from memory";

/// Whether the `python3` on the path has this module, and numpy and pyarrow, which all the scripts need.
pub(crate) fn has(module: &str) -> bool {
    let probe = Command::new("python3").args(["-c", &format!("import numpy, pyarrow, {module}")]).output();
    probe.is_ok_and(|probe| probe.status.success())
}

/// Writes the rows of `source` to `target` as another writer does.
pub(crate) fn rewrite(variant: &str, source: &Path, target: &Path) -> Result<()> {
    let mut script = Command::new("python3");
    script.arg(in_crate("python/writers.py")).arg(variant).args([source, target]);
    run(&mut script).with_context(|| format!("the writer for {variant} failed or is not installed"))
}

/// The process, and the names of the readers that it runs.
pub struct Python {
    process: JsonProcess,
    peers: Vec<&'static str>,
}

impl Python {
    /// Those of Polars, DuckDB and pyarrow that are installed, for single files. `None` if none is.
    pub fn start_for_files() -> Result<Option<Self>> {
        let mut peers = vec!["polars", "duckdb", "pyarrow"];
        peers.retain(|peer| has(peer));
        if peers.is_empty() {
            return Ok(None);
        }
        let process = JsonProcess::start(Command::new("python3").arg(in_crate("python/peers.py")))?;
        Ok(Some(Self { process, peers }))
    }

    /// Polars and DuckDB for folders, on so many threads and cores.
    pub(crate) fn start_for_folders(threads: usize) -> Result<Self> {
        ensure!(has("polars") && has("duckdb"), "this section needs numpy, pyarrow, Polars and DuckDB");
        let mut script = on_cores(threads, "python3");
        script.arg(in_crate("python/folder_peers.py")).arg(threads.to_string());
        Ok(Self { process: JsonProcess::start(&mut script)?, peers: vec!["polars", "duckdb"] })
    }

    /// paimon-rust, for tables.
    pub(crate) fn start_for_tables() -> Result<Self> {
        ensure!(has("pypaimon_rust"), "this section needs numpy, pyarrow and pypaimon-rust");
        let process = JsonProcess::start(Command::new("python3").arg(in_crate("python/paimon_peer.py")))?;
        Ok(Self { process, peers: vec!["paimon-rust"] })
    }

    /// The readers that can run this workload. None of them takes deletes or a list of rows.
    pub(crate) fn contenders<'a>(&'a self, path: &'a Path, workload: &'a Workload) -> Vec<Peer<'a>> {
        if workload.rows.is_some() || workload.deletes.is_some() {
            return Vec::new();
        }
        self.peers.iter().map(|&name| Peer { name, process: &self.process, path, workload }).collect()
    }

    /// One of them in another mode, whose `name` starts with its own.
    pub(crate) fn variant<'a>(
        &'a self,
        name: &'static str,
        path: &'a Path,
        workload: &'a Workload,
    ) -> Option<Peer<'a>> {
        let peer = self.contenders(path, workload).into_iter().find(|peer| name.starts_with(peer.name))?;
        Some(Peer { name, ..peer })
    }
}

/// One of the readers, with its workload.
pub(crate) struct Peer<'a> {
    pub(crate) name: &'static str,
    process: &'a JsonProcess,
    path: &'a Path,
    workload: &'a Workload,
}

impl Peer<'_> {
    /// How long it takes to open a table and plan a scan.
    pub(crate) fn time_planning(&self) -> Result<Duration> {
        self.request("plan_seconds").map(Duration::from_secs_f64)
    }

    fn request<T: DeserializeOwned>(&self, question: &str) -> Result<T> {
        let request = json!({
            "question": question,
            "peer": self.name,
            "path": self.path,
            "workload": self.workload,
            "sql": self.workload.sql(),
        });
        self.process.request(&request).with_context(|| format!("{} failed", self.name))
    }
}

impl Contender for Peer<'_> {
    fn time(&self) -> Result<Duration> {
        self.request("seconds").map(Duration::from_secs_f64)
    }

    fn checksum(&self) -> Result<Checksum> {
        self.request("checksum")
    }
}
