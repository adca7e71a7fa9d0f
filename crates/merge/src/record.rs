//! One version of one key.

/// What a record does to its key. The values are those of Paimon's `_VALUE_KIND` column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum RowKind {
    /// `+I`, a new row.
    Insert = 0,
    /// `-U`, the row as it was before an update.
    UpdateBefore = 1,
    /// `+U`, the row after an update.
    UpdateAfter = 2,
    /// `-D`, a deleted row.
    Delete = 3,
}

impl RowKind {
    /// Whether the record adds its values. The other kinds retract theirs.
    #[inline]
    pub fn is_add(self) -> bool {
        matches!(self, Self::Insert | Self::UpdateAfter)
    }

    /// All four, in the order of their codes.
    pub const ALL: [Self; 4] = [Self::Insert, Self::UpdateBefore, Self::UpdateAfter, Self::Delete];

    /// `+I`, `-U`, `+U` or `-D`.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Insert => "+I",
            Self::UpdateBefore => "-U",
            Self::UpdateAfter => "+U",
            Self::Delete => "-D",
        }
    }

    /// The kind of a `_VALUE_KIND` that is known to be valid.
    #[inline]
    pub(crate) fn from_checked(code: i8) -> Self {
        debug_assert!(matches!(code, 0..=3), "kinds are checked when a batch is supplied");
        // The mask lets the compiler turn the match into a plain copy.
        match code & 3 {
            0 => Self::Insert,
            1 => Self::UpdateBefore,
            2 => Self::UpdateAfter,
            _ => Self::Delete,
        }
    }
}

/// A row of one run that takes part in the result for its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    /// The caller's name for the row, from [`KeyBatch::rows`](crate::KeyBatch::rows).
    pub row: u64,
    /// The row's `_SEQUENCE_NUMBER`.
    pub sequence_number: i64,
    /// The run that holds the row.
    pub run: u32,
    /// The row's `_VALUE_KIND`.
    pub kind: RowKind,
    /// Whether this is the first, and so the oldest, record of its key.
    pub starts_key: bool,
    /// Whether the record is its key's result as it stands: it won whole, or is the key's only version.
    ///
    /// Being alone in the output does not imply this. When a lookup table's higher levels drop out
    /// and leave one record, that record still goes through the engine.
    pub is_result: bool,
}
