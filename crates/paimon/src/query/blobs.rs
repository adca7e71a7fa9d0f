//! Which of a scan's columns hold descriptors that it follows.

use pagehop_base::{Error, Result};
use pagehop_dataset::{Blobs, BoundFilter};
use pagehop_paimon_format::{Field, TableSchema};

/// Where a column's descriptors may lead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Followed {
    /// To the files in which a primary-key table stores its own blobs.
    WithinTable,
    /// Wherever they point.
    Anywhere,
}

fn followed(column: &Field, schema: &TableSchema, blobs: Blobs) -> Option<Followed> {
    if !column.ty.kind.holds_blobs() {
        return None;
    }
    if schema.has_foreign_blobs(column) {
        return (blobs == Blobs::Contents).then_some(Followed::Anywhere);
    }
    (wants_bytes(schema, blobs) && !schema.primary_keys.is_empty()).then_some(Followed::WithinTable)
}

/// Whether the blobs that a table stores are returned as their bytes.
pub(crate) fn wants_bytes(schema: &TableSchema, blobs: Blobs) -> bool {
    blobs == Blobs::Contents || (blobs == Blobs::Stored && !schema.returns_descriptors())
}

/// The positions of those among `columns`.
pub(super) fn followed_columns(
    columns: &[Field],
    filter: &BoundFilter,
    schema: &TableSchema,
    blobs: Blobs,
) -> Result<Vec<(usize, Followed)>> {
    // Filters run before descriptors are followed.
    for condition in filter.conditions().iter().filter(|condition| condition.filter.has_callback()) {
        let mut tested = condition.domains.keys().filter_map(|column| schema.field(&column.path()[0]));
        if let Some(column) = tested.find(|column| followed(column, schema, blobs).is_some()) {
            return Err(Error::unsupported("a row filter on blobs that are found by descriptors")
                .in_column(&column.name));
        }
    }
    let of_column = |(position, column)| Some((position, followed(column, schema, blobs)?));
    Ok(columns.iter().enumerate().filter_map(of_column).collect())
}
