//! The contenders. Each run starts by opening the file and ends with its last batch.

mod floor;
mod parquet_async;
mod parquet_rs;
mod pruning;
pub mod python;

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use pagehop::{ParquetFile, ScanOptions, Table};

pub use self::floor::Floor;
pub use self::parquet_async::ParquetAsync;
pub use self::parquet_rs::ParquetRs;
use crate::checksum::Checksum;
use crate::workloads::Workload;

pub(crate) const BATCH_ROWS: usize = 8192;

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
        let started = Instant::now();
        self.read(&mut |batch| drop(std::hint::black_box(batch)))?;
        Ok(started.elapsed())
    }

    fn checksum(&self) -> Result<Checksum> {
        let mut checksum = Checksum::default();
        self.read(&mut |batch| checksum.add(&batch))?;
        Ok(checksum)
    }
}

fn quickest<C: Contender>(ways: impl Iterator<Item = C>) -> Result<C> {
    let timed = ways.map(|way| Ok((crate::race::best_time(&way)?, way))).collect::<Result<Vec<_>>>()?;
    timed.into_iter().min_by_key(|(time, _)| *time).map(|(_, way)| way).context("no way applies")
}

/// pagehop with its default settings, on a local file or table.
pub struct Pagehop<'a> {
    path: &'a Path,
    is_table: bool,
    pub(crate) options: ScanOptions,
}

impl<'a> Pagehop<'a> {
    /// Prepares the options, which is not timed.
    pub fn new(path: &'a Path, workload: &Workload, threads: usize) -> Result<Self> {
        let mut options = ScanOptions::new().threads(threads).batch_size(BATCH_ROWS);
        if !workload.columns.is_empty() {
            options = options.columns(&workload.columns);
        }
        if let Some(sql) = workload.sql() {
            options = options.filter(sql.parse()?);
        }
        if let Some(rows) = &workload.rows {
            options = options.rows(rows.iter().map(|&row| row..row + 1));
        }
        if let Some(deletes) = &workload.deletes {
            options = options.deletes(deletes.clone());
        }
        Ok(Self { path, is_table: path.is_dir(), options })
    }
}

impl Reader for Pagehop<'_> {
    fn read(&self, consume: &mut dyn FnMut(RecordBatch)) -> Result<()> {
        let mut batches = match self.is_table {
            true => Table::open(self.path)?.scan(&self.options)?,
            false => ParquetFile::open(self.path)?.scan(&self.options)?,
        };
        Ok(batches.try_for_each(|batch| batch.map(&mut *consume))?)
    }
}
