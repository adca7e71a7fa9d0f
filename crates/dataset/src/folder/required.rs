//! Reading a single file as if it had the schema that an engine requires.

use std::collections::HashMap;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, Field, FieldRef, Fields, SchemaRef, TimeUnit};
use pagehop_base::{ArrowTypes, Error, Result, Strings};
use pagehop_predicate::{Column, Key, col};
use pagehop_row_ranges::RowSelection;

use super::bound::{BoundQuery, Maps, ReturnedColumn};
use super::conform::{conform, fits};
use super::mapping::{duration_unit, repeated, widened_source};
use super::matching::Matching;
use super::partition::PartitionTypes;
use super::prune::key_of;
use super::unite::DatasetSchema;
use super::widen::list_element;
use crate::{BoundFilter, ColumnSource, FormatFile, Query, SchemaMapping, ShapedFile, TestedColumn};

/// The columns that an engine requires of a file, whatever the file has.
///
/// Fields are matched by their exact names, at every level. One that the file lacks is null, and one in a narrower
/// type is widened, as in a dataset. Any other type is an error. Filters still skip row groups and pages.
#[derive(Clone, Debug)]
#[must_use]
pub struct RequiredSchema {
    schema: SchemaRef,
    matching: Matching,
    defaults: HashMap<String, ArrayRef>,
}

// Options may cross `catch_unwind`, and arrays never change.
impl UnwindSafe for RequiredSchema {}
impl RefUnwindSafe for RequiredSchema {}

impl RequiredSchema {
    /// Batches get exactly these fields. They also decide the types of strings and the units of INT96.
    pub fn new(schema: SchemaRef) -> Self {
        Self {
            schema,
            matching: Matching { assumes_utc: true, ..Matching::default() },
            defaults: HashMap::new(),
        }
    }

    /// Matches each field that has `PARQUET:field_id` in its metadata by that id, and only the others by name.
    ///
    /// A file that has no ids at all is then an error, since all its columns would be taken for missing.
    pub fn by_field_id(mut self) -> Self {
        self.matching.by_id = true;
        self
    }

    /// Matches names in any case. Two stored fields that fit one required field are an error.
    pub fn ignoring_case(mut self) -> Self {
        self.matching.ignores_case = true;
        self
    }

    /// Gives the top-level `column` this constant, in place of null, if the file lacks it. `value` has one row.
    pub fn default_value(mut self, column: impl Into<String>, value: ArrayRef) -> Self {
        self.defaults.insert(column.into(), value);
        self
    }

    /// Works out the scan of some rows of `file`, and the schema of its batches. No part of the public API.
    #[doc(hidden)]
    pub fn shape(
        &self,
        file: Arc<dyn FormatFile>,
        query: &Query,
        rows: RowSelection,
    ) -> Result<(SchemaRef, ShapedFile)> {
        let schema = Arc::new(DatasetSchema::fixed(&self.schema, &PartitionTypes::fixed(&[], &[])));
        let chooses_int96_units = query.types.int96_unit.is_none();
        let types = self.stored_types(query.types);
        let query = Arc::new(BoundQuery::new(&schema, &Query { types, ..query.clone() })?);
        let mapping = RequiredMapping::new(self, query.clone(), &*file, chooses_int96_units)?;
        Ok((query.output().clone(), query.shaper.shape(file, Arc::new(mapping), rows)?))
    }

    /// The types to ask the file for, so that little has to be converted.
    ///
    /// INT96 counts as seconds, which widen to any unit. Each such field is then read in its required one.
    fn stored_types(&self, asked: ArrowTypes) -> ArrowTypes {
        let mut strings = None;
        for field in self.schema.flattened_fields() {
            match field.data_type() {
                DataType::Utf8 | DataType::Binary => strings = strings.or(Some(Strings::Utf8)),
                DataType::Utf8View | DataType::BinaryView => strings = strings.or(Some(Strings::View)),
                _ => {}
            }
        }
        ArrowTypes {
            strings: strings.unwrap_or(asked.strings),
            int96_unit: asked.int96_unit.or(Some(TimeUnit::Second)),
            ..asked
        }
    }
}

struct RequiredMapping {
    query: Arc<BoundQuery>,
    matching: Matching,
    file_name: String,
    chooses_int96_units: bool,
    /// By the name of each required column.
    origins: HashMap<String, Origin>,
    /// One row each. To the shaper they are partition values.
    defaults: Vec<ArrayRef>,
}

enum Origin {
    Stored(FieldRef),
    /// An error, if the column is read.
    Ambiguous,
    Default(usize),
    Missing,
}

/// What to read of a stored column.
#[derive(Default)]
struct Reads {
    paths: Vec<Column>,
    /// The required unit of the timestamps at or below some of them.
    timestamps: Vec<(Column, TimeUnit)>,
    /// Why fields cannot be read. It matters only if they are asked for.
    faults: Vec<Error>,
}

impl RequiredMapping {
    fn new(
        required: &RequiredSchema,
        query: Arc<BoundQuery>,
        file: &dyn FormatFile,
        chooses_int96_units: bool,
    ) -> Result<Self> {
        let matching = required.matching;
        let wanted = required.schema.fields();
        let stored = file.close().schema(query.types())?.fields().clone();
        let has_ids = |fields: &Fields| fields.iter().any(|field| matching.id_of(field).is_some());
        if has_ids(wanted) && !has_ids(&stored) {
            return Err(Error::invalid(
                "columns are to be matched by field id, but the file has no field ids",
            ));
        }
        if let Some(name) = required.defaults.keys().find(|name| query.field(name).is_none()) {
            return Err(Error::invalid(format!(
                "there is a default for {name:?}, which is no required column"
            )));
        }
        let mut origins = HashMap::new();
        let mut defaults = Vec::new();
        for (found, field) in matching.find(&stored, wanted).into_iter().zip(wanted) {
            let default =
                required.defaults.get(field.name()).map(|value| default_of(field, value)).transpose()?;
            let origin = match (found, default) {
                (Some(found), _) if found.is_ambiguous => Origin::Ambiguous,
                (Some(found), _) => Origin::Stored(stored[found.position].clone()),
                (None, Some(value)) => {
                    defaults.push(value);
                    Origin::Default(defaults.len() - 1)
                }
                (None, None) => Origin::Missing,
            };
            origins.insert(field.name().clone(), origin);
        }
        Ok(Self {
            query,
            matching,
            file_name: file.name().to_owned(),
            chooses_int96_units,
            origins,
            defaults,
        })
    }

    fn source(&self, column: &ReturnedColumn) -> Result<ColumnSource> {
        let name = column.field.name();
        let stored = match &self.origins[name] {
            Origin::Stored(stored) => stored,
            Origin::Ambiguous => return Err(ambiguous(name)),
            Origin::Default(number) => return Ok(ColumnSource::Partition(*number)),
            Origin::Missing if column.field.is_nullable() => return Ok(ColumnSource::Missing),
            Origin::Missing => return Err(lacks(name)),
        };
        let target = column.narrowed(Maps::KeptWhole).data_type().clone();
        let mut reads = Reads::default();
        self.add_paths(stored.data_type(), &target, col(stored.name()), &mut reads);
        if let Some(fault) = reads.faults.pop() {
            return Err(fault.in_column(name));
        }
        widened_source(column, stored, reads.paths, self.matching)
    }

    /// Adds what to read of the `stored` field at `path`. It stops at maps.
    fn add_paths(&self, stored: &DataType, wanted: &DataType, path: Column, reads: &mut Reads) {
        if let (Some(stored), Some(wanted)) = (list_element(stored), list_element(wanted)) {
            return self.add_paths(stored.data_type(), wanted.data_type(), path, reads);
        }
        if let (DataType::Map(stored, _), DataType::Map(wanted, _)) = (stored, wanted) {
            // A map is read whole, so all timestamps in it take the finest of their units.
            let mut within = Reads::default();
            for (stored, wanted) in parts_of_entry(stored).iter().zip(parts_of_entry(wanted)) {
                self.add_paths(stored.data_type(), wanted.data_type(), path.clone(), &mut within);
            }
            reads.faults.append(&mut within.faults);
            if let Some(finest) = within.timestamps.into_iter().map(|(_, unit)| unit).max() {
                reads.timestamps.push((path.clone(), finest));
            }
            reads.paths.push(path);
            return;
        }
        let (DataType::Struct(stored), DataType::Struct(wanted)) = (stored, wanted) else {
            if let Some(unit) = timestamp_unit(wanted) {
                reads.timestamps.push((path.clone(), unit));
            }
            reads.paths.push(path);
            return;
        };
        let count_before = reads.paths.len();
        for (found, field) in self.matching.find(stored, wanted).into_iter().zip(wanted) {
            match found {
                Some(found) if found.is_ambiguous => reads.faults.push(ambiguous(field.name())),
                Some(found) => {
                    let child = &stored[found.position];
                    self.add_paths(
                        child.data_type(),
                        field.data_type(),
                        path.clone().field(child.name()),
                        reads,
                    );
                }
                None if field.is_nullable() => {}
                None => reads.faults.push(lacks(field.name())),
            }
        }
        // Only a stored leaf tells where the struct is null, and how long the lists around it are.
        if reads.paths.len() == count_before {
            reads.paths.push(match stored.first() {
                Some(first) => path.field(first.name()),
                None => path,
            });
        }
    }

    /// `None` if the column has to be converted before it is tested, which also tells what is wrong with it.
    fn tested_in(&self, root: &FieldRef, column: &Column) -> Option<TestedColumn> {
        let mut wanted = self.query.field(&column.path()[0])?;
        let mut stored = root;
        let mut path = col(root.name());
        for name in &column.path()[1..] {
            let (DataType::Struct(stored_fields), DataType::Struct(wanted_fields)) =
                (stored.data_type(), wanted.data_type())
            else {
                return None;
            };
            let (position, field) = wanted_fields.find(name)?;
            let Some(found) = self.matching.find(stored_fields, wanted_fields)[position] else {
                return Some(TestedColumn::Missing);
            };
            if found.is_ambiguous {
                return None;
            }
            wanted = field;
            stored = &stored_fields[found.position];
            path = path.field(stored.name());
        }
        // A duration is compared as a plain count of its unit, so a literal holds for one unit alone.
        let has_same_unit = duration_unit(stored.data_type()) == duration_unit(wanted.data_type());
        if !has_same_unit || !fits(stored.data_type(), wanted.data_type(), self.matching) {
            return None;
        }
        Some(TestedColumn::Stored(path))
    }
}

/// A map's key and value.
fn parts_of_entry(entries: &Field) -> &[FieldRef] {
    match entries.data_type() {
        DataType::Struct(parts) => parts,
        _ => &[],
    }
}

fn timestamp_unit(data_type: &DataType) -> Option<TimeUnit> {
    match data_type {
        DataType::Timestamp(unit, _) => Some(*unit),
        DataType::Dictionary(_, values) => timestamp_unit(values),
        _ => None,
    }
}

/// `value` in the type of `field`.
fn default_of(field: &Field, value: &ArrayRef) -> Result<ArrayRef> {
    if value.len() != 1 || !fits(value.data_type(), field.data_type(), Matching::default()) {
        let cause = format!(
            "its default must be one value that widens to {}, and is {} of type {}",
            field.data_type(),
            value.len(),
            value.data_type()
        );
        return Err(Error::invalid(cause).in_column(field.name()));
    }
    conform(value, field.data_type(), Matching::default())
}

fn ambiguous(name: &str) -> Error {
    Error::invalid(format!("several of the file's fields match the required field {name:?}"))
}

fn lacks(name: &str) -> Error {
    Error::invalid(format!("the file lacks the required field {name:?}, which cannot be null"))
}

impl SchemaMapping for RequiredMapping {
    fn id(&self) -> i64 {
        // The shaper sees no other file.
        0
    }

    fn returned(&self, position: usize) -> Result<ColumnSource> {
        self.source(&self.query.returned[position])
    }

    fn whole_column(&self, name: &str) -> Result<(FieldRef, ColumnSource)> {
        let field = self.query.field(name).expect("the filter is bound to this schema").clone();
        let source = self.source(&ReturnedColumn::whole(&field))?;
        Ok((field, source))
    }

    fn tested(&self, column: &Column, _: &BoundFilter) -> TestedColumn {
        match &self.origins[&column.path()[0]] {
            Origin::Stored(root) => self.tested_in(root, column).unwrap_or(TestedColumn::Converted),
            Origin::Default(number) if !self.defaults[*number].data_type().is_nested() => {
                TestedColumn::Partition(*number)
            }
            Origin::Default(_) | Origin::Ambiguous => TestedColumn::Converted,
            Origin::Missing => TestedColumn::Missing,
        }
    }

    fn int96_units(&self) -> Result<HashMap<Column, TimeUnit>> {
        if !self.chooses_int96_units {
            return Ok(HashMap::new());
        }
        let mut reads = Reads::default();
        for field in &self.query.schema.fields {
            if let Origin::Stored(stored) = &self.origins[field.name()] {
                self.add_paths(stored.data_type(), field.data_type(), col(stored.name()), &mut reads);
            }
        }
        Ok(reads.timestamps.into_iter().collect())
    }

    fn file_name(&self) -> &str {
        &self.file_name
    }

    fn partition_key(&self, number: usize) -> Option<Key> {
        key_of(&self.defaults[number])
    }

    fn partition_array(&self, number: usize, data_type: &DataType, rows: usize) -> Result<ArrayRef> {
        // Only some fields of a struct may be asked for.
        let value = conform(&self.defaults[number], data_type, Matching::default())?;
        repeated(&value, rows)
    }
}
