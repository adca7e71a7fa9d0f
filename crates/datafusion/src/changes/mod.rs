//! A Paimon table's changes: the table function, and the provider that it and the system tables share.

mod function;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use pagehop::{ChangeLayout, ChangeMode, Changes, Column, Revision, ScanOptions, Split, Table};

pub use self::function::PaimonChanges;
use crate::paimon::plan_splits;
use crate::scan::{self, ScanPlan, ScanRequest, ScanSplit};
use crate::{external, translate};

/// The table's name and the layout, if `name` reads like that of a system table.
fn split_system_table(name: &str) -> Option<(&str, ChangeLayout)> {
    match name.rsplit_once('$')? {
        (table, "audit_log") => Some((table, ChangeLayout::AuditLog)),
        (table, "binlog") => Some((table, ChangeLayout::Binlog)),
        _ => None,
    }
}

/// Changes as a table.
///
/// pagehop's exact changes are those of the columns and rows that it is asked for, but the answer to SQL must not
/// depend on what is pushed down. So this decides what the scan reads, and the optimiser adds nothing but a limit.
#[derive(Debug)]
pub(crate) struct ChangesTable {
    changes: Changes,
    is_exact: bool,
    schema: SchemaRef,
    /// How many columns come before the table's own. pagehop gives them whether or not they are asked for.
    added_columns: usize,
}

impl ChangesTable {
    /// `$audit_log` or `$binlog`.
    pub(crate) fn of_snapshot(changes: Changes) -> Result<Self> {
        Self::new(changes, false)
    }

    async fn between(
        table: &Table,
        from: &Revision,
        to: &Revision,
        mode: ChangeMode,
        layout: ChangeLayout,
    ) -> Result<Self> {
        let changes = table.changes(from, to, mode).inline().await.map_err(external)?;
        Self::new(changes.with_layout(layout), mode == ChangeMode::Exact)
    }

    fn new(changes: Changes, is_exact: bool) -> Result<Self> {
        let schema = changes.schema(&ScanOptions::new()).map_err(external)?;
        let schema = translate::mark_unordered(&schema, changes.table());
        let no_columns = ScanOptions::new().column_paths([]);
        let added_columns = changes.schema(&no_columns).map_err(external)?.fields().len();
        Ok(Self { changes, is_exact, schema, added_columns })
    }

    /// Whether the scan may apply `filter` to the rows that it makes changes of.
    fn may_push(&self, filter: &Expr) -> bool {
        // A binlog's columns are lists, and pagehop would test the values in them.
        if self.changes.layout() == ChangeLayout::Binlog {
            return false;
        }
        let Some(translation) = translate::logical(filter, &self.schema) else { return false };
        translation.predicate.columns().into_iter().all(|column| self.may_test(column))
    }

    fn may_test(&self, column: &Column) -> bool {
        let name = &column.path()[0];
        if self.schema.fields()[..self.added_columns].iter().any(|added| added.name() == name) {
            return false;
        }
        let table = self.changes.table();
        // An update of which only one row passed would become an insert or a delete.
        let has_updates = self.is_exact && !table.primary_keys().is_empty();
        !has_updates || table.primary_keys().contains(name) || table.partition_keys().contains(name)
    }

    /// The columns to read for the `wanted` ones, rising.
    fn columns_to_read(&self, wanted: &[usize]) -> Vec<usize> {
        // Without a column, exact changes would lack the rows that differ only in that one.
        let is_read = |index: &usize| self.is_exact || *index < self.added_columns || wanted.contains(index);
        (0..self.schema.fields().len()).filter(is_read).collect()
    }
}

#[async_trait]
impl TableProvider for ChangesTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| {
            if self.may_push(filter) {
                TableProviderFilterPushDown::Inexact
            } else {
                TableProviderFilterPushDown::Unsupported
            }
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let config = state.config_options();
        let all_columns: Vec<usize> = (0..self.schema.fields().len()).collect();
        let wanted = projection.unwrap_or(&all_columns);
        let read = self.columns_to_read(wanted);
        let filters: Vec<Expr> = filters.iter().filter(|filter| self.may_push(filter)).cloned().collect();
        let request = ScanRequest::new(&self.schema, Some(&read), &filters, limit).without_later_pushdown();

        let splits = plan_splits(|options| self.changes.plan(options), request.filters(), config);
        let splits = splits.await.map_err(external)?;
        let rows = splits.iter().map(Split::estimated_rows).fold(0, u64::saturating_add);
        let plan = ScanPlan {
            storage: self.changes.table().storage().clone(),
            location: self.changes.table().location().to_string(),
            statistics: Statistics::new_unknown(&self.schema)
                .with_num_rows(Precision::Inexact(rows as usize)),
            is_indexed: false,
            splits: splits.into_iter().map(ScanSplit::Table).collect(),
        };
        let scan = scan::execution_plan(request, plan, config)?;
        if wanted == read {
            return Ok(scan);
        }

        let position_in_scan = |index| read.binary_search(index).expect("each wanted column is read");
        let positions: Vec<usize> = wanted.iter().map(position_in_scan).collect();
        let outputs = ProjectionExprs::from_indices(&positions, &scan.schema());
        Ok(Arc::new(ProjectionExec::try_new(outputs.iter().cloned(), scan)?))
    }
}
