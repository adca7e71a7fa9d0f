//! The columns of variants as a tree of nodes, and the value that a node has in a row.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray, ListArray, StructArray};
use arrow_buffer::NullBuffer;
use arrow_cast::cast;
use arrow_schema::DataType;
use pagehop_base::Result;
use parquet_variant::{ObjectFieldBuilder, Variant, VariantBuilder, VariantBuilderExt, VariantMetadata};

use crate::{METADATA, TYPED_VALUE, VALUE, as_index, invalid, overlap, scalar};

/// A column of variants, or as much of it as has been read.
pub(crate) struct Variants {
    metadata: BinaryViewArray,
    root: Node,
}

pub(crate) struct Node {
    nulls: Option<NullBuffer>,
    value: Option<BinaryViewArray>,
    typed: Option<Typed>,
}

enum Typed {
    Scalar(ArrayRef),
    Object { nulls: Option<NullBuffer>, fields: Vec<(String, Node)> },
    List { list: ListArray, elements: Box<Node> },
}

/// The last node that a path leads to.
pub(crate) struct Target<'a> {
    metadata: &'a BinaryViewArray,
    node: &'a Node,
    /// The rows in which the path does not get so far.
    absent: Option<NullBuffer>,
    /// What is left of the path, to be followed within each value.
    rest: &'a [String],
    is_root: bool,
}

/// One variant as bytes.
#[derive(Default)]
pub(crate) struct Encoded {
    pub(crate) metadata: Vec<u8>,
    pub(crate) value: Vec<u8>,
}

impl Variants {
    pub(crate) fn new(array: &dyn Array) -> Result<Self> {
        let root = as_node(array)?;
        let metadata = root.column_by_name(METADATA).ok_or_else(|| invalid("it has no metadata"))?;
        Ok(Self { metadata: bytes_of(metadata)?, root: Node::new(root)? })
    }

    pub(crate) fn len(&self) -> usize {
        self.metadata.len()
    }

    /// Follows `path` through the shredded objects. A shredded field is never in its object's `value` as well.
    pub(crate) fn descend<'a>(&'a self, path: &'a [String]) -> Target<'a> {
        let node = &self.root;
        let mut target =
            Target { metadata: &self.metadata, node, absent: node.nulls.clone(), rest: path, is_root: true };
        while let Some((name, rest)) = target.rest.split_first()
            && as_index(name).is_none()
            && let Some(Typed::Object { nulls, fields }) = &target.node.typed
            && let Some((_, node)) = fields.iter().find(|(shredded, _)| shredded == name)
        {
            let absent = NullBuffer::union(target.absent.as_ref(), nulls.as_ref());
            let absent = NullBuffer::union(absent.as_ref(), node.nulls.as_ref());
            target = Target { node, absent, rest, is_root: false, ..target };
        }
        target
    }
}

impl Target<'_> {
    /// The ordinary column that holds the values at the path, in those rows where it is not null.
    pub(crate) fn typed_column(&self) -> Option<&ArrayRef> {
        match &self.node.typed {
            Some(Typed::Scalar(column)) if self.rest.is_empty() => Some(column),
            _ => None,
        }
    }

    pub(crate) fn is_reached(&self, row: usize) -> bool {
        is_valid(&self.absent, row)
    }

    /// `None` if the row has nothing at the path.
    pub(crate) fn encode(&self, row: usize) -> Result<Option<Encoded>> {
        self.with_value(row, |value| encode(|builder| builder.try_append_value(value).map_err(invalid)))?
            .transpose()
    }

    /// Calls `use_value` with what the row has at the path, if anything.
    pub(crate) fn with_value<T>(
        &self,
        row: usize,
        use_value: impl FnOnce(Variant) -> T,
    ) -> Result<Option<T>> {
        if !self.is_reached(row) {
            return Ok(None);
        }
        let metadata = self.metadata.value(row);
        let may_be_in_typed = self.rest.first().is_none_or(|name| as_index(name).is_some());
        if may_be_in_typed && self.node.has_typed(row) {
            if let Some(column) = self.typed_column() {
                self.node.check_has_no_value(row)?;
                return Ok(Some(use_value(scalar::at(column, row)?)));
            }
            let metadata = VariantMetadata::try_new(metadata).map_err(invalid)?;
            let whole = encode(|builder| self.node.append(row, &metadata, builder))?;
            let whole = Variant::try_new(&whole.metadata, &whole.value).map_err(invalid)?;
            return Ok(follow(whole, self.rest).map(use_value));
        }
        match self.node.stored_value(row) {
            Some(bytes) => {
                let value = validated(VariantMetadata::try_new(metadata).map_err(invalid)?, bytes)?;
                Ok(follow(value, self.rest).map(use_value))
            }
            // Only a field can be missing.
            None if self.is_root && self.rest.is_empty() => Ok(Some(use_value(Variant::Null))),
            None => Ok(None),
        }
    }
}

fn validated<'m, 'v>(metadata: VariantMetadata<'m>, value: &'v [u8]) -> Result<Variant<'m, 'v>> {
    overlap::check(value)?;
    Variant::try_new_with_metadata(metadata, value).map_err(invalid)
}

fn follow<'m, 'v>(mut value: Variant<'m, 'v>, path: &[String]) -> Option<Variant<'m, 'v>> {
    for name in path {
        value = match value {
            Variant::Object(object) => object.get(name)?,
            Variant::List(list) => list.get(as_index(name)?)?,
            _ => return None,
        };
    }
    Some(value)
}

pub(crate) fn encode(append: impl FnOnce(&mut VariantBuilder) -> Result<()>) -> Result<Encoded> {
    let mut builder = VariantBuilder::new();
    append(&mut builder)?;
    let (metadata, value) = builder.try_finish().map_err(invalid)?;
    Ok(Encoded { metadata, value })
}

impl Node {
    fn new(array: &StructArray) -> Result<Self> {
        Ok(Self {
            nulls: array.nulls().cloned(),
            value: array.column_by_name(VALUE).map(bytes_of).transpose()?,
            typed: array.column_by_name(TYPED_VALUE).map(Typed::new).transpose()?,
        })
    }

    fn stored_value(&self, row: usize) -> Option<&[u8]> {
        let values = self.value.as_ref()?;
        (is_valid(&self.nulls, row) && values.is_valid(row)).then(|| values.value(row))
    }

    fn has_typed(&self, row: usize) -> bool {
        let has_typed = match &self.typed {
            Some(Typed::Scalar(column)) => column.is_valid(row),
            Some(Typed::Object { nulls, .. }) => is_valid(nulls, row),
            Some(Typed::List { list, .. }) => list.is_valid(row),
            None => false,
        };
        has_typed && is_valid(&self.nulls, row)
    }

    /// Only an object may be in both parts.
    fn check_has_no_value(&self, row: usize) -> Result<()> {
        match self.stored_value(row) {
            Some(_) => Err(invalid("it has both a value and a typed value")),
            None => Ok(()),
        }
    }

    /// Appends the row's value. If it has none, that leaves a field out, and gives a list a null.
    fn append(
        &self,
        row: usize,
        metadata: &VariantMetadata,
        builder: &mut impl VariantBuilderExt,
    ) -> Result<()> {
        let stored = self.stored_value(row).map(|bytes| validated(metadata.clone(), bytes)).transpose()?;
        match self.typed.as_ref().filter(|_| self.has_typed(row)) {
            None => match stored {
                Some(value) => builder.append_value(value),
                None => builder.append_null(),
            },
            Some(Typed::Scalar(column)) => {
                self.check_has_no_value(row)?;
                builder.append_value(scalar::at(column, row)?);
            }
            Some(Typed::List { list, elements }) => {
                self.check_has_no_value(row)?;
                let mut items = builder.try_new_list().map_err(invalid)?;
                for element in list.value_offsets()[row]..list.value_offsets()[row + 1] {
                    elements.append(element as usize, metadata, &mut items)?;
                }
                items.finish();
            }
            Some(Typed::Object { fields, .. }) => {
                let mut object = builder.try_new_object().map_err(invalid)?.with_validate_unique_fields(true);
                for (name, field) in fields {
                    field.append(row, metadata, &mut ObjectFieldBuilder::new(name, &mut object))?;
                }
                match stored {
                    Some(Variant::Object(others)) => {
                        for (name, value) in others.iter() {
                            object.try_insert(name, value).map_err(invalid)?;
                        }
                    }
                    Some(_) => return Err(invalid("a shredded object has a value that is no object")),
                    None => {}
                }
                object.finish();
            }
        }
        Ok(())
    }
}

impl Typed {
    fn new(array: &ArrayRef) -> Result<Self> {
        match array.data_type() {
            DataType::Struct(names) => {
                let mut fields = Vec::with_capacity(names.len());
                for (name, field) in names.iter().zip(array.as_struct().columns()) {
                    fields.push((name.name().clone(), Node::new(as_node(field)?)?));
                }
                let mut names: Vec<_> = fields.iter().map(|(name, _)| name).collect();
                names.sort_unstable();
                if let Some([name, _]) = names.array_windows().find(|[this, next]| this == next) {
                    return Err(invalid(format!("the field {name:?} is shredded twice")));
                }
                Ok(Self::Object { nulls: array.nulls().cloned(), fields })
            }
            DataType::List(element)
            | DataType::LargeList(element)
            | DataType::FixedSizeList(element, _)
            | DataType::ListView(element)
            | DataType::LargeListView(element) => {
                let list = cast(array, &DataType::List(element.clone())).map_err(invalid)?.as_list().clone();
                Ok(Self::List { elements: Box::new(Node::new(as_node(list.values())?)?), list })
            }
            _ => scalar::in_usual_type(array).map(Self::Scalar),
        }
    }
}

fn as_node(array: &dyn Array) -> Result<&StructArray> {
    array.as_struct_opt().ok_or_else(|| invalid(format!("it has {} in place of a struct", array.data_type())))
}

fn bytes_of(array: &ArrayRef) -> Result<BinaryViewArray> {
    let values = match array.data_type() {
        DataType::Dictionary(_, values) => values,
        other => other,
    };
    if !values.is_binary() {
        return Err(invalid(format!("it has {values} in place of bytes")));
    }
    Ok(cast(array, &DataType::BinaryView).map_err(invalid)?.as_binary_view().clone())
}

fn is_valid(nulls: &Option<NullBuffer>, row: usize) -> bool {
    nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
}
