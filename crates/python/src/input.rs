//! Opening files, tables and splits.

use std::collections::BTreeMap;

use pagehop::{Revision, Split, Storage, StorageOptions};
use pyo3::prelude::*;

use crate::background::wait;
use crate::error::OrRaise;
use crate::query::Query;
use crate::scan::Scan;

/// The fields of `pagehop._arguments.Source`.
#[derive(FromPyObject)]
struct Source {
    location: String,
    snapshot: Option<i64>,
    tag: Option<String>,
    as_of: Option<i64>,
    branch: Option<String>,
    schema_id: Option<i64>,
}

impl Source {
    fn revision(&self) -> Revision {
        let revision = (self.snapshot.map(Revision::snapshot))
            .or(self.tag.as_ref().map(Revision::tag))
            .or(self.as_of.map(Revision::as_of))
            .unwrap_or_default();
        let revision = self.branch.iter().fold(revision, Revision::on_branch);
        self.schema_id.into_iter().fold(revision, Revision::in_schema)
    }
}

/// An open file or table.
#[pyclass(frozen, module = "pagehop._native")]
pub(crate) struct Input(pagehop::Input);

#[pymethods]
impl Input {
    #[new]
    fn open(py: Python<'_>, source: Source, settings: BTreeMap<String, String>) -> PyResult<Self> {
        wait(py, pagehop::Input::open_in(&storage(settings), &source.location, &source.revision())).map(Self)
    }

    /// A table's snapshot, if it has one, and its schema. `None` for a file.
    fn table_version(&self) -> Option<(Option<i64>, i64)> {
        match &self.0 {
            pagehop::Input::Table(table) => Some((table.snapshot_id(), table.schema_id())),
            pagehop::Input::File(_) => None,
        }
    }

    /// What tells a file from one that replaces it. `None` for a table.
    fn fingerprint(&self) -> Option<u64> {
        match &self.0 {
            pagehop::Input::File(file) => Some(file.fingerprint()),
            pagehop::Input::Table(_) => None,
        }
    }

    /// The rows of each of a file's row groups. A table has none.
    fn row_groups(&self) -> Vec<(u64, u64)> {
        match &self.0 {
            pagehop::Input::File(file) => file.row_groups().map(|rows| (rows.start, rows.end)).collect(),
            pagehop::Input::Table(_) => Vec::new(),
        }
    }

    /// A table's splits, each as its bytes and its estimated rows. A file has none.
    fn table_splits(&self, py: Python<'_>, query: Query) -> PyResult<Vec<(Vec<u8>, u64)>> {
        let pagehop::Input::Table(table) = &self.0 else { return Ok(Vec::new()) };
        let splits = wait(py, table.plan(&query.options()?))?;
        let encode = |split: &Split| Ok((split.to_bytes()?, split.estimated_rows()));
        py.detach(|| splits.iter().map(encode).collect::<pagehop::Result<_>>()).or_raise()
    }

    fn scan(&self, py: Python<'_>, query: Query) -> PyResult<Scan> {
        let (input, options) = (self.0.clone(), query.options()?);
        Scan::new(py, input.schema(&options).or_raise()?, move || input.scan(&options))
    }
}

/// Reads one of [`Input::table_splits`].
#[pyfunction]
pub(crate) fn read_split(
    py: Python<'_>,
    split: &[u8],
    query: Query,
    settings: BTreeMap<String, String>,
) -> PyResult<Scan> {
    let (split, storage, options) =
        (Split::from_bytes(split).or_raise()?, storage(settings), query.options()?);
    Scan::new(py, split.schema().or_raise()?, move || split.read(&storage, &options))
}

fn storage(settings: BTreeMap<String, String>) -> Storage {
    let set = |options: StorageOptions, (name, value)| options.set(name, value);
    Storage::new(settings.into_iter().fold(StorageOptions::new(), set))
}
