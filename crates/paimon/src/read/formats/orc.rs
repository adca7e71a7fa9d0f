//! What a table says of its ORC files.

use pagehop_dataset::FileFormat;
use pagehop_paimon_format::{Field, TableSchema, Type, TypeKind};
use pagehop_storage::Files;

use crate::data_file::{StoredFile, is_orc};
use crate::read::shapes::FileShape;

/// Java needs no such option, because it takes the zone of the process that reads.
const ZONE_OPTION: &str = "pagehop.orc.time-zone";

/// ORC's `int` for a `TIME`, and the unit of each timestamp, are left to the conversion that all formats go through.
pub(super) fn settings(_: &StoredFile, stored: &TableSchema, table: &TableSchema) -> Box<dyn FileFormat> {
    Box::new(pagehop_orc::Orc {
        has_shifted_instants: has_shifted_instants(stored),
        default_zone: table.raw_options().get(ZONE_OPTION).cloned(),
        is_proleptic: flag(stored, "orc.proleptic.gregorian").unwrap_or(false),
        id_attribute: Some("paimon.id"),
        names: stored.fields.iter().map(|field| field.name.clone()).collect(),
    })
}

/// Warns if `shape` reads instants of `file` that depend on a zone which nothing names.
pub(in crate::read) fn warn_of_unknown_zone(
    file: &StoredFile,
    stored: &TableSchema,
    shape: &FileShape,
    files: &Files,
) {
    let is_settled = !is_orc(&file.name)
        || !has_shifted_instants(stored)
        || shape.schema.raw_options().contains_key(ZONE_OPTION);
    // ORC records the zone for the sake of wall clock times.
    if is_settled || stored.fields.iter().any(|field| has_timestamps(&field.ty, false)) {
        return;
    }
    let tested = shape.filter.conditions().iter().flat_map(|condition| condition.domains.keys());
    let mut read =
        shape.columns.iter().chain(tested.filter_map(|column| shape.schema.field(&column.path()[0])));
    if let Some(Field { name, .. }) = read.find(|field| has_timestamps(&field.ty, true)) {
        shape.warns_of_zone.call_once(|| {
            files.warn(&format!(
                "{}: the instants in {name:?} depend on the writer's time zone, which the file does not name, so it \
                 is taken to be UTC; the table option `{ZONE_OPTION}` states it",
                file.location()
            ));
        });
    }
}

fn has_shifted_instants(stored: &TableSchema) -> bool {
    flag(stored, "orc.timestamp-ltz.legacy.type").unwrap_or(true)
}

fn flag(schema: &TableSchema, name: &str) -> Option<bool> {
    schema.raw_options().get(name).map(|value| value.eq_ignore_ascii_case("true"))
}

fn has_timestamps(ty: &Type, zoned: bool) -> bool {
    match &ty.kind {
        TypeKind::Timestamp { is_zoned, .. } => *is_zoned == zoned,
        TypeKind::Row(fields) => fields.iter().any(|field| has_timestamps(&field.ty, zoned)),
        TypeKind::Array(element) | TypeKind::Multiset(element) => has_timestamps(element, zoned),
        TypeKind::Map(key, value) => has_timestamps(key, zoned) || has_timestamps(value, zoned),
        _ => false,
    }
}
