//! A table's changes, and following them.

use pagehop::{ChangeLayout, ChangeMode, ScanOptions};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::background::wait;
use crate::error::OrRaise;
use crate::query::Query;
use crate::scan::{Scan, export_schema};
use crate::split::{Encoded, encode_table_splits};
use crate::warnings::Warnings;

/// Changes whose snapshots have been found. A query says what to read of them.
#[pyclass(frozen, module = "pagehop._native")]
pub(crate) struct Changes {
    pub(crate) changes: pagehop::Changes,
    pub(crate) warnings: Warnings,
}

#[pymethods]
impl Changes {
    /// The snapshots that they start from and lead to.
    fn ends(&self) -> (i64, i64) {
        (self.changes.from_snapshot(), self.changes.to_snapshot())
    }

    fn scan(&self, py: Python<'_>, query: Query) -> PyResult<Scan> {
        let options = query.options()?;
        let changes = self.changes.clone();
        let schema = changes.schema(&options).or_raise()?;
        Scan::new(py, schema, &self.warnings, move || changes.scan(&options))
    }

    fn plan(&self, py: Python<'_>, query: Query) -> PyResult<Vec<Encoded>> {
        plan_changes(py, &self.changes, &query.options()?, &self.warnings)
    }
}

pub(crate) fn plan_changes(
    py: Python<'_>,
    changes: &pagehop::Changes,
    options: &ScanOptions,
    warnings: &Warnings,
) -> PyResult<Vec<Encoded>> {
    export_schema(py, &*changes.schema(options).or_raise()?)?;
    let splits = wait(py, warnings, changes.plan(options))?;
    encode_table_splits(py, &splits)
}

/// A poll that Ctrl-C or a warning ends may have moved it on all the same, so do not use it after an exception.
#[pyclass(frozen, module = "pagehop._native")]
pub(crate) struct Follower {
    pub(crate) follower: pagehop::Follower,
    pub(crate) layout: ChangeLayout,
    pub(crate) warnings: Warnings,
}

#[pymethods]
impl Follower {
    /// The changes of the next snapshot, or of all snapshots up to `up_to`. `None` if there is no new one.
    #[pyo3(signature = (up_to=None))]
    fn poll(&self, py: Python<'_>, up_to: Option<i64>) -> PyResult<Option<Changes>> {
        let poll = match up_to {
            Some(snapshot_id) => self.follower.poll_up_to(snapshot_id),
            None => self.follower.poll(),
        };
        let Some(changes) = wait(py, &self.warnings, poll)? else { return Ok(None) };
        Ok(Some(Changes { changes: changes.with_layout(self.layout), warnings: self.warnings.clone() }))
    }

    fn latest_snapshot(&self, py: Python<'_>) -> PyResult<i64> {
        wait(py, &self.warnings, self.follower.latest_snapshot_id())
    }
}

pub(crate) fn change_mode(name: &str) -> PyResult<ChangeMode> {
    name.parse().or_raise()
}

pub(crate) fn change_layout(name: &str) -> PyResult<ChangeLayout> {
    match name {
        "row_kind" => Ok(ChangeLayout::RowKind),
        "audit_log" => Ok(ChangeLayout::AuditLog),
        "binlog" => Ok(ChangeLayout::Binlog),
        _ => Err(PyValueError::new_err(format!(
            "layout: expected row_kind, audit_log or binlog, not {name:?}"
        ))),
    }
}
