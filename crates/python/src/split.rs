//! Splits, which Python holds as bytes so that they pickle.

use pagehop::{DatasetSplit, Predicate, Result, Split};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::background::wait;
use crate::error::OrRaise;
use crate::input::{Settings, storage};
use crate::query::{Query, predicate};
use crate::scan::Scan;

/// A split's bytes and its estimated rows.
pub(crate) type Encoded = (Vec<u8>, u64);

pub(crate) fn encode_table_splits(py: Python<'_>, splits: &[Split]) -> PyResult<Vec<Encoded>> {
    let encode = |split: &Split| Ok((split.to_bytes()?, split.estimated_rows()));
    py.detach(|| splits.iter().map(encode).collect::<Result<_>>()).or_raise()
}

pub(crate) fn encode_dataset_split(split: &DatasetSplit) -> Result<Encoded> {
    Ok((split.to_bytes()?, split.estimated_rows()))
}

#[pyfunction]
pub(crate) fn read_table_split(
    py: Python<'_>,
    split: &[u8],
    query: Query,
    settings: Settings,
) -> PyResult<Scan> {
    let split = Split::from_bytes(split).or_raise()?;
    let (storage, warnings) = storage(settings);
    let options = query.options()?;
    Scan::new(py, split.schema().or_raise()?, warnings, move || split.read(&storage, &options))
}

#[pyfunction]
pub(crate) fn read_dataset_split(
    py: Python<'_>,
    split: &[u8],
    query: Query,
    settings: Settings,
    checks_first: bool,
) -> PyResult<Scan> {
    let split = DatasetSplit::from_bytes(split).or_raise()?;
    let (storage, warnings) = storage(settings);
    let options = query.options()?;
    if checks_first {
        wait(py, &warnings, split.check(&storage))?;
    }
    Scan::new(py, split.schema().or_raise()?, warnings, move || split.read(&storage, &options))
}

/// Each split under further conditions, or `None` if these rule out all its files.
#[pyfunction]
pub(crate) fn filter_dataset_splits(
    py: Python<'_>,
    splits: Vec<PyBackedBytes>,
    conditions: Vec<String>,
) -> PyResult<Vec<Option<Encoded>>> {
    let parts = conditions.iter().map(|condition| predicate(condition)).collect::<PyResult<_>>()?;
    let filter = Predicate::And(parts);
    py.detach(|| splits.iter().map(|split| filter_split(split, &filter)).collect::<Result<_>>()).or_raise()
}

fn filter_split(split: &[u8], filter: &Predicate) -> Result<Option<Encoded>> {
    let filtered = DatasetSplit::from_bytes(split)?.with_filter(filter.clone())?;
    filtered.as_ref().map(encode_dataset_split).transpose()
}
