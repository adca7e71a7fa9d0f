//! A schema that shows a data file's records as they are stored.

use serde_json::json;

use crate::{Field, Result, TableOptions, TableSchema};

/// The schema of an append table without partitions, whose columns are these atomic `fields`, all nullable.
///
/// Of `options` it keeps only how a file's columns are found.
pub fn flat_schema(id: i64, fields: &[Field], options: &TableOptions) -> Result<TableSchema> {
    let mut columns = Vec::with_capacity(fields.len());
    for field in fields {
        columns.push(json!({"id": field.id, "name": field.name, "type": field.ty.kind.to_string()}));
    }
    let schema = json!({
        "version": 3,
        "id": id,
        "fields": columns,
        "partitionKeys": [],
        "primaryKeys": [],
        "options": {"case-sensitive": options.case_sensitive.to_string()},
    });
    TableSchema::parse(schema.to_string().as_bytes())
}
