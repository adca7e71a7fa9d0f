//! A file's columns as a tree, with the levels that say where each is null or empty.

mod levels;
mod names;
mod output;
mod sharing;
mod types;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_schema::{FieldRef, Schema};
use pagehop_base::{Error, ErrorKind, Result};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::LogicalType;
use parquet::file::metadata::{FileMetaData, ParquetMetaDataReader};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

pub(crate) use self::output::{LeafBatch, Output};
pub(crate) use self::types::LeafColumn;

/// All that a footer says apart from its rows. Files that say the same share one.
#[derive(Debug)]
pub(crate) struct FileSchema {
    /// The footer without rows that this was decoded from.
    pub(crate) encoded: Vec<u8>,
    /// Parquet's own schema, the order of each column's statistics, and the writer's name.
    pub(crate) parquet: FileMetaData,
    /// The types that `parquet` gives.
    pub(crate) arrow: Schema,
    pub(crate) roots: Vec<Node>,
    /// `None` for a name that several columns have.
    root_by_name: HashMap<String, Option<usize>>,
    /// The field of each leaf.
    leaf_fields: Vec<FieldRef>,
}

/// A column, or a part of a nested one.
#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) field: FieldRef,
    /// The definition level from which the node is not null.
    pub(crate) defined: u8,
    /// The file's leaves at or below this node.
    pub(crate) leaves: Range<usize>,
    pub(crate) nesting: Nesting<Node>,
    /// Made when a child is first looked for, since a struct can have thousands.
    child_by_name: OnceLock<HashMap<String, usize>>,
}

#[derive(Debug)]
pub(crate) enum Nesting<N> {
    Leaf,
    Struct(Vec<N>),
    /// A map is a list of structs.
    List(Box<N>),
}

impl<N> Nesting<N> {
    pub(crate) fn children(&self) -> &[N] {
        match self {
            Self::Leaf => &[],
            Self::Struct(fields) => fields,
            Self::List(element) => std::slice::from_ref(element),
        }
    }
}

impl FileSchema {
    fn decode(encoded: Vec<u8>) -> Result<Self> {
        let footer = ParquetMetaDataReader::decode_metadata(&encoded)
            .map_err(|error| Error::corrupt(format!("the footer cannot be decoded: {error}")))?;
        let parquet = footer.file_metadata().clone();
        let arrow = arrow_schema(&parquet).map_err(|error| {
            Error::new(ErrorKind::Unsupported, format!("the schema has no Arrow form: {error}"))
        })?;
        let Some((roots, leaf_fields)) = levels::build_tree(parquet.schema_descr(), arrow.fields()) else {
            return Err(Error::new(ErrorKind::Unsupported, "the schema nests its columns in an unknown way"));
        };

        let mut root_by_name = HashMap::with_capacity(roots.len());
        for (index, root) in roots.iter().enumerate() {
            root_by_name
                .entry(root.field.name().clone())
                .and_modify(|taken| *taken = None)
                .or_insert(Some(index));
        }
        Ok(Self { encoded, parquet, arrow, roots, root_by_name, leaf_fields })
    }
}

/// Asks `parquet` for the Arrow schema, leaving out what it cannot make sense of.
fn arrow_schema(file: &FileMetaData) -> parquet::errors::Result<Schema> {
    let hints = file.key_value_metadata();
    let first_error = match parquet_to_arrow_schema(file.schema_descr(), hints) {
        Ok(schema) => return Ok(schema),
        Err(error) => error,
    };
    let known = SchemaDescriptor::new(without_unknown_types(&file.schema_descr().root_schema_ptr())?);
    if let Ok(schema) = parquet_to_arrow_schema(&known, hints) {
        return Ok(schema);
    }
    // An embedded Arrow schema only refines types, so one that does not fit is ignored.
    parquet_to_arrow_schema(&known, None).map_err(|_| first_error)
}

/// The same tree with columns of unknown logical types left as their physical types.
fn without_unknown_types(node: &TypePtr) -> parquet::errors::Result<TypePtr> {
    Ok(Arc::new(match &**node {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(without_unknown_types).collect::<Result<_, _>>()?,
        },
        Type::PrimitiveType { basic_info: info, physical_type, type_length, .. }
            if matches!(info.logical_type_ref(), Some(LogicalType::_Unknown { .. })) =>
        {
            Type::primitive_type_builder(info.name(), *physical_type)
                .with_repetition(info.repetition())
                .with_length(*type_length)
                .with_id(info.has_id().then(|| info.id()))
                .build()?
        }
        Type::PrimitiveType { .. } => return Ok(node.clone()),
    }))
}
