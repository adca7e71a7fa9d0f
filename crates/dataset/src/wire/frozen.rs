//! The types that format 2 stores a query and a share in. **What is here must never change.** It may only be added to, in the
//! way that [the front page](super) describes.

use serde::{Deserialize, Serialize};

use super::{Bytes, Float};

/// What a scan asks for, as a split stores it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Query {
    /// Without it, all columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) columns: Option<Projection>,
    /// The predicate in prefix order, each operator before its operands. Empty if there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) filter: Vec<Node>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) limit: Option<u64>,
    /// The name of an added column of row numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) row_numbers: Option<String>,
    /// The name of an added column of file names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) file_names: Option<String>,
    pub(super) strings: Strings,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) int96_unit: Option<TimeUnit>,
    /// Without it, blobs as they are stored. It requires `blobs`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) blobs: Option<Blobs>,
    pub(super) use_indexes: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Blobs {
    Descriptors,
    Contents,
}

/// Share `number`, counted from 0, `of` so many equal shares of a file.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Share {
    pub(super) number: u64,
    pub(super) of: u64,
    /// An edge moves to that of a row group if it is within a share's length divided by this.
    pub(super) tolerance: u64,
}

/// The names from a top-level column down to a field.
pub(super) type Path = Vec<String>;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Projection {
    /// As a user spells them, which only a schema can resolve.
    Names(Vec<String>),
    Paths(Vec<Path>),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Strings {
    View,
    Utf8,
    Dictionary,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum TimeUnit {
    Second,
    Millisecond,
    Microsecond,
    Nanosecond,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Node {
    /// With the number of its operands.
    And(u64),
    /// With the number of its operands.
    Or(u64),
    Not,
    /// `literal` holds exactly one.
    Compare {
        column: Path,
        comparison: Comparison,
        literal: Literals,
    },
    In {
        column: Path,
        literals: Vec<Literals>,
    },
    IsNull {
        column: Path,
    },
    StartsWith {
        column: Path,
        prefix: String,
    },
    /// Requires `like`. The escape is the backslash.
    Like {
        column: Path,
        pattern: String,
        ignores_case: bool,
    },
    /// Requires `compare_columns`.
    CompareColumns {
        left: Path,
        comparison: Comparison,
        right: Path,
    },
    /// Requires `in_tuples`.
    InTuples {
        columns: Vec<Path>,
        tuples: Vec<Vec<Literals>>,
    },
    /// Requires `unknown`.
    Unknown,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Comparison {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
}

/// Consecutive literals of one kind. A long `IN` list thus names its kind once, not for each value.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Literals {
    /// Listed and not counted, so that a few bytes cannot stand for any amount of memory.
    Null(Vec<()>),
    Boolean(Vec<bool>),
    /// Exact numbers in decimal notation.
    Number(Vec<String>),
    Float(Vec<Float>),
    Text(Vec<String>),
    Binary(Vec<Bytes>),
    /// Days since 1970.
    Date(Vec<i32>),
    /// Nanoseconds since midnight.
    Time(Vec<i64>),
    /// Nanoseconds since 1970.
    Timestamp(Vec<i128>),
}
