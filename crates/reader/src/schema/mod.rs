//! A file's columns as a tree, with the levels that say where each is null or empty.

mod names;
mod output;
mod types;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Schema};
use pagehop_base::{Error, ErrorKind, Result};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{LogicalType, Repetition};
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

pub(crate) use self::output::{LeafBatch, Output};
pub(crate) use self::types::LeafColumn;

#[derive(Debug)]
pub(crate) struct FileSchema {
    /// The types that `parquet` gives.
    pub(crate) arrow: Schema,
    pub(crate) roots: Vec<Node>,
    /// `None` for a name that several columns have.
    root_by_name: HashMap<String, Option<usize>>,
    /// The field of each leaf.
    leaf_fields: Vec<FieldRef>,
}

#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) field: FieldRef,
    /// The definition level from which the node is not null.
    pub(crate) defined: u8,
    /// The file's leaves at or below this node.
    pub(crate) leaves: Range<usize>,
    pub(crate) shape: Shape<Node>,
}

#[derive(Debug)]
pub(crate) enum Shape<N> {
    Leaf,
    Struct(Vec<N>),
    /// A map is a list of structs.
    List(Box<N>),
}

impl<N> Shape<N> {
    pub(crate) fn children(&self) -> &[N] {
        match self {
            Self::Leaf => &[],
            Self::Struct(fields) => fields,
            Self::List(element) => std::slice::from_ref(element),
        }
    }
}

impl FileSchema {
    pub(crate) fn new(file: &FileMetaData) -> Result<Self> {
        let (descriptor, hints) = (file.schema_descr(), file.key_value_metadata());
        let arrow = parquet_to_arrow_schema(descriptor, hints)
            .or_else(|error| {
                let known = SchemaDescriptor::new(without_unknown_types(&descriptor.root_schema_ptr())?);
                // An embedded Arrow schema only refines types, so one that does not fit is ignored.
                parquet_to_arrow_schema(&known, hints)
                    .or_else(|_| parquet_to_arrow_schema(&known, None))
                    .map_err(|_| error)
            })
            .map_err(|error| {
                Error::new(ErrorKind::Unsupported, format!("the schema has no Arrow form: {error}"))
            })?;

        let mut builder = TreeBuilder { paths: Vec::new(), leaf_fields: Vec::new() };
        descriptor
            .root_schema()
            .get_fields()
            .iter()
            .for_each(|root| list_paths(root, &mut Vec::new(), &mut builder.paths));
        let roots = arrow.fields().iter().map(|field| builder.node(field, 0)).collect::<Option<Vec<_>>>();
        let roots = roots.filter(|_| builder.leaf_fields.len() == descriptor.num_columns());
        let roots = roots.ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, "the schema nests its columns in an unknown way")
        })?;

        let mut root_by_name = HashMap::with_capacity(roots.len());
        for (index, root) in roots.iter().enumerate() {
            root_by_name
                .entry(root.field.name().clone())
                .and_modify(|taken| *taken = None)
                .or_insert(Some(index));
        }
        Ok(Self { arrow, roots, root_by_name, leaf_fields: builder.leaf_fields })
    }
}

/// Lists, for each leaf, the optional and repeated nodes above and at it: one for each definition level.
fn list_paths(node: &Type, above: &mut Vec<Repetition>, paths: &mut Vec<Vec<Repetition>>) {
    let (info, depth) = (node.get_basic_info(), above.len());
    above.extend(
        info.has_repetition().then(|| info.repetition()).filter(|kind| *kind != Repetition::REQUIRED),
    );
    match node {
        Type::PrimitiveType { .. } => paths.push(above.clone()),
        Type::GroupType { fields, .. } => fields.iter().for_each(|field| list_paths(field, above, paths)),
    }
    above.truncate(depth);
}

/// Gives Arrow's fields their levels. Which spelling of a list the file uses no longer matters here.
struct TreeBuilder {
    paths: Vec<Vec<Repetition>>,
    leaf_fields: Vec<FieldRef>,
}

impl TreeBuilder {
    /// The node for `field`, whose parent exists from definition level `above` on.
    fn node(&mut self, field: &FieldRef, above: u8) -> Option<Node> {
        self.node_with(field, above, field.is_nullable())
    }

    fn node_with(&mut self, field: &FieldRef, above: u8, is_optional: bool) -> Option<Node> {
        use DataType as D;
        let (first_leaf, defined) = (self.leaf_fields.len(), above + u8::from(is_optional));
        let step = |level: u8| self.paths.get(first_leaf).map(|path| path.get(usize::from(level)).copied());
        if is_optional && step(above)? != Some(Repetition::OPTIONAL) {
            return None;
        }
        let (next, after_next) = (step(defined)?, step(defined + 1)?);
        let shape = match (field.data_type(), next) {
            (D::Struct(fields), _) => {
                Shape::Struct(fields.iter().map(|field| self.node(field, defined)).collect::<Option<_>>()?)
            }
            (D::Map(entries, _), Some(Repetition::REPEATED)) => {
                let has_optional_key = after_next == Some(Repetition::OPTIONAL);
                Shape::List(Box::new(self.entries(entries, defined + 1, has_optional_key)?))
            }
            (
                D::List(element)
                | D::LargeList(element)
                | D::FixedSizeList(element, _)
                | D::ListView(element)
                | D::LargeListView(element),
                Some(Repetition::REPEATED),
            ) => Shape::List(Box::new(self.node(element, defined + 1)?)),
            (data_type, None) if !data_type.is_nested() => {
                self.leaf_fields.push(field.clone());
                Shape::Leaf
            }
            _ => return None,
        };
        Some(Node { field: field.clone(), defined, leaves: first_leaf..self.leaf_fields.len(), shape })
    }

    /// Some writers declare a map's keys optional. Arrow's never are, but the levels count it.
    fn entries(&mut self, field: &FieldRef, defined: u8, may_have_optional_key: bool) -> Option<Node> {
        let DataType::Struct(fields) = field.data_type() else { return None };
        let [key, value] = &fields[..] else { return None };
        let first_leaf = self.leaf_fields.len();
        let key = self.node(key, defined).or_else(|| {
            self.leaf_fields.truncate(first_leaf);
            self.node_with(key, defined, may_have_optional_key)
        })?;
        let shape = Shape::Struct(vec![key, self.node(value, defined)?]);
        Some(Node { field: field.clone(), defined, leaves: first_leaf..self.leaf_fields.len(), shape })
    }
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
