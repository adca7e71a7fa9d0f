//! Paimon tables: those that Java wrote, and those made here to be awkward.

pub(crate) mod answers;
mod budget;
mod damage;
mod model;
mod rows;
mod skipping;
mod splits;
mod writer;

use std::path::{Path, PathBuf};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_select::concat::concat_batches;
use pagehop::{Batches, Metrics, Result};

/// The folder of the tables that are committed.
fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tables")
}

fn sample(name: &str) -> PathBuf {
    samples().join(name).join("table")
}

fn drain(batches: Result<Batches>) -> Result<(RecordBatch, Metrics)> {
    let mut batches = batches?;
    let all: Vec<_> = std::iter::from_fn(|| batches.next_batch().transpose()).collect::<Result<_>>()?;
    assert!(all.iter().all(|batch| batch.num_rows() > 0 && batch.schema() == batches.schema()));
    Ok((concat_batches(&batches.schema(), &all).unwrap(), batches.metrics()))
}
