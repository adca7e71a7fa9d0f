//! The types that format 1 is made of. **This file must never change.**
//!
//! bincode writes neither names nor tags: a field is known by its position in its struct, and a variant by its
//! position in its enum. To add, remove, reorder or retype anything here would make stored splits unreadable, or
//! worse, read as something else. For the same reason nothing here names a type of the rest of pagehop.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Split {
    /// The table's schema, as the JSON of its schema file.
    pub(super) schema: String,
    /// The options in force. Under time travel they are not those within `schema`.
    pub(super) options: BTreeMap<String, String>,
    /// The other schemas that its files were written in.
    pub(super) file_schemas: Vec<String>,
    pub(super) query: Query,
    pub(super) parts: Vec<Part>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Query {
    pub(super) columns: Option<Vec<String>>,
    /// The predicate in prefix order, each operator before its operands. Empty if there is none.
    pub(super) filter: Vec<Node>,
    pub(super) limit: Option<u64>,
    pub(super) file_names: Option<String>,
    pub(super) row_numbers: Option<String>,
    /// 0 for views, 1 for plain UTF-8, 2 for dictionaries.
    pub(super) strings: u8,
    pub(super) use_indexes: bool,
}

/// The names from a top-level column down to a field.
pub(super) type Path = Vec<String>;

#[derive(Serialize, Deserialize)]
pub(super) enum Node {
    /// With the number of its operands.
    And(u64),
    /// With the number of its operands.
    Or(u64),
    Not,
    Compare(Path, Comparison, Literal),
    In(Path, Vec<Literal>),
    IsNull(Path),
    StartsWith(Path, String),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Comparison {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Literal {
    Null,
    Boolean(bool),
    /// An exact number in decimal notation.
    Number(String),
    Float(f64),
    Text(String),
    Binary(Vec<u8>),
    /// Days since 1970.
    Date(i32),
    /// Nanoseconds since midnight.
    Time(i64),
    /// Nanoseconds since 1970.
    Timestamp(i128),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Part {
    Plain {
        file: Box<File>,
        share: Option<Share>,
        exact_rows: Option<u64>,
    },
    /// Sorted runs whose keys overlap.
    Merge(Vec<Vec<File>>),
}

/// Share `number`, counted from 0, `of` so many equal shares of a file.
#[derive(Serialize, Deserialize)]
pub(super) struct Share {
    pub(super) number: u64,
    pub(super) of: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct File {
    pub(super) bucket: Bucket,
    pub(super) name: String,
    pub(super) external_path: Option<String>,
    pub(super) size: u64,
    pub(super) rows: u64,
    pub(super) schema_id: i64,
    pub(super) level: i32,
    pub(super) min_sequence_number: i64,
    pub(super) max_sequence_number: i64,
    pub(super) may_retract: bool,
    pub(super) deletion_vector: Option<DeletionVector>,
    pub(super) index: Option<Index>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Bucket {
    pub(super) folder: String,
    pub(super) partition: Vec<Option<Value>>,
    pub(super) partition_path: String,
    pub(super) number: i32,
    pub(super) total_buckets: Option<i32>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Value {
    Boolean(bool),
    Int(i128),
    Float(f64),
    Bytes(Vec<u8>),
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
    pub(super) cardinality: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Index {
    Embedded(Vec<u8>),
    /// The name of a file in the same folder.
    Beside(String),
}
