//! Parquet's own schema, built from a footer's elements and repaired where they are odd.

use std::collections::{HashMap, HashSet};
use std::slice;
use std::sync::{Arc, OnceLock};

use pagehop_base::{Error, Result};
use parquet::basic::{ColumnOrder, ConvertedType, LogicalType, Repetition};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::annotation::{Refusal, RepairedLeaf, converted_type, placeholder, repair_leaf};
use super::declared::{Element, Logical};

/// Counted in Parquet's groups, of which a list takes two.
const MAX_SCHEMA_DEPTH: usize = 128;
/// Each leaf gets its own copy of the names above it, so a small footer could demand any amount.
const MAX_PATH_BYTES: usize = 1 << 30;

/// The tree of groups and leaves, with the names and levels that the file gives them.
#[derive(Debug)]
pub(crate) struct StoredSchema {
    pub(crate) descriptor: SchemaDescriptor,
    /// The order of each leaf's bounds.
    pub(crate) orders: Vec<ColumnOrder>,
    /// The leaves that cannot be read. The tree has byte arrays in their places.
    refusals: HashMap<usize, Refusal>,
    /// Collected only for a file in which some chunk's path is not its leaf's.
    leaf_paths: OnceLock<HashSet<Vec<String>>>,
}

impl StoredSchema {
    pub(super) fn new(elements: &[Element], declared_orders: &[ColumnOrder]) -> Result<Self> {
        let Some((root, below)) = elements.split_first() else {
            return Err(Error::corrupt("the footer cannot be decoded: it has no schema"));
        };
        // Without groups, the columns are the root's children however it counts them.
        let is_flat = below.iter().all(|element| element.children == 0);
        let column_count = if is_flat { below.len() } else { root.children };

        let mut builder =
            Builder { rest: below.iter(), known_orders: Vec::new(), refusals: HashMap::new(), path_bytes: 0 };
        let columns = builder.nodes(column_count, 1)?;
        if builder.rest.len() > 0 {
            return Err(miscounted());
        }
        let root = Type::group_type_builder(&root.name).with_fields(columns).build();
        let descriptor = SchemaDescriptor::new(Arc::new(root.map_err(Error::corrupt)?));
        let orders = resolve_orders(&descriptor, declared_orders, &builder.known_orders);
        Ok(Self { descriptor, orders, refusals: builder.refusals, leaf_paths: OnceLock::new() })
    }

    pub(crate) fn has_leaf(&self, path: &[String]) -> bool {
        let collect = || self.descriptor.columns().iter().map(|leaf| leaf.path().parts().to_vec()).collect();
        self.leaf_paths.get_or_init(collect).contains(path)
    }

    /// Fails for a leaf whose declaration could not be repaired.
    pub(crate) fn check_readable(&self, leaf: usize) -> Result<()> {
        let Some(refusal) = self.refusals.get(&leaf) else { return Ok(()) };
        let path = self.descriptor.column(leaf).path().string();
        Err(Error::new(refusal.kind, &refusal.cause).in_column(&path))
    }
}

struct Builder<'a> {
    rest: slice::Iter<'a, Element<'a>>,
    /// For each leaf so far, whether its type is the one by which the writer ordered its bounds.
    known_orders: Vec<bool>,
    /// The memory that the paths of those leaves take.
    path_bytes: usize,
    refusals: HashMap<usize, Refusal>,
}

impl Builder<'_> {
    /// The next `count` nodes, each with all that is below it.
    fn nodes(&mut self, count: usize, depth: usize) -> Result<Vec<TypePtr>> {
        if count > 0 && depth > MAX_SCHEMA_DEPTH {
            let cause = format!("the schema nests deeper than the limit of {MAX_SCHEMA_DEPTH} levels");
            return Err(Error::limit(cause));
        }
        let mut nodes = Vec::new();
        for _ in 0..count {
            nodes.push(Arc::new(self.node(depth)?));
        }
        Ok(nodes)
    }

    fn node(&mut self, depth: usize) -> Result<Type> {
        let element = self.rest.next().ok_or_else(miscounted)?;
        let first_leaf = self.known_orders.len();
        let known_repetition = match element.repetition {
            None | Some(0) => Some(Repetition::REQUIRED),
            Some(1) => Some(Repetition::OPTIONAL),
            Some(2) => Some(Repetition::REPEATED),
            Some(_) => None,
        };
        let repetition = known_repetition.unwrap_or(Repetition::OPTIONAL);
        let node = if element.children == 0 && element.physical.is_some() {
            self.leaf(element, repetition)
        } else {
            group(element, repetition, self.nodes(element.children, depth + 1)?)?
        };
        let leaf_count = self.known_orders.len() - first_leaf;
        self.path_bytes += leaf_count * (size_of::<String>() + element.name.len());
        if self.path_bytes > MAX_PATH_BYTES {
            let limit = MAX_PATH_BYTES >> 30;
            return Err(Error::limit(format!("the columns' paths exceed the limit of {limit} GiB")));
        }
        if known_repetition.is_none() {
            // Their levels cannot be decoded.
            for leaf in first_leaf..self.known_orders.len() {
                let refusal = || Refusal::corrupt("the schema gives the column an unknown repetition");
                self.refusals.entry(leaf).or_insert_with(refusal);
            }
        }
        Ok(node)
    }

    fn leaf(&mut self, element: &Element, repetition: Repetition) -> Type {
        let repaired = repair_leaf(element, repetition).unwrap_or_else(|refusal| {
            self.refusals.insert(self.known_orders.len(), refusal);
            RepairedLeaf { node: placeholder(element, repetition), has_known_order: false }
        });
        self.known_orders.push(repaired.has_known_order);
        repaired.node
    }
}

/// A group, with those of its annotations that a group can have.
fn group(element: &Element, repetition: Repetition, children: Vec<TypePtr>) -> Result<Type> {
    let builder = Type::group_type_builder(&element.name)
        .with_repetition(repetition)
        .with_id(element.id)
        .with_fields(children);
    let builder = match (&element.logical, element.converted.and_then(converted_type)) {
        (
            Some(Logical::Known(logical @ (LogicalType::List | LogicalType::Map | LogicalType::Variant(_)))),
            _,
        ) => builder.with_logical_type(Some(logical.clone())),
        (_, Some(ConvertedType::LIST)) => builder.with_converted_type(ConvertedType::LIST),
        (_, Some(ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE)) => {
            builder.with_converted_type(ConvertedType::MAP)
        }
        _ => builder,
    };
    builder.build().map_err(Error::corrupt)
}

fn miscounted() -> Error {
    Error::corrupt("the footer cannot be decoded: the schema's groups miscount their children")
}

/// One order for each leaf. A list of the wrong length cannot be matched with the leaves, so it declares none.
fn resolve_orders(
    schema: &SchemaDescriptor,
    declared: &[ColumnOrder],
    is_known: &[bool],
) -> Vec<ColumnOrder> {
    let is_matched = declared.len() == schema.num_columns();
    let unmatched =
        if declared.contains(&ColumnOrder::UNKNOWN) { ColumnOrder::UNKNOWN } else { ColumnOrder::UNDEFINED };
    let mut orders = Vec::with_capacity(schema.num_columns());
    for (index, leaf) in schema.columns().iter().enumerate() {
        let order = if is_matched { declared[index] } else { unmatched };
        orders.push(match order {
            _ if !is_known[index] => ColumnOrder::UNKNOWN,
            ColumnOrder::TYPE_DEFINED_ORDER(_) => ColumnOrder::column_order_for_type(
                leaf.logical_type_ref(),
                leaf.converted_type(),
                leaf.physical_type(),
            ),
            other => other,
        });
    }
    orders
}
