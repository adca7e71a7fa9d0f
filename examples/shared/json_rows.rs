//! Rows as JSON, for the examples that print them.

use anyhow::Result;
use arrow_cast::display::array_value_to_string;
use pagehop::arrow_array::{Array, RecordBatch};
use pagehop::arrow_schema::DataType;
use serde_json::Value;

/// One row as an object on a single line, with the columns in their order.
pub(crate) fn row_to_json(batch: &RecordBatch, row: usize) -> Result<String> {
    let mut members = Vec::new();
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let name = Value::from(field.name().as_str());
        members.push(format!("{name}:{}", value_to_json(column, row)?));
    }
    Ok(format!("{{{}}}", members.join(",")))
}

/// Integers and booleans are written as they are, and any other value as a string of Arrow's text for it.
fn value_to_json(column: &dyn Array, row: usize) -> Result<String> {
    if column.is_null(row) {
        return Ok("null".to_owned());
    }
    let text = array_value_to_string(column, row)?;
    if column.data_type().is_integer() || *column.data_type() == DataType::Boolean {
        return Ok(text);
    }
    Ok(Value::from(text).to_string())
}
