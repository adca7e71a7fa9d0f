//! The tests that no set of one column's values can stand for.

use std::collections::HashSet;

use crate::{Column, Comparison, Key, RowFilter};

/// A test of decoded rows, which only the [`Evaluator`](crate::Evaluator) runs. Statistics say nothing of it.
///
/// Its columns go by the names in the predicate, whatever the binder calls them.
#[derive(Debug, PartialEq, Eq)]
pub enum RowTest {
    /// Passes where both columns have a value, and these compare so.
    Compare(Column, Comparison, Column),
    /// Passes where `(columns) IN (tuples)` has the `outcome`.
    InTuples {
        /// At least one.
        columns: Vec<Column>,
        /// Each with a key for each column.
        tuples: HashSet<Vec<Key>>,
        /// False for `NOT IN`.
        outcome: bool,
    },
    /// Passes where the callback answers with the `outcome`.
    Callback {
        /// The caller's test.
        filter: RowFilter,
        /// False under `NOT`.
        outcome: bool,
    },
}

impl RowTest {
    /// The columns that it reads.
    pub fn columns(&self) -> Vec<&Column> {
        match self {
            Self::Compare(left, _, right) => vec![left, right],
            Self::InTuples { columns, .. } => columns.iter().collect(),
            Self::Callback { filter, .. } => filter.columns().iter().collect(),
        }
    }
}
