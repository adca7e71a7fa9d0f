//! A table's merge options, parsed and checked against its columns.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use pagehop_base::{Error, Result};

use crate::error::SavedError;
use crate::fold::{self, Aggregation, PartialUpdate};
use crate::functions::ColumnFunction;
use crate::options::{EngineName, MergeOptions, is_merge_option};
use crate::{Folded, Record};

/// A table's merge options, parsed and checked once.
#[derive(Clone, Debug)]
pub struct Rules {
    pub(crate) engine: Engine,
    pub(crate) ignore_delete: bool,
    pub(crate) sequence_descends: bool,
    sequence_fields: Vec<String>,
    is_lookup: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Engine {
    Deduplicate,
    FirstRow,
    /// Old releases accept options that make no sense today. A table with such can be read until it needs a fold.
    PartialUpdate(Result<Arc<PartialUpdate>, SavedError>),
    Aggregation(Arc<Aggregation>),
}

/// The names of a table's columns, in order and as sets, so that a wide table is checked in linear time.
pub(crate) struct ColumnNames<'a> {
    pub(crate) in_order: Vec<&'a str>,
    all: HashSet<&'a str>,
    keys: HashSet<&'a str>,
}

impl<'a> ColumnNames<'a> {
    fn new(columns: &'a Schema, primary_keys: &'a [String]) -> Self {
        let in_order: Vec<_> = columns.fields().iter().map(|field| field.name().as_str()).collect();
        Self { all: in_order.iter().copied().collect(), keys: name_set(primary_keys), in_order }
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.all.contains(name)
    }

    pub(crate) fn is_key(&self, name: &str) -> bool {
        self.keys.contains(name)
    }
}

pub(crate) fn name_set(names: &[String]) -> HashSet<&str> {
    names.iter().map(String::as_str).collect()
}

impl Rules {
    /// Reads the rules of a table with these `columns`. `primary_keys` includes partition columns.
    ///
    /// An unknown engine is refused here. An unknown aggregate function is refused only by a
    /// [`fold`](Self::fold) of its column, so that the rest of the table stays readable.
    pub fn new(
        options: &BTreeMap<String, String>,
        columns: &Schema,
        primary_keys: &[String],
    ) -> Result<Self> {
        let options = MergeOptions::new(options);
        let columns = ColumnNames::new(columns, primary_keys);
        let ignore_delete = options.ignore_delete()?;

        let sequence_fields = options.sequence_fields();
        for name in &sequence_fields {
            if !columns.contains(name) {
                return Err(Error::corrupt(format!(
                    "`sequence.field` names `{name}`, which is not a column"
                )));
            }
        }
        let sequence_descends = options.sequence_descends()?;

        let engine = match options.engine()? {
            EngineName::Deduplicate => Engine::Deduplicate,
            EngineName::FirstRow => Engine::FirstRow,
            EngineName::PartialUpdate => match PartialUpdate::new(&options, &columns, ignore_delete) {
                Ok(engine) => Engine::PartialUpdate(Ok(Arc::new(engine))),
                Err(error) => Engine::PartialUpdate(Err(SavedError::new(&error))),
            },
            EngineName::Aggregation => {
                Engine::Aggregation(Arc::new(Aggregation::new(&options, &columns, &sequence_fields)?))
            }
        };

        let is_lookup = options.needs_lookup()? && !matches!(engine, Engine::FirstRow);
        Ok(Self { engine, ignore_delete, sequence_descends, sequence_fields, is_lookup })
    }

    /// Whether the option `name` bears on how records fold. One of a column does only if `counts` that column.
    pub fn is_option(name: &str, counts: impl Fn(&str) -> bool) -> bool {
        is_merge_option(name, counts)
    }

    /// The columns that order a key's records ahead of their sequence numbers.
    pub fn sequence_fields(&self) -> &[String] {
        &self.sequence_fields
    }

    /// Whether the engine is `first-row`.
    pub fn is_first_row(&self) -> bool {
        matches!(self.engine, Engine::FirstRow)
    }

    /// Whether a record above level 0 already contains all higher levels, which then take no part.
    pub fn is_lookup(&self) -> bool {
        self.is_lookup
    }

    /// Whether one record of each key wins whole. The [`Merger`](crate::Merger) then emits only that one.
    pub fn picks_whole_records(&self) -> bool {
        matches!(self.engine, Engine::Deduplicate | Engine::FirstRow)
    }

    /// Whether the record with the highest sequence number is its key's result, whatever the others are.
    pub fn highest_number_wins(&self) -> bool {
        self.level_0_wins() && !self.is_lookup
    }

    /// Whether the result of a lookup is the newest record at level 0, whatever the higher levels hold.
    pub fn level_0_wins(&self) -> bool {
        matches!(self.engine, Engine::Deduplicate) && self.sequence_fields.is_empty() && !self.ignore_delete
    }

    /// Whether folding some adjacent additions of a key first, and the rest with their result, gives the same row.
    ///
    /// It may not if values decide the order, or if a function rounds or leaves elements out.
    pub fn folds_adjacent_records_alike(&self) -> bool {
        let is_associative = match &self.engine {
            Engine::PartialUpdate(Ok(engine)) => !engine.has_sequence_groups(),
            Engine::Aggregation(engine) => engine.functions().all(ColumnFunction::is_associative),
            _ => true,
        };
        is_associative && self.sequence_fields.is_empty()
    }

    /// Whether `column` is folded by `sum` or `product`.
    pub(crate) fn is_arithmetic(&self, column: &str) -> bool {
        let function = match &self.engine {
            Engine::PartialUpdate(Ok(engine)) => engine.function(column),
            Engine::Aggregation(engine) => engine.function(column),
            _ => None,
        };
        function.is_some_and(ColumnFunction::is_arithmetic)
    }

    /// The further columns that folding `wanted` needs: the ordering fields of sequence groups.
    pub fn also_needs(&self, wanted: &[String]) -> Vec<String> {
        match &self.engine {
            Engine::PartialUpdate(Ok(engine)) => engine.also_needs(wanted),
            _ => Vec::new(),
        }
    }

    /// Gives one row for each key of `records`, with the kind and sequence number that a compaction
    /// would write. A scan drops the rows whose kind is not an add.
    ///
    /// `values` has one row for each record. Its columns are table columns, found by name, and
    /// include those of [`also_needs`](Self::also_needs). The result has the same columns, all nullable.
    pub fn fold(&self, values: &RecordBatch, records: &[Record]) -> Result<Folded> {
        fold::fold(&self.engine, values, records)
    }
}
