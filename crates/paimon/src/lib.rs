//! Apache Paimon tables: from a folder to splits, and from a split to batches.
//!
//! ```text
//!  Table     a schema and a snapshot, found by a Revision
//!  query     columns and filter, bound to that schema
//!  plan      manifests, pruned into parts: a file to read plainly, or runs to merge
//!  Split     some parts, with all that a worker needs to read them
//!  read      parts into batches
//!  lookup    rows by their primary keys
//!  verify    the metadata's claims against the data
//! ```
#![forbid(unsafe_code)]

mod compaction;
mod data_file;
mod error;
mod explain;
mod folders;
mod history;
mod lookup;
mod names;
mod plan;
mod query;
mod read;
mod report;
mod split;
mod table;
mod verify;

pub use compaction::Retractions;
pub use data_file::DataFile;
pub use explain::{FileExplanation, TableExplanation};
pub use history::{Revision, SnapshotSummary};
pub use lookup::{Found, KeyLookup};
pub use plan::Pruned;
pub use split::Split;
pub use table::{Table, open_table};
