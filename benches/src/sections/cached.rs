//! Scans of files that are in memory already: in pagehop's cache, or as bytes.

use std::path::Path;

use anyhow::Result;
use arrow_array::RecordBatch;
use bytes::Bytes;
use pagehop::{ParquetFile, ScanOptions, Storage, StorageOptions};

use super::files::FileRaces;
use super::is_chosen;
use crate::data;
use crate::peers::python::{DUCKDB_TABLE, POLARS_FROM_MEMORY};
use crate::peers::{Contender, ParquetRs, Reader, pagehop_on};
use crate::race::{Outcome, Race};
use crate::report::{self, Report};
use crate::workloads::{self, FILTERS};

/// One scan adds at most half of the cache, and `lineitem` has 380 MB of pages.
pub(super) const CACHE_SIZE: u64 = 2 << 30;
/// A first scan adds little to the cache, and a second the rest.
const WARM_UPS: usize = 2;

/// A scan that opens its file anew each time.
struct Reopened<F> {
    open: F,
    options: ScanOptions,
}

impl<F: Fn() -> pagehop::Result<ParquetFile>> Reader for Reopened<F> {
    fn read(&self, consume: &mut dyn FnMut(RecordBatch)) -> Result<()> {
        for batch in (self.open)()?.scan(&self.options)? {
            consume(batch?);
        }
        Ok(())
    }
}

impl FileRaces<'_> {
    /// The twelve scans with a warm cache, against the readers of the file and against DuckDB on a table of its own.
    pub fn cached(&self) -> Result<Report> {
        const FILE: &str = "lineitem-zstd";
        let path = data::file(FILE)?;
        let storage = Storage::new(StorageOptions::new().cache_size(CACHE_SIZE));
        let mut on_file = Vec::new();
        let mut on_table = Vec::new();
        for workload in workloads::lineitem_for(FILE, &[])? {
            if !is_chosen(self.only, FILE, &workload.name) {
                continue;
            }
            let options = pagehop_on(&path, &workload, 1)?.options().clone();
            let ours = Reopened { open: || ParquetFile::open_in(&storage, path.as_path()).wait(), options };
            for _ in 0..WARM_UPS {
                ours.time()?;
            }
            let race = Race { file: FILE, workload: &workload, ours: &ours };
            let parquet = ParquetRs::at_its_best(&path, &workload)?;
            on_file.push(race.against(Some(&parquet), &self.python_peers(&path, &workload), None)?);
            if let Some(table) = self.python_peer(DUCKDB_TABLE, &path, &workload) {
                on_table.push(race.against(None, &[table], None)?);
            }
        }
        let groups =
            [("the best reader of the file", &on_file[..]), ("DuckDB on its own table", &on_table[..])];
        Ok(Report::new(report::lineitem_leads("against", &groups))
            .long_tables(format!("{}\n{}", report::times(&on_file), report::times(&on_table)))
            .headline("cached", format!("{:.1}x", report::mean_lead(&on_file))))
    }

    /// The filters on the uncompressed file, which every reader is given as bytes.
    pub fn from_memory(&self) -> Result<Report> {
        const FILE: &str = "lineitem-none";
        let path = data::file(FILE)?;
        let mut outcomes = Vec::new();
        let bytes = Bytes::from(std::fs::read(&path)?);
        for workload in workloads::lineitem_for(FILE, &FILTERS)? {
            if is_chosen(self.only, FILE, &workload.name) {
                outcomes.push(self.race_from_memory(FILE, &path, &bytes, &workload)?);
            }
        }
        Ok(Report::by_file(&outcomes))
    }

    fn race_from_memory(
        &self,
        file: &str,
        path: &Path,
        bytes: &Bytes,
        workload: &workloads::Workload,
    ) -> Result<Outcome> {
        let options = pagehop_on(path, workload, 1)?.options().clone();
        let ours = Reopened { open: || ParquetFile::from_source(file, bytes.clone()), options };
        let parquet = ParquetRs::at_its_best_on(path, Some(bytes), workload)?;
        let polars = Vec::from_iter(self.python_peer(POLARS_FROM_MEMORY, path, workload));
        Race { file, workload, ours: &ours }.against(Some(&parquet), &polars, None)
    }
}
