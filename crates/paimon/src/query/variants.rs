//! Conditions on paths into variants.
//!
//! Values under one path may differ in type, so no single domain fits them. Each such test is therefore bound as a callback
//! on its column, which works wherever a filter is evaluated. Files that shred the path get a plain condition besides.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StructArray};
use arrow_buffer::NullBuffer;
use arrow_schema::Fields;
use pagehop_base::{Error, Result};
use pagehop_dataset::BoundFilter;
use pagehop_paimon_format::{TableSchema, TypeKind};
use pagehop_predicate::{Column, MAX_DEPTH, Predicate, PredicateError, RowFilter};
use pagehop_variant::{PathCondition, stored_condition};

use super::filter::implied;

/// How many of the names in `column` lead to a variant, if more follow them.
fn variant_depth(column: &Column, schema: &TableSchema) -> Option<usize> {
    let (name, inner_names) = column.path().split_first()?;
    let mut field = schema.field(name)?;
    for (depth, name) in (1..).zip(inner_names) {
        match &field.ty.kind {
            TypeKind::Variant => return Some(depth),
            TypeKind::Row(fields) => field = fields.iter().find(|field| field.name == *name)?,
            _ => return None,
        }
    }
    None
}

/// `predicate` with a callback for each test of a path into a variant. `None` if it has none.
pub(super) fn with_callbacks(predicate: &Predicate, schema: &TableSchema) -> Result<Option<Predicate>> {
    if predicate.columns().iter().all(|column| variant_depth(column, schema).is_none()) {
        return Ok(None);
    }
    replace_tests(predicate, schema, 0).map(Some)
}

fn replace_tests(predicate: &Predicate, schema: &TableSchema, nesting: usize) -> Result<Predicate> {
    if nesting > MAX_DEPTH {
        return Err(PredicateError::TooDeep.into());
    }
    let replace = |part| replace_tests(part, schema, nesting + 1);
    Ok(match predicate {
        Predicate::And(parts) => Predicate::And(parts.iter().map(replace).collect::<Result<_>>()?),
        Predicate::Or(parts) => Predicate::Or(parts.iter().map(replace).collect::<Result<_>>()?),
        Predicate::Not(inner) => !replace(inner)?,
        test => {
            match test.columns().into_iter().find_map(|column| Some((column, variant_depth(column, schema)?)))
            {
                Some((column, depth)) => callback(test, column, depth)?.into(),
                None => test.clone(),
            }
        }
    })
}

fn callback(test: &Predicate, column: &Column, depth: usize) -> Result<RowFilter> {
    let (names, path) = column.path().split_at(depth);
    let Some(condition) = PathCondition::new(test, path) else {
        return Err(Error::unsupported(format!(
            "testing {column}, a path into a variant, together with other columns"
        )));
    };
    let names = names.to_vec();
    Ok(RowFilter::new([names[0].clone()], move |batch| {
        let outcomes =
            field_of(batch.column(0), &names[1..]).and_then(|variants| condition.evaluate(&variants));
        Ok(outcomes.map_err(|error| error.in_column(&names.join(".")))?)
    }))
}

/// The struct that `names` lead to, null wherever one above it is.
fn field_of(column: &ArrayRef, names: &[String]) -> Result<ArrayRef> {
    let mut parent = column.clone();
    for name in names {
        let child = parent
            .as_struct()
            .column_by_name(name)
            .ok_or_else(|| Error::invalid("it is tested, but is not among the fields that are read"))?;
        let nulls = NullBuffer::union(parent.nulls(), child.nulls());
        let (fields, columns, _) = child.as_struct().clone().into_parts();
        parent = Arc::new(StructArray::new(fields, columns, nulls));
    }
    Ok(parent)
}

/// The paths into the variant column `name` that `filter` tests. `None` if it may need the whole variants.
pub(crate) fn variant_paths<'a>(filter: &'a BoundFilter, name: &str) -> Option<Vec<&'a [String]>> {
    let mut paths = Vec::new();
    // Whether a column is null shows in any of its leaves.
    for condition in filter.conditions().iter().filter(|condition| condition.needs_rows()) {
        for column in condition.predicate.columns() {
            match column.path() {
                [whole] if whole == name => return None,
                [first, path @ ..] if first == name => paths.push(path),
                _ => {}
            }
        }
    }
    (!paths.is_empty()).then_some(paths)
}

/// What `filter` demands of the leaves of a file's shredded variants.
///
/// `find` gives the place and the stored type of one of the table's variant columns.
pub(crate) fn implied_on_leaves(
    filter: &BoundFilter,
    find: &dyn Fn(&str) -> Option<(Column, Fields)>,
) -> Option<Predicate> {
    let of_test = |test: &Predicate, outcome: bool| {
        let [column] = test.columns()[..] else { return None };
        let (name, path) = column.path().split_first().filter(|(_, path)| !path.is_empty())?;
        let (place, stored) = find(name)?;
        stored_condition(test, outcome, &place, &stored, path)
    };
    let on_variants = filter.conditions().iter().filter(|condition| condition.filter.has_callback());
    let parts: Vec<_> =
        on_variants.filter_map(|condition| implied(&condition.predicate, true, &of_test)).collect();
    (!parts.is_empty()).then_some(Predicate::And(parts))
}
