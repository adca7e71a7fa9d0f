//! A query, bound to a table's schema.

mod arrow;
mod blobs;
mod columns;
mod filter;
mod keys;
mod projection;
mod tracking;
mod variants;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field as ArrowField, Schema, SchemaRef};
use pagehop_base::{Error, Result};
use pagehop_dataset::{Projection, Query, ScanOptions};
use pagehop_merge::Rules;
use pagehop_paimon_format::{Field, TableSchema};

pub(crate) use self::arrow::{arrow_field, convert, string_types};
pub(crate) use self::blobs::{Followed, wants_bytes};
pub(crate) use self::columns::{
    StoredColumn, VALUE_KIND, filtered_column, sequence_number_field, stored_column, tested_column,
    value_kind_field,
};
pub(crate) use self::filter::{TableFilter, bind_among, bind_condition, is_in_key};
pub(crate) use self::keys::{is_among, is_at_least, rows_as_tuples};
pub(crate) use self::projection::{pruned_like, resolve_paths};
pub(crate) use self::tracking::{Tracked, column_named};
pub(crate) use self::variants::{implied_on_leaves, variant_paths};

/// The schemas that files were written in, by id.
pub(crate) type FileSchemas = BTreeMap<i64, Arc<TableSchema>>;

pub(crate) fn schema_of(schemas: &FileSchemas, id: i64) -> Result<&Arc<TableSchema>> {
    schemas.get(&id).ok_or_else(|| Error::corrupt(format!("schema {id} is missing")))
}

pub(crate) struct BoundQuery {
    pub(crate) query: Query,
    pub(crate) schema: Arc<TableSchema>,
    /// `None` for an append table.
    pub(crate) rules: Option<Arc<Rules>>,
    /// The columns to return, with only the wanted fields within them.
    pub(crate) columns: Arc<[Field]>,
    pub(crate) filter: TableFilter,
    /// The positions of the columns whose descriptors are replaced by their blobs.
    pub(crate) followed: Vec<(usize, Followed)>,
    /// The columns, then any file names and row numbers.
    pub(crate) arrow: SchemaRef,
}

impl BoundQuery {
    pub(crate) fn new(schema: &Arc<TableSchema>, query: &Query) -> Result<Self> {
        let mut query = query.clone();
        // Spelled out, since a split does not carry the schema's flag.
        if schema.shows_row_tracking && query.columns.is_none() {
            query.columns = Some(Projection::Paths(resolve_paths(schema, None)?));
        }
        let rules = schema.merge_rules()?.cloned();
        let columns = projection::project(schema, query.columns.as_ref())?;
        let filter = TableFilter::new(query.filter.as_ref(), schema)?;
        for column in &columns {
            schema.check_readable(column)?;
        }

        let folds = rules.as_ref().is_some_and(|rules| !rules.picks_whole_records());
        let mut fields = Vec::with_capacity(columns.len());
        for column in &columns {
            // Folding leaves nulls where no record had a value, whatever the column declares.
            let is_folded = folds && !schema.primary_keys.contains(&column.name);
            // The other branch may have another key, or none.
            let may_lack = is_folded || schema.options().other_branch.is_some();
            fields.push(
                arrow_field(column, query.types.strings)?.with_nullable(column.ty.nullable || may_lack),
            );
        }
        if let Some(name) = &query.file_names {
            let (text, _) = string_types(query.types.strings);
            add_column(&mut fields, name, text)?;
        }
        if let Some(name) = &query.row_numbers {
            add_column(&mut fields, name, DataType::Int64)?;
        }
        Ok(Self {
            followed: blobs::followed_columns(&columns, &filter.all, schema, query.blobs)?,
            query,
            schema: schema.clone(),
            rules,
            columns: columns.into(),
            filter,
            arrow: Arc::new(Schema::new(fields)),
        })
    }

    /// The query for all rows and no columns, under which a table's files are listed.
    pub(crate) fn without_columns(schema: &Arc<TableSchema>) -> Result<Self> {
        Self::new(schema, ScanOptions::new().column_paths([]).query())
    }

    pub(crate) fn merge_rules(&self) -> Result<&Arc<Rules>> {
        self.rules
            .as_ref()
            .ok_or_else(|| Error::corrupt("a table without a primary key has nothing to merge"))
    }
}

fn add_column(fields: &mut Vec<ArrowField>, name: &str, data_type: DataType) -> Result<()> {
    if fields.iter().any(|field| field.name() == name) {
        return Err(Error::invalid(format!(
            "an added column cannot be named {name:?}, as a returned column is"
        )));
    }
    fields.push(ArrowField::new(name, data_type, false));
    Ok(())
}
