//! Scans of an S3 server behind a slow link, against `parquet`'s async reader.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use arrow_array::RecordBatch;
use pagehop::opendal::Operator;
use pagehop::{ParquetFile, ScanOptions, Storage, StorageOptions};

use crate::data;
use crate::memory::Job;
use crate::peers::{Contender, ParquetAsync, Reader, pagehop_on};
use crate::race::{Runner, Turns};
use crate::report::{self, Report};
use crate::store::{FILE, Server, WORKLOADS};
use crate::workloads::{self, Workload};

/// Enough for the footer and all page indexes.
const LONG_TAIL: u64 = 512 << 10;

/// pagehop on the same operator as its peer, with connections already open as theirs are.
struct Remote<'a> {
    storage: Storage,
    options: &'a ScanOptions,
}

impl Reader for Remote<'_> {
    fn read(&self, consume: &mut dyn FnMut(RecordBatch)) -> Result<()> {
        for batch in ParquetFile::open_in(&self.storage, FILE).wait()?.scan(self.options)? {
            consume(batch?);
        }
        Ok(())
    }
}

/// Times, bytes and round trips, and then memory, which any `only` leaves out.
pub fn scans(only: &str) -> Result<Report> {
    let server = Server::connect()?;
    server.upload(FILE)?;
    let operator = server.slow_operator()?;
    let local = data::file(FILE)?;

    let mut results = Vec::new();
    for workload in workloads::lineitem_for(FILE, &WORKLOADS)? {
        if workload.name.contains(only) {
            results.push(race(&server, &operator, &local, &workload)?);
        }
    }
    let header = ["workload", "lead, default tails", "lead, 512 KiB tails", "share of `parquet`'s bytes"];
    let mut summary = report::table(&header, 1, results.iter().map(Raced::summary_row).collect());
    if only.is_empty() {
        summary += &format!("\n{}", memory(&server)?);
    }
    let leads: Vec<_> = results.iter().flat_map(|raced| [raced.lead, raced.lead_with_long_tails]).collect();
    let header = ["workload", "reader", "ms", "speed", "MB", "requests", "in a row"];
    let rows = results.into_iter().flat_map(|raced| raced.rows).collect();
    Ok(Report::new(summary)
        .long_tables(report::table(&header, 2, rows))
        .headline("store", report::lead_span(&leads)))
}

/// The results of one workload.
struct Raced {
    workload: String,
    lead: f64,
    lead_with_long_tails: f64,
    /// pagehop's bytes divided by `parquet`'s, with the default tails.
    byte_share: f64,
    /// A row of the long table for each contender.
    rows: Vec<Vec<String>>,
}

impl Raced {
    fn summary_row(&self) -> Vec<String> {
        vec![
            self.workload.clone(),
            report::lead(self.lead),
            report::lead(self.lead_with_long_tails),
            format!("{:.0}%", 100.0 * self.byte_share),
        ]
    }
}

fn race(server: &Server, operator: &Operator, local: &Path, workload: &Workload) -> Result<Raced> {
    let on_disk = pagehop_on(local, workload, 1)?;
    let ours = |storage: StorageOptions| Remote {
        storage: Storage::new(storage.store(operator.clone())),
        options: on_disk.options(),
    };
    let theirs =
        |tail_len| ParquetAsync::at_its_best(&server.runtime, operator, FILE, local, workload, tail_len);
    let cold = StorageOptions::new().cache_size(0);
    let mut contenders: Vec<(&str, Box<dyn Contender>)> = vec![
        ("parquet", Box::new(theirs(None)?)),
        ("parquet, 512 KiB tail", Box::new(theirs(Some(LONG_TAIL as usize))?)),
        ("pagehop", Box::new(ours(cold.clone()))),
        ("pagehop, 512 KiB tail", Box::new(ours(cold.clone().tail_size(LONG_TAIL)))),
    ];
    if workload.name == "point" {
        contenders.push(("pagehop, no gaps", Box::new(ours(cold.max_gap(0)))));
        contenders.push(("pagehop, warm cache", Box::new(ours(StorageOptions::new()))));
    }

    let expected = on_disk.checksum()?;
    let mut runners = Vec::new();
    for (name, contender) in &contenders {
        ensure!(contender.checksum()? == expected, "{name} gives other rows on {}", workload.name);
        runners.push(Runner::of(name, contender.as_ref()));
    }
    let rounds = if expected.rows() > 100_000 { 3 } else { 27 };
    let turns = Turns::take(&runners, rounds)?;

    let mut rows = Vec::new();
    let mut bytes = BTreeMap::new();
    for (name, contender) in &contenders {
        // Forget the earlier runs, to count one alone.
        server.proxy.take_usage();
        contender.time()?;
        let usage = server.proxy.take_usage();
        bytes.insert(*name, usage.bytes as f64);
        rows.push(vec![
            workload.name.clone(),
            name.to_string(),
            report::millis(turns.median(name)),
            format!("{:.2}x", turns.ratio("parquet", name)),
            format!("{:.2}", usage.bytes as f64 / 1e6),
            usage.requests.to_string(),
            usage.round_trips.to_string(),
        ]);
    }
    Ok(Raced {
        workload: workload.name.clone(),
        lead: turns.ratio("parquet", "pagehop"),
        lead_with_long_tails: turns.ratio("parquet, 512 KiB tail", "pagehop, 512 KiB tail"),
        byte_share: bytes["pagehop"] / bytes["parquet"],
        rows,
    })
}

fn memory(server: &Server) -> Result<String> {
    let mut row = vec!["full on 2 threads within 64 MiB, peak resident MB".to_owned()];
    for name in [FILE, "lineitem10-rust"] {
        let job = Job {
            threads: 2,
            memory: Some(64 << 20),
            endpoint: Some(server.proxy.endpoint.clone()),
            ..Job::scan(server.upload(name)?)
        };
        row.push(job.peak_megabytes()?);
    }
    Ok(report::table(&["", "SF1", "SF10"], 1, vec![row]))
}
