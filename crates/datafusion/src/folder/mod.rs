//! A dataset of Parquet files as a table provider.

mod statistics;

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{SchemaRef, TimeUnit};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Statistics, plan_datafusion_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use pagehop::{
    Dataset, DatasetFile, DatasetOptions, DatasetScan, ErrorKind, Location, Predicate, ScanOptions, Storage,
};

use crate::scan::{self, ScanPlan, ScanRequest, ScanSplit};
use crate::{external, translate};

/// Parquet files as one table: those that were there when it was opened.
///
/// In folders, names that begin with `.` or `_` are passed over, and any other file must be Parquet.
/// Columns are matched by name. One that a file lacks is null there, and one with several types takes the
/// type that holds them all without loss, or is an error if there is none.
#[derive(Clone, Debug)]
pub struct ParquetFolder {
    storage: Storage,
    /// For messages and `EXPLAIN`.
    location: String,
    dataset: Dataset,
    /// A scan of everything, which each query narrows. So all queries see the same files in the same schema.
    all_files: DatasetScan,
    schema: SchemaRef,
    statistics: Statistics,
}

impl ParquetFolder {
    /// Lists a folder, given as a path or URL, and reads every file's footer. A single file will do too.
    ///
    /// Hive-style folders such as `year=2024` are read, but do not become columns. For that, and for globs
    /// and lists, use [`open_with`](Self::open_with).
    pub async fn open(storage: &Storage, location: impl Into<Location>) -> Result<Self> {
        let options = DatasetOptions::new().partitions(false).globs(false).refuse_tables(false);
        Self::open_with(storage, [location.into()], &options).await
    }

    /// Lists folders, globs and files, and reads every file's footer.
    ///
    /// Unless the options say otherwise, Hive-style folders become columns, and a query with a filter on
    /// these opens only the files that it leaves.
    pub async fn open_with(
        storage: &Storage,
        locations: impl IntoIterator<Item: Into<Location>>,
        options: &DatasetOptions,
    ) -> Result<Self> {
        let locations: Vec<Location> = locations.into_iter().map(Into::into).collect();
        let location = describe(&locations);
        let refuse = |error| opening_error(error, &location);
        let dataset = Dataset::open_in(storage, locations, options).inline().await.map_err(refuse)?;
        Self::prepare(storage.clone(), location, dataset, ScanOptions::new()).await
    }

    /// The same files, with INT96 timestamps rounded down to `unit`.
    ///
    /// The default is nanoseconds, which hold only the years 1678 to 2261.
    pub async fn with_int96_unit(self, unit: TimeUnit) -> Result<Self> {
        Self::prepare(self.storage, self.location, self.dataset, ScanOptions::new().int96_unit(unit)).await
    }

    async fn prepare(
        storage: Storage,
        location: String,
        dataset: Dataset,
        options: ScanOptions,
    ) -> Result<Self> {
        let prepared = dataset.prepare(&options).inline().await;
        let all_files = prepared.map_err(|error| opening_error(error, &location))?;
        Ok(Self {
            storage,
            location,
            dataset,
            schema: all_files.schema(),
            statistics: statistics::of(&all_files),
            all_files,
        })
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
        let config = state.config_options();
        let request = ScanRequest::new(&self.schema, projection, filters, limit);
        let matching = match request.filters() {
            [] => self.all_files.clone(),
            filters => self.all_files.with_filter(Predicate::And(filters.to_vec())).map_err(external)?,
        };
        let bytes = matching.files().iter().map(DatasetFile::size).fold(0, u64::saturating_add);
        let splits = matching.splits_of_size(scan::even_split_size(bytes, config));
        let plan = ScanPlan {
            storage: self.storage.clone(),
            location: self.location.clone(),
            is_indexed: matching.files().iter().all(DatasetFile::is_indexed),
            splits: splits.into_iter().map(ScanSplit::Dataset).collect(),
            statistics: self.statistics.clone().with_num_rows(statistics::row_count(matching.files())),
        };
        scan::execution_plan(request, plan, config)
    }
}

fn describe(locations: &[Location]) -> String {
    match locations {
        [] => "an empty list".to_owned(),
        [only] => only.to_string(),
        [first, others @ ..] => format!("{first} and {} more", others.len()),
    }
}

/// Files that make no table are an error of planning, like a missing table in DataFusion's own catalog.
fn opening_error(error: pagehop::Error, location: &str) -> DataFusionError {
    if error.io_kind() == Some(io::ErrorKind::NotFound) {
        plan_datafusion_err!("there is no Parquet file at or below {location}: {error}")
    } else if error.kind() == ErrorKind::InvalidArgument {
        plan_datafusion_err!("{error}")
    } else {
        external(error)
    }
}
