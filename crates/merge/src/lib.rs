//! Merges sorted runs of keys, and folds the versions of a row.
//!
//! This is the part of reading a Paimon primary-key table that needs no files. It has two steps, so
//! that a reader decodes values only for the records that turn out to matter:
//!
//! 1. A [`Merger`] takes the keys of each run, batch by batch, and names the [`Record`]s that make
//!    up each key.
//! 2. [`Rules::fold`] takes the values of those records and gives one row for each key.
//!
//! Results follow Java Paimon 2.1, quirks included. Where Java's order of map entries or array
//! elements is that of a hash table, ours is that of first appearance.

#![forbid(unsafe_code)]

mod error;
mod fold;
mod functions;
mod merger;
mod options;
mod order;
mod record;
mod rules;

pub use error::{Error, ErrorKind, Result};
pub use fold::Folded;
pub use merger::{KeyBatch, Merger, Step};
pub use record::{Record, RowKind};
pub use rules::Rules;
