//! DataFusion table providers and a catalog on pagehop.
//!
//! Register a [`PaimonTable`] or a [`ParquetFolder`] as a table, or a [`PaimonCatalog`] as a catalog.
//! [`PaimonChanges`] is a table function for what has changed in a table. All are read-only, and reach their
//! files through a pagehop [`Storage`](pagehop::Storage), not through DataFusion's object stores.
#![forbid(unsafe_code)]

mod catalog;
mod changes;
mod folder;
mod paimon;
mod scan;
mod system;
mod translate;

use datafusion::error::DataFusionError;

pub use catalog::PaimonCatalog;
pub use changes::PaimonChanges;
pub use folder::ParquetFolder;
pub use paimon::PaimonTable;

/// Keeps pagehop's error whole, so that callers can downcast to it.
fn external(error: pagehop::Error) -> DataFusionError {
    DataFusionError::External(Box::new(error.naming_int96_unit("ParquetFolder::with_int96_unit")))
}

/// Compiles the examples in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/datafusion.md")]
struct Manual;
