//! Python's description of what to open.

use std::collections::BTreeMap;

use pagehop::{Dataset, DatasetOptions, Readable, Revision};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::background::wait;
use crate::error::OrRaise;
use crate::ipc::read_schema;
use crate::storage::Storage;

/// The fields of `pagehop._arguments.InputSpec`.
#[derive(FromPyObject)]
pub(crate) struct InputSpec {
    pub(crate) locations: Vec<String>,
    is_list: bool,
    partitions: bool,
    partition_types: BTreeMap<String, String>,
    snapshot: Option<i64>,
    tag: Option<String>,
    as_of: Option<i64>,
    branch: Option<String>,
    schema_id: Option<i64>,
    system_table: Option<String>,
    schema: Option<PyBackedBytes>,
}

impl InputSpec {
    pub(crate) fn open(&self, py: Python<'_>, storage: &Storage) -> PyResult<Readable> {
        let Storage { inner: storage, warnings } = storage;
        let options = self.dataset_options()?;
        let revision = self.revision();
        if let Some(name) = &self.system_table {
            let ([location], false) = (&self.locations[..], self.is_list) else { return Err(no_table()) };
            return wait(py, warnings, Readable::open_system_table(storage, location, &revision, name));
        }
        if !self.is_list {
            return wait(py, warnings, Readable::open_in(storage, &self.locations, &revision, &options));
        }
        if revision != Revision::latest() {
            return Err(PyValueError::new_err(
                "snapshots, tags and branches are for a table, not for a list",
            ));
        }
        wait(py, warnings, Dataset::open_in(storage, &self.locations, &options)).map(Readable::Dataset)
    }

    pub(crate) fn revision(&self) -> Revision {
        let end = End {
            snapshot: self.snapshot,
            tag: self.tag.clone(),
            as_of: self.as_of,
            schema_id: self.schema_id,
        };
        match &self.branch {
            Some(branch) => end.revision().on_branch(branch),
            None => end.revision(),
        }
    }

    fn dataset_options(&self) -> PyResult<DatasetOptions> {
        let mut options = DatasetOptions::new().partitions(self.partitions);
        for (column, type_name) in &self.partition_types {
            options = options.partition_type_named(column, type_name).or_raise()?;
        }
        if let Some(schema) = &self.schema {
            options = options.schema(read_schema("schema", schema)?);
        }
        Ok(options)
    }
}

/// The fields of `pagehop._arguments.End`.
#[derive(FromPyObject)]
pub(crate) struct End {
    snapshot: Option<i64>,
    tag: Option<String>,
    as_of: Option<i64>,
    schema_id: Option<i64>,
}

impl End {
    pub(crate) fn revision(&self) -> Revision {
        let revision = if let Some(id) = self.snapshot {
            Revision::snapshot(id)
        } else if let Some(tag) = &self.tag {
            Revision::tag(tag)
        } else if let Some(millis) = self.as_of {
            Revision::as_of(millis)
        } else {
            Revision::latest()
        };
        match self.schema_id {
            Some(id) => revision.in_schema(id),
            None => revision,
        }
    }
}

pub(crate) fn no_table() -> PyErr {
    PyValueError::new_err("changes and system tables are for a Paimon table, and this is none")
}
