//! A Paimon table as a table provider.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use futures::future::BoxFuture;
use pagehop::{Location, Revision, ScanOptions, Split, Storage, Table};

use crate::scan::{self, MAX_SHARE_BYTES, Plan, Read, Request, Share, Started};
use crate::{external, translate};

/// An Apache Paimon table at one snapshot. To follow commits, use a [`PaimonCatalog`](crate::PaimonCatalog).
#[derive(Clone, Debug)]
pub struct PaimonTable {
    storage: Storage,
    location: Location,
    table: Table,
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

    async fn splits(&self, state: &dyn Session, options: ScanOptions) -> pagehop::Result<Vec<Split>> {
        let plan = |size| self.table.plan(&options.clone().split_size(size)).inline();
        let splits = plan(MAX_SHARE_BYTES).await?;
        // Only a plan tells how much the filter leaves. If that is little, planning again is cheap too.
        let bytes = splits.iter().map(Split::estimated_bytes).fold(0, u64::saturating_add);
        match scan::share_bytes(bytes, state.config_options()) {
            size if size < bytes.min(MAX_SHARE_BYTES) => plan(size).await,
            _ => Ok(splits),
        }
    }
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
        let request = Request::new(&self.schema, projection, filters, limit);
        let options = request.filters.iter().cloned().fold(ScanOptions::new(), ScanOptions::filter);
        let splits = self.splits(state, options).await.map_err(external)?;
        let estimate = splits.iter().map(Split::estimated_rows).fold(0, u64::saturating_add);
        let rows = match splits.iter().try_fold(0_u64, |sum, split| sum.checked_add(split.exact_rows()?)) {
            Some(rows) => Precision::Exact(rows as usize),
            None => Precision::Inexact(estimate as usize),
        };
        let plan = Plan {
            storage: self.storage.clone(),
            location: self.location.clone(),
            shares: splits.into_iter().map(|split| Arc::new(split) as _).collect(),
            statistics: Statistics::new_unknown(&self.schema).with_num_rows(rows),
        };
        scan::execution_plan(request, plan, state.config_options())
    }
}

impl Share for Split {
    fn stored_bytes(&self) -> u64 {
        self.estimated_bytes()
    }

    fn row_count(&self) -> u64 {
        self.estimated_rows()
    }

    fn start<'a>(&'a self, storage: &'a Storage, read: Read<'a>) -> BoxFuture<'a, Result<Started>> {
        Box::pin(async move {
            let options = read.filters.into_iter().fold(read.options, ScanOptions::filter);
            let batches =
                self.with_columns(read.columns.paths()).read(storage, &options).map_err(external)?;
            Ok(Started { batches, rest: None })
        })
    }
}
