//! Decides what each record does to each sequence group, and to the columns outside them.
//!
//! Records are planned in order, and each adds one [`Action`] to every list. So the length of a list is the index of
//! the record being planned.

use std::collections::HashMap;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_row::Rows;
use pagehop_base::{Error, Result};

use super::{OnRetract, PartialUpdate, SequenceGroup};
use crate::error::{refusal, within_column};
use crate::fold::Outcome;
use crate::functions::Action;
use crate::order::{check_ordered, encode_tuples};
use crate::{Record, RowKind};

pub(super) struct Planner {
    on_retract: OnRetract,
    /// The actions for the columns outside any group.
    ungrouped: Vec<Action>,
    /// The groups that affect the columns being folded, by rising number.
    groups: Vec<GroupPlan>,
}

struct GroupPlan {
    /// An index into [`PartialUpdate::groups`].
    number: usize,
    removes_row: bool,
    ordering_columns: Vec<ArrayRef>,
    /// Each record's ordering fields, as bytes that compare as they do.
    ordering: Rows,
    /// The record whose ordering fields the row has so far.
    latest: Option<usize>,
    actions: Vec<Action>,
}

/// How a record's ordering fields compare with the row's.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Recency {
    /// They are all null, so the record says nothing of this group.
    AllNull,
    /// They are equal to the row's, or ahead.
    Current,
    /// They are behind the row's.
    Late,
}

impl Planner {
    pub(super) fn new(engine: &PartialUpdate, values: &RecordBatch) -> Result<Self> {
        let mut columns = HashMap::new();
        for (field, column) in values.schema_ref().fields().iter().zip(values.columns()) {
            columns.insert(field.name().as_str(), column);
        }
        let mut groups = Vec::new();
        for (number, group) in engine.groups.iter().enumerate() {
            if group.affects(|name| columns.contains_key(name)) {
                groups.push(GroupPlan::new(number, group, &columns)?);
            }
        }
        Ok(Self { on_retract: engine.on_retract, ungrouped: Vec::with_capacity(values.num_rows()), groups })
    }

    /// One action for each record planned, for a column of the values that is in `group`.
    pub(super) fn actions(&self, group: Option<usize>) -> &[Action] {
        let Some(number) = group else {
            return &self.ungrouped;
        };
        let found = self.groups.binary_search_by_key(&number, |group| group.number);
        &self.groups[found.expect("the group of every column being folded is planned")].actions
    }

    /// Plans the records of the next key.
    pub(super) fn plan_key(&mut self, records: &[Record]) -> Result<Outcome> {
        for group in &mut self.groups {
            group.latest = None;
        }
        if let [only] = records
            && only.is_result
        {
            self.replace_row();
            return Ok(Outcome::of(only));
        }

        let mut was_added = false;
        let mut is_deleted = false;
        // Java leaves the number at 0 when it ignores every record.
        let mut sequence_number = 0;
        for record in records {
            if record.kind.is_add() {
                let revives_row = self.plan_add();
                is_deleted &= !revives_row;
                was_added = true;
            } else {
                let deletes_row = self.plan_retraction(record)?;
                is_deleted |= deletes_row;
            }
            if record.kind.is_add() || self.on_retract != OnRetract::Ignore {
                sequence_number = record.sequence_number;
            }
        }
        let kind = if was_added && !is_deleted { RowKind::Insert } else { RowKind::Delete };
        Ok(Outcome { kind, sequence_number })
    }

    /// Returns whether the add brings a deleted row back. A row deleted through a group returns only
    /// with an add that is current for such a group.
    fn plan_add(&mut self) -> bool {
        let index = self.ungrouped.len();
        let mut revives_row = self.on_retract != OnRetract::RetractGroups;
        self.ungrouped.push(Action::Add);
        for group in &mut self.groups {
            let recency = group.plan(index, Action::Add, Action::AddLate);
            revives_row |= recency == Recency::Current && group.removes_row;
        }
        revives_row
    }

    /// Returns whether the retraction deletes the row.
    fn plan_retraction(&mut self, record: &Record) -> Result<bool> {
        let index = self.ungrouped.len();
        let deletes_row = self.delete_removes_row(index)? && record.kind == RowKind::Delete;
        let retracts_groups = self.on_retract == OnRetract::RetractGroups && !deletes_row;

        // A key's first record fills the row whatever its kind, even one that is then ignored.
        if deletes_row || record.starts_key {
            self.replace_row();
            for group in &mut self.groups {
                if retracts_groups && group.recency(index) == Recency::Current {
                    group.actions[index] = Action::ReplaceAndRetract;
                }
            }
        } else {
            self.ungrouped.push(Action::Skip);
            for group in &mut self.groups {
                if retracts_groups {
                    group.plan(index, Action::Retract, Action::RetractLate);
                } else {
                    group.actions.push(Action::Skip);
                }
            }
        }
        Ok(deletes_row)
    }

    /// Whether the retraction at `index` removes the whole row, provided that it is a `-D`.
    fn delete_removes_row(&self, index: usize) -> Result<bool> {
        match self.on_retract {
            OnRetract::Ignore => Ok(false),
            OnRetract::RemoveRowOnDelete => Ok(true),
            OnRetract::RetractGroups => Ok(self
                .groups
                .iter()
                .any(|group| group.removes_row && group.recency(index) == Recency::Current)),
            OnRetract::Fail => Err(refusal(
                "a `partial-update` table holds a retraction, but has no sequence group and neither \
                 `ignore-delete` nor `partial-update.remove-record-on-delete`",
            )),
        }
    }

    fn replace_row(&mut self) {
        let index = self.ungrouped.len();
        for group in &mut self.groups {
            group.latest = Some(index);
            group.actions.push(Action::Replace);
        }
        self.ungrouped.push(Action::Replace);
    }
}

impl GroupPlan {
    fn new(number: usize, group: &SequenceGroup, columns: &HashMap<&str, &ArrayRef>) -> Result<Self> {
        let mut ordering_columns = Vec::new();
        for name in &group.ordering {
            let Some(&column) = columns.get(name.as_str()) else {
                return Err(Error::corrupt(format!("the values to fold lack the ordering field `{name}`")));
            };
            check_ordered(column.data_type()).map_err(|error| within_column(error, name))?;
            ordering_columns.push(column.clone());
        }
        let ordering = encode_tuples(&ordering_columns)?;
        let actions = Vec::with_capacity(ordering.num_rows());
        Ok(Self { number, removes_row: group.removes_row, ordering_columns, ordering, latest: None, actions })
    }

    fn recency(&self, index: usize) -> Recency {
        if self.ordering_columns.iter().all(|column| column.is_null(index)) {
            Recency::AllNull
        } else if self.latest.is_none_or(|latest| self.ordering.row(index) >= self.ordering.row(latest)) {
            Recency::Current
        } else {
            Recency::Late
        }
    }

    /// Adds the action of the record at `index`, which depends on its recency, and returns that recency.
    fn plan(&mut self, index: usize, if_current: Action, if_late: Action) -> Recency {
        debug_assert_eq!(self.actions.len(), index, "every record adds one action");
        let recency = self.recency(index);
        self.actions.push(match recency {
            Recency::AllNull => Action::Skip,
            Recency::Current => if_current,
            Recency::Late => if_late,
        });
        if recency == Recency::Current {
            self.latest = Some(index);
        }
        recency
    }
}
