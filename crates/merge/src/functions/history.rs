//! Applies the records of each key, oldest first, to a row that starts out null.

use pagehop_base::{Error, Result};

use crate::Record;
use crate::error::refusal;

/// What one record does to one column of its key's row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// Nothing.
    Skip,
    /// The record's value takes the place of the row's, without going through the function.
    Replace,
    /// As `Replace`, and then the same value is retracted.
    ReplaceAndRetract,
    /// The function combines the row's value with the record's.
    Add,
    /// An add whose sequence group has already moved past it.
    AddLate,
    /// The function takes the record's value out of the row's.
    Retract,
    /// A retraction whose sequence group has already moved past it.
    RetractLate,
}

/// A function bound to a column. `None` stands for null throughout.
pub(super) trait Aggregator {
    /// A cheap stand-in for a value, often just indices into the column.
    type Value;

    /// Whether a late add is combined as though it had come before the row.
    const SWAPS_LATE_ADDS: bool = true;

    /// The value of the record at `index`.
    fn read(&self, index: usize) -> Option<Self::Value>;

    /// Forgets the previous key.
    fn start_key(&mut self) {}

    /// Combines two values.
    fn add(&mut self, older: Option<Self::Value>, newer: Option<Self::Value>) -> Result<Option<Self::Value>>;

    /// Takes a value out of the row's. Not every function can.
    fn retract(
        &mut self,
        _row: Option<Self::Value>,
        _retracted: Option<Self::Value>,
    ) -> Result<Option<Self::Value>> {
        Err(cannot_retract())
    }

    /// Whether late records leave the row alone.
    fn skips_late_records(&self) -> bool {
        false
    }
}

pub(super) fn cannot_retract() -> Error {
    refusal("it cannot retract, and the column does not set `ignore-retract`")
}

/// The records of some keys, and what each does to one column.
pub(super) struct History<'a> {
    pub(super) records: &'a [Record],
    pub(super) actions: &'a [Action],
    pub(super) ignores_retracts: bool,
}

impl History<'_> {
    /// Whether [`Aggregator::retract`] may be called.
    pub(super) fn has_retracts(&self) -> bool {
        !self.ignores_retracts && self.records.iter().any(|record| !record.kind.is_add())
    }

    /// Hands each key's result to `emit`.
    pub(super) fn replay<A: Aggregator>(
        &self,
        mut aggregator: A,
        mut emit: impl FnMut(Option<A::Value>) -> Result<()>,
    ) -> Result<()> {
        let mut row = None;
        for (index, &action) in self.actions.iter().enumerate() {
            row = self.apply(&mut aggregator, action, row, index)?;
            let ends_key = self.records.get(index + 1).is_none_or(|next| next.starts_key);
            if ends_key {
                emit(row.take())?;
                aggregator.start_key();
            }
        }
        Ok(())
    }

    #[inline]
    fn apply<A: Aggregator>(
        &self,
        aggregator: &mut A,
        action: Action,
        row: Option<A::Value>,
        index: usize,
    ) -> Result<Option<A::Value>> {
        let value = aggregator.read(index);
        match action {
            Action::Skip => Ok(row),
            Action::Replace => Ok(value),
            Action::AddLate | Action::RetractLate if aggregator.skips_late_records() => Ok(row),
            // Java's wrapper for `ignore-retract` swaps for every function.
            Action::AddLate if A::SWAPS_LATE_ADDS || self.ignores_retracts => aggregator.add(value, row),
            Action::Add | Action::AddLate => aggregator.add(row, value),
            Action::Retract | Action::RetractLate if self.ignores_retracts => Ok(row),
            Action::Retract | Action::RetractLate => aggregator.retract(row, value),
            Action::ReplaceAndRetract if self.ignores_retracts => Ok(value),
            Action::ReplaceAndRetract => aggregator.retract(aggregator.read(index), value),
        }
    }
}
