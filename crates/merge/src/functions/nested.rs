//! `nested_update` and `nested_partial_update`: a list of rows that is kept like a small table.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StructArray};
use arrow_row::{Row, Rows};

use super::elements::{Collections, Elements, Keyed, gather, nested_field};
use super::history::{Aggregator, History};
use super::wrong_type;
use crate::options::Options;
use crate::order::tuples;
use crate::{Error, Result};

#[derive(Debug)]
pub(super) struct NestedOptions {
    key: Vec<String>,
    on_null_key: OnNullKey,
    sequence_fields: Vec<String>,
    count_limit: usize,
}

#[derive(Clone, Copy, Debug)]
enum OnNullKey {
    Merge,
    Ignore,
    Fail,
}

impl NestedOptions {
    pub(super) fn new(column: &Options) -> Result<Self> {
        let strategies =
            [("merge", OnNullKey::Merge), ("ignore", OnNullKey::Ignore), ("error", OnNullKey::Fail)];
        Ok(Self {
            key: column.names("nested-key"),
            on_null_key: column.choice("nested-key-null-strategy", &strategies)?,
            sequence_fields: column.names("nested-sequence-field"),
            count_limit: column.limit("count-limit")?,
        })
    }
}

/// `nested_update`: a new row is appended, or replaces the one with its key.
pub(super) fn fold_whole_rows(
    column: &ArrayRef,
    history: &History,
    options: &NestedOptions,
) -> Result<ArrayRef> {
    let table = &NestedTable::new(column, options)?;
    let sequence = nested_fields(&table.rows, &options.sequence_fields)?;
    let sequence = (!sequence.is_empty()).then(|| tuples(&sequence)).transpose()?;
    table.lists.fold(history, RowUpdater { table, sequence, count_limit: options.count_limit })
}

/// `nested_partial_update`: a new row's non-null fields overwrite those of the one with its key.
pub(super) fn fold_fields(column: &ArrayRef, history: &History, options: &NestedOptions) -> Result<ArrayRef> {
    if options.key.is_empty() {
        return Err(Error::corrupt("it needs the option `nested-key`"));
    }
    let table = NestedTable::new(column, options)?;
    table.lists.fold_with(history, FieldUpdater(&table), |patched| {
        let fields = table.rows.columns().iter().enumerate();
        let fields =
            fields.map(|(field, values)| gather(values, patched.iter().map(|row| row.sources[field])));
        let nulls = patched.iter().map(|row| table.rows.is_valid(row.origin)).collect();
        let rows =
            StructArray::try_new(table.rows.fields().clone(), fields.collect::<Result<_>>()?, Some(nulls))?;
        Ok(Arc::new(rows))
    })
}

fn nested_fields(rows: &StructArray, names: &[String]) -> Result<Vec<ArrayRef>> {
    names.iter().map(|name| nested_field(rows, name).cloned()).collect()
}

/// A column's lists, and the rows in them.
struct NestedTable<'a> {
    lists: Collections<'a>,
    rows: StructArray,
    key_fields: Vec<ArrayRef>,
    /// Each row's key, or the whole row where there is no key.
    identities: Rows,
    on_null_key: OnNullKey,
}

impl<'a> NestedTable<'a> {
    fn new(column: &'a ArrayRef, options: &NestedOptions) -> Result<Self> {
        let lists = Collections::of_lists(column)?;
        let rows = lists.elements.as_struct_opt().filter(|rows| rows.num_columns() > 0);
        let rows = rows.ok_or_else(|| wrong_type(column.data_type()))?.clone();
        let key_fields = nested_fields(&rows, &options.key)?;
        let identities = tuples(if key_fields.is_empty() { rows.columns() } else { &key_fields })?;
        Ok(Self { lists, rows, key_fields, identities, on_null_key: options.on_null_key })
    }

    /// What identifies a row, or `None` if the row is to be dropped.
    fn identify(&self, row: usize) -> Result<Option<Row<'_>>> {
        if self.rows.is_null(row) {
            return Ok(None);
        }
        match (self.key_fields.iter().any(|field| field.is_null(row)), self.on_null_key) {
            (false, _) | (true, OnNullKey::Merge) => Ok(Some(self.identities.row(row))),
            (true, OnNullKey::Ignore) => Ok(None),
            (true, OnNullKey::Fail) => {
                Err(Error::corrupt("a nested key is null, and `nested-key-null-strategy` is `error`"))
            }
        }
    }
}

struct RowUpdater<'a> {
    table: &'a NestedTable<'a>,
    sequence: Option<Rows>,
    count_limit: usize,
}

impl<'a> RowUpdater<'a> {
    fn append(&self, mut rows: Elements, newer: Elements) -> Elements {
        // Null rows count against the limit, although they are then dropped.
        let room = self.count_limit.saturating_sub(rows.len());
        if room > 0 {
            let is_row = |row: &usize| self.table.rows.is_valid(*row);
            rows.retain(is_row);
            rows.extend(newer.into_iter().filter(is_row).take(room));
        }
        rows
    }

    fn upsert(&self, held: &mut Keyed<'a, usize>, rows: Elements, count_limit: usize) -> Result<()> {
        for row in rows {
            let Some(key) = self.table.identify(row)? else { continue };
            if held.key_count() < count_limit || held.contains(key) {
                let slot = held.slot(key);
                let is_late =
                    slot.zip(self.sequence.as_ref()).is_some_and(|(old, by)| by.row(row) < by.row(old));
                if !is_late {
                    *slot = Some(row);
                }
            }
        }
        Ok(())
    }
}

impl Aggregator for RowUpdater<'_> {
    type Value = Elements;

    fn read(&self, index: usize) -> Option<Elements> {
        self.table.lists.range(index).map(Vec::from_iter)
    }

    fn add(&mut self, older: Option<Elements>, newer: Option<Elements>) -> Result<Option<Elements>> {
        let Some(newer) = newer else { return Ok(older) };
        let older = older.unwrap_or_default();
        if self.table.key_fields.is_empty() {
            return Ok(Some(self.append(older, newer)));
        }
        let mut held = Keyed::new();
        self.upsert(&mut held, older, usize::MAX)?;
        self.upsert(&mut held, newer, self.count_limit)?;
        Ok(Some(held.into_elements()))
    }

    fn retract(&mut self, row: Option<Elements>, gone: Option<Elements>) -> Result<Option<Elements>> {
        let (Some(rows), Some(gone)) = (&row, gone) else { return Ok(row) };
        let gone = gone.into_iter().map(|row| self.table.identify(row)).collect::<Result<HashSet<_>>>()?;
        let (mut unkeyed, mut keyed) = (Vec::new(), Keyed::new());
        for &row in rows {
            match self.table.identify(row)?.filter(|&identity| !gone.contains(&Some(identity))) {
                Some(_) if self.table.key_fields.is_empty() => unkeyed.push(row),
                Some(key) => *keyed.slot(key) = Some(row),
                None => {}
            }
        }
        unkeyed.extend(keyed.into_elements());
        Ok(Some(unkeyed))
    }
}

/// A nested row whose fields may come from several rows with the same key.
struct PatchedRow {
    /// The first of those rows.
    origin: usize,
    /// For each field, the row that has its value.
    sources: Vec<usize>,
}

struct FieldUpdater<'a>(&'a NestedTable<'a>);

impl Aggregator for FieldUpdater<'_> {
    type Value = Vec<PatchedRow>;

    fn read(&self, index: usize) -> Option<Self::Value> {
        let unpatched = |origin| PatchedRow { origin, sources: vec![origin; self.0.rows.num_columns()] };
        Some(self.0.lists.range(index)?.map(unpatched).collect())
    }

    fn add(&mut self, older: Option<Self::Value>, newer: Option<Self::Value>) -> Result<Option<Self::Value>> {
        let Some(newer) = newer else { return Ok(older) };
        let mut held = Keyed::<PatchedRow>::new();
        for row in older.into_iter().flatten().chain(newer) {
            let Some(key) = self.0.identify(row.origin)? else { continue };
            match held.slot(key) {
                Some(patched) => {
                    for (field, source) in row.sources.into_iter().enumerate() {
                        if self.0.rows.column(field).is_valid(source) {
                            patched.sources[field] = source;
                        }
                    }
                }
                empty => *empty = Some(row),
            }
        }
        Ok(Some(held.into_elements()))
    }
}
