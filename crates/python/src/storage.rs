//! Connections and a cache, which all that is opened through them shares.

use std::collections::BTreeMap;

use pagehop::{Location, StorageOptions};
use pyo3::prelude::*;

use crate::warnings::Warnings;

/// A storage, and where its warnings wait.
#[pyclass(frozen, module = "pagehop._native")]
#[derive(Clone)]
pub(crate) struct Storage {
    pub(crate) inner: pagehop::Storage,
    pub(crate) warnings: Warnings,
}

#[pymethods]
impl Storage {
    /// `settings` are the caller's `storage_options`.
    #[new]
    #[pyo3(signature = (settings, cache_size=None))]
    fn new(settings: BTreeMap<String, String>, cache_size: Option<u64>) -> Self {
        let warnings = Warnings::default();
        let collected = warnings.clone();
        let mut options = StorageOptions::new().on_warning(move |message| collected.add(message));
        for (name, value) in settings {
            options = options.set(name, value);
        }
        if let Some(bytes) = cache_size {
            options = options.cache_size(bytes);
        }
        Self { inner: pagehop::Storage::new(options), warnings }
    }
}

/// A location without any password.
#[pyfunction]
pub(crate) fn shown_location(location: &str) -> String {
    Location::from(location).to_string()
}
