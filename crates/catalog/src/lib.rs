//! Finding Paimon tables by their names.
//!
//! A [`Catalog`] turns a name into a [`TableEntry`], which is a folder and the storage to read it through. Whatever a
//! REST catalog adds, which is its keys, its schema and its latest snapshot, comes with that storage.
#![forbid(unsafe_code)]

mod catalog;
mod entry;
mod missing;
mod name;
mod options;
mod relation;
#[cfg(feature = "rest")]
mod rest;
mod warehouse;

pub use catalog::Catalog;
pub use entry::TableEntry;
pub use missing::Missing;
pub use options::CatalogOptions;
pub use relation::Relation;
