//! The errors of parsing and binding.

use crate::MAX_DEPTH;

/// Why a predicate cannot be parsed or applied.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PredicateError {
    /// The text is not in the predicate language.
    #[error("cannot parse the predicate: {0}")]
    Syntax(String),
    /// A literal is malformed.
    #[error("{text:?} is not a valid {kind}")]
    BadLiteral {
        /// The literal as written.
        text: String,
        /// What it was taken for.
        kind: &'static str,
    },
    /// A literal and its column hold different kinds of value.
    #[error("column {column} holds {holds} and cannot be compared with {literal}")]
    Mismatch {
        /// The column's path.
        column: String,
        /// What the column holds.
        holds: &'static str,
        /// The literal, as SQL.
        literal: String,
    },
    /// Two columns hold different kinds of value.
    #[error(
        "column {left} holds {left_holds} and cannot be compared with column {right}, which holds {right_holds}"
    )]
    ColumnMismatch {
        /// The first column's path.
        left: String,
        /// What it holds.
        left_holds: &'static str,
        /// The second column's path.
        right: String,
        /// What it holds.
        right_holds: &'static str,
    },
    /// A part of the predicate has the wrong number of columns or values.
    #[error("the predicate is malformed: {0}")]
    Malformed(String),
    /// The predicate nests deeper than [`MAX_DEPTH`].
    #[error("the predicate nests deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
}

impl PredicateError {
    pub(crate) fn bad_literal(text: &str, kind: &'static str) -> Self {
        /// A longer literal is cut, so that the message stays readable.
        const MAX_QUOTED_CHARS: usize = 80;
        Self::BadLiteral { text: text.chars().take(MAX_QUOTED_CHARS).collect(), kind }
    }
}

impl From<PredicateError> for pagehop_base::Error {
    fn from(error: PredicateError) -> Self {
        Self::invalid(error)
    }
}
