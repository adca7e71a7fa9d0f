//! The projected part of a column, and how its arrays are put together from leaves.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, FieldRef};
use pagehop_base::{Error, Result};
use pagehop_decode::LeafLevels;

use super::{Nesting, Node};

/// A node of the returned schema.
#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) field: FieldRef,
    defined: u8,
    /// The scan's columns for the leaves at or below this node.
    columns: Range<usize>,
    nesting: Nesting<Output>,
}

/// A finished batch of one leaf.
pub(crate) type LeafBatch = (ArrayRef, Option<LeafLevels>);

impl Output {
    /// The part of `node` that has projected leaves, for which `column_of` gives a column and type.
    pub(crate) fn project(
        node: &Node,
        column_of: &mut impl FnMut(usize) -> Result<Option<(usize, DataType)>>,
    ) -> Result<Option<Self>> {
        let mut children = Vec::new();
        for child in node.nesting.children() {
            if let Some(child) = Self::project(child, column_of)? {
                children.push(child);
            }
        }
        if matches!(node.nesting, Nesting::Leaf) {
            let Some((column, data_type)) = column_of(node.leaves.start)? else { return Ok(None) };
            return Ok(Some(Self::new(node, data_type, column..column + 1, Nesting::Leaf)));
        }
        let Some(last) = children.last() else { return Ok(None) };
        let columns = children[0].columns.start..last.columns.end;
        if matches!(node.nesting, Nesting::List(_)) {
            let element = children.remove(0);
            let data_type = list_type(node.field.data_type(), &element);
            return Ok(Some(Self::new(node, data_type, columns, Nesting::List(Box::new(element)))));
        }
        let fields = children.iter().map(|child| child.field.clone()).collect();
        Ok(Some(Self::new(node, DataType::Struct(fields), columns, Nesting::Struct(children))))
    }

    fn new(node: &Node, data_type: DataType, columns: Range<usize>, nesting: Nesting<Self>) -> Self {
        let field = if data_type == *node.field.data_type() {
            node.field.clone()
        } else {
            Arc::new(node.field.as_ref().clone().with_data_type(data_type))
        };
        Self { field, defined: node.defined, columns, nesting }
    }

    /// Builds the top-level column from the batches of the scan's leaves.
    pub(crate) fn assemble(&self, leaves: &[LeafBatch]) -> Result<ArrayRef> {
        let column = self.assemble_within(0, 0, leaves);
        column.map_err(|error| Error::corrupt(error).in_column(self.field.name()))
    }

    /// For `depth` and `element`, see [`LeafLevels`].
    fn assemble_within(&self, depth: u8, element: u8, leaves: &[LeafBatch]) -> Result<ArrayRef, ArrowError> {
        // Every leaf below a node shows where that is null or empty, so the first will do.
        let (array, levels) = &leaves[self.columns.start];
        match (&self.nesting, levels) {
            (Nesting::Leaf, _) | (_, None) => convert(array.clone(), self.field.data_type()),
            (Nesting::Struct(children), Some(levels)) => {
                // A required struct is marked null under a null parent, since its own fields are.
                let nulls = levels.nulls(&levels.slots(depth, element), self.defined);
                let mut arrays = Vec::with_capacity(children.len());
                for child in children {
                    arrays.push(child.assemble_within(depth, element, leaves)?);
                }
                let fields = children.iter().map(|child| child.field.clone()).collect();
                Ok(Arc::new(StructArray::try_new(fields, arrays, nulls)?))
            }
            (Nesting::List(child), Some(levels)) => self.assemble_list(child, levels, depth, element, leaves),
        }
    }

    /// Builds a list or map from the `levels` of its first leaf.
    fn assemble_list(
        &self,
        child: &Self,
        levels: &LeafLevels,
        depth: u8,
        element: u8,
        leaves: &[LeafBatch],
    ) -> Result<ArrayRef, ArrowError> {
        let inner_depth = depth + 1;
        let inner_element = self.defined + 1;
        let slots = levels.slots(depth, element);
        let nulls = levels.nulls(&slots, self.defined);
        let offsets = levels.offsets(&slots, &levels.slots(inner_depth, inner_element));
        for (_, other) in &leaves[self.columns.start + 1..self.columns.end] {
            if let Some(other) = other
                && !other.repeats_like(levels)
                && other.offsets(&other.slots(depth, element), &other.slots(inner_depth, inner_element))
                    != offsets
            {
                return Err(ArrowError::ParquetError(
                    "the leaves of a list disagree on its lengths".to_owned(),
                ));
            }
        }

        let field = child.field.clone();
        let values = child.assemble_within(inner_depth, inner_element, leaves)?;
        if let DataType::Map(_, is_sorted) = self.field.data_type() {
            let entries = values.as_struct().clone();
            return Ok(Arc::new(MapArray::try_new(field, offsets, entries, nulls, *is_sorted)?));
        }
        convert(Arc::new(ListArray::try_new(field, offsets, values, nulls)?), self.field.data_type())
    }
}

/// The same kind of list as `given`, of `element`.
fn list_type(given: &DataType, element: &Output) -> DataType {
    let field = element.field.clone();
    match given {
        DataType::LargeList(_) => DataType::LargeList(field),
        DataType::FixedSizeList(_, len) => DataType::FixedSizeList(field, *len),
        DataType::ListView(_) => DataType::ListView(field),
        DataType::LargeListView(_) => DataType::LargeListView(field),
        // Without its keys or its values, a map is only a list.
        DataType::Map(_, is_sorted) if element.nesting.children().len() == 2 => {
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
