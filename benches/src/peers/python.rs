//! Readers in a Python process, which times them itself and waits between runs.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use pagehop_bench_worker::Checksum;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::Contender;
use crate::data::in_crate;
use crate::process::{JsonProcess, on_cores, output, run};
use crate::workloads::Workload;

/// DuckDB on a table in its own format, which it makes from the file beforehand.
pub(crate) const DUCKDB_TABLE: &str = "duckdb table";
/// Polars on the file's bytes, which are read beforehand.
pub(crate) const POLARS_FROM_MEMORY: &str = "polars from memory";

/// Names the Python that has pypaimon, which needs older versions of pyarrow and Polars than the other peers.
const PYPAIMON_VARIABLE: &str = "PAGEHOP_BENCH_PYPAIMON";

/// A Python program, with the packages of its environment.
pub(crate) struct Interpreter(OsString);

impl Interpreter {
    pub(crate) fn on_path() -> Self {
        Self("python3".into())
    }

    pub(crate) fn for_pypaimon() -> Self {
        std::env::var_os(PYPAIMON_VARIABLE).map_or_else(Self::on_path, Self)
    }

    /// Whether it has this module, and numpy and pyarrow, which all the scripts need.
    pub(crate) fn has(&self, module: &str) -> bool {
        let probe = Command::new(&self.0).args(["-c", &format!("import numpy, pyarrow, {module}")]).output();
        probe.is_ok_and(|probe| probe.status.success())
    }

    /// Those of these packages that it has, each with its version.
    pub(crate) fn versions(&self, packages: &[&str]) -> Result<String> {
        let printed = output(self.script("versions.py").args(packages))?;
        Ok(printed.lines().collect::<Vec<_>>().join(", "))
    }

    /// A command for one of the scripts in `benches/python`.
    fn script(&self, name: &str) -> Command {
        let mut command = Command::new(&self.0);
        command.arg(in_crate("python").join(name));
        command
    }

    fn script_on_cores(&self, name: &str, cores: usize) -> Command {
        let mut command = on_cores(cores, &self.0);
        command.arg(in_crate("python").join(name));
        command
    }
}

/// Whether the `python3` on the path has this module, and numpy and pyarrow.
pub(crate) fn has(module: &str) -> bool {
    Interpreter::on_path().has(module)
}

/// The interpreter for pypaimon. Without pypaimon-rust, pypaimon would quietly use its slower reader.
fn pypaimon() -> Result<Interpreter> {
    let interpreter = Interpreter::for_pypaimon();
    ensure!(
        interpreter.has("pypaimon, pypaimon_rust, duckdb"),
        "{} lacks pypaimon, pypaimon-rust or DuckDB: set {PYPAIMON_VARIABLE} to a Python that has them",
        interpreter.0.display()
    );
    Ok(interpreter)
}

/// Writes the rows of `source` to `target` as a table of five runs, with pypaimon.
pub(crate) fn write_with_pypaimon(source: &Path, target: &Path) -> Result<()> {
    run(pypaimon()?.script("pypaimon_table.py").args([source, target]))
}

/// Writes the rows of `source` to `target` as another writer does.
pub(crate) fn rewrite(variant: &str, source: &Path, target: &Path) -> Result<()> {
    let mut script = Interpreter::on_path().script("writers.py");
    script.arg(variant).args([source, target]);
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
        let process = JsonProcess::start(&mut Interpreter::on_path().script("peers.py"))?;
        Ok(Some(Self { process, peers }))
    }

    /// Polars and DuckDB for folders, on so many threads and cores.
    pub(crate) fn start_for_folders(threads: usize) -> Result<Self> {
        ensure!(has("polars") && has("duckdb"), "this section needs numpy, pyarrow, Polars and DuckDB");
        let mut script = Interpreter::on_path().script_on_cores("folder_peers.py", threads);
        script.arg(threads.to_string());
        Ok(Self { process: JsonProcess::start(&mut script)?, peers: vec!["polars", "duckdb"] })
    }

    /// paimon-rust, for tables.
    pub(crate) fn start_for_tables() -> Result<Self> {
        ensure!(has("pypaimon_rust"), "this section needs numpy, pyarrow and pypaimon-rust");
        let process = JsonProcess::start(&mut Interpreter::on_path().script("paimon_peer.py"))?;
        Ok(Self { process, peers: vec!["paimon-rust"] })
    }

    /// Polars and DuckDB on rows from pagehop's wheel, and Polars on its own reader.
    pub(crate) fn start_for_notebook(cores: usize) -> Result<Self> {
        ensure!(has("polars") && has("duckdb"), "this section needs numpy, pyarrow, Polars and DuckDB");
        ensure!(
            has("pagehop"),
            "this section needs a release build of pagehop in `python3`: run `pip install ./crates/python`"
        );
        Self::start_notebook_script(&Interpreter::on_path(), cores)
    }

    /// Polars and DuckDB on rows from pypaimon.
    pub(crate) fn start_for_pypaimon(cores: usize) -> Result<Self> {
        Self::start_notebook_script(&pypaimon()?, cores)
    }

    fn start_notebook_script(interpreter: &Interpreter, cores: usize) -> Result<Self> {
        let process = JsonProcess::start(&mut interpreter.script_on_cores("notebook_peers.py", cores))?;
        Ok(Self { process, peers: Vec::new() })
    }

    /// The reader that the script knows by this name.
    pub(crate) fn peer<'a>(&'a self, name: &'static str, path: &'a Path, workload: &'a Workload) -> Peer<'a> {
        Peer { name, process: &self.process, path, workload }
    }

    /// The readers that can run this workload. None of them takes deletes or a list of rows.
    pub(crate) fn contenders<'a>(&'a self, path: &'a Path, workload: &'a Workload) -> Vec<Peer<'a>> {
        if workload.rows.is_some() || workload.deletes.is_some() {
            return Vec::new();
        }
        self.peers.iter().map(|name| self.peer(name, path, workload)).collect()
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
