//! The physical scan that both providers share.
//!
//! A provider turns a [`Request`] into a [`Plan`] of shares. The optimiser then hands the scan's source
//! projections, filters and a limit, and each partition reads its shares one after another.

mod columns;
mod memory;
mod metrics;
mod outcomes;
mod partition;
mod run_time;
mod share;
mod sieve;
mod source;

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Statistics;
use datafusion::config::ConfigOptions;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_plan::ExecutionPlan;
use pagehop::{Location, Predicate, Storage};

pub(crate) use self::share::{MAX_SHARE_BYTES, Read, Share, Started, share_bytes};
use self::source::Source;
use crate::translate;

/// What DataFusion asks of a provider.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// The whole table's.
    schema: SchemaRef,
    projection: ProjectionExprs,
    /// What the shares have to apply by themselves.
    pub(crate) filters: Vec<Predicate>,
    /// For each partition.
    limit: Option<usize>,
}

/// A provider's answer.
pub(crate) struct Plan {
    pub(crate) storage: Storage,
    pub(crate) location: Location,
    pub(crate) shares: Vec<Arc<dyn Share>>,
    /// Of the shares, in all of the table's columns.
    pub(crate) statistics: Statistics,
}

impl Request {
    pub(crate) fn new(
        schema: &SchemaRef,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Self {
        let columns = projection.map_or_else(|| (0..schema.fields().len()).collect(), <[_]>::to_vec);
        let translations = filters.iter().filter_map(|filter| translate::logical(filter, schema));
        Self {
            schema: schema.clone(),
            projection: ProjectionExprs::from_indices(&columns, schema),
            filters: translations.map(|translation| translation.predicate).collect(),
            limit,
        }
    }
}

pub(crate) fn execution_plan(
    request: Request,
    plan: Plan,
    config: &ConfigOptions,
) -> Result<Arc<dyn ExecutionPlan>> {
    Ok(DataSourceExec::from_data_source(Source::new(request, plan, config)?))
}
