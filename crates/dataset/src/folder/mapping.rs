//! Finding a scan's columns in one file, by name.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use arrow_array::{ArrayRef, UInt32Array, new_null_array};
use arrow_schema::{DataType, FieldRef, TimeUnit};
use arrow_select::take::take;
use pagehop_base::{Error, Result};
use pagehop_predicate::{Column, Key, col};

use super::bound::{BoundQuery, Maps, ReturnedColumn};
use super::conform::{conform, fits};
use super::matching::Matching;
use super::partition::{Partition, typed_value};
use super::prune::key_of;
use super::widen::list_element;
use crate::projection::within_structs;
use crate::{BoundFilter, ColumnSource, Conversion, FormatFile, SchemaMapping, TestedColumn};

pub(super) struct NameMapping {
    query: Arc<BoundQuery>,
    file: Arc<dyn FormatFile>,
    /// The file's columns. Only the first file of each schema is asked about them.
    stored: OnceLock<HashMap<String, FieldRef>>,
    /// One row for each partition key.
    partition_values: Vec<ArrayRef>,
}

impl NameMapping {
    pub(super) fn new(
        query: &Arc<BoundQuery>,
        file: &Arc<dyn FormatFile>,
        partitions: &[Partition],
    ) -> Result<Self> {
        let mut partition_values = Vec::new();
        for (key, data_type) in query.schema.partition_keys.iter().zip(&query.partition_types) {
            let value = match partitions.iter().find(|partition| *partition.key == **key) {
                Some(partition) => typed_value(partition, data_type)?,
                None if file.schema_key().fields.find(key).is_none() => new_null_array(data_type, 1),
                None => {
                    return Err(Error::invalid(format!(
                        "column {key:?} is a partition of other files, but this one stores it and its path has \
                         no such folder"
                    )));
                }
            };
            partition_values.push(value);
        }
        Ok(Self { query: query.clone(), file: file.clone(), stored: OnceLock::new(), partition_values })
    }

    /// The file's top-level column of this name.
    fn stored(&self, name: &str) -> Result<Option<&FieldRef>> {
        if let Some(stored) = self.stored.get() {
            return Ok(stored.get(name));
        }
        let schema = self.file.close().schema(self.query.types())?;
        let mut by_name = HashMap::with_capacity(schema.fields().len());
        for field in schema.fields() {
            // Of several with one name, the first gave the dataset its type.
            by_name.entry(field.name().clone()).or_insert_with(|| field.clone());
        }
        Ok(self.stored.get_or_init(|| by_name).get(name))
    }

    fn source(&self, column: &ReturnedColumn) -> Result<ColumnSource> {
        let name = column.field.name();
        if let Some(number) = self.query.partition_number(name) {
            return Ok(ColumnSource::Partition(number));
        }
        let Some(stored) = self.stored(name)? else {
            return Ok(ColumnSource::Missing);
        };
        if stored.data_type() == column.field.data_type() {
            if column.paths.is_empty() {
                return Ok(ColumnSource::Stored { paths: vec![col(name)], conversion: None });
            }
            let target = column.narrowed(Maps::Narrowed).data_type().clone();
            return Ok(ColumnSource::Stored {
                paths: column.paths.clone(),
                conversion: Some(conversion_through(vec![target], Matching::default())),
            });
        }

        let mut paths: Vec<Column> = column.paths.iter().map(|path| stored_path(stored, path)).collect();
        if paths.is_empty() {
            paths.push(col(name));
        }
        widened_source(column, stored, paths, Matching::default())
    }
}

pub(super) fn duration_unit(data_type: &DataType) -> Option<TimeUnit> {
    match data_type {
        DataType::Duration(unit) => Some(*unit),
        DataType::Dictionary(_, values) => duration_unit(values),
        _ => None,
    }
}

/// Reads `paths` of the file's column `stored`, and widens them to the type of `column`. Fails if they do not fit it.
pub(super) fn widened_source(
    column: &ReturnedColumn,
    stored: &FieldRef,
    paths: Vec<Column>,
    matching: Matching,
) -> Result<ColumnSource> {
    // The file may have other names for a map's key and value, so maps are narrowed after their conversion.
    let with_whole_maps = column.narrowed(Maps::KeptWhole).data_type().clone();
    if !fits(stored.data_type(), &with_whole_maps, matching) {
        let cause = format!("the file has {}, which does not widen to {with_whole_maps}", stored.data_type());
        return Err(Error::invalid(cause).in_column(column.field.name()));
    }
    let narrowed = column.narrowed(Maps::Narrowed).data_type().clone();
    let conversion = conversion_through(vec![with_whole_maps, narrowed], matching);
    Ok(ColumnSource::Stored { paths, conversion: Some(conversion) })
}

/// Converts to each of these types in turn.
fn conversion_through(types: Vec<DataType>, matching: Matching) -> Conversion {
    Box::new(move |array| {
        let mut array = array.clone();
        for data_type in &types {
            array = conform(&array, data_type, matching)?;
        }
        Ok(array)
    })
}

/// The one row of `value`, `rows` times over.
pub(super) fn repeated(value: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    take(value, &UInt32Array::from_value(0, rows), None).map_err(Error::from_arrow)
}

/// What to read of the file's column `root` for the path `wanted`. It stops at a map.
///
/// Where the file lacks a field, another one is read, since only a stored leaf tells which of its parents are
/// null and how long their lists are.
fn stored_path(root: &FieldRef, wanted: &Column) -> Column {
    let mut path = col(root.name());
    let mut field = root;
    let mut names = wanted.path()[1..].iter();
    let mut is_substitute = false;
    loop {
        while let Some(element) = list_element(field.data_type()) {
            field = element;
        }
        let DataType::Struct(children) = field.data_type() else {
            return path;
        };
        let mut child = None;
        if !is_substitute {
            let Some(name) = names.next() else {
                return path;
            };
            child = children.find(name).map(|(_, child)| child);
            is_substitute = child.is_none();
        }
        let Some(child) = child.or(children.first()) else {
            return path;
        };
        path = path.field(child.name());
        field = child;
    }
}

impl SchemaMapping for NameMapping {
    fn id(&self) -> i64 {
        // The file's own schema decides everything.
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
        let (name, below) = column.path().split_first().expect("a bound column has a name");
        if let Some(number) = self.query.partition_number(name) {
            return TestedColumn::Partition(number);
        }
        let field = self.query.field(name).expect("the filter is bound to this schema");
        match self.stored(name) {
            Ok(None) => TestedColumn::Missing,
            Ok(Some(stored)) if fits(stored.data_type(), field.data_type(), Matching::default()) => {
                let Some(leaf) = within_structs(stored, below) else { return TestedColumn::Missing };
                // A duration is compared as a plain count of its unit, so a literal holds for one unit alone.
                let unit = self.query.field_at(column).and_then(|field| duration_unit(field.data_type()));
                if duration_unit(leaf.data_type()) == unit {
                    TestedColumn::Stored(column.clone())
                } else {
                    TestedColumn::Converted
                }
            }
            // Asking for the whole column then gives the error.
            _ => TestedColumn::Converted,
        }
    }

    fn file_name(&self) -> &str {
        self.file.name()
    }

    fn partition_key(&self, number: usize) -> Option<Key> {
        key_of(&self.partition_values[number])
    }

    fn partition_array(&self, number: usize, _: &DataType, rows: usize) -> Result<ArrayRef> {
        repeated(&self.partition_values[number], rows)
    }
}
