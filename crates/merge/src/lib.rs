//! Merges sorted runs of keys, and folds the versions of a row.
//!
//! This is the part of reading a Paimon primary-key table that needs no files. It has two steps, so
//! that a reader decodes values only for the records that turn out to matter:
//!
//! 1. A [`Merger`] takes the keys of each run, batch by batch, and names the [`Record`]s that make
//!    up each key.
//! 2. [`Rules::fold`] takes the values of those records and gives one row for each key.
//!
//! Both follow the table's [`Rules`], which are its merge options, parsed once. For single keys, a [`KeySearch`]
//! takes the place of the merger.
//!
//! Some jobs need more than one result of a key. For those the merger gives [every version](Merger::with_every_version),
//! and the second step is one of these:
//!
//! | Step | Gives |
//! |---|---|
//! | [`Rewrite`] | A compaction's records and its changelog |
//! | [`Sides`] | Each key's rows in two snapshots |
//! | [`Trial`] | A key whose row would change if only some runs were compacted |
//!
//! ```
//! use std::collections::BTreeMap;
//! use std::sync::Arc;
//!
//! use arrow_array::Int64Array;
//! use arrow_schema::{DataType, Field, Schema};
//! use pagehop_merge::{KeyBatch, Merger, Rules, Step};
//!
//! let columns = Schema::new(vec![Field::new("id", DataType::Int64, false)]);
//! let rules = Rules::new(&BTreeMap::new(), &columns, &["id".to_owned()])?;
//! let two_inserts = |keys: [i64; 2], sequence_number: i64| KeyBatch {
//!     keys: vec![Arc::new(Int64Array::from(keys.to_vec()))],
//!     sequence_fields: Vec::new(),
//!     sequence_numbers: vec![sequence_number; 2].into(),
//!     kinds: vec![0; 2].into(),
//!     rows: vec![0, 1].into(),
//!     level: 0,
//! };
//! let mut unread = [Some(two_inserts([1, 2], 10)), Some(two_inserts([2, 3], 20))];
//!
//! let mut merger = Merger::new(&rules, &[DataType::Int64], &[], unread.len())?;
//! let mut records = Vec::new();
//! while let Step::Needs(run) = merger.merge(&mut records, usize::MAX)? {
//!     merger.supply(run, unread[run].take())?;
//! }
//!
//! // Both runs have the key 2, and the newer version wins.
//! let winners: Vec<_> = records.iter().map(|record| (record.run, record.row)).collect();
//! assert_eq!(winners, [(0, 0), (1, 0), (1, 1)]);
//! # Ok::<(), pagehop_base::Error>(())
//! ```
//!
//! Results follow Java Paimon 2.1, quirks included. Where Java's order of map entries or array
//! elements is that of a hash table, ours is that of first appearance.

#![forbid(unsafe_code)]

mod choice;
mod error;
mod every_version;
mod fold;
mod functions;
mod identity;
mod merger;
mod options;
mod order;
mod record;
mod rules;

pub use every_version::{
    ChangelogRules, Compacted, KeyResults, Rewrite, RewriteKind, RunSides, Sides, Trial, TrialRun, TwoSides,
};
pub use fold::Folded;
pub use identity::{RowComparer, row_identities};
pub use merger::{FoundVersion, KeyBatch, KeyBlock, KeySearch, Merger, SortKey, SortKeys, Step};
pub use record::{Record, RowKind};
pub use rules::Rules;
