//! Peak resident memory, each time of a process that does nothing else.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use pagehop::{Input, Location, Retractions, Revision, ScanOptions, Storage, StorageOptions};
use serde::{Deserialize, Serialize};

/// A full read of a file or table.
#[derive(Serialize, Deserialize)]
pub struct Job {
    /// A path or URL.
    pub location: String,
    /// How many threads decode.
    pub threads: usize,
    /// The scan's memory, if not the default.
    pub memory: Option<u64>,
    /// That of the S3 server, if not the one in the environment.
    pub endpoint: Option<String>,
    /// Whether to read a table's only bucket as a compaction does.
    pub is_compaction: bool,
}

impl Job {
    /// A scan with the defaults.
    pub fn scan(location: impl Into<Location>) -> Self {
        Self {
            location: location.into().as_str().to_owned(),
            threads: 1,
            memory: None,
            endpoint: None,
            is_compaction: false,
        }
    }

    /// Does the job in a new process.
    pub fn peak_megabytes(&self) -> Result<String> {
        output(this_program()?.args(["--child-memory", &serde_json::to_string(self)?]))
    }

    /// Does the job in this process.
    pub fn run(&self) -> Result<()> {
        let options =
            self.memory.into_iter().fold(ScanOptions::new().threads(self.threads), ScanOptions::memory);
        // The cache is sized as the command line sizes it.
        let storage = StorageOptions::new().cache_size(self.memory.unwrap_or(256 << 20) / 8);
        let storage =
            self.endpoint.iter().fold(storage, |options, endpoint| options.set("endpoint", endpoint));
        let mut batches =
            match Input::open_in(&Storage::new(storage), &self.location, &Revision::latest()).wait()? {
                Input::Table(table) if self.is_compaction => {
                    table.compact(&table.files().wait()?, Retractions::Drop, &options)?
                }
                Input::File(_) if self.is_compaction => bail!("only a table can be compacted"),
                input => input.scan(&options)?,
            };
        Ok(batches.try_for_each(|batch| batch.map(drop))?)
    }
}

/// What the new process does.
pub fn run_job(json: &str) -> Result<()> {
    serde_json::from_str::<Job>(json)?.run()?;
    let status =
        std::fs::read_to_string("/proc/self/status").context("peak memory is measured on Linux only")?;
    let peak = status
        .split_whitespace()
        .skip_while(|word| *word != "VmHWM:")
        .nth(1)
        .context("no peak is reported")?;
    print!("{}", peak.parse::<u64>()? * 1024 / 1_000_000);
    Ok(())
}

/// A command that starts the suite again.
pub fn this_program() -> Result<Command> {
    Ok(Command::new(std::env::current_exe()?))
}

/// What a command prints, if it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}
