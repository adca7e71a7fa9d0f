//! The `partial-update` engine: records fill in a row, and sequence groups order parts of it.

mod planner;

use std::collections::HashMap;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::Schema;

use self::planner::Planner;
use super::{Outcome, fold_columns, keys};
use crate::functions::{Choice, ColumnFunction};
use crate::options::{Options, split_names};
use crate::{Error, Record, Result};

const REMOVE_ON_GROUP: &str = "partial-update.remove-record-on-sequence-group";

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum OnRetract {
    Ignore,
    RetractGroups,
    RemoveRowOnDelete,
    Fail,
}

impl PartialUpdate {
    pub(crate) fn new(
        options: &Options,
        schema: &Schema,
        primary_keys: &[String],
        ignore_delete: bool,
    ) -> Result<Self> {
        let groups = SequenceGroup::parse_all(options, schema, primary_keys)?;
        let mut columns = HashMap::new();
        for name in schema.fields().iter().map(|field| field.name()) {
            let column = if primary_keys.contains(name) {
                Column { function: Choice::Key.into(), group: None }
            } else {
                Column::new(name, options, &groups)?
            };
            columns.insert(name.clone(), column);
        }
        let on_retract = if ignore_delete {
            OnRetract::Ignore
        } else if !groups.is_empty() {
            OnRetract::RetractGroups
        } else if options.flag("partial-update.remove-record-on-delete")? {
            OnRetract::RemoveRowOnDelete
        } else {
            OnRetract::Fail
        };
        Ok(Self { groups, columns, on_retract })
    }

    pub(crate) fn also_needs(&self, wanted: &[String]) -> Vec<String> {
        let is_wanted = |name: &String| wanted.contains(name);
        let groups = self.groups.iter().filter(|group| group.matters_to(is_wanted));
        groups.flat_map(|group| &group.ordering).filter(|name| !is_wanted(name)).cloned().collect()
    }

    pub(super) fn fold(
        &self,
        values: &RecordBatch,
        records: &[Record],
    ) -> Result<(Vec<ArrayRef>, Vec<Outcome>)> {
        let mut planner = Planner::new(self, values)?;
        let outcomes = keys(records).map(|key| planner.plan_key(key)).collect::<Result<_>>()?;
        let columns = fold_columns(values, records, |name| {
            let column = self.columns.get(name)?;
            Some((&column.function, planner.actions(column.group)?))
        })?;
        Ok((columns, outcomes))
    }
}

impl SequenceGroup {
    fn parse_all(options: &Options, schema: &Schema, primary_keys: &[String]) -> Result<Vec<Self>> {
        let removing = options.names(REMOVE_ON_GROUP);
        let mut groups: Vec<Self> = Vec::new();
        for (ordering, protected) in options.for_any_columns("sequence-group") {
            let ordering = split_names(ordering);
            if ordering.is_empty() {
                return Err(Error::corrupt("a sequence group has no ordering field"));
            }
            let removes_row = ordering.iter().any(|name| removing.contains(name));
            let group = Self { ordering, protected: split_names(protected), removes_row };
            for name in group.members() {
                if schema.column_with_name(name).is_none() || primary_keys.contains(name) {
                    return Err(Error::corrupt(format!(
                        "a sequence group names `{name}`, not a value column"
                    )));
                }
                // Java accepts a shared ordering field, but its result then depends on hash order.
                if groups.iter().any(|earlier| earlier.contains(name)) {
                    return Err(Error::unsupported(format!("column `{name}` is in two sequence groups")));
                }
            }
            groups.push(group);
        }
        match removing.iter().find(|name| !groups.iter().any(|group| group.ordering.contains(name))) {
            Some(name) => {
                Err(Error::corrupt(format!("`{REMOVE_ON_GROUP}` names `{name}`, which orders no group")))
            }
            None => Ok(groups),
        }
    }

    fn members(&self) -> impl Iterator<Item = &String> {
        self.ordering.iter().chain(&self.protected)
    }

    fn contains(&self, name: &str) -> bool {
        self.members().any(|member| member == name)
    }

    /// Whether the group has a say in the columns that are wanted.
    fn matters_to(&self, is_wanted: impl Fn(&String) -> bool) -> bool {
        self.removes_row || self.members().any(is_wanted)
    }
}

impl Column {
    fn new(name: &String, options: &Options, groups: &[SequenceGroup]) -> Result<Self> {
        let group = groups.iter().position(|group| group.contains(name));
        let function = match (group, ColumnFunction::configured_name(options, name)) {
            (Some(group), _) if groups[group].ordering.contains(name) => Choice::OrderingField.into(),
            (Some(_), Some(function)) => ColumnFunction::new(function, options, name)?,
            (Some(_), None) => Choice::ProtectedField.into(),
            (None, None | Some("last_non_null_value")) => Choice::LastNonNull.into(),
            (None, Some(function)) => {
                return Err(Error::corrupt(format!("`{function}` needs a sequence group")).in_column(name));
            }
        };
        Ok(Self { function, group })
    }
}
