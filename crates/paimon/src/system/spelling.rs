//! Partitions and keys as Java's system tables spell them.

use pagehop_base::Result;
use pagehop_paimon_format::{BinaryRow, Field, TableSchema, Type, Value};

use crate::data_file::Tuple;

pub(super) const NULL: &str = "null";

/// The values of `fields` in a row that has no others.
pub(super) fn values_of(row: &BinaryRow, fields: &[&Field]) -> Result<Tuple> {
    let types: Vec<&Type> = fields.iter().map(|field| &field.ty).collect();
    row.values(&types)
}

/// The partition cast to text, such as `{2024-01-02, Oslo}`.
pub(super) fn partition_text(schema: &TableSchema, values: &Tuple) -> String {
    format!("{{{}}}", joined(&schema.partition_fields(), values, Value::text))
}

/// The key as Java prints an array of objects, such as `[19724, Oslo]`.
pub(super) fn key_text(fields: &[&Field], values: &Tuple) -> String {
    format!("[{}]", joined(fields, values, Value::object_text))
}

fn joined(fields: &[&Field], values: &Tuple, spell: fn(&Value, &Type) -> String) -> String {
    let mut texts = Vec::with_capacity(fields.len());
    for (field, value) in fields.iter().zip(values) {
        texts.push(value.as_ref().map_or_else(|| NULL.to_owned(), |value| spell(value, &field.ty)));
    }
    texts.join(", ")
}
