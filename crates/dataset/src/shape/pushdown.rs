//! Dividing a filter into what the files of one schema can test as they are stored, and what is left over.

use std::collections::{BTreeSet, HashMap};
use std::mem::discriminant;
use std::sync::Arc;

use arrow_array::{RecordBatch, new_null_array};
use arrow_schema::{Schema, TimeUnit};
use pagehop_base::{ArrowTypes, Error, Result};
use pagehop_predicate::{Column, Domain, Filter, Predicate, Test, col};

use super::{ColumnSource, SchemaMapping, TestedColumn};
use crate::{BoundFilter, Condition, FormatFile, batch_of};

/// A filter, divided for one schema.
pub(super) struct Pushdown {
    /// For the format. It has no test of a [`TestedColumn::Converted`].
    pushed: Filter<Test<TestedColumn>>,
    /// For the format too, in the file's own paths: the conditions that need decoded rows, and those that are implied.
    on_stored: Vec<Filter<Test<Column>>>,
    /// For the evaluator.
    pub(super) residual: BoundFilter,
}

impl Pushdown {
    pub(super) fn new(
        filter: &BoundFilter,
        types: ArrowTypes,
        file: &dyn FormatFile,
        mapping: &dyn SchemaMapping,
        int96_units: &HashMap<Column, TimeUnit>,
    ) -> Result<Self> {
        let stored_domain = |path: &Column| {
            let int96_unit = int96_units.get(path).copied().or(types.int96_unit);
            file.domain(path, ArrowTypes { int96_unit, ..types })
        };
        let locate =
            |column: &Column, domain| Located::new(mapping.tested(column, filter), domain, &stored_domain);
        let mut pushable = Vec::new();
        let mut callbacks = Vec::new();
        let mut residual = Vec::new();
        let mut located = HashMap::new();
        for condition in filter.conditions() {
            for (column, &domain) in &condition.domains {
                if !located.contains_key(column) {
                    located.insert(column.clone(), locate(column, domain)?);
                }
            }
            let is_pushable = condition.is_bound_as_given()
                && !tests_any(condition, |column| located[column].tested == TestedColumn::Converted);
            let reads_values =
                tests_any(condition, |column| matches!(located[column].tested, TestedColumn::Stored(_)));
            if is_pushable {
                pushable.push(condition.predicate.clone());
            }
            if condition.needs_rows() {
                let callback = if file.applies_filter() { as_callback(condition, mapping)? } else { None };
                match callback {
                    Some(callback) => callbacks.push(callback),
                    None => residual.push(condition.clone()),
                }
            } else if !is_pushable || (reads_values && !file.applies_filter()) {
                residual.push(condition.clone());
            }
        }
        // Bound anew, as the file may count in other units, and as a whole, so that each column gets a single test.
        let whole = if pushable.len() == 1 { pushable.remove(0) } else { Predicate::And(pushable) };
        let bound = whole.bind(&mut |column| {
            let Located { tested, domain, stored_ticks } = &located[column];
            Ok::<_, Error>(((tested.clone(), *stored_ticks), *domain))
        })?;
        let pushed = bound.relaxed().map(&mut |test| {
            let Test { column: (column, stored_ticks), values, null, pattern } = test;
            Test { column, values: values.in_finer_ticks(stored_ticks), null, pattern }
        });
        Ok(Self { pushed, on_stored: callbacks, residual: residual.into_iter().collect() })
    }

    /// Adds a predicate on the file's own paths, which only saves work. It is left out if it does not fit the file.
    pub(super) fn add_stored(&mut self, implied: &Predicate, types: ArrowTypes, file: &dyn FormatFile) {
        let bound = implied.bind(&mut |path| Ok::<_, Error>((path.clone(), file.domain(path, types)?)));
        if let Ok(filter) = bound {
            self.on_stored.push(filter);
        }
    }

    /// Whether a file's rows pass each test of a column that is constant within it.
    pub(super) fn constant_outcomes(&self, mapping: &dyn SchemaMapping) -> Vec<bool> {
        let mut outcomes = Vec::new();
        self.pushed.for_each_leaf(&mut |test| {
            if let Some(outcome) = constant_outcome(test, mapping) {
                outcomes.push(outcome);
            }
        });
        outcomes
    }

    /// The filter for a file's format. It is the same for all files with the same [outcomes](Self::constant_outcomes).
    pub(super) fn filter_for(&self, mapping: &dyn SchemaMapping) -> Filter<Test<Column>> {
        let settled = settle(&self.pushed, mapping);
        if self.on_stored.is_empty() || is_never(&settled) {
            return settled;
        }
        let mut parts = if let Filter::All(parts) = settled { parts } else { vec![settled] };
        parts.extend_from_slice(&self.on_stored);
        Filter::All(parts)
    }
}

/// A condition as a callback on the stored columns, which converts them first.
///
/// `None` if it tests a partition, which differs among the files that share the callback, or no stored column at
/// all. Likewise for a nested column, of which the scan may be reading only a part.
fn as_callback(condition: &Condition, mapping: &dyn SchemaMapping) -> Result<Option<Filter<Test<Column>>>> {
    let names: BTreeSet<_> = condition.domains.keys().map(|column| &column.path()[0]).collect();
    let mut stored = Vec::new();
    let mut fields = Vec::new();
    // For each field, its position among the stored columns and its conversion, unless it is missing.
    let mut sources = Vec::new();
    for name in names {
        let (field, source) = mapping.whole_column(name)?;
        match source {
            ColumnSource::Stored { paths, conversion } if !field.data_type().is_nested() => {
                // A flat column may have been cast from a nested one.
                let path = col(&paths[0].path()[0]);
                if paths != [path.clone()] {
                    return Ok(None);
                }
                let position = stored.iter().position(|known| *known == path).unwrap_or(stored.len());
                if position == stored.len() {
                    stored.push(path);
                }
                sources.push(Some((position, conversion)));
            }
            ColumnSource::Missing => sources.push(None),
            _ => return Ok(None),
        }
        fields.push(field.as_ref().clone().with_nullable(true));
    }
    if stored.is_empty() {
        return Ok(None);
    }
    let schema = Arc::new(Schema::new(fields));
    let converted_schema = schema.clone();
    let convert = move |batch: &RecordBatch| {
        let mut columns = Vec::with_capacity(sources.len());
        for (source, field) in sources.iter().zip(converted_schema.fields()) {
            columns.push(match source {
                Some((position, Some(convert))) => convert(batch.column(*position))?,
                Some((position, None)) => batch.column(*position).clone(),
                None => new_null_array(field.data_type(), batch.num_rows()),
            });
        }
        batch_of(&converted_schema, columns, batch.num_rows())
    };
    condition.as_callback(stored, &schema, convert).map(Some)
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
    Some(test.passes(key.as_ref()))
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
        Filter::Leaf(test @ Test { column: TestedColumn::Stored(path), .. }) => {
            Filter::Leaf(test.on(path.clone()))
        }
        Filter::Rows(_) => unreachable!("the pushed filter has been relaxed"),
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
