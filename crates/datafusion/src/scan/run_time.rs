//! The filters that joins, top-k sorts and aggregates work out while a query runs.
//!
//! They are hints: whoever made one still checks every row. What pagehop can express prunes pages.
//! The rest, such as a lookup in a join's hash table, is tried on the decoded batches.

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

use super::sieve::Sieve;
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
    is_sought: impl Fn(&DynamicFilterPhysicalExpr) -> bool,
) -> bool {
    filter.exists(|node| Ok(node.downcast_ref().is_some_and(&is_sought))).unwrap_or(false)
}

/// One partition's view of a scan's run-time filters.
pub(super) struct RunTimeFilters {
    filters: Vec<Filter>,
    /// About how many rows the partition has.
    rows: u64,
}

struct Filter {
    expression: Arc<dyn PhysicalExpr>,
    /// The version of the expression that the predicates and sieves were made from.
    generation: Option<u64>,
    predicates: Vec<Predicate>,
    sieves: Vec<Sieve>,
}

impl RunTimeFilters {
    pub(super) fn new(filters: &[Arc<dyn PhysicalExpr>], rows: u64) -> Self {
        let unseen =
            |expression| Filter { expression, generation: None, predicates: Vec::new(), sieves: Vec::new() };
        Self { filters: filters.iter().cloned().map(unseen).collect(), rows }
    }

    pub(super) fn may_tighten(&self) -> bool {
        self.filters.iter().any(|filter| has_dynamic_part(&filter.expression, |part| !part.is_complete()))
    }

    /// Takes up what has changed, and gives the predicates for a share whose batches have the schema `read`.
    pub(super) fn refresh(
        &mut self,
        table: &Schema,
        read: &Schema,
        share_rows: u64,
    ) -> Result<Vec<Predicate>> {
        let max_keys = (share_rows / ROWS_PER_KEY).clamp(MIN_KEYS, MAX_KEYS) as usize;
        for filter in &mut self.filters {
            let generation = snapshot_generation(&filter.expression);
            if filter.generation.replace(generation) == Some(generation) {
                continue;
            }
            (filter.predicates, filter.sieves) = Default::default();
            for part in split_conjunction(&snapshot_physical_expr(filter.expression.clone())?) {
                let translation = translate::run_time(part, table, max_keys);
                if !translation.as_ref().is_some_and(|translation| translation.is_exact) {
                    filter.sieves.push(Sieve::new(reassign_expr_columns(part.clone(), read)?, self.rows));
                }
                filter.predicates.extend(translation.map(|translation| translation.predicate));
            }
        }
        Ok(self.filters.iter().flat_map(|filter| &filter.predicates).cloned().collect())
    }

    /// Applies the sieves, the finest first.
    pub(super) fn sift(&mut self, batch: RecordBatch) -> RecordBatch {
        let mut sieves: Vec<_> = self.filters.iter_mut().flat_map(|filter| &mut filter.sieves).collect();
        sieves.sort_by(|a, b| a.kept_share().total_cmp(&b.kept_share()));
        sieves.into_iter().fold(batch, |batch, sieve| sieve.sift(batch))
    }
}
