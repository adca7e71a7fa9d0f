//! A file's statistics as `$files` spells them: `{a=1, b=null}`, for the table's columns in the order of their names.

use std::collections::HashMap;

use arrow_schema::DataType;
use pagehop_base::Result;
use pagehop_paimon_format::{
    BinaryRow, Field, ManifestEntry, TableSchema, Type, Value, array_of, evolve, values_of,
};
use pagehop_predicate::Domain;

use super::spelling::NULL;

pub(super) struct SpelledStatistics {
    pub(super) null_counts: String,
    pub(super) least: String,
    pub(super) greatest: String,
}

/// What is known of one column.
#[derive(Default)]
struct Known {
    nulls: Option<u64>,
    least: Option<Value>,
    greatest: Option<Value>,
}

impl SpelledStatistics {
    /// `stored` is the schema that the file was written in.
    pub(super) fn new(entry: &ManifestEntry, stored: &TableSchema, table: &TableSchema) -> Result<Self> {
        let written = written_fields(entry, stored);
        let described: Vec<Option<&Field>> = match &entry.value_stats_columns {
            Some(names) => names.iter().map(|name| stored.field(name)).collect(),
            None => written.iter().copied().map(Some).collect(),
        };
        let mut positions: HashMap<i32, Option<usize>> =
            written.iter().map(|field| (field.id, None)).collect();
        for (position, field) in described.iter().enumerate().take(entry.value_stats.arity()) {
            if let Some(slot) = field.and_then(|field| positions.get_mut(&field.id)) {
                *slot = Some(position);
            }
        }

        let mut columns = Vec::with_capacity(table.fields.len());
        for field in &table.fields {
            let known = match (stored.field_by_id(field.id), positions.get(&field.id)) {
                (Some(old), Some(&Some(position))) => Known::at(position, entry, &old.ty, &field.ty)?,
                (_, Some(_)) => Known::default(),
                (_, None) => Known { nulls: Some(entry.row_count), ..Known::default() },
            };
            columns.push((field, known));
        }
        // Java orders text by its UTF-16 units.
        columns.sort_by(|(a, _), (b, _)| a.name.encode_utf16().cmp(b.name.encode_utf16()));

        Ok(Self {
            null_counts: spelled(&columns, |known, _| Some(known.nulls?.to_string())),
            least: spelled(&columns, |known, ty| Some(known.least.as_ref()?.object_text(ty))),
            greatest: spelled(&columns, |known, ty| Some(known.greatest.as_ref()?.object_text(ty))),
        })
    }
}

/// The columns that the file has.
fn written_fields<'a>(entry: &ManifestEntry, stored: &'a TableSchema) -> Vec<&'a Field> {
    let option = stored.raw_options().get("data-evolution.write-cols-optimization.enabled");
    let omits_lists =
        stored.options().data_evolution && option.is_some_and(|value| value.eq_ignore_ascii_case("true"));
    match &entry.write_columns {
        Some(names) => names.iter().filter_map(|name| stored.field(name)).collect(),
        None => {
            stored.fields.iter().filter(|field| !omits_lists || stored.is_written_by_default(field)).collect()
        }
    }
}

impl Known {
    fn at(position: usize, entry: &ManifestEntry, stored: &Type, current: &Type) -> Result<Self> {
        let stats = &entry.value_stats;
        let bound = |row: &BinaryRow| -> Result<Option<Value>> {
            if stored.domain() == Domain::Unordered {
                return Ok(None);
            }
            Ok(row.value(position, stored)?.and_then(|value| cast(value, stored, current)))
        };
        Ok(Self {
            nulls: stats.null_counts.get(position),
            least: bound(&stats.min)?,
            greatest: bound(&stats.max)?,
        })
    }
}

/// `None` if the value has no cast, as may be true of a bound that is cut short.
fn cast(value: Value, from: &Type, to: &Type) -> Option<Value> {
    if from.kind == to.kind {
        return Some(value);
    }
    let arrow_type = |ty: &Type| ty.to_arrow(&DataType::Utf8View, &DataType::BinaryView).ok();
    let array = array_of(&[Some(value)], &arrow_type(from)?).ok()?;
    let array = evolve(&array, from, to, &arrow_type(to)?).ok()?;
    values_of(&array).ok()?.pop()?
}

fn spelled(columns: &[(&Field, Known)], spell: impl Fn(&Known, &Type) -> Option<String>) -> String {
    let mut parts = Vec::with_capacity(columns.len());
    for (field, known) in columns {
        parts.push(format!("{}={}", field.name, spell(known, &field.ty).as_deref().unwrap_or(NULL)));
    }
    format!("{{{}}}", parts.join(", "))
}
