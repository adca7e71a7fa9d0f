//! Dividing a filter into what the files of one schema can test as they are stored, and what is left over.

use std::collections::HashMap;
use std::mem::discriminant;

use arrow_schema::TimeUnit;
use pagehop_base::{ArrowTypes, Error, Result};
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
    pub(super) fn new(
        shape: &Shape,
        file: &dyn FormatFile,
        mapping: &dyn SchemaMapping,
        int96_units: &HashMap<Column, TimeUnit>,
    ) -> Result<Self> {
        let stored_domain = |path: &Column| {
            let int96_unit = int96_units.get(path).copied().or(shape.types.int96_unit);
            file.domain(path, ArrowTypes { int96_unit, ..shape.types })
        };
        let locate = |column: &Column, domain| Located::new(mapping.tested(column), domain, &stored_domain);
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
        let bound = whole.bind(&mut |column| {
            let Located { tested, domain, stored_ticks } = &located[column];
            Ok::<_, Error>(((tested.clone(), *stored_ticks), *domain))
        })?;
        let pushed = bound.map(&mut |Test { column: (column, stored_ticks), values, null }| Test {
            column,
            values: values.in_finer_ticks(stored_ticks),
            null,
        });
        Ok(Self { pushed, residual: residual.into_iter().collect() })
    }

    /// Whether a file's rows pass each test of a column that is constant within it.
    pub(super) fn constant_outcomes(&self, mapping: &dyn SchemaMapping) -> Vec<bool> {
        let mut outcomes = Vec::new();
        self.pushed.for_each_leaf(&mut |test| outcomes.extend(constant_outcome(test, mapping)));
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
    /// How many stored ticks make one of that domain. 1 unless the file has times in a finer unit.
    stored_ticks: i64,
}

impl Located {
    /// `domain` is that of the scan's own column.
    fn new(
        tested: TestedColumn,
        domain: Domain,
        stored_domain: &dyn Fn(&Column) -> Result<Domain>,
    ) -> Result<Self> {
        use Domain::*;
        let located = Self { tested, domain, stored_ticks: 1 };
        let TestedColumn::Stored(path) = &located.tested else { return Ok(located) };
        let stored = stored_domain(path)?;
        Ok(match (domain, stored) {
            (_, Null) => Self { tested: TestedColumn::Missing, ..located },
            // Such a column is only ever tested for null.
            (Unordered, _) => located,
            // These have the same keys, and differ only in how literals are spelled.
            (Bytes | Uuid, Bytes | Uuid) => located,
            (Instant { nanos_per_tick: own }, Instant { nanos_per_tick: finer })
            | (TimeOfDay { nanos_per_tick: own }, TimeOfDay { nanos_per_tick: finer })
                if finer < own =>
            {
                Self { stored_ticks: own / finer, ..located }
            }
            _ if discriminant(&domain) == discriminant(&stored) => Self { domain: stored, ..located },
            // A writer may store a type in a form that compares otherwise, such as a timestamp as a plain integer.
            _ => Self { tested: TestedColumn::Converted, ..located },
        })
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
