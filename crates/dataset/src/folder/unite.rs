//! One schema for many files. The work is done once for each distinct schema.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Metadata, SchemaRef};
use pagehop_base::{ArrowTypes, Error, Result};
use pagehop_predicate::{Column, Domain, col};
use pagehop_storage::Location;

use super::footer::Footer;
use super::partition::PartitionTypes;
use super::widen::{nullable, widen, widen_field};
use crate::ClosedFile;

/// The columns of a dataset.
#[derive(Clone, Debug, Default)]
pub(super) struct DatasetSchema {
    pub(super) fields: Fields,
    pub(super) metadata: Metadata,
    /// The columns whose values come from the path.
    pub(super) partition_keys: Vec<String>,
    /// The columns and fields that hold UUIDs, which Arrow's types do not tell from other bytes.
    pub(super) uuids: Vec<Column>,
}

impl DatasetSchema {
    /// The user's own.
    pub(super) fn fixed(schema: &SchemaRef, types: &PartitionTypes) -> Self {
        let keys = types.keys().filter(|key| schema.fields().find(key).is_some());
        let mut uuids = Vec::new();
        for (column, field) in uuid_sized(schema.fields()) {
            if field.extension_type_name() == Some("arrow.uuid") {
                uuids.push(column);
            }
        }
        Self {
            fields: schema.fields().clone(),
            metadata: schema.metadata().clone(),
            partition_keys: keys.map(str::to_owned).collect(),
            uuids,
        }
    }
}

/// Takes files one by one.
pub(super) struct Uniter {
    types: ArrowTypes,
    /// In order of first appearance.
    columns: Vec<UnitedColumn>,
    positions: HashMap<String, usize>,
    /// The addresses of the [`Footer::same_schema`]s so far.
    known_schemas: HashSet<usize>,
    /// The first file of each schema.
    origins: Vec<Location>,
    uuids: Vec<Column>,
}

struct UnitedColumn {
    field: FieldRef,
    /// Its field in each schema that has it, with that schema's number.
    sources: Vec<(usize, FieldRef)>,
    /// Why it cannot be read.
    conflict: Option<String>,
}

/// A schema in which some columns may be unusable. They fail only a scan that uses them.
pub(super) struct United {
    pub(super) schema: DatasetSchema,
    pub(super) conflicts: HashMap<String, String>,
}

impl Uniter {
    pub(super) fn new(types: ArrowTypes) -> Self {
        Self {
            types,
            columns: Vec::new(),
            positions: HashMap::new(),
            known_schemas: HashSet::new(),
            origins: Vec::new(),
            uuids: Vec::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.origins.is_empty()
    }

    pub(super) fn add(&mut self, location: &Location, footer: &Footer) -> Result<()> {
        if !self.known_schemas.insert(Arc::as_ptr(&footer.same_schema).addr()) {
            return Ok(());
        }
        self.origins.push(location.clone());
        self.add_schema(&*footer.same_schema).map_err(|error| error.in_file(&location.to_string()))
    }

    fn add_schema(&mut self, file: &dyn ClosedFile) -> Result<()> {
        let schema = file.schema(self.types)?;
        for field in schema.fields() {
            self.add_field(field);
        }
        for (column, _) in uuid_sized(schema.fields()) {
            let is_uuid = file.domain(&column, self.types).is_ok_and(|domain| domain == Domain::Uuid);
            if is_uuid && !self.uuids.contains(&column) {
                self.uuids.push(column);
            }
        }
        Ok(())
    }

    fn add_field(&mut self, field: &FieldRef) {
        let schema_number = self.origins.len() - 1;
        let Some(&position) = self.positions.get(field.name()) else {
            self.positions.insert(field.name().clone(), self.columns.len());
            let sources = vec![(schema_number, field.clone())];
            self.columns.push(UnitedColumn { field: field.clone(), sources, conflict: None });
            return;
        };
        let column = &mut self.columns[position];
        if column.conflict.is_some() {
            return;
        }
        // A name that one file has twice stays in the schema. That file refuses it to a scan that uses it.
        if column.sources.last().is_some_and(|(number, _)| *number == schema_number) {
            return;
        }
        // Two integers may have widened to one that no float holds, though this float holds each of them.
        let from_this_field =
            || column.sources.iter().try_fold(field.clone(), |all, (_, next)| widen_field(&all, next));
        match widen_field(&column.field, field).or_else(from_this_field) {
            Some(widened) => column.field = widened,
            None => column.conflict = Some(describe_conflict(column, field, &self.origins)),
        }
        column.sources.push((schema_number, field.clone()));
    }

    /// The files' columns, then the partitions that are not among them.
    pub(super) fn finish(&self, partitions: &PartitionTypes) -> United {
        let partition_field = |key: &str| Some(Arc::new(Field::new(key, partitions.get(key)?, true)));
        let mut fields = Vec::new();
        let mut conflicts = HashMap::new();
        for column in &self.columns {
            if let Some(field) = partition_field(column.field.name()) {
                fields.push(field);
                continue;
            }
            if let Some(conflict) = &column.conflict {
                conflicts.insert(column.field.name().clone(), conflict.clone());
            }
            let is_in_every_file = column.sources.len() == self.origins.len();
            fields.push(if is_in_every_file { column.field.clone() } else { nullable(&column.field) });
        }
        let unstored = partitions.keys().filter(|key| !self.positions.contains_key(*key));
        fields.extend(unstored.filter_map(partition_field));
        let schema = DatasetSchema {
            fields: fields.into(),
            metadata: Metadata::new(),
            partition_keys: partitions.keys().map(str::to_owned).collect(),
            uuids: self.uuids.clone(),
        };
        United { schema, conflicts }
    }
}

/// `field` is from the last of `origins`.
fn describe_conflict(column: &UnitedColumn, field: &Field, origins: &[Location]) -> String {
    let name = field.name();
    let here = format!("{} in {}", field.data_type(), origins[origins.len() - 1]);
    for (number, earlier) in &column.sources {
        if widen(earlier.data_type(), field.data_type()).is_none() {
            return format!("column {name:?} is {} in {} but {here}", earlier.data_type(), origins[*number]);
        }
    }
    // It conflicts with no single file, but with the type that they need together.
    let (number, _) = column.sources[column.sources.len() - 1];
    let united = column.field.data_type();
    format!("column {name:?} is {united} in the files up to {} but {here}", origins[number])
}

impl United {
    /// The schema without its unusable columns, unless one of those is `used`.
    pub(super) fn usable<'a>(self, used: impl IntoIterator<Item = &'a str>) -> Result<DatasetSchema> {
        let Self { mut schema, conflicts } = self;
        if conflicts.is_empty() {
            return Ok(schema);
        }
        for name in used {
            if let Some(conflict) = conflicts.get(name) {
                return Err(Error::invalid(conflict));
            }
        }
        schema.fields =
            schema.fields.iter().filter(|field| !conflicts.contains_key(field.name())).cloned().collect();
        Ok(schema)
    }
}

/// The columns, and fields within structs, that have sixteen bytes.
fn uuid_sized(fields: &Fields) -> Vec<(Column, &Field)> {
    let mut found = Vec::new();
    let mut unvisited: Vec<(Column, &Field)> = Vec::new();
    for field in fields {
        if matches!(field.data_type(), DataType::Struct(_) | DataType::FixedSizeBinary(16)) {
            unvisited.push((col(field.name()), field));
        }
    }
    while let Some((column, field)) = unvisited.pop() {
        match field.data_type() {
            DataType::FixedSizeBinary(16) => found.push((column, field)),
            DataType::Struct(children) => {
                unvisited.extend(children.iter().map(|child| (column.clone().field(child.name()), &**child)));
            }
            _ => {}
        }
    }
    found
}
