//! Blobs and geometries are binary to DataFusion, which compares them, but pagehop does not.
//!
//! Translation sees only a schema, so the columns that hold them get a mark there.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use pagehop::{Column, ScanOptions, Table, col};

const MARK: &str = "pagehop:unordered";

/// `schema` with a mark on each column of `table` that is such a value, or has one among its fields.
pub(crate) fn mark_unordered(schema: &Schema, table: &Table) -> SchemaRef {
    let mut fields = Vec::new();
    for field in schema.fields() {
        let mut field = Field::clone(field);
        if holds_unordered(&field, col(field.name()), table) {
            field.metadata_mut().insert(MARK.to_owned(), "true".to_owned());
        }
        fields.push(field);
    }
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

fn holds_unordered(field: &Field, path: Column, table: &Table) -> bool {
    match field.data_type() {
        DataType::BinaryView => {
            let comparison = ScanOptions::new().column_paths([]).filter(path.eq(Vec::<u8>::new()));
            table.schema(&comparison).is_err()
        }
        DataType::Struct(fields) if field.extension_type_name().is_none() => {
            fields.iter().any(|inner| holds_unordered(inner, path.clone().field(inner.name()), table))
        }
        _ => false,
    }
}

/// Whether `column`, which has this type, is one that pagehop may be unable to compare.
pub(super) fn is_unordered(column: &Column, data_type: &DataType, schema: &Schema) -> bool {
    let is_marked = |field: &Field| field.metadata().contains_key(MARK);
    *data_type == DataType::BinaryView && schema.field_with_name(&column.path()[0]).is_ok_and(is_marked)
}
