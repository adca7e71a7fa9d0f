//! Which columns, and which fields of structs, a projection needs.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Fields, Schema, SchemaRef};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::physical_expr::projection::ProjectionExprs;
use pagehop::{Column, col};

use crate::translate::field_path;

/// The part of a table's schema that is read.
pub(super) struct ReadColumns {
    /// In the table's order. None lies within another.
    pub(super) paths: Vec<Column>,
    pub(super) schema: SchemaRef,
}

/// What is needed of a struct, or of a table.
#[derive(Default)]
struct Needed {
    is_whole: bool,
    fields: HashMap<String, Needed>,
}

impl ReadColumns {
    pub(super) fn new(projection: &ProjectionExprs, table: &Schema) -> Result<Self> {
        let mut needed = Needed::default();
        for expression in projection.expr_iter() {
            expression.apply(|node| {
                let Some(column) = field_path(node, table) else { return Ok(TreeNodeRecursion::Continue) };
                needed.add(&column);
                Ok(TreeNodeRecursion::Jump)
            })?;
        }
        let mut paths = Vec::new();
        let fields = needed.prune(table.fields(), None, &mut paths);
        Ok(Self { paths, schema: Arc::new(Schema::new(fields)) })
    }

    /// Gives a batch of these columns the very schema that DataFusion's expressions are bound to.
    pub(super) fn with_schema(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), batch.columns().to_vec(), &options)?)
    }
}

impl Needed {
    fn add(&mut self, column: &Column) {
        let mut needed = self;
        for name in column.path() {
            needed = needed.fields.entry(name.clone()).or_default();
        }
        needed.is_whole = true;
    }

    /// Returns what is needed of the `fields` of `parent`, and adds the paths that lead there to `paths`.
    fn prune(&self, fields: &Fields, parent: Option<&Column>, paths: &mut Vec<Column>) -> Fields {
        let mut kept = Vec::new();
        for field in fields {
            let Some(needed) = self.fields.get(field.name()) else { continue };
            let path = match parent {
                Some(parent) => parent.clone().field(field.name()),
                None => col(field.name()),
            };
            match field.data_type() {
                DataType::Struct(inner) if !needed.is_whole => {
                    let pruned = DataType::Struct(needed.prune(inner, Some(&path), paths));
                    kept.push(Arc::new(field.as_ref().clone().with_data_type(pruned)));
                }
                _ => {
                    paths.push(path);
                    kept.push(field.clone());
                }
            }
        }
        kept.into()
    }
}
