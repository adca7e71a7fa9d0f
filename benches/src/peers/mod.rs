//! The contenders. Each run starts by opening the file and ends with its last batch.

mod conditions;
mod floor;
mod parquet_async;
mod parquet_rs;
mod pruning;
pub mod python;
pub mod worker;

use std::hint::black_box;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Error, Result};
use arrow_array::RecordBatch;
use pagehop_bench_worker::{Checksum, PreparedScan, Scan, ScanKind};

pub(crate) use self::floor::Floor;
pub(crate) use self::parquet_async::ParquetAsync;
pub use self::parquet_rs::ParquetRs;
pub(crate) use self::parquet_rs::schema_with_views;
use crate::race::{best_time, timed};
use crate::workloads::Workload;

/// One way to run one workload on one file.
pub trait Contender {
    /// Runs it once and says how long that took.
    fn time(&self) -> Result<Duration>;

    /// Runs it once and digests its rows.
    fn checksum(&self) -> Result<Checksum>;
}

/// A contender in this process, which hands over each batch as it comes.
pub trait Reader {
    /// Runs the workload once.
    fn read(&self, consume: &mut dyn FnMut(RecordBatch)) -> Result<()>;
}

impl<R: Reader> Contender for R {
    fn time(&self) -> Result<Duration> {
        timed(|| self.read(&mut |batch| drop(black_box(batch))))
    }

    fn checksum(&self) -> Result<Checksum> {
        let mut checksum = Checksum::default();
        self.read(&mut |batch| checksum.add(&batch))?;
        Ok(checksum)
    }
}

/// Times each way to run a workload, and keeps the quickest.
pub(crate) fn quickest<C: Contender>(ways: Vec<C>) -> Result<C> {
    let mut quickest = None;
    let mut least_time = f64::INFINITY;
    for way in ways {
        let time = best_time(&way)?;
        if time < least_time {
            least_time = time;
            quickest = Some(way);
        }
    }
    quickest.context("no way applies")
}

/// pagehop with its default settings, on a local file or table, in this process.
pub fn pagehop_on(path: &Path, workload: &Workload, threads: usize) -> Result<PreparedScan> {
    let kind = if path.is_dir() { ScanKind::Table } else { ScanKind::File };
    let scan = Scan { threads, ..workload.to_scan(kind, path) };
    scan.prepare().map_err(Error::from_boxed)
}

impl Reader for PreparedScan {
    fn read(&self, consume: &mut dyn FnMut(RecordBatch)) -> Result<()> {
        PreparedScan::read(self, consume).map_err(Error::from_boxed)
    }
}
