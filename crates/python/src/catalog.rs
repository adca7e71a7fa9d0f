//! Tables by their names.

use std::collections::BTreeMap;

use pagehop::{CatalogOptions, Readable, Relation};
use pyo3::exceptions::PyNotImplementedError;
use pyo3::prelude::*;

use crate::background::wait;
use crate::input::Input;
use crate::spec::InputSpec;
use crate::storage::Storage;

/// A warehouse folder or a REST catalog.
#[pyclass(frozen, module = "pagehop._native")]
pub(crate) struct Catalog {
    catalog: pagehop::Catalog,
    storage: Storage,
}

#[pymethods]
impl Catalog {
    #[new]
    fn new(
        py: Python<'_>,
        location: &str,
        options: BTreeMap<String, String>,
        storage: &Storage,
    ) -> PyResult<Self> {
        let mut catalog_options = CatalogOptions::new();
        for (name, value) in options {
            catalog_options = catalog_options.set(name, value);
        }
        let opening = pagehop::Catalog::open_in(&storage.inner, location, &catalog_options);
        Ok(Self { catalog: wait(py, &storage.warnings, opening)?, storage: storage.clone() })
    }

    fn databases(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        wait(py, &self.storage.warnings, self.catalog.databases())
    }

    fn tables(&self, py: Python<'_>, database: &str) -> PyResult<Vec<String>> {
        wait(py, &self.storage.warnings, self.catalog.tables(database))
    }

    /// Of `spec`, only the revision counts.
    fn open(&self, py: Python<'_>, database: &str, name: &str, spec: InputSpec) -> PyResult<Input> {
        let opening = self.catalog.open(database, name, &spec.revision());
        let mut storage = self.storage.clone();
        let readable = match wait(py, &self.storage.warnings, opening)? {
            Relation::Table(table) => {
                // Its splits need the keys that the catalog issues for it.
                storage.inner = table.storage().clone();
                Readable::Table(table)
            }
            Relation::System(table) => Readable::System(table),
            Relation::Changes(changes) => Readable::Changes(changes),
            _ => return Err(PyNotImplementedError::new_err("this kind of table cannot be read from Python")),
        };
        Ok(Input { readable, storage, locations: Vec::new() })
    }
}
