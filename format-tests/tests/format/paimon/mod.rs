//! Paimon tables: those that Java wrote, and those made here to be awkward.

pub(crate) mod answers;
mod budget;
mod calendar;
mod changes;
mod compaction;
mod contradictions;
mod damage;
mod division;
mod encrypted;
mod engine;
mod explain;
mod folders;
mod following;
mod forgery;
mod formats;
mod histories;
mod ignoring;
mod java_changes;
mod java_exact;
mod java_splits;
mod laid_out;
mod lookups;
mod migrated;
mod model;
mod newer;
mod options;
mod rows;
mod skipping;
mod splits;
mod system_tables;
mod take;
mod verify;
mod writer;

use std::path::{Path, PathBuf};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_select::concat::concat_batches;
use pagehop::{Batches, Metrics, Result};

use crate::support::collect_batches;

/// The folder of the tables that are committed.
fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tables")
}

fn sample(name: &str) -> PathBuf {
    samples().join(name).join("table")
}

/// All rows of a scan in one batch. Checks that no batch is empty or has another schema than the scan.
fn drain(scan: Result<Batches>) -> Result<(RecordBatch, Metrics)> {
    let mut scan = scan?;
    let batches = collect_batches(&mut scan)?;
    for batch in &batches {
        assert!(batch.num_rows() > 0);
        assert_eq!(batch.schema(), scan.schema());
    }
    let rows = concat_batches(&scan.schema(), &batches).unwrap();
    Ok((rows, scan.metrics()))
}
