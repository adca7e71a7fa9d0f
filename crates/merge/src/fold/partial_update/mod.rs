//! The `partial-update` engine: records fill in a row, and sequence groups order parts of it.

mod planner;

use std::collections::{HashMap, HashSet};

use arrow_array::RecordBatch;
use pagehop_base::{Error, Result};

use self::planner::Planner;
use super::{FoldedColumns, fold_columns, records_by_key};
use crate::Record;
use crate::error::{refusal, within_column};
use crate::functions::{Choice, ColumnFunction};
use crate::options::{MergeOptions, REMOVE_ON_SEQUENCE_GROUP, SequenceGroupOption};
use crate::rules::{ColumnNames, name_set};

#[derive(Debug)]
pub(crate) struct PartialUpdate {
    groups: Vec<SequenceGroup>,
    columns: HashMap<String, Column>,
    on_retract: OnRetract,
}

/// Columns that change together, and only for a record whose ordering fields are not behind the row's.
#[derive(Debug)]
struct SequenceGroup {
    ordering: Vec<String>,
    protected: Vec<String>,
    /// Whether a `-D` that is not behind deletes the whole row.
    removes_row: bool,
}

#[derive(Debug)]
struct Column {
    function: ColumnFunction,
    /// An index into [`PartialUpdate::groups`].
    group: Option<usize>,
}

/// A column's part in a sequence group.
#[derive(Clone, Copy)]
struct Membership {
    /// An index into [`PartialUpdate::groups`].
    group: usize,
    is_ordering_field: bool,
}

/// What a `-U` or a `-D` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum OnRetract {
    Ignore,
    /// It retracts its values from the sequence groups.
    RetractGroups,
    /// A `-D` deletes the row, and a `-U` does nothing.
    RemoveRowOnDelete,
    /// The table's options allow no retraction.
    Fail,
}

impl PartialUpdate {
    pub(crate) fn new(options: &MergeOptions, names: &ColumnNames, ignore_delete: bool) -> Result<Self> {
        let removing_fields = options.fields_that_remove_rows();
        let groups = SequenceGroup::parse_all(options, &name_set(&removing_fields));
        let memberships = memberships(&groups, names)?;
        check_removing_fields(&removing_fields, &memberships)?;

        let mut columns = HashMap::new();
        for &name in &names.in_order {
            let column = if names.is_key(name) {
                Column { function: ColumnFunction::from(Choice::Key), group: None }
            } else if let Some(&membership) = memberships.get(name) {
                Column::in_group(name, membership, options)?
            } else {
                Column::outside_groups(name, options)?
            };
            columns.insert(name.to_owned(), column);
        }

        let on_retract = if ignore_delete {
            OnRetract::Ignore
        } else if !groups.is_empty() {
            OnRetract::RetractGroups
        } else if options.partial_update_removes_on_delete()? {
            OnRetract::RemoveRowOnDelete
        } else {
            OnRetract::Fail
        };
        Ok(Self { groups, columns, on_retract })
    }

    /// The ordering fields that folding `wanted` needs, apart from those among `wanted`.
    pub(crate) fn also_needs(&self, wanted: &[String]) -> Vec<String> {
        let wanted = name_set(wanted);
        let mut needed = Vec::new();
        for group in &self.groups {
            if !group.affects(|name| wanted.contains(name)) {
                continue;
            }
            for name in &group.ordering {
                if !wanted.contains(name.as_str()) {
                    needed.push(name.clone());
                }
            }
        }
        needed
    }

    pub(crate) fn has_sequence_groups(&self) -> bool {
        !self.groups.is_empty()
    }

    pub(crate) fn function(&self, column: &str) -> Option<&ColumnFunction> {
        Some(&self.columns.get(column)?.function)
    }

    pub(super) fn fold(&self, values: &RecordBatch, records: &[Record]) -> Result<FoldedColumns> {
        let mut planner = Planner::new(self, values)?;
        let mut outcomes = Vec::new();
        for of_key in records_by_key(records) {
            outcomes.push(planner.plan_key(of_key)?);
        }
        let columns = fold_columns(values, records, |name| {
            let column = self.columns.get(name)?;
            Some((&column.function, planner.actions(column.group)))
        })?;
        Ok(FoldedColumns { columns, outcomes })
    }
}

impl SequenceGroup {
    fn parse_all(options: &MergeOptions, removing_fields: &HashSet<&str>) -> Vec<Self> {
        let mut groups = Vec::new();
        for SequenceGroupOption { ordering, protected } in options.sequence_groups() {
            let removes_row = ordering.iter().any(|name| removing_fields.contains(name.as_str()));
            groups.push(Self { ordering, protected, removes_row });
        }
        groups
    }

    /// The ordering fields, then the protected ones.
    fn members(&self) -> impl Iterator<Item = &str> {
        self.ordering.iter().chain(&self.protected).map(String::as_str)
    }

    /// Whether the group can change one of the wanted columns. One that removes rows can change any.
    fn affects(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.removes_row || self.members().any(is_wanted)
    }
}

/// Checks `groups`, and gives the part of each column that is in one.
fn memberships<'a>(groups: &'a [SequenceGroup], names: &ColumnNames) -> Result<HashMap<&'a str, Membership>> {
    let mut memberships = HashMap::new();
    for (index, group) in groups.iter().enumerate() {
        if group.ordering.is_empty() {
            return Err(Error::corrupt("a sequence group has no ordering field"));
        }
        for (position, name) in group.members().enumerate() {
            if !names.contains(name) || names.is_key(name) {
                return Err(Error::corrupt(format!("a sequence group names `{name}`, not a value column")));
            }
            let membership = Membership { group: index, is_ordering_field: position < group.ordering.len() };
            let first = memberships.entry(name).or_insert(membership);
            // Java accepts a shared ordering field, but its result then depends on hash order.
            if first.group != index {
                return Err(refusal(format!("column `{name}` is in two sequence groups")));
            }
        }
    }
    Ok(memberships)
}

fn check_removing_fields(names: &[String], memberships: &HashMap<&str, Membership>) -> Result<()> {
    for name in names {
        let orders_a_group = memberships.get(name.as_str()).is_some_and(|member| member.is_ordering_field);
        if !orders_a_group {
            return Err(Error::corrupt(format!(
                "`{REMOVE_ON_SEQUENCE_GROUP}` names `{name}`, which orders no group"
            )));
        }
    }
    Ok(())
}

impl Column {
    fn in_group(name: &str, membership: Membership, options: &MergeOptions) -> Result<Self> {
        let function = if membership.is_ordering_field {
            ColumnFunction::from(Choice::OrderingField)
        } else if let Some(function) = options.aggregate_function(name) {
            ColumnFunction::new(function, &options.of_column(name))?
        } else {
            ColumnFunction::from(Choice::ProtectedField)
        };
        Ok(Self { function, group: Some(membership.group) })
    }

    fn outside_groups(name: &str, options: &MergeOptions) -> Result<Self> {
        match options.aggregate_function(name) {
            None | Some("last_non_null_value") => {
                Ok(Self { function: ColumnFunction::from(Choice::LastNonNull), group: None })
            }
            Some(function) => {
                Err(within_column(Error::corrupt(format!("`{function}` needs a sequence group")), name))
            }
        }
    }
}
