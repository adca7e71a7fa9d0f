//! The hidden columns of a table with row tracking.
//!
//! A file may store either, as it does once its rows have been rewritten. Where it has no value, the manifest has one.

use std::borrow::Cow;

use pagehop_paimon_format::{Field, TableSchema, Type, TypeKind};

use super::sequence_number_field;

const ROW_ID_ID: i32 = i32::MAX - 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tracked {
    /// By default the file's first row id, plus the row's position.
    RowId,
    /// By default the file's greatest sequence number.
    SequenceNumber,
}

impl Tracked {
    pub(crate) const ALL: [Self; 2] = [Self::RowId, Self::SequenceNumber];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::RowId => "_ROW_ID",
            Self::SequenceNumber => "_SEQUENCE_NUMBER",
        }
    }

    /// The hidden column that `name` means in this table, if it means one.
    pub(crate) fn named(name: &str, schema: &TableSchema) -> Option<Self> {
        if !schema.options().row_tracking || !schema.primary_keys.is_empty() {
            return None;
        }
        Self::ALL.into_iter().find(|tracked| tracked.name() == name && schema.field(name).is_none())
    }

    pub(crate) fn field(self) -> Field {
        match self {
            Self::RowId => Field {
                id: ROW_ID_ID,
                name: self.name().to_owned(),
                ty: Type { kind: TypeKind::BigInt, nullable: false },
            },
            Self::SequenceNumber => sequence_number_field(),
        }
    }

    /// Those that the table has.
    pub(super) fn fields_of(schema: &TableSchema) -> impl Iterator<Item = Field> {
        Self::ALL.into_iter().filter_map(|tracked| Self::named(tracked.name(), schema)).map(Self::field)
    }
}

/// The column that a query means by `name`, hidden or not.
pub(crate) fn column_named<'a>(schema: &'a TableSchema, name: &str) -> Option<Cow<'a, Field>> {
    match schema.field(name) {
        Some(field) => Some(Cow::Borrowed(field)),
        None => Tracked::named(name, schema).map(|tracked| Cow::Owned(tracked.field())),
    }
}
