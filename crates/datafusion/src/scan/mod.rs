//! The physical scan that all providers use.
//!
//! A provider answers a [`ScanRequest`] with a [`ScanPlan`], which is a list of pagehop's splits. They are
//! assigned to DataFusion's partitions. The optimiser may then hand the scan more projections, filters and
//! a limit (`data_source`), and at last each partition reads its splits one after another (`partition`).

mod columns;
mod data_source;
mod hint;
mod lookup_table;
mod memory;
mod metrics;
mod partition;
mod run_time;
mod split;

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Statistics;
use datafusion::config::ConfigOptions;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_plan::ExecutionPlan;
use pagehop::{Predicate, Storage};

use self::data_source::PagehopDataSource;
pub(crate) use self::split::{MAX_SPLIT_BYTES, ScanSplit, even_split_size};
use crate::translate;

/// What DataFusion asks of a provider.
#[derive(Clone, Debug)]
pub(crate) struct ScanRequest {
    table_schema: SchemaRef,
    projection: ProjectionExprs,
    /// The provider plans with these, so its splits apply them without being told again.
    filters: Vec<Predicate>,
    /// Holds for each partition on its own.
    limit: Option<usize>,
    /// Whether the optimiser may add projections, filters and an order.
    takes_later_pushdown: bool,
}

/// A provider's answer.
pub(crate) struct ScanPlan {
    pub(crate) storage: Storage,
    /// Where the table is, for `EXPLAIN`.
    pub(crate) location: String,
    pub(crate) splits: Vec<ScanSplit>,
    /// Whether all files are known to have offset indexes, without which reading one backwards is slow.
    pub(crate) is_indexed: bool,
    /// Of the splits, in all of the table's columns.
    pub(crate) statistics: Statistics,
}

impl ScanRequest {
    pub(crate) fn new(
        table_schema: &SchemaRef,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Self {
        let columns = match projection {
            Some(columns) => columns.to_vec(),
            None => (0..table_schema.fields().len()).collect(),
        };
        let translations = filters.iter().filter_map(|filter| translate::logical(filter, table_schema));
        Self {
            table_schema: table_schema.clone(),
            projection: ProjectionExprs::from_indices(&columns, table_schema),
            filters: translations.map(|translation| translation.predicate).collect(),
            limit,
            takes_later_pushdown: true,
        }
    }

    /// For a scan whose rows depend on which columns and filters it has, as exact changes do.
    pub(crate) fn without_later_pushdown(self) -> Self {
        Self { takes_later_pushdown: false, ..self }
    }

    /// What to plan splits with. Columns and the limit may yet change, so they wait until reading.
    pub(crate) fn filters(&self) -> &[Predicate] {
        &self.filters
    }
}

pub(crate) fn execution_plan(
    request: ScanRequest,
    plan: ScanPlan,
    config: &ConfigOptions,
) -> Result<Arc<dyn ExecutionPlan>> {
    let source = PagehopDataSource::new(request, plan, config)?;
    Ok(DataSourceExec::from_data_source(source))
}
