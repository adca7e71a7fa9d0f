//! A query, checked against a dataset's schema.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use pagehop_base::{ArrowTypes, Error, Result, Strings};
use pagehop_predicate::{Column, Domain, Predicate};

use super::partition::PartitionTypes;
use super::prune::Pruner;
use super::unite::DatasetSchema;
use crate::projection::within_structs;
use crate::{BoundFilter, Projection, Query, Shape, Shaper};

/// What all files of one scan share.
pub(super) struct BoundQuery {
    pub(super) schema: Arc<DatasetSchema>,
    /// The position of each of the schema's columns.
    positions: HashMap<String, usize>,
    pub(super) returned: Vec<ReturnedColumn>,
    /// The type of each partition key.
    pub(super) partition_types: Vec<DataType>,
    pub(super) limit: Option<u64>,
    pub(super) shaper: Shaper,
}

pub(super) struct ReturnedColumn {
    /// As the dataset has it, whole.
    pub(super) field: FieldRef,
    /// The parts that are asked for. Empty for all of it.
    pub(super) paths: Vec<Column>,
}

impl BoundQuery {
    pub(super) fn new(schema: &Arc<DatasetSchema>, query: &Query) -> Result<Self> {
        let mut positions = HashMap::new();
        for (position, field) in schema.fields.iter().enumerate() {
            if positions.insert(field.name().clone(), position).is_some() {
                return Err(Error::invalid(format!(
                    "the schema has several columns named {:?}",
                    field.name()
                )));
            }
        }
        let field_named = |name: &str| Some(&schema.fields[*positions.get(name)?]);
        let mut partition_types = Vec::new();
        for key in &schema.partition_keys {
            let field = field_named(key).ok_or_else(|| Error::invalid(format!("no column {key:?}")))?;
            partition_types.push(field.data_type().clone());
        }
        let returned = returned_columns(schema, &positions, query.columns.as_ref())?;
        let domain_of = |column: &Column| {
            let root = column.path().first().and_then(|name| field_named(name));
            schema.domain_of(root, column)
        };
        let shape = Shape {
            schema: output_schema(schema, &returned, query)?,
            has_file_names: query.file_names.is_some(),
            has_row_numbers: query.row_numbers.is_some(),
            filter: BoundFilter::new(query.filter.as_ref(), &domain_of)?,
            uuids: schema.uuids.clone(),
            types: query.types,
            use_indexes: query.use_indexes,
        };
        let shaper = Shaper::new(shape);
        Ok(Self { schema: schema.clone(), positions, returned, partition_types, limit: query.limit, shaper })
    }

    /// The schema of the batches.
    pub(super) fn output(&self) -> &SchemaRef {
        &self.shaper.target().schema
    }

    pub(super) fn types(&self) -> ArrowTypes {
        self.shaper.target().types
    }

    /// The dataset's top-level column of this name.
    pub(super) fn field(&self, name: &str) -> Option<&FieldRef> {
        Some(&self.schema.fields[*self.positions.get(name)?])
    }

    /// The dataset's column or field at this path.
    pub(super) fn field_at(&self, column: &Column) -> Option<&FieldRef> {
        let (name, below) = column.path().split_first()?;
        within_structs(self.field(name)?, below)
    }

    /// What tells the files whose partitions fail a further filter. It binds only the tests of keys.
    pub(super) fn pruner(&self, predicate: &Predicate) -> Result<Pruner> {
        let types = PartitionTypes::fixed(&self.schema.partition_keys, &self.partition_types);
        Pruner::new(Some(predicate), &types)
    }

    /// Which partition key this is, if it is one.
    pub(super) fn partition_number(&self, name: &str) -> Option<usize> {
        self.schema.partition_keys.iter().position(|key| key == name)
    }
}

impl DatasetSchema {
    /// What a column of the filter holds. `root` is the top-level column that its path begins with.
    fn domain_of(&self, root: Option<&FieldRef>, column: &Column) -> Result<Domain> {
        let Some(field) = root.and_then(|root| within_structs(root, &column.path()[1..])) else {
            // A projection's path may go where a predicate's may not. If it fails too, it suggests a name.
            Projection::Paths(vec![column.clone()]).resolve(&self.fields)?;
            return Err(Error::invalid(format!(
                "column {column} is inside a list or map, which predicates cannot enter"
            )));
        };
        if self.uuids.contains(column) {
            return Ok(Domain::Uuid);
        }
        Ok(Domain::of(field.data_type()))
    }
}

/// The top-level columns in order of first mention, each with the paths into it.
fn returned_columns(
    schema: &DatasetSchema,
    positions: &HashMap<String, usize>,
    projection: Option<&Projection>,
) -> Result<Vec<ReturnedColumn>> {
    let Some(projection) = projection else {
        return Ok(schema.fields.iter().map(ReturnedColumn::whole).collect());
    };
    let mut returned: Vec<ReturnedColumn> = Vec::new();
    let mut returned_at = HashMap::new();
    for path in projection.resolve(&schema.fields)? {
        let position = positions[&path.path()[0]];
        let index = *returned_at.entry(position).or_insert(returned.len());
        if index == returned.len() {
            returned.push(ReturnedColumn::whole(&schema.fields[position]));
        }
        returned[index].paths.push(path);
    }
    for column in &mut returned {
        if column.paths.iter().any(|path| path.path().len() == 1) {
            column.paths.clear();
        }
    }
    Ok(returned)
}

fn output_schema(schema: &DatasetSchema, returned: &[ReturnedColumn], query: &Query) -> Result<SchemaRef> {
    let mut fields: Vec<FieldRef> = returned.iter().map(|column| column.narrowed(Maps::Narrowed)).collect();
    let added = [(&query.file_names, text_type(query.types)), (&query.row_numbers, DataType::Int64)];
    for (name, data_type) in added {
        let Some(name) = name else {
            continue;
        };
        if fields.iter().any(|field| field.name() == name) {
            return Err(Error::invalid(format!("the scan already has a column named {name:?}")));
        }
        fields.push(Arc::new(Field::new(name, data_type, false)));
    }
    let mut output = Schema::new(fields);
    // The metadata describes all columns, so it goes only with all of them.
    if query.columns.is_none() {
        output = output.with_metadata(schema.metadata.clone());
    }
    Ok(Arc::new(output))
}

/// The type for text that no file stores.
pub(super) fn text_type(types: ArrowTypes) -> DataType {
    match types.strings {
        Strings::Utf8 => DataType::Utf8,
        Strings::Dictionary => DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()),
        _ => DataType::Utf8View,
    }
}

/// What becomes of a map that a path leads into.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Maps {
    Narrowed,
    KeptWhole,
}

impl ReturnedColumn {
    pub(super) fn whole(field: &FieldRef) -> Self {
        Self { field: field.clone(), paths: Vec::new() }
    }

    /// The column with only the parts that are asked for.
    pub(super) fn narrowed(&self, maps: Maps) -> FieldRef {
        if self.paths.is_empty() {
            return self.field.clone();
        }
        let paths: Vec<&[String]> = self.paths.iter().map(|path| &path.path()[1..]).collect();
        narrow(&self.field, &paths, maps)
    }
}

fn narrow(field: &FieldRef, paths: &[&[String]], maps: Maps) -> FieldRef {
    use DataType::*;
    if paths.iter().any(|path| path.is_empty()) {
        return field.clone();
    }
    let narrowed = |element| narrow(element, paths, maps);
    let data_type = match field.data_type() {
        Struct(children) => Struct(narrow_children(children, paths, maps)),
        Map(entries, is_sorted) if maps == Maps::Narrowed => {
            let entries = narrowed(entries);
            // Without its keys or its values, a map is only a list.
            let has_both = matches!(entries.data_type(), Struct(parts) if parts.len() == 2);
            if has_both { Map(entries, *is_sorted) } else { List(entries) }
        }
        List(element) => List(narrowed(element)),
        LargeList(element) => LargeList(narrowed(element)),
        ListView(element) => ListView(narrowed(element)),
        LargeListView(element) => LargeListView(narrowed(element)),
        FixedSizeList(element, len) => FixedSizeList(narrowed(element), *len),
        _ => return field.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

fn narrow_children(children: &Fields, paths: &[&[String]], maps: Maps) -> Fields {
    let mut paths_by_child: HashMap<&str, Vec<&[String]>> = HashMap::new();
    for path in paths {
        paths_by_child.entry(&path[0]).or_default().push(&path[1..]);
    }
    let mut kept = Vec::new();
    for child in children {
        if let Some(paths) = paths_by_child.remove(child.name().as_str()) {
            kept.push(narrow(child, &paths, maps));
        }
    }
    kept.into()
}
