//! A Paimon table as a table provider.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use pagehop::{Location, Predicate, Revision, ScanOptions, Split, Storage, Table, Task};

use crate::scan::{self, MAX_SPLIT_BYTES, ScanPlan, ScanRequest, ScanSplit};
use crate::{external, translate};

/// An Apache Paimon table at one snapshot. To follow commits, use a [`PaimonCatalog`](crate::PaimonCatalog).
#[derive(Clone, Debug)]
pub struct PaimonTable {
    pub(crate) storage: Storage,
    pub(crate) location: Location,
    pub(crate) table: Table,
    schema: SchemaRef,
}

impl PaimonTable {
    /// Opens a revision of the table in a folder, given as a path or URL.
    pub async fn open(storage: &Storage, location: impl Into<Location>, revision: &Revision) -> Result<Self> {
        let location = location.into();
        let table = Table::open_in(storage, &location, revision).inline().await.map_err(external)?;
        let schema = table.schema(&ScanOptions::new()).map_err(external)?;
        Ok(Self { storage: storage.clone(), location, table, schema })
    }
}

/// Has `plan` make splits of a size that suits the session's partitions.
pub(crate) async fn plan_splits(
    plan: impl Fn(&ScanOptions) -> Task<Vec<Split>>,
    filters: &[Predicate],
    config: &ConfigOptions,
) -> pagehop::Result<Vec<Split>> {
    let mut options = ScanOptions::new();
    for filter in filters {
        options = options.filter(filter.clone());
    }
    // The size depends on how much the filter leaves, which only a plan tells.
    let splits = plan(&options.clone().split_size(MAX_SPLIT_BYTES)).inline().await?;
    let bytes = splits.iter().map(Split::estimated_bytes).fold(0, u64::saturating_add);
    let size = scan::even_split_size(bytes, config);
    if size >= bytes.min(MAX_SPLIT_BYTES) {
        return Ok(splits);
    }
    // Little is left, so planning again is cheap.
    plan(&options.split_size(size)).inline().await
}

#[async_trait]
impl TableProvider for PaimonTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(translate::support(filters, &self.schema))
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let config = state.config_options();
        let request = ScanRequest::new(&self.schema, projection, filters, limit);
        let splits = plan_splits(|options| self.table.plan(options), request.filters(), config);
        let splits = splits.await.map_err(external)?;
        let plan = ScanPlan {
            storage: self.storage.clone(),
            location: self.location.to_string(),
            statistics: Statistics::new_unknown(&self.schema).with_num_rows(row_count(&splits)),
            is_indexed: false,
            splits: splits.into_iter().map(ScanSplit::Table).collect(),
        };
        scan::execution_plan(request, plan, config)
    }
}

fn row_count(splits: &[Split]) -> Precision<usize> {
    if let Some(rows) = exact_row_count(splits) {
        return Precision::Exact(rows as usize);
    }
    let estimate = splits.iter().map(Split::estimated_rows).fold(0, u64::saturating_add);
    Precision::Inexact(estimate as usize)
}

fn exact_row_count(splits: &[Split]) -> Option<u64> {
    let mut rows = 0_u64;
    for split in splits {
        rows = rows.checked_add(split.exact_rows()?)?;
    }
    Some(rows)
}
