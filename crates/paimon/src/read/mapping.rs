//! Schema evolution: where a data file keeps each of the table's columns, going by field ids.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_schema::{DataType, FieldRef};
use pagehop_base::{Error, Result};
use pagehop_dataset::{ColumnSource, SchemaMapping, TestedColumn};
use pagehop_paimon_format::{Field, TableSchema, Value, repeat};
use pagehop_predicate::{Column, Key, col};

use super::shapes::FileShape;
use crate::data_file::StoredFile;
use crate::query::{
    StoredColumn, VALUE_KIND, arrow_field, convert, pruned_like, sequence_number_field, stored_column,
    stored_paths, value_kind_field,
};

pub(super) struct FieldIdMapping {
    pub(super) shape: Arc<FileShape>,
    pub(super) file: Arc<StoredFile>,
    /// The schema that the file was written in.
    pub(super) stored: Arc<TableSchema>,
}

impl FieldIdMapping {
    fn source(&self, wanted: &Field, target: &DataType) -> ColumnSource {
        if let Some(number) = self.shape.schema.partition_keys.iter().position(|name| *name == wanted.name) {
            return ColumnSource::Partition(number);
        }
        let is_system_field = || *wanted == sequence_number_field() || *wanted == value_kind_field();
        let stored = match self.stored.field_by_id(wanted.id) {
            Some(stored) => stored,
            None if is_system_field() => wanted,
            None => return ColumnSource::Missing,
        };
        let from = pruned_like(&stored.ty, &wanted.ty);
        let paths = stored_paths(col(&stored.name), &stored.ty, &from);
        let to = wanted.clone();
        let target = target.clone();
        let conversion = move |array: &ArrayRef| convert(array, &from, &to, &target);
        ColumnSource::Stored { paths, conversion: Some(Box::new(conversion)) }
    }

    fn is_value_kind(&self, name: &str) -> bool {
        self.shape.drops_retractions && name == VALUE_KIND
    }

    fn partition_value(&self, number: usize) -> Option<&Value> {
        self.file.bucket.partition.get(number)?.as_ref()
    }
}

impl SchemaMapping for FieldIdMapping {
    fn id(&self) -> i64 {
        self.stored.id
    }

    fn returned(&self, position: usize) -> Result<ColumnSource> {
        let target = self.shape.shaper.target().schema.field(position).data_type();
        Ok(self.source(&self.shape.columns[position], target))
    }

    fn whole_column(&self, name: &str) -> Result<(FieldRef, ColumnSource)> {
        let field = if self.is_value_kind(name) {
            &value_kind_field()
        } else {
            self.shape.schema.field(name).expect("a bound filter names only columns of the table")
        };
        let arrow = arrow_field(field, self.shape.shaper.target().types.strings)?.with_nullable(true);
        let source = self.source(field, arrow.data_type());
        Ok((Arc::new(arrow), source))
    }

    fn tested(&self, column: &Column) -> TestedColumn {
        if self.is_value_kind(&column.path()[0]) {
            return TestedColumn::Stored(column.clone());
        }
        match stored_column(column, &self.shape.schema, &self.stored) {
            StoredColumn::Partition(number) => TestedColumn::Partition(number),
            StoredColumn::Missing => TestedColumn::Missing,
            StoredColumn::Retyped => TestedColumn::Converted,
            StoredColumn::Comparable(fields) => {
                let mut path = col(&fields[0].name);
                for field in &fields[1..] {
                    path = path.field(&field.name);
                }
                TestedColumn::Stored(path)
            }
        }
    }

    fn checked(&self) -> Vec<ColumnSource> {
        if !self.shape.drops_retractions {
            return Vec::new();
        }
        vec![ColumnSource::Stored {
            paths: vec![col(VALUE_KIND)],
            conversion: Some(Box::new(refuse_unknown_kinds)),
        }]
    }

    fn file_name(&self) -> &str {
        &self.file.name
    }

    fn partition_key(&self, number: usize) -> Option<Key> {
        self.partition_value(number).map(Value::key)
    }

    fn partition_array(&self, number: usize, data_type: &DataType, rows: usize) -> Result<ArrayRef> {
        repeat(self.partition_value(number), data_type, rows)
    }
}

/// A record of a kind that Paimon does not have today is no retraction, but must not pass for a row either.
fn refuse_unknown_kinds(kinds: &ArrayRef) -> Result<ArrayRef> {
    if let Some(codes) = kinds.as_primitive_opt::<Int8Type>()
        && let Some(code) = codes.values().iter().find(|code| !matches!(code, 0..=3))
    {
        return Err(Error::unsupported(format!("the {VALUE_KIND} {code}")));
    }
    Ok(kinds.clone())
}
