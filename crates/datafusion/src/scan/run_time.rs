//! The filters that joins, top-k sorts and aggregates work out while a query runs.
//!
//! They are hints: whoever made one still checks every row. What pagehop can express becomes a predicate,
//! and prunes pages. The rest, such as a lookup in a join's hash table, is tried on the decoded batches.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::DynamicFilterPhysicalExpr;
use datafusion::physical_expr::utils::reassign_expr_columns;
use datafusion::physical_expr::{PhysicalExpr, split_conjunction};
use datafusion::physical_expr_common::physical_expr::{snapshot_generation, snapshot_physical_expr};
use pagehop::Predicate;

use super::batch_filter::BatchFilter;
use crate::translate;

/// Making a predicate of one of a join's keys costs about as much as decoding this many rows.
const ROWS_PER_KEY: u64 = 128;
const MIN_KEYS: u64 = 64;
const MAX_KEYS: u64 = 1 << 14;

pub(super) fn is_run_time(filter: &Arc<dyn PhysicalExpr>) -> bool {
    has_dynamic_part(filter, |_| true)
}

fn has_dynamic_part(
    filter: &Arc<dyn PhysicalExpr>,
    matches: impl Fn(&DynamicFilterPhysicalExpr) -> bool,
) -> bool {
    filter.exists(|node| Ok(node.downcast_ref().is_some_and(&matches))).unwrap_or(false)
}

/// One partition's view of a scan's run-time filters.
pub(super) struct RunTimeFilters {
    filters: Vec<RunTimeFilter>,
    /// An estimate.
    partition_rows: u64,
}

struct RunTimeFilter {
    expression: Arc<dyn PhysicalExpr>,
    /// The version of the expression that the predicates and batch filters were made from.
    generation: Option<u64>,
    predicates: Vec<Predicate>,
    batch_filters: Vec<BatchFilter>,
}

impl RunTimeFilters {
    pub(super) fn new(expressions: &[Arc<dyn PhysicalExpr>], partition_rows: u64) -> Self {
        let mut filters = Vec::new();
        for expression in expressions {
            filters.push(RunTimeFilter {
                expression: expression.clone(),
                generation: None,
                predicates: Vec::new(),
                batch_filters: Vec::new(),
            });
        }
        Self { filters, partition_rows }
    }

    pub(super) fn may_tighten(&self) -> bool {
        self.filters.iter().any(|filter| has_dynamic_part(&filter.expression, |part| !part.is_complete()))
    }

    /// Translates the filters that have changed, before a split of about `split_rows` rows is read.
    pub(super) fn refresh(
        &mut self,
        table_schema: &Schema,
        batch_schema: &Schema,
        split_rows: u64,
    ) -> Result<()> {
        let max_keys = (split_rows / ROWS_PER_KEY).clamp(MIN_KEYS, MAX_KEYS) as usize;
        for filter in &mut self.filters {
            let generation = Some(snapshot_generation(&filter.expression));
            if filter.generation == generation {
                continue;
            }
            filter.generation = generation;
            filter.predicates.clear();
            filter.batch_filters.clear();

            let snapshot = snapshot_physical_expr(filter.expression.clone())?;
            for part in split_conjunction(&snapshot) {
                if let Some(translation) = translate::run_time(part, table_schema, max_keys) {
                    filter.predicates.push(translation.predicate);
                    if translation.is_exact {
                        continue;
                    }
                }
                let test = reassign_expr_columns(part.clone(), batch_schema)?;
                filter.batch_filters.push(BatchFilter::new(test, self.partition_rows));
            }
        }
        Ok(())
    }

    /// What pagehop is to apply, as of the last refresh.
    pub(super) fn predicates(&self) -> impl Iterator<Item = &Predicate> {
        self.filters.iter().flat_map(|filter| &filter.predicates)
    }

    /// Applies the rest, the most selective first.
    pub(super) fn filter_batch(&mut self, mut batch: RecordBatch) -> RecordBatch {
        let mut filters: Vec<_> =
            self.filters.iter_mut().flat_map(|filter| &mut filter.batch_filters).collect();
        filters.sort_by(|a, b| a.kept_fraction().total_cmp(&b.kept_fraction()));
        for filter in filters {
            batch = filter.apply(batch);
        }
        batch
    }
}
