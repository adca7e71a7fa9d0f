//! A folder of Parquet files as a table provider.

mod listing;
mod share;
mod summary;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use pagehop::{Location, Storage};

use self::listing::ListedFile;
use crate::scan::{self, Plan, Request};
use crate::translate;

/// The Parquet files in and below a folder, as they were when it was opened.
///
/// Names that begin with `.` or `_` are passed over, and any other file must be Parquet. Columns are
/// matched by name: one that a file lacks is null there, and one with two types is an error. Hive-style
/// folders such as `year=2024` are read, but do not become columns.
#[derive(Clone, Debug)]
pub struct ParquetFolder {
    storage: Storage,
    location: Location,
    files: Vec<Arc<ListedFile>>,
    schema: SchemaRef,
    statistics: Statistics,
}

impl ParquetFolder {
    /// Lists a folder, given as a path or URL, and reads every file's footer. A single file will do too.
    pub async fn open(storage: &Storage, location: impl Into<Location>) -> Result<Self> {
        let location = location.into();
        let files = listing::list(storage, &location).await?;
        let schema = summary::schema(&files)?;
        let statistics = summary::statistics(&files, &schema);
        Ok(Self { storage: storage.clone(), location, files, schema, statistics })
    }
}

#[async_trait]
impl TableProvider for ParquetFolder {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn statistics(&self) -> Option<Statistics> {
        Some(self.statistics.clone())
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
        let bytes = self.files.iter().map(|file| file.size).fold(0, u64::saturating_add);
        let size = scan::share_bytes(bytes, state.config_options());
        let filters = Arc::from(request.filters.clone());
        let shares = self.files.iter().flat_map(|file| share::divide(file, size, &filters));
        let plan = Plan {
            storage: self.storage.clone(),
            location: self.location.clone(),
            shares: shares.map(|share| Arc::new(share) as _).collect(),
            statistics: self.statistics.clone(),
        };
        scan::execution_plan(request, plan, state.config_options())
    }
}
