//! Two builds of pagehop side by side, each in a worker process.
//!
//! A shared machine changes its speed from second to second. So the builds take short turns, and what
//! counts is the ratio within each pair of turns.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use pagehop_bench_worker::{Scan, ScanKind};

use super::is_chosen;
use crate::peers::Contender;
use crate::peers::worker::Worker;
use crate::race::{median, take_turn};
use crate::report::{self, geometric_mean, millis};
use crate::store::{self, Server};
use crate::{data, workloads};

/// The fewest for which the median has a 95% confidence interval.
const MIN_PAIRS: usize = 6;

/// The two builds, and what to run through them.
pub struct Comparison<'a> {
    /// The worker of this checkout.
    pub ours: PathBuf,
    /// The worker of the other revision.
    pub theirs: PathBuf,
    /// What `--only` says.
    pub only: &'a str,
    /// How long each workload is timed.
    pub seconds: u64,
}

/// A scan, and its names in the report.
struct Case {
    file: &'static str,
    workload: String,
    scan: Scan,
}

/// The milliseconds of each pair of turns.
#[derive(Default)]
struct Turns {
    ours: Vec<f64>,
    theirs: Vec<f64>,
}

impl Comparison<'_> {
    /// The twelve scans of `lineitem` with each codec.
    pub fn lineitem(&self) -> Result<String> {
        let workloads = workloads::lineitem_for(data::LINEITEM_FILES[0], &[])?;
        let mut cases = Vec::new();
        for file in data::LINEITEM_FILES {
            let path = data::file(file)?;
            for workload in &workloads {
                let scan = workload.to_scan(ScanKind::File, path.as_path());
                cases.push(Case { file, workload: workload.name.clone(), scan });
            }
        }
        self.compare(cases)
    }

    /// A lookup, a scan and a compaction's read of five runs.
    pub fn merge(&self) -> Result<String> {
        let file = "runs-5";
        let path = data::table(file)?;
        let case = |workload: &str, scan| Case { file, workload: workload.to_owned(), scan };
        self.compare(vec![
            case("one key", workloads::one_key().to_scan(ScanKind::Table, path.as_path())),
            case("full", workloads::full().to_scan(ScanKind::Table, path.as_path())),
            case("compaction", workloads::full().to_scan(ScanKind::Compaction, path.as_path())),
        ])
    }

    /// Cold scans of an S3 server behind a slow link.
    pub fn store(&self) -> Result<String> {
        let server = Server::connect()?;
        let url = server.upload(store::FILE)?;
        let mut cases = Vec::new();
        for workload in workloads::lineitem_for(store::FILE, &store::WORKLOADS)? {
            let kind = ScanKind::RemoteFile { endpoint: server.proxy.endpoint.clone() };
            cases.push(Case {
                file: store::FILE,
                scan: workload.to_scan(kind, &url),
                workload: workload.name,
            });
        }
        self.compare(cases)
    }

    fn compare(&self, cases: Vec<Case>) -> Result<String> {
        let mut rows = Vec::new();
        let mut median_ratios = Vec::new();
        for case in cases {
            if !is_chosen(self.only, case.file, &case.workload) {
                continue;
            }
            let turns = self.take_turns(&case)?;
            let ratios: Vec<f64> = turns.ours.iter().zip(&turns.theirs).map(|(a, b)| a / b).collect();
            let (low, high) = confidence_interval(&ratios);
            median_ratios.push(median(&ratios));
            rows.push(vec![
                case.file.to_owned(),
                case.workload,
                millis(median(&turns.ours)),
                millis(median(&turns.theirs)),
                format!("**{:.3}**", median(&ratios)),
                format!("{low:.3} to {high:.3}"),
                ratios.len().to_string(),
            ]);
        }
        if rows.is_empty() {
            return Ok("No workload matches --only.\n".to_owned());
        }
        let header = ["file", "workload", "ours, ms", "theirs, ms", "ours / theirs", "95% within", "pairs"];
        let mean = geometric_mean(&median_ratios);
        Ok(format!("{}\nGeometric mean of ours / theirs: **{mean:.3}**\n", report::table(&header, 2, rows)))
    }

    fn take_turns(&self, case: &Case) -> Result<Turns> {
        let ours = Worker::start(&self.ours, &case.scan)?;
        let theirs = Worker::start(&self.theirs, &case.scan)?;
        ensure!(
            ours.checksum()? == theirs.checksum()?,
            "the two builds differ on {} of {}",
            case.workload,
            case.file
        );

        // The first run at full speed opens more connections, and makes requests that are new to the proxy.
        ours.time()?;
        theirs.time()?;

        let mut turns = Turns::default();
        let deadline = Instant::now() + Duration::from_secs(self.seconds);
        while turns.ours.len() < MIN_PAIRS || Instant::now() < deadline {
            // Each goes first in every other pair, so that a drift favours neither.
            turns.ours.push(take_turn(&|| ours.time())?);
            turns.theirs.push(take_turn(&|| theirs.time())?);
            turns.theirs.push(take_turn(&|| theirs.time())?);
            turns.ours.push(take_turn(&|| ours.time())?);
        }
        Ok(turns)
    }
}

/// Two of the values between which their true median lies with about 95% confidence, by the sign test.
fn confidence_interval(values: &[f64]) -> (f64, f64) {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let count = sorted.len() as f64;
    let left_out = ((count - 1.96 * count.sqrt() - 1.0) / 2.0).max(0.0) as usize;
    (sorted[left_out], sorted[sorted.len() - 1 - left_out])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_has_the_ranks_of_the_sign_test() {
        let ranks = |count: u8| confidence_interval(&(1..=count).rev().map(f64::from).collect::<Vec<_>>());
        assert_eq!(ranks(6), (1.0, 6.0));
        assert_eq!(ranks(20), (6.0, 15.0));
        assert_eq!(ranks(100), (40.0, 61.0));
    }
}
