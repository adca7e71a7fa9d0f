//! Opening files, datasets and tables, and starting their scans and plans.

use std::collections::{BTreeMap, HashSet};

use pagehop::{Dataset, DatasetOptions, DatasetScan, Readable, Result, Table};
use pyo3::exceptions::{PyNotImplementedError, PyValueError};
use pyo3::prelude::*;

use crate::background::wait;
use crate::changes::{Changes, Follower, change_layout, change_mode, plan_changes};
use crate::error::OrRaise;
use crate::explain::Explanation;
use crate::ipc::read_batch;
use crate::query::Query;
use crate::scan::{Scan, export_schema};
use crate::spec::{End, InputSpec, no_table};
use crate::split::{Encoded, encode_dataset_split, encode_table_splits};
use crate::storage::{Storage, shown_location};
use crate::warnings::Warnings;

/// An open file, dataset or table.
#[pyclass(frozen, module = "pagehop._native")]
pub(crate) struct Input {
    pub(crate) readable: Readable,
    #[pyo3(get)]
    pub(crate) storage: Storage,
    /// As they were given. A catalog's table has none.
    pub(crate) locations: Vec<String>,
}

/// Becomes a `dict`.
#[derive(IntoPyObject)]
struct TableFacts<'a> {
    primary_keys: &'a [String],
    partition_keys: &'a [String],
    options: &'a BTreeMap<String, String>,
    is_system_table: bool,
}

#[pymethods]
impl Input {
    #[new]
    fn open(py: Python<'_>, spec: InputSpec, storage: &Storage) -> PyResult<Self> {
        Ok(Self { readable: spec.open(py, storage)?, storage: storage.clone(), locations: spec.locations })
    }

    /// A table's folder, or the locations of files, without any password.
    fn shown_locations(&self) -> Vec<String> {
        match &self.readable {
            Readable::Table(table) => vec![table.location().to_string()],
            Readable::System(table) => vec![table.location().to_string()],
            Readable::Changes(changes) => vec![changes.table().location().to_string()],
            _ => self.locations.iter().map(|location| shown_location(location)).collect(),
        }
    }

    fn table_facts(&self) -> PyResult<TableFacts<'_>> {
        let table = self.any_table()?;
        Ok(TableFacts {
            primary_keys: table.primary_keys(),
            partition_keys: table.partition_keys(),
            options: table.options(),
            is_system_table: table.is_system_table(),
        })
    }

    fn system_table(&self, name: &str) -> PyResult<Self> {
        Ok(self.beside(Readable::system_table(self.table()?, name).or_raise()?))
    }

    /// A single file as a dataset, which is cut by size and not by row groups. Anything else as it is.
    fn divisible(&self, py: Python<'_>) -> PyResult<Self> {
        Ok(self.beside(match &self.readable {
            Readable::File(_) => Readable::Dataset(self.file_as_dataset(py)?),
            other => other.clone(),
        }))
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
        if let Readable::Dataset(dataset) = &self.readable {
            // Prepared now, so that Ctrl-C ends a long listing, and so that every pass reads the same files.
            let prepared = self.prepare(py, dataset, query)?;
            let stored_rows = prepared.files().iter().map(|file| file.row_count()).sum();
            let scan = Scan::new(py, prepared.schema(), self.warnings(), move || prepared.scan())?;
            return Ok(scan.covering(stored_rows));
        }
        let stored_rows = match &self.readable {
            Readable::File(file) => Some(file.row_count()),
            Readable::Table(table) => table.stored_rows(),
            _ => None,
        };
        let options = query.options()?;
        let readable = self.readable.clone();
        let schema = readable.schema(&options).or_raise()?;
        Ok(Scan::new(py, schema, self.warnings(), move || readable.scan(&options))?.covering(stored_rows))
    }

    fn take(&self, py: Python<'_>, positions: Vec<u64>, query: Query) -> PyResult<Scan> {
        match self.readable.clone() {
            Readable::File(file) => {
                let options = query.options()?;
                Scan::started(py, self.warnings(), move || file.take(positions.clone(), &options))
            }
            Readable::Table(table) => {
                let options = query.options()?;
                Scan::started(py, self.warnings(), move || table.take(positions.clone(), &options))
            }
            Readable::Dataset(dataset) => {
                let prepared = self.prepare(py, &dataset, query)?;
                Scan::started(py, self.warnings(), move || prepared.take(positions.clone()))
            }
            _ => Err(PyNotImplementedError::new_err("rows cannot be taken from this system table")),
        }
    }

    /// `keys` is an Arrow IPC stream.
    fn lookup(&self, py: Python<'_>, keys: &[u8], query: Query) -> PyResult<Scan> {
        let table = self.any_table()?.clone();
        let keys = read_batch("keys", keys)?;
        let options = query.options()?;
        Scan::started(py, self.warnings(), move || table.lookup(&keys, &options))
    }

    /// `None` if the rows have to be read to count them.
    fn count(&self, py: Python<'_>, query: Query) -> PyResult<Option<u64>> {
        let counting = match &self.readable {
            Readable::Table(table) => table.count(&query.options()?),
            Readable::System(table) => table.count(&query.options()?),
            Readable::Dataset(dataset) => self.prepare(py, dataset, query)?.count(),
            _ => return Ok(None),
        };
        wait(py, self.warnings(), counting).map(Some)
    }

    fn explain(&self, py: Python<'_>, query: Query) -> PyResult<Explanation> {
        match &self.readable {
            Readable::File(file) => {
                let row_groups = wait(py, self.warnings(), file.explain_task(&query.options()?))?;
                Ok(Explanation::of_file(self.shown_locations().concat(), &row_groups))
            }
            Readable::Table(table) => {
                Ok(Explanation::of_table(&wait(py, self.warnings(), table.explain(&query.options()?))?))
            }
            Readable::Dataset(dataset) => {
                let explaining = self.prepare(py, dataset, query)?.explain();
                Ok(Explanation::of_dataset(&wait(py, self.warnings(), explaining)?))
            }
            _ => Err(PyNotImplementedError::new_err("this system table has no plan to explain")),
        }
    }

    /// A schema that cannot be exported is refused here, and not by every worker.
    fn plan(&self, py: Python<'_>, query: Query) -> PyResult<Vec<Encoded>> {
        let splits = match &self.readable {
            Readable::Table(table) => {
                let options = query.options()?;
                export_schema(py, &*table.schema(&options).or_raise()?)?;
                let splits = wait(py, self.warnings(), table.plan(&options))?;
                return encode_table_splits(py, &splits);
            }
            Readable::Changes(changes) => {
                return plan_changes(py, changes, &query.options()?, self.warnings());
            }
            Readable::Dataset(dataset) => self.prepare_for_export(py, dataset, query)?.splits(),
            Readable::File(_) => {
                let prepared = self.prepare_for_export(py, &self.file_as_dataset(py)?, query)?;
                wait(py, self.warnings(), prepared.splits_by_row_group())?
            }
            _ => return Err(PyNotImplementedError::new_err("this kind of input has no splits")),
        };
        py.detach(|| splits.iter().map(encode_dataset_split).collect::<Result<_>>()).or_raise()
    }

    fn changes(&self, py: Python<'_>, after: End, up_to: End, mode: &str, layout: &str) -> PyResult<Changes> {
        let layout = change_layout(layout)?;
        let finding = self.table()?.changes(&after.revision(), &up_to.revision(), change_mode(mode)?);
        let changes = wait(py, self.warnings(), finding)?.with_layout(layout);
        Ok(Changes { changes, warnings: self.warnings().clone() })
    }

    /// Without `after`, it begins with the rows of the table's own snapshot.
    fn follow(&self, after: Option<i64>, mode: &str, layout: &str) -> PyResult<Follower> {
        let mode = change_mode(mode)?;
        let follower = match after {
            Some(snapshot_id) => self.table()?.follow_after(snapshot_id, mode),
            None => self.table()?.follow(mode),
        };
        Ok(Follower { follower, layout: change_layout(layout)?, warnings: self.warnings().clone() })
    }
}

impl Input {
    fn table(&self) -> PyResult<&Table> {
        match &self.readable {
            Readable::Table(table) if !table.is_system_table() => Ok(table),
            _ => Err(no_table()),
        }
    }

    /// `$ro` and `$row_tracking` count too.
    fn any_table(&self) -> PyResult<&Table> {
        match &self.readable {
            Readable::Table(table) => Ok(table),
            _ => Err(PyValueError::new_err("this is no Paimon table")),
        }
    }

    fn warnings(&self) -> &Warnings {
        &self.storage.warnings
    }

    /// Another view of the same locations.
    fn beside(&self, readable: Readable) -> Self {
        Self { readable, storage: self.storage.clone(), locations: self.locations.clone() }
    }

    fn file_as_dataset(&self, py: Python<'_>) -> PyResult<Dataset> {
        let options = DatasetOptions::new().partitions(false).globs(false);
        wait(py, self.warnings(), Dataset::open_in(&self.storage.inner, &self.locations, &options))
    }

    /// A dataset's schema depends on the files that the options leave, so the narrowing is applied afterwards.
    fn prepare(&self, py: Python<'_>, dataset: &Dataset, query: Query) -> PyResult<DatasetScan> {
        let (options, narrowing) = query.options_and_narrowing()?;
        let mut prepared = wait(py, self.warnings(), dataset.prepare(&options))?;
        if let Some(filter) = narrowing.filter {
            prepared = prepared.with_filter(filter).or_raise()?;
        }
        if let Some(rows) = narrowing.limit {
            prepared = prepared.with_limit(rows).or_raise()?;
        }
        Ok(prepared)
    }

    fn prepare_for_export(&self, py: Python<'_>, dataset: &Dataset, query: Query) -> PyResult<DatasetScan> {
        let prepared = self.prepare(py, dataset, query)?;
        export_schema(py, &prepared.schema())?;
        Ok(prepared)
    }
}
