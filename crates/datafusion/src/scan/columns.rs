//! Which columns, and which fields of structs, a projection needs.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use datafusion::arrow::datatypes::{DataType, FieldRef, Fields, Schema, SchemaRef};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::physical_expr::projection::ProjectionExprs;
use pagehop::{Column, col};

use crate::translate::field_path;

/// The part of a table's schema that is read.
pub(crate) struct Columns {
    paths: Vec<Column>,
    pub(super) schema: SchemaRef,
}

impl Columns {
    pub(super) fn new(projection: &ProjectionExprs, table: &Schema) -> Result<Self> {
        // pagehop takes paths as dotted names, which another name with a dot might spell as well.
        let reads_whole = has_dotted_name(table.fields());
        let mut paths = Vec::new();
        for expression in projection.expr_iter() {
            expression.apply(|node| {
                let Some(path) = field_path(node, table) else { return Ok(TreeNodeRecursion::Continue) };
                let path = if reads_whole { col(&path.path()[0]) } else { path };
                if !paths.contains(&path) {
                    paths.push(path);
                }
                Ok(TreeNodeRecursion::Jump)
            })?;
        }
        let fields = pruned(table.fields(), &paths.iter().map(Column::path).collect::<Vec<_>>());
        Ok(Self { paths, schema: Arc::new(Schema::new(fields)) })
    }

    /// As pagehop's options take them.
    pub(crate) fn paths(&self) -> Vec<String> {
        self.paths_in(|_| true)
    }

    /// The paths into those top-level columns that `is_stored` accepts.
    pub(crate) fn paths_in(&self, is_stored: impl Fn(&str) -> bool) -> Vec<String> {
        self.paths
            .iter()
            .map(Column::path)
            .filter(|path| is_stored(&path[0]))
            .map(|path| path.join("."))
            .collect()
    }

    /// Puts a batch's columns in the schema's order, with nulls for those that its file lacks.
    pub(super) fn arrange(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let rows = batch.num_rows();
        let column = |field: &FieldRef| {
            batch
                .column_by_name(field.name())
                .cloned()
                .unwrap_or_else(|| new_null_array(field.data_type(), rows))
        };
        let columns = self.schema.fields().iter().map(column).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }
}

fn has_dotted_name(fields: &Fields) -> bool {
    fields.iter().any(|field| {
        field.name().contains('.')
            || matches!(field.data_type(), DataType::Struct(inner) if has_dotted_name(inner))
    })
}

/// As much of `fields` as the paths lead to.
fn pruned(fields: &Fields, paths: &[&[String]]) -> Fields {
    let prune = |field: &FieldRef| {
        let below: Vec<_> =
            paths.iter().filter(|path| path[0] == *field.name()).map(|path| &path[1..]).collect();
        match field.data_type() {
            _ if below.is_empty() => None,
            DataType::Struct(inner) if below.iter().all(|path| !path.is_empty()) => {
                Some(Arc::new(field.as_ref().clone().with_data_type(DataType::Struct(pruned(inner, &below)))))
            }
            _ => Some(field.clone()),
        }
    };
    fields.iter().filter_map(prune).collect()
}
