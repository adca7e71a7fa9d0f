//! Scans of single local files.

use std::path::Path;

use anyhow::{Result, ensure};
use pagehop_bench_worker::ScanKind;

use super::is_chosen;
use crate::memory::Job;
use crate::peers::python::{Peer, Python};
use crate::peers::worker::Worker;
use crate::peers::{Contender, Floor, ParquetRs, pagehop_on};
use crate::process::{output, this_program};
use crate::race::{Outcome, Race, Turns};
use crate::report::{self, Report, millis};
use crate::workloads::{self, Workload};
use crate::{chart, data};

/// Races against `parquet` and the Python readers.
pub struct FileRaces<'a> {
    /// `None` to leave out the Python readers.
    pub python: Option<Python>,
    /// What `--only` says.
    pub only: &'a str,
}

impl FileRaces<'_> {
    /// The twelve scans of `lineitem` with each codec.
    pub fn lineitem(&self, writes_chart: bool) -> Result<Report> {
        let outcomes = self.on_lineitem(&data::LINEITEM_FILES, &[], true)?;
        if writes_chart {
            chart::write(&outcomes)?;
        }
        let files = report::by_file(&outcomes);
        let mut means = Vec::new();
        for (&(_, outcomes), codec) in files.iter().zip(["uncompressed", "with Snappy", "with zstd"]) {
            means.push(format!("{:.1}x {codec}", report::mean_lead(outcomes)));
        }
        Ok(Report::new(report::lineitem_leads("file", &files))
            .long_tables(report::times(&outcomes))
            .headline("lineitem", means.join(", ")))
    }

    /// The same scans by a plain release build of pagehop, against `parquet` as this suite has it.
    pub fn plain_build(&self, worker: &Path) -> Result<Report> {
        let mut outcomes = Vec::new();
        for file in data::LINEITEM_FILES {
            let path = data::file(file)?;
            for workload in workloads::lineitem_for(file, &[])? {
                if is_chosen(self.only, file, &workload.name) {
                    let ours = Worker::start(worker, &workload.to_scan(ScanKind::File, path.as_path()))?;
                    let parquet = ParquetRs::at_its_best(&path, &workload)?;
                    let race = Race { file, workload: &workload, ours: &ours };
                    outcomes.push(race.against(Some(&parquet), &[], None)?);
                }
            }
        }
        Ok(Report::new(report::lineitem_leads("file", &report::by_file(&outcomes))))
    }

    /// URLs, JSON and log lines at three levels of zstd.
    pub fn text(&self) -> Result<Report> {
        let mut outcomes = Vec::new();
        for file in ["text-zstd", "text-zstd3", "text-zstd9"] {
            for workload in workloads::text() {
                if is_chosen(self.only, file, &workload.name) {
                    outcomes.push(self.race(file, &workload, false)?);
                }
            }
        }
        Ok(Report::by_file(&outcomes).headline("text", format!("{:.1}x", report::mean_lead(&outcomes))))
    }

    /// `lineitem` from each other writer that is installed.
    pub fn writers(&self) -> Result<Report> {
        let mut files = Vec::new();
        for file in ["lineitem-tpchgen", "lineitem-duckdb", "lineitem-java"] {
            match data::file(file) {
                Ok(_) => files.push(file),
                Err(error) => eprintln!("{error:#}"),
            }
        }
        let outcomes = self.on_lineitem(&files, &["point", "take", "q6", "q14", "dv30", "full"], false)?;
        Ok(Report::by_file(&outcomes))
    }

    /// The other large tables of TPC-H.
    pub fn other_tables(&self) -> Result<Report> {
        Ok(Report::by_file(&self.with_zstd(workloads::other_tables())?))
    }

    /// Filters that keep from a few rows to all.
    pub fn sweep(&self) -> Result<Report> {
        let outcomes = self.with_zstd(workloads::sweep())?;
        let clustered_count = outcomes.partition_point(|outcome| outcome.workload.starts_with("clustered"));
        let (clustered, scattered) = outcomes.split_at(clustered_count);
        let summary = report::leads("matching rows", &[("clustered", clustered), ("scattered", scattered)]);
        Ok(Report::new(summary).long_tables(report::times(&outcomes)))
    }

    /// Tables of shapes that TPC-H lacks.
    pub fn shapes(&self) -> Result<Report> {
        Ok(Report::by_file(&self.with_zstd(workloads::shapes())?))
    }

    /// The lead at each level of vector instructions.
    pub fn simd(&self) -> Result<Report> {
        let avx2 = self.at_simd_level("avx2")?;
        let portable = self.at_simd_level("portable")?;
        Ok(Report::new(report::lineitem_leads("level", &[("avx2", &avx2), ("portable", &portable)])))
    }

    /// The level is chosen once in a process, so each gets its own.
    fn at_simd_level(&self, level: &str) -> Result<Vec<Outcome>> {
        let mut suite = this_program()?;
        suite.env("PAGEHOP_SIMD", level);
        suite.args(["--child-race=lineitem-none", "--only", self.only]);
        Ok(serde_json::from_str(&output(&mut suite)?)?)
    }

    /// The workloads with these names, or all, on each of these variants of `lineitem`.
    pub fn on_lineitem(&self, files: &[&str], names: &[&str], with_floor: bool) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        for file in files {
            for workload in workloads::lineitem_for(file, names)? {
                if is_chosen(self.only, file, &workload.name) {
                    outcomes.push(self.race(file, &workload, with_floor)?);
                }
            }
        }
        Ok(outcomes)
    }

    fn with_zstd(&self, tables_and_workloads: Vec<(&str, Workload)>) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        for (table, workload) in tables_and_workloads {
            let file = format!("{table}-zstd");
            if is_chosen(self.only, &file, &workload.name) {
                outcomes.push(self.race(&file, &workload, false)?);
            }
        }
        Ok(outcomes)
    }

    fn race(&self, file: &str, workload: &Workload, with_floor: bool) -> Result<Outcome> {
        let path = data::file(file)?;
        let ours = pagehop_on(&path, workload, 1)?;
        let parquet = ParquetRs::at_its_best(&path, workload)?;
        let floor = if with_floor { Some(Floor::of(&ours)?) } else { None };
        Race { file, workload, ours: &ours }.against(
            Some(&parquet),
            &self.python_peers(&path, workload),
            floor,
        )
    }

    pub(super) fn python_peers<'a>(&'a self, path: &'a Path, workload: &'a Workload) -> Vec<Peer<'a>> {
        self.python.as_ref().map_or(Vec::new(), |python| python.contenders(path, workload))
    }

    pub(super) fn python_peer<'a>(
        &'a self,
        name: &'static str,
        path: &'a Path,
        workload: &'a Workload,
    ) -> Option<Peer<'a>> {
        self.python.as_ref()?.variant(name, path, workload)
    }
}

/// pagehop on one thread and on two.
pub fn threads() -> Result<Report> {
    let mut rows = Vec::new();
    for file in ["lineitem-none", "lineitem-zstd", "lineitem-onegroup"] {
        let path = data::file(file)?;
        for workload in workloads::lineitem_for(file, &["q6", "full"])? {
            let one = pagehop_on(&path, &workload, 1)?;
            let two = pagehop_on(&path, &workload, 2)?;
            ensure!(one.checksum()? == two.checksum()?, "two threads give other rows than one");
            let turns = Turns::of_pair(&|| one.time(), &|| two.time(), 21)?;
            rows.push([vec![file.to_owned(), workload.name], times_and_ratio(&turns)].concat());
        }
    }
    Ok(Report::new(report::table(&["file", "workload", "1 thread", "2 threads", "gain"], 2, rows)))
}

/// pagehop's time and memory at scale factors 10 and 1.
pub fn scale() -> Result<Report> {
    let large = data::file("lineitem10-rust")?;
    let small = data::file("lineitem-rust")?;
    let mut rows = Vec::new();
    for workload in workloads::lineitem_for("lineitem-rust", &["q6", "full"])? {
        let large_scan = pagehop_on(&large, &workload, 1)?;
        let small_scan = pagehop_on(&small, &workload, 1)?;
        let turns = Turns::of_pair(&|| large_scan.time(), &|| small_scan.time(), 5)?;
        rows.push([vec![format!("{}, ms", workload.name)], times_and_ratio(&turns)].concat());
    }

    let peak = |path: &Path| Job { threads: 2, ..Job::scan(path) }.peak_megabytes();
    let label = "full on 2 threads, peak resident MB".to_owned();
    rows.push(vec![label, peak(&large)?, peak(&small)?, String::new()]);
    Ok(Report::new(report::table(&["", "SF10", "SF1", "ratio"], 1, rows)))
}

/// The cells for a pair: both times, and the first divided by the second.
fn times_and_ratio(turns: &Turns) -> Vec<String> {
    let ratio = report::lead(turns.ratio("first", "second"));
    vec![millis(turns.median("first")), millis(turns.median("second")), ratio]
}
