//! `pagehop._native`, the compiled half of the Python package. The other half checks arguments.
//!
//! All reading happens on threads that never enter Python, so it needs no GIL, and a caller who is
//! interrupted need not wait for it.
#![forbid(unsafe_code)]

mod background;
mod c_stream;
mod catalog;
mod changes;
mod error;
mod explain;
mod input;
mod ipc;
mod metrics;
mod query;
mod reshape;
mod scan;
mod spec;
mod split;
mod storage;
mod warnings;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::catalog::Catalog;
    #[pymodule_export]
    use crate::changes::{Changes, Follower};
    #[pymodule_export]
    use crate::error::{CorruptDataError, SnapshotExpiredError};
    #[pymodule_export]
    use crate::input::Input;
    #[pymodule_export]
    use crate::ipc::metadata_entries;
    #[pymodule_export]
    use crate::query::split_at_placeholders;
    #[pymodule_export]
    use crate::scan::{Batch, Scan, chain};
    #[pymodule_export]
    use crate::split::{filter_dataset_splits, read_dataset_split, read_table_split};
    #[pymodule_export]
    use crate::storage::{Storage, shown_location};
    #[pymodule_export]
    use crate::warnings::ReadWarning;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
