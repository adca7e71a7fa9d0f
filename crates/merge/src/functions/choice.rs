//! Functions whose result is one of their inputs. They fold indices, and move values once at the end.

use arrow_array::ArrayRef;
use arrow_array::builder::UInt64Builder;
use arrow_buffer::NullBuffer;
use arrow_ord::ord::DynComparator;
use arrow_select::take::take;
use pagehop_base::{Error, Result};

use super::history::{Aggregator, History, cannot_retract};
use crate::order::comparator;

/// Which of a key's values is its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    /// A key column, which even a retraction sets.
    Key,
    /// An ordering field of a sequence group: that of the newest record that was not late.
    OrderingField,
    /// A column of a sequence group that has no function.
    ProtectedField,
    Last,
    LastNonNull,
    First,
    FirstNonNull,
    Min,
    Max,
}

impl Choice {
    pub(super) fn fold(self, column: &ArrayRef, history: &History) -> Result<ArrayRef> {
        let compare = match self {
            Self::Min | Self::Max => Some(comparator(column)?),
            _ => None,
        };
        let chooser = Chooser { choice: self, nulls: column.logical_nulls(), compare, has_first: false };
        let mut indices = UInt64Builder::with_capacity(column.len());
        history.replay(chooser, |chosen| {
            indices.append_option(chosen.map(|index| index as u64));
            Ok(())
        })?;
        take(column, &indices.finish(), None).map_err(Error::from_arrow)
    }
}

struct Chooser {
    choice: Choice,
    nulls: Option<NullBuffer>,
    /// Only for `Min` and `Max`.
    compare: Option<DynComparator>,
    /// Whether the key has had its first value. As in Java, this outlives a delete that replaces the row,
    /// and is set by late adds too.
    has_first: bool,
}

impl Chooser {
    /// True only the first time that it is called for a key.
    #[inline]
    fn take_first(&mut self) -> bool {
        let is_first = !self.has_first;
        self.has_first = true;
        is_first
    }
}

impl Aggregator for Chooser {
    type Value = usize;

    fn read(&self, index: usize) -> Option<usize> {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index)).then_some(index)
    }

    fn start_key(&mut self) {
        self.has_first = false;
    }

    #[inline]
    fn add(&mut self, older: Option<usize>, newer: Option<usize>) -> Result<Option<usize>> {
        let takes_newer = match self.choice {
            Choice::Key | Choice::OrderingField | Choice::ProtectedField | Choice::Last => true,
            Choice::LastNonNull => newer.is_some(),
            Choice::First => self.take_first(),
            Choice::FirstNonNull => newer.is_some() && self.take_first(),
            Choice::Min | Choice::Max => match (older, newer, &self.compare) {
                (Some(older), Some(newer), Some(compare)) => {
                    let newer_is_greater = compare(older, newer).is_lt();
                    if self.choice == Choice::Max { newer_is_greater } else { !newer_is_greater }
                }
                _ => older.is_none(),
            },
        };
        Ok(if takes_newer { newer } else { older })
    }

    fn retract(&mut self, row: Option<usize>, retracted: Option<usize>) -> Result<Option<usize>> {
        match self.choice {
            Choice::Key | Choice::OrderingField => Ok(retracted),
            Choice::ProtectedField | Choice::Last => Ok(None),
            Choice::LastNonNull => Ok(if retracted.is_some() { None } else { row }),
            Choice::First | Choice::FirstNonNull | Choice::Min | Choice::Max => Err(cannot_retract()),
        }
    }

    fn skips_late_records(&self) -> bool {
        matches!(self.choice, Choice::OrderingField | Choice::ProtectedField)
    }
}
