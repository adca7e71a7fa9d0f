//! Peak resident memory, each time of a process that does nothing else.

use anyhow::{Context, Result, bail};
use pagehop::{Input, Location, Retractions, Revision, ScanOptions, Storage, StorageOptions};
use serde::{Deserialize, Serialize};

use crate::process::{output, this_program};

const DEFAULT_MEMORY: u64 = 256 << 20;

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
        let mut options = ScanOptions::new().threads(self.threads);
        if let Some(memory) = self.memory {
            options = options.memory(memory);
        }
        let batches = match Input::open_in(&self.storage(), &self.location, &Revision::latest()).wait()? {
            Input::Table(table) if self.is_compaction => {
                table.compact(&table.files().wait()?, Retractions::Drop, &options)?
            }
            Input::File(_) if self.is_compaction => bail!("only a table can be compacted"),
            input => input.scan(&options)?,
        };
        for batch in batches {
            batch?;
        }
        Ok(())
    }

    fn storage(&self) -> Storage {
        // The cache is sized as the command line sizes it.
        let mut options = StorageOptions::new().cache_size(self.memory.unwrap_or(DEFAULT_MEMORY) / 8);
        if let Some(endpoint) = &self.endpoint {
            options = options.set("endpoint", endpoint);
        }
        Storage::new(options)
    }
}

/// What the new process does: runs the job, and prints its peak in megabytes.
pub fn run_job(json: &str) -> Result<()> {
    serde_json::from_str::<Job>(json)?.run()?;
    let status =
        std::fs::read_to_string("/proc/self/status").context("peak memory is measured on Linux only")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no peak is reported")?;
    let kibibytes: u64 = peak.trim_end_matches("kB").trim().parse()?;
    print!("{}", kibibytes * 1024 / 1_000_000);
    Ok(())
}
