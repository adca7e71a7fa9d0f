//! Decides what each record does to each sequence group, and to the columns outside them.

use arrow_array::{ArrayRef, RecordBatch};
use arrow_row::Rows;

use super::{OnRetract, PartialUpdate, SequenceGroup};
use crate::fold::Outcome;
use crate::functions::Action;
use crate::order::{check_ordered, tuples};
use crate::{Error, Record, Result, RowKind};

pub(super) struct Planner {
    on_retract: OnRetract,
    /// The actions for the columns outside any group.
    ungrouped: Vec<Action>,
    /// The groups that matter to the columns being folded.
    groups: Vec<GroupPlan>,
}

struct GroupPlan {
    /// An index into [`PartialUpdate::groups`].
    number: usize,
    removes_row: bool,
    ordering_columns: Vec<ArrayRef>,
    ordering: Rows,
    /// The record whose ordering fields the row holds.
    holder: Option<usize>,
    actions: Vec<Action>,
}

/// How a record's ordering fields compare with the row's.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    AllNull,
    Current,
    Late,
}

impl Planner {
    pub(super) fn new(engine: &PartialUpdate, values: &RecordBatch) -> Result<Self> {
        let groups = engine.groups.iter().enumerate();
        let groups = groups
            .filter(|(_, group)| group.matters_to(|name| values.column_by_name(name).is_some()))
            .map(|(number, group)| GroupPlan::new(number, group, values))
            .collect::<Result<_>>()?;
        Ok(Self { on_retract: engine.on_retract, ungrouped: Vec::with_capacity(values.num_rows()), groups })
    }

    /// One action for each record planned, for the columns of `group`.
    pub(super) fn actions(&self, group: Option<usize>) -> Option<&[Action]> {
        match group {
            None => Some(&self.ungrouped),
            Some(number) => Some(&self.groups.iter().find(|group| group.number == number)?.actions),
        }
    }

    /// Plans the records of the next key.
    pub(super) fn plan_key(&mut self, records: &[Record]) -> Result<Outcome> {
        self.groups.iter_mut().for_each(|group| group.holder = None);
        if let [only @ Record { is_result: true, .. }] = records {
            self.replace_row();
            return Ok((only.kind, only.sequence_number));
        }
        // Java leaves the number at 0 when it ignores every record.
        let (mut deleted, mut added, mut sequence_number) = (false, false, 0);
        for record in records {
            if record.kind.is_add() {
                deleted &= !self.add();
                added = true;
            } else {
                deleted |= self.retract(record)?;
            }
            if record.kind.is_add() || self.on_retract != OnRetract::Ignore {
                sequence_number = record.sequence_number;
            }
        }
        Ok((if added && !deleted { RowKind::Insert } else { RowKind::Delete }, sequence_number))
    }

    /// Returns whether the add brings a deleted row back. A row deleted through a group returns only
    /// with an add that is current for such a group.
    fn add(&mut self) -> bool {
        let index = self.ungrouped.len();
        let mut revives = self.on_retract != OnRetract::RetractGroups;
        self.ungrouped.push(Action::Add);
        for group in &mut self.groups {
            revives |=
                group.plan(index, Action::Add, Action::AddLate) == Standing::Current && group.removes_row;
        }
        revives
    }

    /// Returns whether the retraction deletes the row.
    fn retract(&mut self, record: &Record) -> Result<bool> {
        let index = self.ungrouped.len();
        let removes_row = match self.on_retract {
            OnRetract::Ignore => false,
            OnRetract::RemoveRowOnDelete => true,
            OnRetract::RetractGroups => self
                .groups
                .iter()
                .any(|group| group.removes_row && group.standing(index) == Standing::Current),
            OnRetract::Fail => {
                return Err(Error::unsupported(
                    "a `partial-update` table holds a retraction, but has no sequence group and neither \
                     `ignore-delete` nor `partial-update.remove-record-on-delete`",
                ));
            }
        };
        let deletes = removes_row && record.kind == RowKind::Delete;
        let retracts_groups = self.on_retract == OnRetract::RetractGroups && !deletes;

        // A key's first record fills the row whatever its kind, even one that is then ignored.
        if deletes || record.starts_key {
            self.replace_row();
            for group in &mut self.groups {
                if retracts_groups && group.standing(index) == Standing::Current {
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
        Ok(deletes)
    }

    fn replace_row(&mut self) {
        for group in &mut self.groups {
            group.holder = Some(self.ungrouped.len());
            group.actions.push(Action::Replace);
        }
        self.ungrouped.push(Action::Replace);
    }
}

impl GroupPlan {
    fn new(number: usize, group: &SequenceGroup, values: &RecordBatch) -> Result<Self> {
        let find = |name: &String| {
            let missing = || Error::corrupt(format!("the values to fold lack the ordering field `{name}`"));
            let column = values.column_by_name(name).ok_or_else(missing)?;
            check_ordered(column.data_type()).map_err(|error| error.in_column(name))?;
            Ok(column.clone())
        };
        let ordering_columns = group.ordering.iter().map(find).collect::<Result<Vec<_>>>()?;
        Ok(Self {
            number,
            removes_row: group.removes_row,
            ordering: tuples(&ordering_columns)?,
            ordering_columns,
            holder: None,
            actions: Vec::with_capacity(values.num_rows()),
        })
    }

    fn standing(&self, index: usize) -> Standing {
        if self.ordering_columns.iter().all(|column| column.is_null(index)) {
            Standing::AllNull
        } else if self.holder.is_none_or(|holder| self.ordering.row(index) >= self.ordering.row(holder)) {
            Standing::Current
        } else {
            Standing::Late
        }
    }

    fn plan(&mut self, index: usize, if_current: Action, if_late: Action) -> Standing {
        let standing = self.standing(index);
        self.actions.push(match standing {
            Standing::AllNull => Action::Skip,
            Standing::Current => if_current,
            Standing::Late => if_late,
        });
        if standing == Standing::Current {
            self.holder = Some(index);
        }
        standing
    }
}
