//! Finding the table's columns in a file that may have been written in another schema.

use pagehop_paimon_format::{Field, TableSchema, Type, TypeKind, Value};
use pagehop_predicate::{Column, Test, Verdict};

const SEQUENCE_NUMBER_ID: i32 = i32::MAX - 1;
const VALUE_KIND_ID: i32 = i32::MAX - 2;
pub(crate) const VALUE_KIND: &str = "_VALUE_KIND";

/// One of the two columns that a primary-key table's files have besides the table's own.
pub(crate) fn sequence_number_field() -> Field {
    let ty = Type { kind: TypeKind::BigInt, nullable: false };
    Field { id: SEQUENCE_NUMBER_ID, name: "_SEQUENCE_NUMBER".to_owned(), ty }
}

/// The other, which tells insertions from retractions.
pub(crate) fn value_kind_field() -> Field {
    let ty = Type { kind: TypeKind::TinyInt, nullable: false };
    Field { id: VALUE_KIND_ID, name: VALUE_KIND.to_owned(), ty }
}

/// What a file's schema tells of a column or field that a filter tests.
pub(crate) enum StoredColumn<'a> {
    /// It is the partition column with this number.
    Partition(usize),
    /// It was added after the file was written, so it is null in every row.
    Missing,
    /// It is stored under these fields, from the column down, in a type that compares as the table's does.
    Comparable(Vec<&'a Field>),
    /// It has to be cast before it can be compared.
    Retyped,
}

/// Looks a column of the `current` schema up by its ids in a file that has the schema `stored`.
pub(crate) fn stored_column<'a>(
    column: &Column,
    current: &TableSchema,
    stored: &'a TableSchema,
) -> StoredColumn<'a> {
    const BOUND: &str = "a bound filter names only columns of the table";
    let (name, inner_names) = column.path().split_first().expect(BOUND);
    if let Some(number) = current.partition_keys.iter().position(|key| key == name) {
        return StoredColumn::Partition(number);
    }
    let mut now = current.field(name).expect(BOUND);
    let Some(mut then) = stored.field_by_id(now.id) else { return StoredColumn::Missing };
    let mut fields = vec![then];
    for name in inner_names {
        let (TypeKind::Row(fields_now), TypeKind::Row(fields_then)) = (&now.ty.kind, &then.ty.kind) else {
            return StoredColumn::Retyped;
        };
        now = fields_now.iter().find(|field| field.name == *name).expect(BOUND);
        let Some(field) = fields_then.iter().find(|field| field.id == now.id) else {
            return StoredColumn::Missing;
        };
        then = field;
        fields.push(then);
    }
    if now.ty.compares_like(&then.ty) { StoredColumn::Comparable(fields) } else { StoredColumn::Retyped }
}

impl StoredColumn<'_> {
    /// The verdict of a test on a file in `partition`, as far as it takes no look at the file.
    pub(crate) fn verdict(&self, test: &Test<Column>, partition: &[Option<Value>]) -> Verdict {
        let value = match self {
            Self::Partition(number) => partition.get(*number).and_then(Option::as_ref),
            Self::Missing => None,
            Self::Comparable(_) | Self::Retyped => return Verdict::Maybe,
        };
        value.map_or(test.null, |value| test.values.contains(&value.key())).into()
    }
}
