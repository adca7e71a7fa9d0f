//! The scan as DataFusion's optimiser sees it.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Statistics, internal_err};
use datafusion::config::ConfigOptions;
use datafusion::datasource::source::DataSource;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::utils::reassign_expr_columns;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::execution_plan::SchedulingType;
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, Partitioning, apply_expression_roots};
use pagehop::{Location, Predicate, Storage};

use super::columns::Columns;
use super::run_time::is_run_time;
use super::{Plan, Request, Share, partition, share};
use crate::translate::{self, field_path};

#[derive(Clone, Debug)]
pub(super) struct Source {
    pub(super) request: Request,
    /// What the projection gives.
    pub(super) schema: SchemaRef,
    pub(super) storage: Storage,
    pub(super) partitions: Arc<[Vec<Arc<dyn Share>>]>,
    /// Those taken over from DataFusion that the shares were not planned with.
    pub(super) added_filters: Vec<Predicate>,
    pub(super) run_time_filters: Vec<Arc<dyn PhysicalExpr>>,
    pub(super) metrics: ExecutionPlanMetricsSet,
    location: Location,
    statistics: Arc<Statistics>,
}

impl Source {
    pub(super) fn new(request: Request, plan: Plan, config: &ConfigOptions) -> Result<Self> {
        Ok(Self {
            schema: Arc::new(request.projection.project_schema(&request.schema)?),
            request,
            storage: plan.storage,
            partitions: share::deal(plan.shares, config.execution.target_partitions).into(),
            added_filters: Vec::new(),
            run_time_filters: Vec::new(),
            metrics: ExecutionPlanMetricsSet::new(),
            location: plan.location,
            statistics: Arc::new(plan.statistics),
        })
    }

    fn filters(&self) -> impl Iterator<Item = &Predicate> {
        self.request.filters.iter().chain(&self.added_filters)
    }

    /// A projection such as `s.a + 1` is taken only to spare the other fields of `s`. It must be
    /// repeatable, because run-time filters compute their operands again.
    fn is_worth_computing(&self, projection: &ProjectionExprs) -> Result<bool> {
        let Request { projection: current, schema, .. } = &self.request;
        Ok(only_selects(current, schema)
            && !projection.expr_iter().any(|output| is_volatile(&output))
            && Columns::new(projection, schema)?.schema != Columns::new(current, schema)?.schema)
    }

    /// Takes a filter on the scan's output, and says whether DataFusion is rid of it.
    fn take_filter(&mut self, filter: &Arc<dyn PhysicalExpr>) -> Result<PushedDown> {
        let Request { projection, schema, .. } = &self.request;
        let filter = reassign_expr_columns(projection.unproject_expr(filter)?, schema)?;
        if is_run_time(&filter) {
            self.run_time_filters.push(filter);
            return Ok(PushedDown::No);
        }
        let Some(translation) = translate::physical(&filter, schema) else { return Ok(PushedDown::No) };
        if !self.filters().any(|known| *known == translation.predicate) {
            self.added_filters.push(translation.predicate);
        }
        Ok(if translation.is_exact { PushedDown::Yes } else { PushedDown::No })
    }
}

impl DataSource for Source {
    fn open(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        if partition >= self.partitions.len() {
            return internal_err!("the scan has no partition {partition}");
        }
        Ok(partition::read(self.clone(), partition, context))
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(self.partitions.len())
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        EquivalenceProperties::new(self.schema.clone())
    }

    fn scheduling_type(&self) -> SchedulingType {
        SchedulingType::Cooperative
    }

    fn metrics(&self) -> ExecutionPlanMetricsSet {
        self.metrics.clone()
    }

    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        let Request { projection, schema, limit, .. } = &self.request;
        let (mut statistics, partitions) = (Statistics::clone(&self.statistics), self.partitions.len());
        if self.filters().next().is_some() || !self.run_time_filters.is_empty() {
            statistics = statistics.to_inexact();
        }
        if let Some(limit) = limit {
            let most = Precision::Inexact(limit.saturating_mul(partitions));
            statistics.num_rows = statistics.num_rows.min(&most);
        }
        if partition.is_some() && partitions > 1 {
            statistics.num_rows = statistics.num_rows.map(|rows| rows / partitions).to_inexact();
        }
        projection.project_statistics_with_input_schema(statistics, schema, &self.schema).map(Arc::new)
    }

    fn fetch(&self) -> Option<usize> {
        self.request.limit
    }

    fn with_fetch(&self, limit: Option<usize>) -> Option<Arc<dyn DataSource>> {
        // pagehop would count rows towards the limit that run-time filters drop after it.
        let request = Request { limit, ..self.request.clone() };
        self.run_time_filters.is_empty().then(|| Arc::new(Self { request, ..self.clone() }) as _)
    }

    fn try_swapping_with_projection(&self, outer: &ProjectionExprs) -> Result<Option<Arc<dyn DataSource>>> {
        let projection = self.request.projection.try_merge(outer)?;
        let is_wanted = only_selects(outer, &self.schema) || self.is_worth_computing(&projection)?;
        if !is_wanted || !self.run_time_filters.is_empty() {
            return Ok(None);
        }
        let schema = Arc::new(outer.project_schema(&self.schema)?);
        Ok(Some(Arc::new(Self {
            request: Request { projection, ..self.request.clone() },
            schema,
            ..self.clone()
        })))
    }

    fn try_pushdown_filters(
        &self,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn DataSource>>> {
        // A filter above a limit must not act below it.
        if self.request.limit.is_some() {
            return Ok(FilterPushdownPropagation::with_parent_pushdown_result(vec![
                PushedDown::No;
                filters.len()
            ]));
        }
        let mut source = self.clone();
        let taken = filters.iter().map(|filter| source.take_filter(filter)).collect::<Result<_>>()?;
        Ok(FilterPushdownPropagation::with_parent_pushdown_result(taken).with_updated_node(Arc::new(source)))
    }

    /// Joins look here for their filters, and make only those that someone uses.
    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let outputs = self.request.projection.expr_iter();
        apply_expression_roots(outputs.chain(self.run_time_filters.iter().cloned()), visit)
    }

    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let separator = if format == DisplayFormatType::TreeRender { "\n" } else { ", " };
        let shares: usize = self.partitions.iter().map(Vec::len).sum();
        write!(f, "pagehop={}{separator}partitions={}", self.location, self.partitions.len())?;
        write!(f, "{separator}shares={shares}")?;
        let mut list = |name, items: Vec<String>| match items.is_empty() {
            true => Ok(()),
            false => write!(f, "{separator}{name}=[{}]", items.join(", ")),
        };
        list("projection", self.schema.fields().iter().map(|field| field.name().clone()).collect())?;
        list("filters", self.filters().map(ToString::to_string).collect())?;
        list("run_time_filters", self.run_time_filters.iter().map(ToString::to_string).collect())?;
        self.request.limit.map_or(Ok(()), |limit| write!(f, "{separator}limit={limit}"))
    }
}

fn only_selects(projection: &ProjectionExprs, input: &Schema) -> bool {
    projection.expr_iter().all(|output| field_path(&output, input).is_some())
}
