//! `nested_update` and `nested_partial_update`: a list of rows that is kept like a small table.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StructArray};
use arrow_row::{Row, Rows};
use pagehop_base::{Error, Result};

use super::elements::{Collections, Elements, Keyed, gather, nested_field};
use super::history::{Aggregator, History};
use super::wrong_type;
use crate::identity::identities;
use crate::options::{NestedOptions, OnNullKey};
use crate::order::encode_tuples;

/// `nested_update`: a new row is appended, or replaces the one with its key.
pub(super) fn fold_whole_rows(
    column: &ArrayRef,
    history: &History,
    options: &NestedOptions,
) -> Result<ArrayRef> {
    let table = NestedTable::new(column, options)?;
    let sequence_fields = nested_fields(&table.rows, &options.sequence_fields)?;
    let sequence = if sequence_fields.is_empty() { None } else { Some(encode_tuples(&sequence_fields)?) };
    let count_limit = options.count_limit;
    if options.key.is_empty() {
        table.lists.fold(history, RowAppender { table: &table, count_limit })
    } else {
        table.lists.fold(history, RowUpdater { table: &table, sequence, count_limit })
    }
}

/// `nested_partial_update`: a new row's non-null fields overwrite those of the one with its key.
pub(super) fn fold_fields(column: &ArrayRef, history: &History, options: &NestedOptions) -> Result<ArrayRef> {
    if options.key.is_empty() {
        return Err(Error::corrupt("it needs the option `nested-key`"));
    }
    let table = NestedTable::new(column, options)?;
    table.lists.fold_with(history, FieldUpdater { table: &table }, |patched| table.assemble(&patched))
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
        let rows = match lists.elements.as_struct_opt() {
            Some(rows) if rows.num_columns() > 0 => rows.clone(),
            _ => return Err(wrong_type(column.data_type())),
        };
        let key_fields = nested_fields(&rows, &options.key)?;
        // Java compares whole rows by their values, but keys by their bytes, in which the order of a map counts.
        let identities =
            if key_fields.is_empty() { identities(rows.columns())? } else { encode_tuples(&key_fields)? };
        Ok(Self { lists, rows, key_fields, identities, on_null_key: options.on_null_key })
    }

    /// What identifies a row, or `None` if the row is to be dropped.
    fn identify(&self, row: usize) -> Result<Option<Row<'_>>> {
        if self.rows.is_null(row) {
            return Ok(None);
        }
        if self.key_fields.iter().any(|field| field.is_null(row)) {
            match self.on_null_key {
                OnNullKey::Merge => {}
                OnNullKey::Ignore => return Ok(None),
                OnNullKey::Fail => {
                    return Err(Error::corrupt(
                        "a nested key is null, and `nested-key-null-strategy` is `error`",
                    ));
                }
            }
        }
        Ok(Some(self.identities.row(row)))
    }

    /// The identities of those `rows` that are not to be dropped.
    fn identify_all(&self, rows: Elements) -> Result<HashSet<Row<'_>>> {
        let mut identities = HashSet::new();
        for row in rows.into_vec() {
            if let Some(identity) = self.identify(row)? {
                identities.insert(identity);
            }
        }
        Ok(identities)
    }

    /// Builds rows whose fields each come from their own source.
    fn assemble(&self, patched: &[PatchedRow]) -> Result<ArrayRef> {
        let mut columns = Vec::new();
        for (field, values) in self.rows.columns().iter().enumerate() {
            columns.push(gather(values, patched.iter().map(|row| row.sources[field]))?);
        }
        let nulls = patched.iter().map(|row| self.rows.is_valid(row.origin)).collect();
        let rows = StructArray::try_new(self.rows.fields().clone(), columns, Some(nulls));
        Ok(Arc::new(rows.map_err(Error::from_arrow)?))
    }
}

/// `nested_update` without a key.
struct RowAppender<'a> {
    table: &'a NestedTable<'a>,
    count_limit: usize,
}

impl<'a> Aggregator for RowAppender<'a> {
    type Value = Elements<'a>;

    fn read(&self, index: usize) -> Option<Self::Value> {
        self.table.lists.read(index)
    }

    fn add(&mut self, older: Option<Self::Value>, newer: Option<Self::Value>) -> Result<Option<Self::Value>> {
        let Some(newer) = newer else {
            return Ok(older);
        };
        let mut rows = older.map(Elements::into_vec).unwrap_or_default();
        // Null rows count against the limit, although they are then dropped.
        let room = self.count_limit.saturating_sub(rows.len());
        if room > 0 {
            let is_valid = |row: &usize| self.table.rows.is_valid(*row);
            if self.table.rows.null_count() > 0 {
                rows.retain(is_valid);
            }
            rows.extend(newer.into_vec().into_iter().filter(is_valid).take(room));
        }
        Ok(Some(Elements::Listed(rows)))
    }

    /// A retracted row removes all that equal it.
    fn retract(
        &mut self,
        list: Option<Self::Value>,
        retracted: Option<Self::Value>,
    ) -> Result<Option<Self::Value>> {
        let Some(retracted) = retracted else {
            return Ok(list);
        };
        let Some(list) = list else {
            return Ok(None);
        };
        let retracted = self.table.identify_all(retracted)?;
        let mut kept = Vec::new();
        for row in list.into_vec() {
            if let Some(identity) = self.table.identify(row)?
                && !retracted.contains(&identity)
            {
                kept.push(row);
            }
        }
        Ok(Some(Elements::Listed(kept)))
    }
}

/// `nested_update` with a key.
struct RowUpdater<'a> {
    table: &'a NestedTable<'a>,
    /// Each row's `nested-sequence-field`s, if there are any.
    sequence: Option<Rows>,
    count_limit: usize,
}

impl<'a> RowUpdater<'a> {
    /// Each row replaces the one with its key unless it is late. A new key is taken while there is room.
    fn upsert(&self, keyed: &mut Keyed<'a>, rows: Vec<usize>, count_limit: usize) -> Result<()> {
        for row in rows {
            let Some(key) = self.table.identify(row)? else {
                continue;
            };
            if let Some(current) = keyed.get_mut(key) {
                if !self.is_late(row, *current) {
                    *current = row;
                }
            } else if keyed.len() < count_limit {
                keyed.insert(key, row);
            }
        }
        Ok(())
    }

    fn is_late(&self, row: usize, current: usize) -> bool {
        self.sequence.as_ref().is_some_and(|sequence| sequence.row(row) < sequence.row(current))
    }

    /// The last row of each key. Before a retraction, Java does not look at the sequence fields.
    fn last_of_each_key(&self, rows: Vec<usize>) -> Result<Keyed<'a>> {
        let mut keyed = Keyed::new();
        for row in rows {
            if let Some(key) = self.table.identify(row)? {
                keyed.insert(key, row);
            }
        }
        Ok(keyed)
    }
}

impl<'a> Aggregator for RowUpdater<'a> {
    type Value = Elements<'a>;

    fn read(&self, index: usize) -> Option<Self::Value> {
        self.table.lists.read(index)
    }

    fn add(&mut self, older: Option<Self::Value>, newer: Option<Self::Value>) -> Result<Option<Self::Value>> {
        let Some(newer) = newer else {
            return Ok(older);
        };
        let mut keyed = Keyed::new();
        match older {
            None => {}
            Some(Elements::Keyed(older)) => keyed = older,
            // The limit never drops rows that the list already has.
            Some(Elements::Listed(older)) => self.upsert(&mut keyed, older, usize::MAX)?,
        }
        self.upsert(&mut keyed, newer.into_vec(), self.count_limit)?;
        Ok(Some(Elements::Keyed(keyed)))
    }

    fn retract(
        &mut self,
        list: Option<Self::Value>,
        retracted: Option<Self::Value>,
    ) -> Result<Option<Self::Value>> {
        let Some(retracted) = retracted else {
            return Ok(list);
        };
        let mut keyed = match list {
            None => return Ok(None),
            Some(Elements::Keyed(keyed)) => keyed,
            Some(Elements::Listed(rows)) => self.last_of_each_key(rows)?,
        };
        for key in self.table.identify_all(retracted)? {
            keyed.remove(key);
        }
        Ok(Some(Elements::Keyed(keyed)))
    }
}

/// A nested row whose fields may come from several rows with the same key.
struct PatchedRow {
    /// The first of those rows.
    origin: usize,
    /// For each field, the row that has its value.
    sources: Vec<usize>,
}

/// `nested_partial_update`.
struct FieldUpdater<'a> {
    table: &'a NestedTable<'a>,
}

impl<'a> FieldUpdater<'a> {
    fn upsert(&self, keyed: &mut Keyed<'a, PatchedRow>, rows: Vec<PatchedRow>) -> Result<()> {
        for row in rows {
            let Some(key) = self.table.identify(row.origin)? else {
                continue;
            };
            match keyed.get_mut(key) {
                Some(current) => self.patch(current, &row),
                None => keyed.insert(key, row),
            }
        }
        Ok(())
    }

    /// Gives `current` the fields of `newer` that are not null.
    fn patch(&self, current: &mut PatchedRow, newer: &PatchedRow) {
        for (field, &source) in newer.sources.iter().enumerate() {
            if self.table.rows.column(field).is_valid(source) {
                current.sources[field] = source;
            }
        }
    }
}

impl<'a> Aggregator for FieldUpdater<'a> {
    type Value = Elements<'a, PatchedRow>;

    fn read(&self, index: usize) -> Option<Self::Value> {
        let field_count = self.table.rows.num_columns();
        let unpatched = |origin| PatchedRow { origin, sources: vec![origin; field_count] };
        Some(Elements::Listed(self.table.lists.range(index)?.map(unpatched).collect()))
    }

    fn add(&mut self, older: Option<Self::Value>, newer: Option<Self::Value>) -> Result<Option<Self::Value>> {
        let Some(newer) = newer else {
            return Ok(older);
        };
        let mut keyed = Keyed::new();
        match older {
            None => {}
            Some(Elements::Keyed(older)) => keyed = older,
            Some(Elements::Listed(older)) => self.upsert(&mut keyed, older)?,
        }
        self.upsert(&mut keyed, newer.into_vec())?;
        Ok(Some(Elements::Keyed(keyed)))
    }
}
