//! Opening files, datasets and tables, and starting their scans and plans.

use std::collections::{BTreeMap, HashSet};

use pagehop::{
    Dataset, DatasetOptions, DatasetScan, Readable, Result, Revision, ScanOptions, Storage, StorageOptions,
    Table,
};
use pyo3::exceptions::{PyNotImplementedError, PyValueError};
use pyo3::prelude::*;

use crate::background::wait;
use crate::changes::{Changes, Follower, change_layout, change_mode, plan_changes};
use crate::error::OrRaise;
use crate::query::Query;
use crate::scan::{Scan, export_schema};
use crate::split::{Encoded, encode_dataset_split, encode_table_splits};
use crate::warnings::Warnings;

/// The caller's `storage_options`.
pub(crate) type Settings = BTreeMap<String, String>;

/// A storage, and where its warnings wait.
pub(crate) fn storage(settings: Settings) -> (Storage, Warnings) {
    let warnings = Warnings::default();
    let collected = warnings.clone();
    let mut options = StorageOptions::new().on_warning(move |message| collected.add(message));
    for (name, value) in settings {
        options = options.set(name, value);
    }
    (Storage::new(options), warnings)
}

/// The fields of `pagehop._arguments.InputSpec`.
#[derive(FromPyObject)]
struct InputSpec {
    locations: Vec<String>,
    is_list: bool,
    partitions: bool,
    partition_types: BTreeMap<String, String>,
    snapshot: Option<i64>,
    tag: Option<String>,
    as_of: Option<i64>,
    branch: Option<String>,
    schema_id: Option<i64>,
    system_table: Option<String>,
}

impl InputSpec {
    fn open(&self, py: Python<'_>, storage: &Storage, warnings: &Warnings) -> PyResult<Readable> {
        let options = self.dataset_options().or_raise()?;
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

    fn revision(&self) -> Revision {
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

    fn dataset_options(&self) -> Result<DatasetOptions> {
        let mut options = DatasetOptions::new().partitions(self.partitions);
        for (column, type_name) in &self.partition_types {
            options = options.partition_type_named(column, type_name)?;
        }
        Ok(options)
    }
}

/// The fields of `pagehop._arguments.End`.
#[derive(FromPyObject)]
struct End {
    snapshot: Option<i64>,
    tag: Option<String>,
    as_of: Option<i64>,
    schema_id: Option<i64>,
}

impl End {
    fn revision(&self) -> Revision {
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

/// An open file, dataset or table.
#[pyclass(frozen, module = "pagehop._native")]
pub(crate) struct Input {
    readable: Readable,
    storage: Storage,
    warnings: Warnings,
    locations: Vec<String>,
}

#[pymethods]
impl Input {
    #[new]
    fn open(py: Python<'_>, spec: InputSpec, settings: Settings) -> PyResult<Self> {
        let (storage, warnings) = storage(settings);
        let readable = spec.open(py, &storage, &warnings)?;
        Ok(Self { readable, storage, warnings, locations: spec.locations })
    }

    /// What has been opened: "files" for Parquet files, "rows" for a table's, "records" for its audit log or binlog,
    /// and "metadata" for its other system tables.
    fn kind(&self) -> &'static str {
        match self.readable {
            Readable::Table(_) => "rows",
            Readable::Changes(_) => "records",
            Readable::System(_) => "metadata",
            _ => "files",
        }
    }

    /// For rows and metadata: the table's snapshot, if it has one, and its schema.
    fn table_version(&self) -> Option<(Option<i64>, i64)> {
        match &self.readable {
            Readable::Table(table) => Some((table.snapshot_id(), table.schema_id())),
            Readable::System(table) => Some((table.snapshot_id(), table.schema_id())),
            _ => None,
        }
    }

    /// Whether a fallback or primary branch is read too. Opening that version again may then give other rows.
    fn has_two_branches(&self) -> bool {
        match &self.readable {
            Readable::Table(table) => table.has_two_branches(),
            Readable::System(table) => table.has_two_branches(),
            _ => false,
        }
    }

    /// What tells a single file from one that replaces it. `None` for anything else.
    fn fingerprint(&self) -> Option<u64> {
        let Readable::File(file) = &self.readable else { return None };
        Some(file.fingerprint())
    }

    /// The rows of each row group, for a single file of which the query returns two columns with one name.
    fn row_groups_if_names_repeat(&self, query: Query) -> PyResult<Option<Vec<(u64, u64)>>> {
        let Readable::File(file) = &self.readable else { return Ok(None) };
        let schema = file.schema(&query.options()?).or_raise()?;
        let names: HashSet<_> = schema.fields().iter().map(|field| field.name()).collect();
        if names.len() == schema.fields().len() {
            return Ok(None);
        }
        Ok(Some(file.row_groups().map(|rows| (rows.start, rows.end)).collect()))
    }

    fn scan(&self, py: Python<'_>, query: Query) -> PyResult<Scan> {
        let options = query.options()?;
        if let Readable::Dataset(dataset) = &self.readable {
            // Prepared now, so that Ctrl-C ends a long listing, and so that every pass reads the same files.
            let prepared = wait(py, &self.warnings, dataset.prepare(&options))?;
            return Scan::new(py, prepared.schema(), self.warnings.clone(), move || prepared.scan());
        }
        let readable = self.readable.clone();
        Scan::new(py, readable.schema(&options).or_raise()?, self.warnings.clone(), move || {
            readable.scan(&options)
        })
    }

    /// A schema that cannot be exported is refused here, and not by every worker.
    fn plan(&self, py: Python<'_>, query: Query) -> PyResult<Vec<Encoded>> {
        let options = query.options()?;
        let splits = match &self.readable {
            Readable::Table(table) => {
                export_schema(py, &*table.schema(&options).or_raise()?)?;
                let splits = wait(py, &self.warnings, table.plan(&options))?;
                return encode_table_splits(py, &splits);
            }
            Readable::Changes(changes) => return plan_changes(py, changes, &options, &self.warnings),
            Readable::Dataset(dataset) => self.prepare(py, dataset, &options)?.splits(),
            Readable::File(_) => {
                let prepared = self.prepare(py, &self.file_as_dataset(py)?, &options)?;
                wait(py, &self.warnings, prepared.splits_by_row_group())?
            }
            _ => return Err(PyNotImplementedError::new_err("this kind of input has no splits")),
        };
        py.detach(|| splits.iter().map(encode_dataset_split).collect::<Result<_>>()).or_raise()
    }

    fn changes(&self, py: Python<'_>, after: End, up_to: End, mode: &str, layout: &str) -> PyResult<Changes> {
        let layout = change_layout(layout)?;
        let finding = self.table()?.changes(&after.revision(), &up_to.revision(), change_mode(mode)?);
        let changes = wait(py, &self.warnings, finding)?.with_layout(layout);
        Ok(Changes { changes, warnings: self.warnings.clone() })
    }

    /// Without `after`, it begins with the rows of the table's own snapshot.
    fn follow(&self, after: Option<i64>, mode: &str, layout: &str) -> PyResult<Follower> {
        let mode = change_mode(mode)?;
        let follower = match after {
            Some(snapshot_id) => self.table()?.follow_after(snapshot_id, mode),
            None => self.table()?.follow(mode),
        };
        Ok(Follower { follower, layout: change_layout(layout)?, warnings: self.warnings.clone() })
    }
}

impl Input {
    fn table(&self) -> PyResult<&Table> {
        match &self.readable {
            Readable::Table(table) if !table.is_system_table() => Ok(table),
            _ => Err(no_table()),
        }
    }

    fn file_as_dataset(&self, py: Python<'_>) -> PyResult<Dataset> {
        let options = DatasetOptions::new().partitions(false).globs(false);
        wait(py, &self.warnings, Dataset::open_in(&self.storage, &self.locations, &options))
    }

    fn prepare(&self, py: Python<'_>, dataset: &Dataset, options: &ScanOptions) -> PyResult<DatasetScan> {
        let prepared = wait(py, &self.warnings, dataset.prepare(options))?;
        export_schema(py, &prepared.schema())?;
        Ok(prepared)
    }
}

fn no_table() -> PyErr {
    PyValueError::new_err("changes and system tables are for a Paimon table, and this is none")
}
