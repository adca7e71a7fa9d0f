//! What the manifests tell of a scan's columns, for an engine's optimiser.
//!
//! An optimiser may answer `min` and `count` from what is exact, and may reason from any bound. So a bound is given
//! only if it holds for every row, and is called exact only if some row is sure to have that very value.

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use pagehop_base::Result;
use pagehop_dataset::{ScanOptions, Task};
use pagehop_paimon_format::{Field, ManifestEntry, TableSchema, TypeKind, Value, array_of};
use pagehop_predicate::Domain;

use crate::Table;
use crate::plan::{Candidate, Listing, Pruner, dependable};
use crate::query::{BoundQuery, schema_of};
use crate::state::State;

/// What is known of one column of a scan.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ColumnBounds {
    /// A lower and an upper bound of its values, in the column's type.
    pub bounds: Option<ArrayRef>,
    /// Whether they are its least and greatest value.
    pub has_exact_bounds: bool,
    /// About how many of its values are null.
    pub nulls: Option<u64>,
    /// Whether that number is exact.
    pub has_exact_nulls: bool,
}

/// For pagehop's own crates. These are no part of the public API.
#[doc(hidden)]
impl Table {
    /// One for each column of a scan with these options. No data file is opened.
    pub fn column_bounds(&self, options: &ScanOptions) -> Task<Vec<ColumnBounds>> {
        let table = self.0.clone();
        self.metered(options, async move |bound, context| {
            let mut all = vec![ColumnBounds::default(); bound.arrow.fields().len()];
            if bound.columns.is_empty() || !files_speak_for_rows(&table, &bound) {
                return Ok(all);
            }
            let listing = Listing::with_entries(&table, &context.files, &Pruner::of(&table, &bound)).await?;
            for (position, field) in bound.columns.iter().enumerate() {
                let data_type = bound.arrow.field(position).data_type();
                all[position] = bounds_of(field, data_type, &listing, &bound)?;
            }
            Ok(all)
        })
    }
}

/// Under data evolution a row's columns come from several files, and with another branch from either's.
fn files_speak_for_rows(table: &State, bound: &BoundQuery) -> bool {
    bound.query.use_indexes && !table.schema.options().data_evolution && table.other_branch.is_none()
}

fn bounds_of(
    field: &Field,
    data_type: &DataType,
    listing: &Listing,
    bound: &BoundQuery,
) -> Result<ColumnBounds> {
    let schema = &bound.schema;
    let is_key = schema.primary_keys.contains(&field.name);
    // A sum, say, is in no file.
    let is_computed = !is_key && bound.rules.as_ref().is_some_and(|rules| !rules.picks_whole_records());
    let is_stored = schema.field_by_id(field.id).is_some();
    if is_computed || !is_stored || field.ty.domain() == Domain::Unordered {
        return Ok(ColumnBounds::default());
    }

    let mut total = Summary::of_constant(None, 0);
    let mut gives_every_record = bound.rules.is_none()
        && bound.query.filter.is_none()
        && bound.query.limit.is_none()
        && !schema.options().ignores_files();
    for candidate in listing.buckets.iter().flatten().filter(|candidate| candidate.file.rows > 0) {
        let stored = schema_of(&listing.schemas, candidate.file.schema_id)?;
        total.add(Summary::of_file(candidate, field, schema, stored));
        gives_every_record &= candidate.file.vector.is_none();
    }
    let bounds = match total.values {
        // Engines disagree on where NaN and -0 belong.
        Values::Within(min, max) if field.ty.domain() != Domain::Float => {
            Some(array_of(&[Some(min), Some(max)], data_type)?)
        }
        _ => None,
    };
    Ok(ColumnBounds {
        has_exact_bounds: gives_every_record && total.is_tight && bounds.is_some(),
        bounds,
        nulls: total.nulls,
        has_exact_nulls: gives_every_record && total.has_exact_nulls && total.nulls.is_some(),
    })
}

/// A column within some files.
struct Summary {
    values: Values,
    /// Whether the bounds occur.
    is_tight: bool,
    nulls: Option<u64>,
    has_exact_nulls: bool,
}

enum Values {
    AllNull,
    Within(Value, Value),
    Unknown,
}

impl Summary {
    const UNKNOWN: Self =
        Self { values: Values::Unknown, is_tight: false, nulls: None, has_exact_nulls: false };

    fn of_constant(value: Option<&Value>, rows: u64) -> Self {
        let (values, nulls) = match value {
            Some(value) => (Values::Within(value.clone(), value.clone()), 0),
            None => (Values::AllNull, rows),
        };
        Self { values, is_tight: true, nulls: Some(nulls), has_exact_nulls: true }
    }

    /// `field` is of the `current` schema, and the file was written in the `stored` one.
    fn of_file(candidate: &Candidate, field: &Field, current: &TableSchema, stored: &TableSchema) -> Self {
        let file = &candidate.file;
        if let Some(number) = current.partition_keys.iter().position(|key| *key == field.name) {
            return Self::of_constant(file.bucket.partition.get(number).and_then(Option::as_ref), file.rows);
        }
        match (stored.field_by_id(field.id), &candidate.entry) {
            (None, _) => Self::of_constant(None, file.rows),
            (Some(then), Some(entry)) if field.ty.compares_like(&then.ty) => {
                Self::of_statistics(entry, then, stored).unwrap_or(Self::UNKNOWN)
            }
            // A cast may reorder values, or make nulls of them.
            (Some(_), _) => Self::UNKNOWN,
        }
    }

    fn of_statistics(entry: &ManifestEntry, field: &Field, stored: &TableSchema) -> Option<Self> {
        let (position, column_count) = match &entry.value_stats_columns {
            Some(names) => (names.iter().position(|name| *name == field.name)?, names.len()),
            None if entry.write_columns.is_some() => return None,
            None => (stored.position_by_id(field.id)?, stored.fields.len()),
        };
        let stats = &entry.value_stats;
        // Statistics of another width describe other columns.
        if stats.arity() != column_count {
            return None;
        }
        let nulls = stats.null_counts.get(position).filter(|&nulls| nulls <= entry.row_count);
        // Java leaves out the row groups that have a NaN or a very long text, and does not say so.
        if matches!(field.ty.domain(), Domain::Bytes | Domain::Float) {
            return Some(Self { nulls, ..Self::UNKNOWN });
        }

        let bounds = dependable(stats.bounds(position, &field.ty, Some(entry.row_count)), &field.ty, entry);
        if !bounds.may_hold_value {
            return Some(Self::of_constant(None, entry.row_count));
        }
        let value = |key: Option<_>| Value::from_key(&key?, &field.ty);
        let (Some(min), Some(max)) = (value(bounds.min), value(bounds.max)) else {
            return Some(Self { nulls, ..Self::UNKNOWN });
        };
        let is_tight = match field.ty.kind {
            // Other precisions and formats have their bounds rounded.
            TypeKind::Timestamp { precision, .. } => {
                matches!(precision, 3 | 6) && entry.name.ends_with(".parquet")
            }
            TypeKind::Time(_) => false,
            _ => true,
        };
        Some(Self { values: Values::Within(min, max), is_tight, nulls, has_exact_nulls: true })
    }

    fn add(&mut self, other: Self) {
        self.values = match (std::mem::replace(&mut self.values, Values::Unknown), other.values) {
            (Values::AllNull, values) | (values, Values::AllNull) => values,
            (Values::Within(min, max), Values::Within(other_min, other_max)) => {
                Values::Within(min.min(other_min), max.max(other_max))
            }
            (Values::Unknown, _) | (_, Values::Unknown) => Values::Unknown,
        };
        self.is_tight &= other.is_tight;
        self.nulls = self.nulls.zip(other.nulls).and_then(|(ours, theirs)| ours.checked_add(theirs));
        self.has_exact_nulls &= other.has_exact_nulls;
    }
}
