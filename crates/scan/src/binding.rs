//! Binding a query to a single file's own columns.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use pagehop_base::{ArrowTypes, Error, Result};
use pagehop_dataset::{BoundFilter, Latest, LiveFilter, Query, field_at};
use pagehop_predicate::{Column, Domain, Filter, Predicate, Test};
use pagehop_reader::{Binding, FileMetadata, Request, Tightening};

/// The columns of `query`, under `filter` in place of its own.
pub(crate) fn bind(file: &FileMetadata, query: &Query, filter: Option<&Predicate>) -> Result<Binding> {
    let columns = query.columns.as_ref().map(|columns| columns.resolve(file.fields())).transpose()?;
    let filter = match filter {
        Some(predicate) => bind_filter(file, predicate, query.types)?,
        None => Filter::All(Vec::new()),
    };
    let request = Request {
        columns: columns.as_deref(),
        filter: &filter,
        row_numbers: query.row_numbers.as_deref(),
        types: query.types,
        use_indexes: query.use_indexes,
    };
    Binding::new(file, request)
}

/// Binds `filter` anew whenever it has changed.
pub(crate) fn tightening(file: Arc<FileMetadata>, query: Query, filter: LiveFilter) -> Tightening {
    let latest = Latest::default();
    Box::new(move || {
        latest.of(&filter, |predicate| {
            let binding = bind(&file, &query, Some(predicate))?;
            match binding.first_column_only_tested() {
                Some(path) => Err(Error::invalid(format!("the scan does not return a column {path:?}"))),
                None => Ok(binding),
            }
        })
    })
}

fn bind_filter(
    file: &FileMetadata,
    predicate: &Predicate,
    types: ArrowTypes,
) -> Result<Filter<Test<Column>>> {
    let filter =
        predicate.bind(&mut |column| Ok::<_, Error>((column.clone(), file.domain(column, types)?)))?;
    if filter.row_tests().is_empty() {
        return Ok(filter);
    }
    // Each condition that needs decoded rows becomes a callback. What it implies of single columns skips pages.
    let mut parts = match filter.relaxed() {
        Filter::All(parts) => parts,
        other => vec![other],
    };
    let tested = schema_of(file, Some(&distinct_columns(predicate)), types)?;
    let decoded_domain = |column: &Column| {
        let stored = file.domain(column, types)?;
        match field_at(tested.fields(), column) {
            // No Arrow type tells that its bytes are UUIDs.
            Some(field) if stored != Domain::Uuid => Ok(Domain::of(field.data_type())),
            _ => Ok(stored),
        }
    };
    for condition in BoundFilter::new(Some(predicate), &decoded_domain)?.conditions() {
        if condition.needs_rows() {
            let columns = distinct_columns(&condition.predicate);
            let schema = schema_of(file, Some(&columns), types)?;
            parts.push(condition.as_callback(columns, &schema, |batch| Ok(batch.clone()))?);
        }
    }
    Ok(Filter::All(parts))
}

fn distinct_columns(predicate: &Predicate) -> Vec<Column> {
    let mut seen = HashSet::new();
    predicate.columns().into_iter().filter(|column| seen.insert(*column)).cloned().collect()
}

/// The schema of batches of these columns, or of all.
pub(crate) fn schema_of(
    file: &FileMetadata,
    columns: Option<&[Column]>,
    types: ArrowTypes,
) -> Result<SchemaRef> {
    let filter = &Filter::All(Vec::new());
    let request = Request { columns, filter, row_numbers: None, types, use_indexes: true };
    Ok(Binding::new(file, request)?.schema().clone())
}
