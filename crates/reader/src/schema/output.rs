//! The projected part of a column, and how its arrays are put together from leaves.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, FieldRef};
use pagehop_base::Result;
use pagehop_decode::LeafLevels;

use super::{Node, Shape};

/// A node of the returned schema.
#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) field: FieldRef,
    defined: u8,
    /// The scan's columns for the leaves at or below this node.
    columns: Range<usize>,
    shape: Shape<Output>,
}

/// A finished batch of one leaf.
pub(crate) type LeafBatch = (ArrayRef, Option<LeafLevels>);

impl Output {
    /// The part of `node` that has projected leaves, for which `column_of` gives a column and type.
    pub(crate) fn project(
        node: &Node,
        column_of: &mut impl FnMut(usize) -> Result<Option<(usize, DataType)>>,
    ) -> Result<Option<Self>> {
        let children =
            node.shape.children().iter().filter_map(|child| Self::project(child, column_of).transpose());
        let mut children = children.collect::<Result<Vec<_>>>()?;
        let below =
            children.first().zip(children.last()).map(|(first, last)| first.columns.start..last.columns.end);
        let (columns, data_type, shape) = match (&node.shape, below) {
            (Shape::Leaf, _) => match column_of(node.leaves.start)? {
                Some((column, data_type)) => (column..column + 1, data_type, Shape::Leaf),
                None => return Ok(None),
            },
            (_, None) => return Ok(None),
            (Shape::Struct(_), Some(columns)) => (
                columns,
                DataType::Struct(children.iter().map(|child| child.field.clone()).collect()),
                Shape::Struct(children),
            ),
            (Shape::List(_), Some(columns)) => {
                let element = children.remove(0);
                (columns, list_type(node.field.data_type(), &element), Shape::List(Box::new(element)))
            }
        };
        let field = match data_type == *node.field.data_type() {
            true => node.field.clone(),
            false => Arc::new(node.field.as_ref().clone().with_data_type(data_type)),
        };
        Ok(Some(Self { field, defined: node.defined, columns, shape }))
    }

    /// Builds the top-level column from the batches of the scan's leaves.
    pub(crate) fn assemble(&self, leaves: &[LeafBatch]) -> Result<ArrayRef, ArrowError> {
        self.assemble_within(0, 0, leaves)
    }

    /// For `depth` and `element`, see [`LeafLevels`].
    fn assemble_within(&self, depth: u8, element: u8, leaves: &[LeafBatch]) -> Result<ArrayRef, ArrowError> {
        let data_type = self.field.data_type();
        let levels = match (&self.shape, &leaves[self.columns.start]) {
            (Shape::Leaf, (array, _)) | (_, (array, None)) => return convert(array.clone(), data_type),
            (_, (_, Some(levels))) => levels,
        };
        let slots = levels.slots(depth, element);
        // A required struct is marked null under a null parent, since its own fields are.
        let nulls = levels.nulls(&slots, self.defined);
        let Shape::List(child) = &self.shape else {
            let children = self.shape.children();
            let arrays = children.iter().map(|child| child.assemble_within(depth, element, leaves));
            let fields = children.iter().map(|child| child.field.clone()).collect();
            return Ok(Arc::new(StructArray::try_new(fields, arrays.collect::<Result<_, _>>()?, nulls)?));
        };
        let offsets_in = |levels: &LeafLevels, slots: &_| {
            levels.offsets(slots, &levels.slots(depth + 1, self.defined + 1))
        };
        let offsets = offsets_in(levels, &slots);
        let others = leaves[self.columns.clone()].iter().skip(1).filter_map(|(_, levels)| levels.as_ref());
        if others
            .filter(|other| !other.repeats_like(levels))
            .any(|other| offsets_in(other, &other.slots(depth, element)) != offsets)
        {
            return Err(ArrowError::ParquetError("the leaves of a list disagree on its lengths".to_owned()));
        }
        let (depth, element) = (depth + 1, self.defined + 1);
        let (field, values) = (child.field.clone(), child.assemble_within(depth, element, leaves)?);
        match data_type {
            DataType::Map(_, is_sorted) => Ok(Arc::new(MapArray::try_new(
                field,
                offsets,
                values.as_struct().clone(),
                nulls,
                *is_sorted,
            )?)),
            _ => convert(Arc::new(ListArray::try_new(field, offsets, values, nulls)?), data_type),
        }
    }
}

fn list_type(given: &DataType, element: &Output) -> DataType {
    let field = element.field.clone();
    match given {
        DataType::LargeList(_) => DataType::LargeList(field),
        DataType::FixedSizeList(_, len) => DataType::FixedSizeList(field, *len),
        DataType::ListView(_) => DataType::ListView(field),
        DataType::LargeListView(_) => DataType::LargeListView(field),
        // Without its keys or its values, a map is only a list.
        DataType::Map(_, is_sorted) if element.shape.children().len() == 2 => {
            DataType::Map(field, *is_sorted)
        }
        _ => DataType::List(field),
    }
}

/// Casts if need be. A value that does not fit is an error, not a null.
fn convert(array: ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    if array.data_type() == to {
        return Ok(array);
    }
    let cast = |array: &dyn Array, to| {
        cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() })
    };
    match (cast(&array, to), to) {
        // The chunk's dictionary may be too long for narrow keys, and the batch's own values not.
        (Err(_), DataType::Dictionary(_, values)) => cast(&cast(&array, values)?, to),
        (converted, _) => converted,
    }
}
