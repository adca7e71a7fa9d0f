//! The types that format 2 stores a table's split in. **What is here must never change.** It may only be added
//! to, in the way that [`pagehop_dataset::wire`] describes.

use std::collections::BTreeMap;

use pagehop_dataset::wire::{Bytes, Float, Query, Share};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(in crate::split::wire) struct Split {
    pub(in crate::split::wire) query: Query,
    /// The table's schema, as the JSON of its schema file.
    pub(super) schema: String,
    /// The options in force. Under time travel they are not those within `schema`.
    pub(super) options: BTreeMap<String, String>,
    /// The other schemas that its files were written in.
    pub(super) file_schemas: Vec<String>,
    pub(super) buckets: Vec<Bucket>,
    pub(super) parts: Vec<Part>,
    /// Set for a split of changes, whose `parts` above are empty. It requires `changes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) changes: Option<Changes>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Changes {
    pub(super) layout: Layout,
    /// Whether its rows are those of scans. If not, they are stored records, and the parts are read in their order.
    pub(super) is_exact: bool,
    pub(super) has_sequence_numbers: bool,
    pub(super) parts: Vec<ChangePart>,
    /// Its columns, and nothing else of it, are those to return once the split's own have been compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) shown: Option<Query>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Layout {
    RowKind,
    AuditLog,
    Binlog,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ChangePart {
    /// The rows of a part, as inserts.
    Inserted(Part),
    /// Likewise, as deletes.
    Deleted(Part),
    /// The records of a file, or the results of a merge, each with its own kind.
    Records(Part),
    /// The difference that each key shows between two snapshots. `sides` has an item for each run.
    Keyed {
        runs: Vec<Vec<File>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        range: Option<KeyRange>,
        sides: Vec<RunSides>,
    },
    /// The difference of two multisets of rows.
    Unkeyed { before: Vec<Part>, after: Vec<Part> },
}

/// A run's level, and its group in each snapshot that has it. The runs of one group are merged with each other.
#[derive(Serialize, Deserialize)]
pub(super) struct RunSides {
    pub(super) level: i32,
    pub(super) before: Option<u32>,
    pub(super) after: Option<u32>,
}

/// The keys from that of the row `start` up to, and without, that of the row `end`.
///
/// The rows are counted through all the listed files of the run `run`, deleted ones included. An end that is
/// missing is open. Outside `changes`, it requires `key_range`.
#[derive(Serialize, Deserialize)]
pub(super) struct KeyRange {
    pub(super) run: usize,
    pub(super) start: Option<u64>,
    pub(super) end: Option<u64>,
    /// About how many billionths of the listed files lie in it.
    pub(super) billionths: u32,
}

/// One bucket of one partition.
#[derive(Serialize, Deserialize)]
pub(super) struct Bucket {
    pub(super) folder: String,
    pub(super) partition: Vec<Option<Value>>,
    pub(super) partition_path: String,
    pub(super) number: i32,
    /// How many buckets the partition had, if all its files agree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) total_buckets: Option<i32>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Value {
    Boolean(bool),
    /// An integer, an unscaled decimal, or a date, time or timestamp in the unit of its Arrow type.
    Int(i128),
    Float(Float),
    /// Text or binary.
    Bytes(Bytes),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Part {
    /// A file that needs no merge.
    Plain {
        file: Box<File>,
        /// Without it, the whole file.
        #[serde(skip_serializing_if = "Option::is_none")]
        share: Option<Share>,
        /// How many rows it gives, if the metadata alone tells.
        #[serde(skip_serializing_if = "Option::is_none")]
        exact_rows: Option<u64>,
        /// Under data evolution, all files with columns of its rows, in the order in which they win. It requires `group`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        group: Vec<File>,
    },
    /// Sorted runs whose keys overlap.
    Merge {
        runs: Vec<Vec<File>>,
        /// Without it, all their keys.
        #[serde(skip_serializing_if = "Option::is_none")]
        range: Option<KeyRange>,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct File {
    /// An index into [`Split::buckets`].
    pub(super) bucket: usize,
    pub(super) name: String,
    /// Where it is, if not in its bucket's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) external_path: Option<String>,
    pub(super) size: u64,
    pub(super) rows: u64,
    pub(super) schema_id: i64,
    pub(super) level: i32,
    /// The least and the greatest.
    pub(super) sequence_numbers: [i64; 2],
    pub(super) may_retract: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) deletion_vector: Option<DeletionVector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) index: Option<Index>,
    /// Its first and last key, if it is merged. They only save searching.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) keys: Option<[Vec<Option<Value>>; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) first_row_id: Option<i64>,
    /// In a group, the columns that its manifest lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) write_columns: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct DeletionVector {
    pub(super) file: String,
    pub(super) file_size: u64,
    /// The bytes of `file` to fetch are `start..end`.
    pub(super) start: u64,
    pub(super) end: u64,
    /// The length that the index manifest states.
    pub(super) length: u64,
    /// How many rows it hides, if the writer said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cardinality: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Index {
    Embedded(Bytes),
    /// The name of a file in the same folder.
    Beside(String),
}
