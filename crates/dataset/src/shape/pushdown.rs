//! Dividing a filter into what the files of one schema can test as they are stored, and what is left over.

use std::collections::HashMap;
use std::mem::discriminant;

use pagehop_base::{Error, Result};
use pagehop_predicate::{Column, Domain, Filter, Predicate, Test};

use super::{SchemaMapping, Shape, TestedColumn};
use crate::{BoundFilter, Condition, FormatFile};

/// A filter, divided for one schema.
pub(super) struct Pushdown {
    /// For the format. It has no test of a [`TestedColumn::Converted`].
    pushed: Filter<Test<TestedColumn>>,
    /// For the evaluator.
    pub(super) residual: BoundFilter,
}

impl Pushdown {
    pub(super) fn new(shape: &Shape, file: &dyn FormatFile, mapping: &dyn SchemaMapping) -> Result<Self> {
        let locate = |column: &Column, domain| locate(column, domain, shape, file, mapping);
        let mut pushable = Vec::new();
        let mut residual = Vec::new();
        let mut located = HashMap::new();
        for condition in shape.filter.conditions() {
            for (column, &domain) in &condition.domains {
                if !located.contains_key(column) {
                    located.insert(column.clone(), locate(column, domain)?);
                }
            }
            let is_pushable =
                !tests_any(condition, |column| located[column].tested == TestedColumn::Converted);
            let reads_values =
                tests_any(condition, |column| matches!(located[column].tested, TestedColumn::Stored(_)));
            if is_pushable {
                pushable.push(condition.predicate.clone());
            }
            if !is_pushable || (reads_values && !file.applies_filter()) {
                residual.push(condition.clone());
            }
        }
        // Bound anew, as the file may count in other units, and as a whole, so that each column gets a single test.
        let whole = match <[Predicate; 1]>::try_from(pushable) {
            Ok([only]) => only,
            Err(several) => Predicate::And(several),
        };
        let pushed = whole
            .bind(&mut |column| Ok::<_, Error>((located[column].tested.clone(), located[column].domain)))?;
        Ok(Self { pushed, residual: residual.into_iter().collect() })
    }

    /// Whether a file's rows pass each test of a column that is constant within it.
    pub(super) fn constant_outcomes(&self, mapping: &dyn SchemaMapping) -> Vec<bool> {
        let mut outcomes = Vec::new();
        for_each_test(&self.pushed, &mut |test| outcomes.extend(constant_outcome(test, mapping)));
        outcomes
    }

    /// The filter for a file's format. It is the same for all files with the same [outcomes](Self::constant_outcomes).
    pub(super) fn filter_for(&self, mapping: &dyn SchemaMapping) -> Filter<Test<Column>> {
        settle(&self.pushed, mapping)
    }
}

fn tests_any(condition: &Condition, is_such: impl Fn(&Column) -> bool) -> bool {
    condition.domains.keys().any(is_such)
}

/// How to test a column in the files of one schema.
struct Located {
    tested: TestedColumn,
    /// The domain in which to bind its tests.
    domain: Domain,
}

/// `domain` is that of the scan's own column.
fn locate(
    column: &Column,
    domain: Domain,
    shape: &Shape,
    file: &dyn FormatFile,
    mapping: &dyn SchemaMapping,
) -> Result<Located> {
    let tested = mapping.tested(column);
    let TestedColumn::Stored(path) = &tested else { return Ok(Located { tested, domain }) };
    let stored = file.domain(path, shape.types)?;
    Ok(match (domain, stored) {
        (_, Domain::Null) => Located { tested: TestedColumn::Missing, domain },
        // Such a column is only ever tested for null.
        (Domain::Unordered, _) => Located { tested, domain },
        // These have the same keys, and differ only in how literals are spelled.
        (Domain::Bytes | Domain::Uuid, Domain::Bytes | Domain::Uuid) => Located { tested, domain },
        _ if discriminant(&domain) == discriminant(&stored) => Located { tested, domain: stored },
        // A writer may store a type in a form that compares otherwise, such as a timestamp as a plain integer.
        _ => Located { tested: TestedColumn::Converted, domain },
    })
}

fn for_each_test<T>(filter: &Filter<T>, visit: &mut impl FnMut(&T)) {
    match filter {
        Filter::Leaf(test) => visit(test),
        Filter::All(parts) | Filter::Any(parts) => {
            for part in parts {
                for_each_test(part, visit);
            }
        }
    }
}

/// `None` unless the tested column is constant in the file.
fn constant_outcome(test: &Test<TestedColumn>, mapping: &dyn SchemaMapping) -> Option<bool> {
    let key = match test.column {
        TestedColumn::Partition(number) => mapping.partition_key(number),
        TestedColumn::Missing => None,
        TestedColumn::Stored(_) | TestedColumn::Converted => return None,
    };
    Some(key.map_or(test.null, |key| test.values.contains(&key)))
}

/// Whether no row can pass, whatever the file holds.
pub(super) fn is_never<T>(filter: &Filter<T>) -> bool {
    matches!(filter, Filter::Any(parts) if parts.is_empty())
}

fn is_always<T>(filter: &Filter<T>) -> bool {
    matches!(filter, Filter::All(parts) if parts.is_empty())
}

/// Replaces each test of a constant by its outcome, and drops what that makes needless.
fn settle(filter: &Filter<Test<TestedColumn>>, mapping: &dyn SchemaMapping) -> Filter<Test<Column>> {
    match filter {
        Filter::Leaf(Test { column: TestedColumn::Stored(path), values, null }) => {
            Filter::Leaf(Test { column: path.clone(), values: values.clone(), null: *null })
        }
        Filter::Leaf(test) => {
            let passes =
                constant_outcome(test, mapping).expect("a pushed test is of a stored or a constant column");
            if passes { Filter::All(Vec::new()) } else { Filter::Any(Vec::new()) }
        }
        Filter::All(parts) => {
            let mut left = Vec::new();
            for part in parts {
                match settle(part, mapping) {
                    never if is_never(&never) => return never,
                    Filter::All(inner) => left.extend(inner),
                    other => left.push(other),
                }
            }
            joined(left, Filter::All)
        }
        Filter::Any(parts) => {
            let mut left = Vec::new();
            for part in parts {
                match settle(part, mapping) {
                    always if is_always(&always) => return always,
                    Filter::Any(inner) => left.extend(inner),
                    other => left.push(other),
                }
            }
            joined(left, Filter::Any)
        }
    }
}

fn joined<T>(mut parts: Vec<Filter<T>>, join: fn(Vec<Filter<T>>) -> Filter<T>) -> Filter<T> {
    if parts.len() == 1 { parts.remove(0) } else { join(parts) }
}
