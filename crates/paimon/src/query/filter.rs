//! A filter bound to a table's schema, and the part of it that may be applied before a merge.

use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_dataset::{BoundFilter, Condition};
use pagehop_paimon_format::{TableSchema, TypeKind};
use pagehop_predicate::{Column, Domain, Predicate};

use super::column_named;
use super::projection::unknown;
use super::variants::with_callbacks;

pub(crate) struct TableFilter {
    /// A row passes the filter if it passes all of these.
    pub(crate) all: BoundFilter,
    /// Those that test only key and partition columns, and so keep or drop all versions of a key together.
    pub(crate) on_key: BoundFilter,
    /// The others.
    pub(crate) on_values: BoundFilter,
}

impl TableFilter {
    pub(super) fn new(predicate: Option<&Predicate>, schema: &TableSchema) -> Result<Self> {
        let given = BoundFilter::bound_by(predicate, &|part| bind_condition(part, schema))?;
        let mut all = Vec::new();
        let mut on_key = Vec::new();
        let mut on_values = Vec::new();
        for condition in given.conditions() {
            // A callback may not answer alike for all versions of a key.
            if !condition.filter.has_callback()
                && condition.domains.keys().all(|column| is_in_key(column, schema))
            {
                on_key.push(condition.clone());
            } else {
                if let Some(implied) = implied_condition(condition, schema) {
                    all.push(implied.clone());
                    on_key.push(implied);
                }
                on_values.push(condition.clone());
            }
            all.push(condition.clone());
        }
        Ok(Self {
            all: BoundFilter::from_iter(all),
            on_key: BoundFilter::from_iter(on_key),
            on_values: BoundFilter::from_iter(on_values),
        })
    }
}

/// Binds a predicate as a whole, which gives each column a single test however its conditions are spelled.
pub(crate) fn bind_condition(predicate: &Predicate, schema: &TableSchema) -> Result<Condition> {
    bind_among(predicate, schema, &|_| None)
}

/// The same, where `added` gives the domains of any columns that the table does not have.
pub(crate) fn bind_among(
    predicate: &Predicate,
    schema: &TableSchema,
    added: &dyn Fn(&Column) -> Option<Domain>,
) -> Result<Condition> {
    let domain_of = |column: &Column| added(column).map_or_else(|| domain_of(column, schema), Ok);
    match with_callbacks(predicate, schema)? {
        Some(replaced) => {
            Ok(Condition { predicate: predicate.clone(), ..Condition::new(&replaced, &domain_of)? })
        }
        None => Condition::new(predicate, &domain_of),
    }
}

fn domain_of(column: &Column, schema: &TableSchema) -> Result<Domain> {
    let missing = || unknown(schema, &column.path().join("."));
    let (name, inner_names) = column.path().split_first().ok_or_else(missing)?;
    let whole = column_named(schema, name).ok_or_else(missing)?;
    schema.check_readable(&whole)?;
    let mut field = &*whole;
    for name in inner_names {
        field = match &field.ty.kind {
            TypeKind::Row(fields) => fields.iter().find(|field| field.name == *name).ok_or_else(missing)?,
            TypeKind::Array(_) | TypeKind::Vector(..) | TypeKind::Map(..) => {
                let cause = format!("column {column} is inside a list or map, which predicates cannot enter");
                return Err(Error::invalid(cause));
            }
            _ => return Err(missing()),
        };
    }
    Ok(field.ty.domain())
}

pub(crate) fn is_in_key(column: &Column, schema: &TableSchema) -> bool {
    let name = &column.path()[0];
    schema.primary_keys.contains(name) || schema.partition_keys.contains(name)
}

/// What a condition on keys and values demands of the key alone, if anything.
fn implied_condition(condition: &Condition, schema: &TableSchema) -> Option<Arc<Condition>> {
    if schema.primary_keys.is_empty() {
        return None;
    }
    let on_key = |test: &Predicate, outcome: bool| {
        let is_on_key = test.columns().iter().all(|column| is_in_key(column, schema));
        is_on_key.then(|| if outcome { test.clone() } else { !test.clone() })
    };
    let implied = implied(&condition.predicate, true, &on_key)?;
    // It may have come to nest too deeply. That is no loss, since the condition itself is still applied.
    bind_condition(&implied, schema).ok().map(Arc::new)
}

/// A predicate that is true wherever `predicate` is `outcome`. `of_test` gives one for a single test, if it can.
pub(super) fn implied(
    predicate: &Predicate,
    outcome: bool,
    of_test: &dyn Fn(&Predicate, bool) -> Option<Predicate>,
) -> Option<Predicate> {
    use Predicate::*;
    match predicate {
        Not(inner) => implied(inner, !outcome, of_test),
        And(parts) | Or(parts) => {
            let implied = parts.iter().map(|part| implied(part, outcome, of_test));
            let needs_every_part = matches!(predicate, And(_)) == outcome;
            if !needs_every_part {
                return implied.collect::<Option<_>>().map(Or);
            }
            let known: Vec<_> = implied.flatten().collect();
            if known.is_empty() { None } else { Some(And(known)) }
        }
        RowFilter(_) => None,
        test => of_test(test, outcome),
    }
}
