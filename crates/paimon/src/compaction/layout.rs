//! The columns of a data file.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int8Array, Int64Array, RecordBatch};
use arrow_schema::{Field as ArrowField, Schema, SchemaRef};
use pagehop_base::{Result, Strings};
use pagehop_dataset::batch_of;
use pagehop_merge::Folded;
use pagehop_paimon_format::{Field, TableSchema};

use crate::query::{arrow_field, convert, sequence_number_field, value_kind_field};

/// What Paimon adds to a column's id for its copy among the key's columns.
const KEY_ID_OFFSET: i32 = i32::MAX / 2;

/// In a primary-key table, copies of the key's columns and two system columns come before the table's own.
pub(super) struct FileLayout {
    pub(super) arrow: SchemaRef,
    /// The table's own columns.
    fields: Vec<Field>,
    /// Which of those are copied as the key.
    key_positions: Vec<usize>,
}

impl FileLayout {
    pub(super) fn new(schema: &TableSchema, strings: Strings) -> Result<Self> {
        let has_keys = !schema.primary_keys.is_empty();
        let mut columns = Vec::new();
        let mut key_positions = Vec::new();
        if !schema.options().thin_mode {
            for key in schema.key_fields() {
                let id = key.id.saturating_add(KEY_ID_OFFSET);
                let copy = Field { id, name: format!("_KEY_{}", key.name), ty: key.ty.clone() };
                columns.push(field_with_ids(&copy, strings)?);
                key_positions.push(schema.position_by_id(key.id).expect("a key is one of the columns"));
            }
        }
        if has_keys {
            columns.push(field_with_ids(&sequence_number_field(), strings)?);
            columns.push(field_with_ids(&value_kind_field(), strings)?);
        }
        for field in &schema.fields {
            // A retraction, or a partial update, need not have a value in every column.
            let may_lack_value = has_keys && !schema.primary_keys.contains(&field.name);
            columns.push(field_with_ids(field, strings)?.with_nullable(field.ty.nullable || may_lack_value));
        }
        Ok(Self { arrow: Arc::new(Schema::new(columns)), fields: schema.fields.clone(), key_positions })
    }

    /// The results of a merge in this layout.
    pub(super) fn arrange(&self, Folded { values, kinds, sequence_numbers }: Folded) -> Result<RecordBatch> {
        let own_columns = self.own_columns(&values)?;
        let mut columns: Vec<ArrayRef> = Vec::with_capacity(self.arrow.fields().len());
        for &position in &self.key_positions {
            columns.push(own_columns[position].clone());
        }
        columns.push(Arc::new(Int64Array::from(sequence_numbers)));
        columns.push(Arc::new(Int8Array::from_iter_values(kinds.iter().map(|kind| *kind as i8))));
        columns.extend(own_columns);
        batch_of(&self.arrow, columns, values.num_rows())
    }

    /// The rows of an append table in this layout.
    pub(super) fn arrange_rows(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        batch_of(&self.arrow, self.own_columns(rows)?, rows.num_rows())
    }

    fn own_columns(&self, values: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let targets = &self.arrow.fields()[self.arrow.fields().len() - self.fields.len()..];
        let mut columns = Vec::with_capacity(self.fields.len());
        for (position, field) in self.fields.iter().enumerate() {
            columns.push(convert(values.column(position), &field.ty, field, targets[position].data_type())?);
        }
        Ok(columns)
    }
}

fn field_with_ids(field: &Field, strings: Strings) -> Result<ArrowField> {
    Ok(field.with_ids(&arrow_field(field, strings)?))
}
