//! Finding the table's columns in a file that may have been written in another schema.

use pagehop_dataset::BoundFilter;
use pagehop_paimon_format::{Field, TableSchema, Type, TypeKind, Value};
use pagehop_predicate::{Column, Filter, Key, Test, Verdict};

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
    look_up(column, current, stored, &|_| false)
}

/// The same for the sake of one test, which may not depend on what a cast cuts off.
pub(crate) fn tested_column<'a>(
    test: &Test<Column>,
    current: &TableSchema,
    stored: &'a TableSchema,
) -> StoredColumn<'a> {
    look_up(&test.column, current, stored, &|length| is_decided_by_prefix(test, length))
}

/// The same for the sake of all its tests in `filter`.
pub(crate) fn filtered_column<'a>(
    column: &Column,
    filter: &BoundFilter,
    current: &TableSchema,
    stored: &'a TableSchema,
) -> StoredColumn<'a> {
    let ignores_cut = |length| {
        let holds = |test: &Test<Column>| test.column != *column || is_decided_by_prefix(test, length);
        filter.conditions().iter().all(|condition| all_tests(&condition.filter, &holds))
    };
    look_up(column, current, stored, &ignores_cut)
}

fn all_tests(filter: &Filter<Test<Column>>, holds: &impl Fn(&Test<Column>) -> bool) -> bool {
    match filter {
        Filter::Leaf(test) => holds(test),
        Filter::All(parts) | Filter::Any(parts) => parts.iter().all(|part| all_tests(part, holds)),
        // It is run on converted values.
        Filter::Rows(_) => true,
    }
}

/// Whether the first `length` bytes of a value tell if it passes: they do if no edge is longer.
fn is_decided_by_prefix(test: &Test<Column>, length: u32) -> bool {
    let is_short = |edge: &Key| matches!(edge, Key::Bytes(bytes) if bytes.len() <= length as usize);
    test.pattern.is_none() && test.values.edges().iter().all(is_short)
}

/// `ignores_cut` tells whether values compare alike when they are cut to some number of bytes.
fn look_up<'a>(
    column: &Column,
    current: &TableSchema,
    stored: &'a TableSchema,
    ignores_cut: &dyn Fn(u32) -> bool,
) -> StoredColumn<'a> {
    const BOUND: &str = "a bound filter names only columns of the table";
    let (name, inner_names) = column.path().split_first().expect(BOUND);
    if let Some(number) = current.partition_keys.iter().position(|key| key == name) {
        return StoredColumn::Partition(number);
    }
    // Only the columns of row tracking are not in the schema.
    let Some(mut now) = current.field(name) else { return StoredColumn::Retyped };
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
    let is_comparable =
        now.ty.compares_like(&then.ty) || now.ty.cut_length(&then.ty).is_some_and(ignores_cut);
    if is_comparable { StoredColumn::Comparable(fields) } else { StoredColumn::Retyped }
}

impl StoredColumn<'_> {
    /// The verdict of a test on a file in `partition`, as far as it takes no look at the file.
    pub(crate) fn verdict(&self, test: &Test<Column>, partition: &[Option<Value>]) -> Verdict {
        let value = match self {
            Self::Partition(number) => partition.get(*number).and_then(Option::as_ref),
            Self::Missing => None,
            Self::Comparable(_) | Self::Retyped => return Verdict::Maybe,
        };
        test.passes(value.map(Value::key).as_ref()).into()
    }
}
