//! Which of a file's columns and fields are UUIDs, JSON or variants.

use pagehop_base::{Annotation, Annotations};
use parquet::basic::{ConvertedType, LogicalType};
use parquet::schema::types::{ColumnDescriptor, Type};

use crate::FileMetadata;
use crate::schema::{Nesting, Node};

impl FileMetadata {
    /// Notes each column and field, with its annotation or with none.
    pub fn add_annotations(&self, annotations: &mut Annotations) {
        let mut is_in_variant = Vec::with_capacity(self.leaves().len());
        mark_leaves_of_variants(self.schema.stored.descriptor.root_schema(), &mut is_in_variant);
        let mut walk = Walk { file: self, is_in_variant, path: Vec::new(), annotations };
        walk.visit_fields(&self.schema.roots);
    }
}

struct Walk<'a> {
    file: &'a FileMetadata,
    /// For each leaf, whether its parent is a variant.
    is_in_variant: Vec<bool>,
    path: Vec<String>,
    annotations: &'a mut Annotations,
}

impl Walk<'_> {
    fn visit_fields(&mut self, fields: &[Node]) {
        for node in fields {
            self.path.push(node.field.name().clone());
            self.visit(node);
            self.path.pop();
        }
    }

    fn visit(&mut self, node: &Node) {
        match &node.nesting {
            Nesting::Leaf => {
                let leaf = &self.file.leaves()[node.leaves.start];
                self.annotations.add(&self.path, leaf_annotation(leaf));
            }
            Nesting::List(element) => self.visit(element),
            Nesting::Struct(fields) => {
                let is_variant = fields.iter().any(|field| {
                    matches!(field.nesting, Nesting::Leaf) && self.is_in_variant[field.leaves.start]
                });
                let variant = Annotation::Variant { leaves: node.leaves.len() };
                self.annotations.add(&self.path, is_variant.then_some(variant));
                self.visit_fields(fields);
            }
        }
    }
}

fn mark_leaves_of_variants(group: &Type, marks: &mut Vec<bool>) {
    let is_variant = matches!(group.get_basic_info().logical_type_ref(), Some(LogicalType::Variant(_)));
    for field in group.get_fields() {
        if field.is_primitive() {
            marks.push(is_variant);
        } else {
            mark_leaves_of_variants(field, marks);
        }
    }
}

fn leaf_annotation(leaf: &ColumnDescriptor) -> Option<Annotation> {
    match (leaf.logical_type_ref(), leaf.converted_type()) {
        (Some(LogicalType::Uuid), _) => Some(Annotation::Uuid),
        (Some(LogicalType::Json), _) | (None, ConvertedType::JSON) => Some(Annotation::Json),
        _ => None,
    }
}
