//! The folding engines written the obvious way: one record, and one value, at a time.

use pagehop_merge::{Record, RowKind};

pub(crate) const COLUMNS: [&str; 7] = ["free", "s", "a", "b", "t", "u", "c"];
pub(crate) const GROUP_OPTIONS: &str = "fields.s.sequence-group=a,b fields.t,u.sequence-group=c";

/// A sequence group, as indices into [`COLUMNS`].
struct Group {
    ordering: &'static [usize],
    protected: &'static [usize],
    /// Whether this is the group that removes the row, in a table where a delete does.
    may_remove_row: bool,
}

/// What [`GROUP_OPTIONS`] says.
const GROUPS: [Group; 2] = [
    Group { ordering: &[1], protected: &[2, 3], may_remove_row: false },
    Group { ordering: &[4, 5], protected: &[6], may_remove_row: true },
];

impl Group {
    fn ordering_of(&self, row: &Row) -> Vec<Option<i64>> {
        self.ordering.iter().map(|&column| row[column]).collect()
    }
}

pub(crate) type Row = [Option<i64>; COLUMNS.len()];

/// What the records of one key fold into.
pub(crate) struct KeyResult {
    pub(crate) row: Row,
    pub(crate) kind: RowKind,
    pub(crate) sequence_number: i64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Function {
    pub(crate) name: &'static str,
    pub(crate) ignores_retracts: bool,
    pub(crate) has_first: bool,
}

impl Function {
    fn add(&mut self, old: Option<i64>, new: Option<i64>) -> Option<i64> {
        match (self.name, old, new) {
            ("last_value", ..) => new,
            ("first_value", ..) | ("first_non_null_value", _, Some(_)) if !self.has_first => {
                self.has_first = true;
                new
            }
            ("first_value" | "first_non_null_value", ..) => old,
            ("sum", Some(old), Some(new)) => Some(old + new),
            ("product", Some(old), Some(new)) => Some(old * new),
            ("min", Some(old), Some(new)) => Some(old.min(new)),
            ("max", Some(old), Some(new)) => Some(old.max(new)),
            _ => new.or(old),
        }
    }

    fn retract(&self, old: Option<i64>, retracted: Option<i64>) -> Option<i64> {
        match (self.name, retracted) {
            _ if self.ignores_retracts => old,
            ("last_value", _) | ("last_non_null_value", Some(_)) => None,
            ("sum", Some(retracted)) => Some(old.unwrap_or(0) - retracted),
            ("product", Some(retracted)) => old.map(|old| old / retracted),
            _ => old,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Model {
    pub(crate) functions: [Option<Function>; COLUMNS.len()],
    pub(crate) has_groups: bool,
    pub(crate) ignores_deletes: bool,
    pub(crate) delete_removes_row: bool,
}

/// A row of a `partial-update` table, while its records are applied.
#[derive(Default)]
struct PartialRow {
    values: Row,
    is_deleted: bool,
}

impl Model {
    /// The `aggregation` engine.
    pub(crate) fn aggregate(mut self, history: &[(Record, Row)]) -> KeyResult {
        let mut result = KeyResult { row: Row::default(), kind: RowKind::Insert, sequence_number: 0 };
        for &(record, new) in history {
            result.sequence_number = record.sequence_number;
            if self.delete_removes_row && record.kind == RowKind::Delete {
                result.row = new;
                result.kind = RowKind::Delete;
                continue;
            }
            result.kind = RowKind::Insert;
            for (column, function) in self.functions.iter_mut().flatten().enumerate() {
                let old = result.row[column];
                result.row[column] = if record.kind.is_add() {
                    function.add(old, new[column])
                } else {
                    function.retract(old, new[column])
                };
            }
        }
        result
    }

    /// The `partial-update` engine.
    pub(crate) fn update(mut self, history: &[(Record, Row)]) -> KeyResult {
        let mut row = PartialRow::default();
        let mut was_added = false;
        let mut sequence_number = 0;
        for &(record, new) in history {
            let is_add = record.kind.is_add();
            if !is_add && record.starts_key {
                row.values = new;
            }
            if !is_add && self.ignores_deletes {
                continue;
            }
            sequence_number = record.sequence_number;
            was_added |= is_add;
            if self.has_groups {
                self.update_with_groups(&mut row, record.kind, new);
            } else {
                self.update_without_groups(&mut row, record.kind, new);
            }
        }
        let kind = if row.is_deleted || !was_added { RowKind::Delete } else { RowKind::Insert };
        KeyResult { row: row.values, kind, sequence_number }
    }

    fn update_without_groups(&self, row: &mut PartialRow, kind: RowKind, new: Row) {
        if kind.is_add() {
            for (value, new) in row.values.iter_mut().zip(new) {
                *value = new.or(*value);
            }
            row.is_deleted = false;
        } else if self.delete_removes_row && kind == RowKind::Delete {
            *row = PartialRow { values: new, is_deleted: true };
        }
    }

    fn update_with_groups(&mut self, row: &mut PartialRow, kind: RowKind, new: Row) {
        // Only the first column is in no group.
        if kind.is_add() {
            row.values[0] = new[0].or(row.values[0]);
        }
        for group in &GROUPS {
            let ordering = group.ordering_of(&new);
            if ordering.iter().all(Option::is_none) {
                continue;
            }
            let is_current = ordering >= group.ordering_of(&row.values);
            if is_current && group.may_remove_row {
                if self.delete_removes_row && kind == RowKind::Delete {
                    *row = PartialRow { values: new, is_deleted: true };
                    return;
                }
                if kind.is_add() {
                    row.is_deleted = false;
                }
            }
            if is_current {
                for &column in group.ordering {
                    row.values[column] = new[column];
                }
            }
            for &column in group.protected {
                let old = row.values[column];
                row.values[column] = match &mut self.functions[column] {
                    Some(function) if !kind.is_add() => function.retract(old, new[column]),
                    Some(function) if is_current => function.add(old, new[column]),
                    Some(function) => function.add(new[column], old),
                    None if !is_current => old,
                    None if kind.is_add() => new[column],
                    None => None,
                };
            }
        }
    }
}
