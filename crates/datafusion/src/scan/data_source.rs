//! The scan as DataFusion's optimiser sees it: its statistics, and what may be pushed into it.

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
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::execution_plan::SchedulingType;
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{
    DisplayFormatType, Partitioning, SortOrderPushdownResult, apply_expression_roots,
};
use pagehop::{Predicate, Storage};

use super::columns::ReadColumns;
use super::hint::Hint;
use super::run_time::is_run_time;
use super::{ScanPlan, ScanRequest, ScanSplit, partition, split};
use crate::translate::{self, field_path};

#[derive(Clone, Debug)]
pub(super) struct PagehopDataSource {
    pub(super) request: ScanRequest,
    /// The schema after the request's projection.
    pub(super) output_schema: SchemaRef,
    pub(super) storage: Storage,
    pub(super) is_indexed: bool,
    pub(super) partitions: Arc<[Vec<ScanSplit>]>,
    /// Filters that the optimiser handed over after the splits were planned.
    pub(super) added_filters: Vec<Predicate>,
    /// Those that pagehop cannot express, or only in part. DataFusion applies them as well.
    pub(super) hints: Vec<Arc<dyn PhysicalExpr>>,
    /// Whether a sort above wants the greatest values first, which in most tables are in the last rows.
    pub(super) prefers_last_rows: bool,
    pub(super) run_time_filters: Vec<Arc<dyn PhysicalExpr>>,
    pub(super) metrics: ExecutionPlanMetricsSet,
    location: String,
    statistics: Arc<Statistics>,
}

impl PagehopDataSource {
    pub(super) fn new(request: ScanRequest, plan: ScanPlan, config: &ConfigOptions) -> Result<Self> {
        let output_schema = request.projection.project_schema(&request.table_schema)?;
        let partitions = split::assign_to_partitions(plan.splits, config.execution.target_partitions);
        Ok(Self {
            request,
            output_schema: Arc::new(output_schema),
            storage: plan.storage,
            is_indexed: plan.is_indexed,
            partitions: partitions.into(),
            added_filters: Vec::new(),
            hints: Vec::new(),
            prefers_last_rows: false,
            run_time_filters: Vec::new(),
            metrics: ExecutionPlanMetricsSet::new(),
            location: plan.location,
            statistics: Arc::new(plan.statistics),
        })
    }

    fn filters(&self) -> impl Iterator<Item = &Predicate> {
        self.request.filters.iter().chain(&self.added_filters)
    }

    /// Whether to take over a projection that computes something, such as `s.a + 1`.
    ///
    /// The only gain is that the other fields of `s` need not be read.
    fn is_worth_computing(&self, projection: &ProjectionExprs) -> Result<bool> {
        let table_schema = &self.request.table_schema;
        if !only_selects(&self.request.projection, table_schema) {
            return Ok(false);
        }
        // Run-time filters compute their operands again, and must get the same values.
        if projection.expr_iter().any(|output| is_volatile(&output)) {
            return Ok(false);
        }
        let read_now = ReadColumns::new(&self.request.projection, table_schema)?;
        let read_then = ReadColumns::new(projection, table_schema)?;
        Ok(read_then.schema != read_now.schema)
    }

    /// Takes a filter on the scan's output. The answer is yes if DataFusion need not apply it again.
    fn take_filter(&mut self, filter: &Arc<dyn PhysicalExpr>) -> Result<PushedDown> {
        let table_schema = &self.request.table_schema;
        let filter = reassign_expr_columns(self.request.projection.unproject_expr(filter)?, table_schema)?;
        if is_run_time(&filter) {
            self.run_time_filters.push(filter);
            return Ok(PushedDown::No);
        }
        if let Some(translation) = translate::physical(&filter, table_schema) {
            if !self.filters().any(|known| *known == translation.predicate) {
                self.added_filters.push(translation.predicate);
            }
            if translation.is_exact {
                return Ok(PushedDown::Yes);
            }
        }
        let is_flat_hint = Hint::new(&filter, table_schema)?.is_some_and(|hint| !hint.is_nested());
        if is_flat_hint && !self.hints.contains(&filter) {
            self.hints.push(filter);
        }
        Ok(PushedDown::No)
    }
}

impl DataSource for PagehopDataSource {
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
        EquivalenceProperties::new(self.output_schema.clone())
    }

    fn scheduling_type(&self) -> SchedulingType {
        SchedulingType::Cooperative
    }

    fn metrics(&self) -> ExecutionPlanMetricsSet {
        self.metrics.clone()
    }

    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        let partitions = self.partitions.len();
        let mut statistics = Statistics::clone(&self.statistics);
        if self.filters().next().is_some() || !self.hints.is_empty() || !self.run_time_filters.is_empty() {
            statistics = statistics.to_inexact();
        }
        if let Some(limit) = self.request.limit {
            let max_rows = Precision::Inexact(limit.saturating_mul(partitions));
            statistics.num_rows = statistics.num_rows.min(&max_rows);
            statistics = statistics.to_inexact();
        }
        if partition.is_some() && partitions > 1 {
            statistics = statistics.to_inexact();
            statistics.num_rows = statistics.num_rows.map(|rows| rows / partitions);
            for column in &mut statistics.column_statistics {
                column.null_count = column.null_count.map(|nulls| nulls / partitions);
            }
        }
        let projected = self.request.projection.project_statistics_with_input_schema(
            statistics,
            &self.request.table_schema,
            &self.output_schema,
        )?;
        Ok(Arc::new(projected))
    }

    fn fetch(&self) -> Option<usize> {
        self.request.limit
    }

    fn with_fetch(&self, limit: Option<usize>) -> Option<Arc<dyn DataSource>> {
        // A run-time filter would drop rows below a limit that was meant to count them.
        if !self.run_time_filters.is_empty() {
            return None;
        }
        let mut source = self.clone();
        source.request.limit = limit;
        Some(Arc::new(source))
    }

    fn try_swapping_with_projection(&self, outer: &ProjectionExprs) -> Result<Option<Arc<dyn DataSource>>> {
        if !self.request.takes_later_pushdown || !self.run_time_filters.is_empty() {
            return Ok(None);
        }
        let projection = self.request.projection.try_merge(outer)?;
        if !only_selects(outer, &self.output_schema) && !self.is_worth_computing(&projection)? {
            return Ok(None);
        }
        let mut source = self.clone();
        source.request.projection = projection;
        source.output_schema = Arc::new(outer.project_schema(&self.output_schema)?);
        Ok(Some(Arc::new(source)))
    }

    fn try_pushdown_filters(
        &self,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn DataSource>>> {
        // A filter above a limit must not act below it.
        if self.request.limit.is_some() || !self.request.takes_later_pushdown {
            let answers = vec![PushedDown::No; filters.len()];
            return Ok(FilterPushdownPropagation::with_parent_pushdown_result(answers));
        }
        let mut source = self.clone();
        let mut answers = Vec::new();
        for filter in &filters {
            answers.push(source.take_filter(filter)?);
        }
        Ok(FilterPushdownPropagation::with_parent_pushdown_result(answers)
            .with_updated_node(Arc::new(source)))
    }

    fn try_pushdown_sort(
        &self,
        order: &[PhysicalSortExpr],
    ) -> Result<SortOrderPushdownResult<Arc<dyn DataSource>>> {
        let is_descending = order.first().is_some_and(|first| first.options.descending);
        // Below a limit, another order would mean other rows.
        if !is_descending || self.request.limit.is_some() || !self.request.takes_later_pushdown {
            return Ok(SortOrderPushdownResult::Unsupported);
        }
        Ok(SortOrderPushdownResult::Inexact {
            inner: Arc::new(Self { prefers_last_rows: true, ..self.clone() }),
        })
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
        let splits: usize = self.partitions.iter().map(Vec::len).sum();
        let mut parts = vec![
            format!("pagehop={}", self.location),
            format!("partitions={}", self.partitions.len()),
            format!("shares={splits}"),
        ];
        push_list(&mut parts, "projection", self.output_schema.fields().iter().map(|field| field.name()));
        push_list(&mut parts, "filters", self.filters());
        push_list(&mut parts, "hints", &self.hints);
        push_list(&mut parts, "run_time_filters", &self.run_time_filters);
        if let Some(limit) = self.request.limit {
            parts.push(format!("limit={limit}"));
        }
        let separator = if format == DisplayFormatType::TreeRender { "\n" } else { ", " };
        f.write_str(&parts.join(separator))
    }
}

/// Whether every output is just a column or a field of a struct.
fn only_selects(projection: &ProjectionExprs, input: &Schema) -> bool {
    projection.expr_iter().all(|output| field_path(&output, input).is_some())
}

/// Adds `name=[a, b]`, unless there are no items.
fn push_list(parts: &mut Vec<String>, name: &str, items: impl IntoIterator<Item: ToString>) {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if !items.is_empty() {
        parts.push(format!("{name}=[{}]", items.join(", ")));
    }
}
