//! The folding engines, one row and one boxed value at a time.

use pagehop_merge::{Record, RowKind};

pub(crate) const COLUMNS: [&str; 7] = ["free", "s", "a", "b", "t", "u", "c"];
pub(crate) const GROUP_OPTIONS: &str = "fields.s.sequence-group=a,b fields.t,u.sequence-group=c";
/// The ordering and the protected columns of each group.
const GROUPS: [(&[usize], &[usize]); 2] = [(&[1], &[2, 3]), (&[4, 5], &[6])];

pub(crate) type Row = [Option<i64>; COLUMNS.len()];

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

    fn retract(&self, old: Option<i64>, gone: Option<i64>) -> Option<i64> {
        match (self.name, gone) {
            _ if self.ignores_retracts => old,
            ("last_value", _) | ("last_non_null_value", Some(_)) => None,
            ("sum", Some(gone)) => Some(old.unwrap_or(0) - gone),
            ("product", Some(gone)) => old.map(|old| old / gone),
            _ => old,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Model {
    pub(crate) functions: [Option<Function>; COLUMNS.len()],
    pub(crate) has_groups: bool,
    pub(crate) ignores_deletes: bool,
    /// With groups, it is the second that removes the row.
    pub(crate) delete_removes_row: bool,
}

impl Model {
    pub(crate) fn aggregate(mut self, history: &[(Record, Row)]) -> (Row, RowKind, i64) {
        let mut result = (Row::default(), RowKind::Insert, 0);
        for &(record, new) in history {
            let mut row = result.0;
            if self.delete_removes_row && record.kind == RowKind::Delete {
                result = (new, RowKind::Delete, record.sequence_number);
                continue;
            }
            for (at, function) in self.functions.iter_mut().flatten().enumerate() {
                row[at] = match record.kind.is_add() {
                    true => function.add(row[at], new[at]),
                    false => function.retract(row[at], new[at]),
                };
            }
            result = (row, RowKind::Insert, record.sequence_number);
        }
        result
    }

    pub(crate) fn update(mut self, history: &[(Record, Row)]) -> (Row, RowKind, i64) {
        let (mut row, mut deleted, mut added, mut number) = (Row::default(), false, false, 0);
        for &(record, new) in history {
            let is_add = record.kind.is_add();
            if !is_add && record.starts_key {
                row = new;
            }
            if !is_add && self.ignores_deletes {
                continue;
            }
            (number, added) = (record.sequence_number, added || is_add);
            let removes = self.delete_removes_row && record.kind == RowKind::Delete;
            if is_add {
                let ungrouped = if self.has_groups { 1 } else { COLUMNS.len() };
                (0..ungrouped).for_each(|at| row[at] = new[at].or(row[at]));
                deleted &= self.has_groups;
            } else if removes && !self.has_groups {
                (row, deleted) = (new, true);
            }
            for (group, (ordering, protected)) in GROUPS.into_iter().enumerate() {
                let tuple = |row: Row| ordering.iter().map(move |&at| row[at]);
                if !self.has_groups || tuple(new).all(|value| value.is_none()) {
                    continue;
                }
                let is_current = tuple(new).ge(tuple(row));
                if is_current && group == 1 && removes {
                    (row, deleted) = (new, true);
                    break;
                }
                if is_current {
                    ordering.iter().for_each(|&at| row[at] = new[at]);
                    deleted &= !(is_add && group == 1);
                }
                for &at in protected {
                    row[at] = match (&mut self.functions[at], is_add, is_current) {
                        (Some(function), true, true) => function.add(row[at], new[at]),
                        (Some(function), true, false) => function.add(new[at], row[at]),
                        (Some(function), false, _) => function.retract(row[at], new[at]),
                        (None, _, true) => new[at].filter(|_| is_add),
                        (None, _, false) => row[at],
                    };
                }
            }
        }
        (row, if deleted || !added { RowKind::Delete } else { RowKind::Insert }, number)
    }
}
