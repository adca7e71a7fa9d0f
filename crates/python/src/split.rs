//! Splits, which Python holds as bytes so that they pickle.

use pagehop::{DatasetSplit, Predicate, Result, Split};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::background::wait;
use crate::error::OrRaise;
use crate::query::{Query, all_of};
use crate::scan::Scan;
use crate::storage::Storage;

/// A split's bytes and its estimated rows.
pub(crate) type Encoded = (Vec<u8>, u64);

pub(crate) fn encode_table_splits(py: Python<'_>, splits: &[Split]) -> PyResult<Vec<Encoded>> {
    let encode = |split: &Split| Ok((split.to_bytes()?, split.estimated_rows()));
    py.detach(|| splits.iter().map(encode).collect::<Result<_>>()).or_raise()
}

pub(crate) fn encode_dataset_split(split: &DatasetSplit) -> Result<Encoded> {
    Ok((split.to_bytes()?, split.estimated_rows()))
}

/// Of the query it takes the resources, the limit and the columns.
#[pyfunction]
pub(crate) fn read_table_split(
    py: Python<'_>,
    split: &[u8],
    query: Query,
    storage: &Storage,
) -> PyResult<Scan> {
    let mut split = Split::from_bytes(split).or_raise()?;
    if let Some(columns) = &query.columns {
        split = split.with_columns(columns);
    }
    let Storage { inner: storage, warnings } = storage.clone();
    let options = query.options()?;
    let stored_rows = split.estimated_rows();
    let scan = Scan::new(py, split.schema().or_raise()?, &warnings, move || split.read(&storage, &options))?;
    Ok(scan.covering(Some(stored_rows)))
}

#[pyfunction]
pub(crate) fn read_dataset_split(
    py: Python<'_>,
    split: &[u8],
    query: Query,
    storage: &Storage,
    checks_first: bool,
) -> PyResult<Scan> {
    let mut split = DatasetSplit::from_bytes(split).or_raise()?;
    if let Some(columns) = &query.columns {
        split = split.with_columns(columns);
    }
    let Storage { inner: storage, warnings } = storage.clone();
    let options = query.options()?;
    if checks_first {
        wait(py, &warnings, split.check(&storage))?;
    }
    let stored_rows = split.estimated_rows();
    let scan = Scan::new(py, split.schema().or_raise()?, &warnings, move || split.read(&storage, &options))?;
    Ok(scan.covering(Some(stored_rows)))
}

/// Each split under further conditions, or `None` if these rule out all its files.
#[pyfunction]
pub(crate) fn filter_dataset_splits(
    py: Python<'_>,
    splits: Vec<PyBackedBytes>,
    conditions: Vec<String>,
) -> PyResult<Vec<Option<Encoded>>> {
    let filter = all_of(&conditions)?;
    py.detach(|| splits.iter().map(|split| filter_split(split, &filter)).collect::<Result<_>>()).or_raise()
}

fn filter_split(split: &[u8], filter: &Predicate) -> Result<Option<Encoded>> {
    let filtered = DatasetSplit::from_bytes(split)?.with_filter(filter.clone())?;
    filtered.as_ref().map(encode_dataset_split).transpose()
}
