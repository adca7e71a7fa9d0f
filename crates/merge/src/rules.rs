//! A table's merge options.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use crate::fold::{self, Aggregation, PartialUpdate};
use crate::options::Options;
use crate::{Error, Folded, Record, Result};

/// The option and its older spellings, of which the first that is set counts.
const IGNORE_DELETE: [&str; 4] =
    ["ignore-delete", "first-row.ignore-delete", "deduplicate.ignore-delete", "partial-update.ignore-delete"];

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
    PartialUpdate(Result<Arc<PartialUpdate>>),
    Aggregation(Arc<Aggregation>),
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
        let options = Options::new(options);
        let ignore_delete = IGNORE_DELETE.into_iter().find(|key| options.text(key).is_some());
        let ignore_delete = ignore_delete.map_or(Ok(false), |key| options.flag(key))?;

        let sequence_fields = options.names("sequence.field");
        if let Some(name) = sequence_fields.iter().find(|name| columns.column_with_name(name).is_none()) {
            return Err(Error::corrupt(format!("`sequence.field` names `{name}`, which is not a column")));
        }
        let sequence_descends =
            options.choice("sequence.field.sort-order", &[("ascending", false), ("descending", true)])?;

        let engine = match options.text("merge-engine").map(str::to_ascii_lowercase).as_deref() {
            None | Some("deduplicate") => Engine::Deduplicate,
            Some("first-row") => Engine::FirstRow,
            Some("partial-update") => Engine::PartialUpdate(
                PartialUpdate::new(&options, columns, primary_keys, ignore_delete).map(Arc::new),
            ),
            Some("aggregation") => Engine::Aggregation(
                Aggregation::new(&options, columns, primary_keys, &sequence_fields)?.into(),
            ),
            Some(other) => {
                return Err(Error::unsupported(format!("the merge engine `{other}` is not supported")));
            }
        };

        let looks_up =
            options.text("changelog-producer").is_some_and(|name| name.eq_ignore_ascii_case("lookup"))
                || options.flag("force-lookup")?
                || options.flag("deletion-vectors.enabled")?;
        let is_lookup = looks_up && !matches!(engine, Engine::FirstRow);
        Ok(Self { engine, ignore_delete, sequence_descends, sequence_fields, is_lookup })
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
