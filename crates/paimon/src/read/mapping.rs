//! Schema evolution: where a data file keeps each of the table's columns.
//!
//! Field ids lead from the table's schema to the one that the file was written in, and names from there to the file.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, Int64Array};
use arrow_schema::{DataType, Field as ArrowField, FieldRef, Fields, TimeUnit};
use pagehop_base::{Error, Result};
use pagehop_dataset::{BoundFilter, ColumnSource, SchemaMapping, TestedColumn};
use pagehop_paimon_format::{Field, TableSchema, TypeKind, Value, repeat};
use pagehop_predicate::{Column, Key, Predicate, col};
use pagehop_variant::{narrowed, narrowed_type};

use super::file_columns::{ColumnRead, FileColumns};
use super::shapes::FileShape;
use super::tracking::tracked_values;
use crate::data_file::StoredFile;
use crate::query::{
    StoredColumn, Tracked, VALUE_KIND, arrow_field, column_named, convert, filtered_column,
    implied_on_leaves, pruned_like, sequence_number_field, value_kind_field, variant_paths,
};

pub(super) struct FieldIdMapping {
    shape: Arc<FileShape>,
    file: Arc<StoredFile>,
    /// The schema that the file was written in.
    stored: Arc<TableSchema>,
    /// The columns that it really has.
    fields: Fields,
    /// The same by name. Only the first file of a schema is asked for them.
    columns: OnceLock<FileColumns>,
}

impl FieldIdMapping {
    pub(super) fn new(
        shape: Arc<FileShape>,
        file: Arc<StoredFile>,
        stored: Arc<TableSchema>,
        fields: Fields,
    ) -> Self {
        Self { shape, file, stored, fields, columns: OnceLock::new() }
    }

    fn columns(&self) -> &FileColumns {
        let case_sensitive = self.shape.schema.options().case_sensitive;
        self.columns.get_or_init(|| FileColumns::new(&self.fields, case_sensitive))
    }

    fn partition_number(&self, column: &Field) -> Option<usize> {
        self.shape.schema.partition_keys.iter().position(|name| *name == column.name)
    }

    /// `wanted` is a column, perhaps with only some of its fields. `None` if it is null throughout the file.
    fn read(&self, wanted: &Field) -> Result<Option<ColumnRead>> {
        let Some(whole) = self.shape.schema.field_by_id(wanted.id) else {
            debug_assert!([sequence_number_field(), value_kind_field()].contains(wanted));
            return self.columns().read(wanted);
        };
        let Some(stored) = self.stored.field_by_id(wanted.id) else { return Ok(None) };
        self.stored.check_readable(stored)?;
        // The whole column decides what is null, so that a projection changes no value.
        let needed = if self.shape.keeps_emptied_rows {
            stored.ty.needed_with_emptied_rows(&whole.ty)
        } else {
            stored.ty.needed_for(&whole.ty)
        };
        let Some(needed) = needed else { return Ok(None) };
        let mut ty = pruned_like(&needed, &wanted.ty);
        // Such a file may lack any column or field.
        if self.shape.schema.options().data_evolution {
            ty.allow_all_nulls();
        }
        let in_column = |error: Error| error.in_column(&wanted.name);
        let field = Field { id: stored.id, name: stored.name.clone(), ty };
        let read = self.columns().read(&field).map_err(in_column)?;
        if read.is_none() {
            self.check_is_not_misnamed(stored).map_err(in_column)?;
        }
        Ok(read)
    }

    /// A damaged name must not make a column null. Paimon's own files show it by the column's id.
    fn check_is_not_misnamed(&self, missing: &Field) -> Result<()> {
        let Some(name) = self.columns().name_by_id(missing.id) else { return Ok(()) };
        if self.stored.field(name).is_some() || name.eq_ignore_ascii_case(&missing.name) {
            return Ok(());
        }
        Err(Error::corrupt(format!("the file has the name {name:?} for the field id {}", missing.id)))
    }

    fn source(&self, wanted: &Field, target: &DataType) -> Result<ColumnSource> {
        if let Some(number) = self.partition_number(wanted) {
            return Ok(ColumnSource::Partition(number));
        }
        if let Some(tracked) = Tracked::named(&wanted.name, &self.shape.schema) {
            let stored = self.fields.find(tracked.name()).map(|_| col(tracked.name()));
            return Ok(ColumnSource::Derived { number: tracked as usize, stored });
        }
        let Some(ColumnRead { ty: from, leaves }) = self.read(wanted)? else {
            return Ok(ColumnSource::Missing);
        };
        let to = wanted.clone();
        let target = target.clone();
        let conversion = move |array: &ArrayRef| convert(array, &from, &to, &target);
        Ok(ColumnSource::Stored { paths: leaves.paths, conversion: Some(Box::new(conversion)) })
    }

    /// How to test a field whose type in the file's schema compares as the table's does.
    fn tested_in_file(&self, fields: &[&Field]) -> TestedColumn {
        let ty = &fields[fields.len() - 1].ty;
        match self.columns().find_path(fields) {
            Ok(None) => TestedColumn::Missing,
            Ok(Some((path, found))) if ty.is_stored_exactly(&found) => TestedColumn::Stored(path),
            // Whatever is wrong with the column is reported when it is converted.
            Ok(Some(_)) | Err(_) => TestedColumn::Converted,
        }
    }

    /// The place and the stored type of one of the table's columns, if it is a variant that the file has.
    fn stored_variant(&self, name: &str) -> Option<(Column, Fields)> {
        let column = self.shape.schema.field(name).filter(|column| column.ty.kind == TypeKind::Variant)?;
        let stored =
            self.stored.field_by_id(column.id).filter(|stored| stored.ty.kind == TypeKind::Variant)?;
        match self.columns().find_path(&[stored]) {
            Ok(Some((path, DataType::Struct(fields)))) => Some((path, fields)),
            _ => None,
        }
    }

    /// A variant column as it is stored, with only the leaves that the filter's paths into it need.
    fn narrowed_variant(&self, name: &str) -> Option<(FieldRef, ColumnSource)> {
        let (place, stored) = self.stored_variant(name)?;
        let fields = narrowed_type(&stored, &variant_paths(&self.shape.filter, name)?);
        let paths = Some(pagehop_variant::leaves(&place, &fields)).filter(|paths| !paths.is_empty())?;
        let field = Arc::new(ArrowField::new(name, DataType::Struct(fields), true));
        let target = field.data_type().clone();
        let conversion = move |array: &ArrayRef| narrowed(array, &target);
        Some((field, ColumnSource::Stored { paths, conversion: Some(Box::new(conversion)) }))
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
        self.source(&self.shape.columns[position], target)
    }

    fn whole_column(&self, name: &str) -> Result<(FieldRef, ColumnSource)> {
        if let Some(narrowed) = self.narrowed_variant(name) {
            return Ok(narrowed);
        }
        let field = if self.is_value_kind(name) {
            Cow::Owned(value_kind_field())
        } else {
            column_named(&self.shape.schema, name).expect("a bound filter names only columns of the table")
        };
        let arrow = arrow_field(&field, self.shape.shaper.target().types.strings)?.with_nullable(true);
        let source = self.source(&field, arrow.data_type())?;
        Ok((Arc::new(arrow), source))
    }

    fn tested(&self, column: &Column, filter: &BoundFilter) -> TestedColumn {
        if self.is_value_kind(&column.path()[0]) {
            return TestedColumn::Stored(column.clone());
        }
        match filtered_column(column, filter, &self.shape.schema, &self.stored) {
            StoredColumn::Partition(number) => TestedColumn::Partition(number),
            StoredColumn::Missing => TestedColumn::Missing,
            StoredColumn::Retyped => TestedColumn::Converted,
            StoredColumn::Comparable(fields) => self.tested_in_file(&fields),
        }
    }

    fn implied_filter(&self) -> Option<Predicate> {
        implied_on_leaves(&self.shape.filter, &|name| self.stored_variant(name))
    }

    fn derived_array(
        &self,
        number: usize,
        stored: Option<&ArrayRef>,
        positions: &Int64Array,
    ) -> Result<ArrayRef> {
        tracked_values(Tracked::ALL[number], &self.file, stored, positions)
    }

    fn int96_units(&self) -> Result<HashMap<Column, TimeUnit>> {
        let tested = self.shape.filter.conditions().iter().flat_map(|condition| condition.domains.keys());
        let mut names: HashSet<&String> = tested.map(|column| &column.path()[0]).collect();
        names.extend(self.shape.columns.iter().map(|column| &column.name));
        let mut units = HashMap::new();
        for column in names.into_iter().filter_map(|name| self.shape.schema.field(name)) {
            if self.partition_number(column).is_none()
                && let Some(read) = self.read(column)?
            {
                units.extend(read.leaves.timestamps);
            }
        }
        Ok(units)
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
