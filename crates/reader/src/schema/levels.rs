//! Giving Arrow's fields their definition levels.
//!
//! `parquet` has already worked out which spelling of a list or map the file uses. This goes down its
//! Arrow fields, and checks each step against the optional and repeated nodes of Parquet's schema.

use std::sync::OnceLock;

use arrow_schema::{DataType, FieldRef, Fields};
use parquet::basic::Repetition;
use parquet::schema::types::{SchemaDescriptor, Type};

use super::{Nesting, Node};

/// The top-level nodes, and the field of each leaf. `None` if the two schemas do not nest alike.
pub(super) fn build_tree(parquet: &SchemaDescriptor, arrow: &Fields) -> Option<(Vec<Node>, Vec<FieldRef>)> {
    let mut builder = TreeBuilder { paths: Vec::new(), leaf_fields: Vec::new() };
    for root in parquet.root_schema().get_fields() {
        list_paths(root, &mut Vec::new(), &mut builder.paths);
    }
    let roots = builder.nodes(arrow, 0)?;
    if builder.leaf_fields.len() != parquet.num_columns() {
        return None;
    }
    Some((roots, builder.leaf_fields))
}

/// Adds the [path](TreeBuilder::paths) of each leaf at or below `node`.
fn list_paths(node: &Type, above: &mut Vec<Repetition>, paths: &mut Vec<Vec<Repetition>>) {
    let depth = above.len();
    let info = node.get_basic_info();
    if info.has_repetition() && info.repetition() != Repetition::REQUIRED {
        above.push(info.repetition());
    }
    match node {
        Type::PrimitiveType { .. } => paths.push(above.clone()),
        Type::GroupType { fields, .. } => {
            for field in fields {
                list_paths(field, above, paths);
            }
        }
    }
    above.truncate(depth);
}

struct TreeBuilder {
    /// For each leaf, the optional and repeated nodes above and at it: one for each definition level.
    paths: Vec<Vec<Repetition>>,
    /// The leaves met so far.
    leaf_fields: Vec<FieldRef>,
}

impl TreeBuilder {
    fn nodes(&mut self, fields: &Fields, above: u8) -> Option<Vec<Node>> {
        fields.iter().map(|field| self.node(field, above, field.is_nullable())).collect()
    }

    /// The node for `field`, whose parent exists from definition level `above` on.
    fn node(&mut self, field: &FieldRef, above: u8, is_optional: bool) -> Option<Node> {
        use DataType::*;
        let first_leaf = self.leaf_fields.len();
        let path = self.paths.get(first_leaf)?;
        let step_from = |level: u8| path.get(usize::from(level)).copied();
        if is_optional && step_from(above) != Some(Repetition::OPTIONAL) {
            return None;
        }
        let defined = above + u8::from(is_optional);
        let nesting = match (field.data_type(), step_from(defined)) {
            (Struct(fields), _) => Nesting::Struct(self.nodes(fields, defined)?),
            (Map(entries, _), Some(Repetition::REPEATED)) => {
                let may_have_optional_key = step_from(defined + 1) == Some(Repetition::OPTIONAL);
                Nesting::List(Box::new(self.map_entries(entries, defined + 1, may_have_optional_key)?))
            }
            (
                List(element)
                | LargeList(element)
                | FixedSizeList(element, _)
                | ListView(element)
                | LargeListView(element),
                Some(Repetition::REPEATED),
            ) => Nesting::List(Box::new(self.node(element, defined + 1, element.is_nullable())?)),
            (data_type, None) if !data_type.is_nested() => {
                self.leaf_fields.push(field.clone());
                Nesting::Leaf
            }
            _ => return None,
        };
        Some(self.finish(field, defined, first_leaf, nesting))
    }

    /// Some writers declare a map's keys optional. Arrow's never are, but the levels count it.
    fn map_entries(&mut self, field: &FieldRef, defined: u8, may_have_optional_key: bool) -> Option<Node> {
        let DataType::Struct(fields) = field.data_type() else { return None };
        let [key, value] = &fields[..] else { return None };
        let first_leaf = self.leaf_fields.len();
        let key = match self.node(key, defined, key.is_nullable()) {
            Some(key) => key,
            None => {
                self.leaf_fields.truncate(first_leaf);
                self.node(key, defined, may_have_optional_key)?
            }
        };
        let value = self.node(value, defined, value.is_nullable())?;
        Some(self.finish(field, defined, first_leaf, Nesting::Struct(vec![key, value])))
    }

    /// The node over the leaves from `first_leaf` to the latest.
    fn finish(&self, field: &FieldRef, defined: u8, first_leaf: usize, nesting: Nesting<Node>) -> Node {
        let leaves = first_leaf..self.leaf_fields.len();
        Node { field: field.clone(), defined, leaves, nesting, child_by_name: OnceLock::new() }
    }
}
