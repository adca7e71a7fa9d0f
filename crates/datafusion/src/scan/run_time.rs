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
use datafusion::physical_expr_common::physical_expr::snapshot_physical_expr;
use datafusion::physical_plan::filter::batch_filter;
use pagehop::Predicate;

use crate::translate;

/// A test that keeps more of a batch than this costs more than it saves.
const MAX_KEPT_SHARE: f64 = 0.5;
/// The most batches that a test sits out before it is tried again.
const MAX_REST: u32 = 64;
/// Making a predicate of one of a join's keys costs about as much as decoding this many rows.
const ROWS_PER_KEY: u64 = 128;
const MIN_KEYS: u64 = 64;
const MAX_KEYS: u64 = 1 << 14;

pub(super) fn is_run_time(filter: &Arc<dyn PhysicalExpr>) -> bool {
    has_dynamic_part(filter, |_| true)
}

pub(super) fn may_tighten(filter: &Arc<dyn PhysicalExpr>) -> bool {
    has_dynamic_part(filter, |part| !part.is_complete())
}

fn has_dynamic_part(
    filter: &Arc<dyn PhysicalExpr>,
    is_sought: impl Fn(&DynamicFilterPhysicalExpr) -> bool,
) -> bool {
    filter.exists(|node| Ok(node.downcast_ref().is_some_and(&is_sought))).unwrap_or(false)
}

/// What `filters` say now: as predicates for a share, and a sieve for its batches of the schema `read`.
pub(super) fn snapshot(
    filters: &[Arc<dyn PhysicalExpr>],
    table: &Schema,
    read: &Schema,
    share_rows: u64,
) -> Result<(Vec<Predicate>, Sieve)> {
    let max_keys = (share_rows / ROWS_PER_KEY).clamp(MIN_KEYS, MAX_KEYS) as usize;
    let (mut predicates, mut tests) = (Vec::new(), Vec::new());
    for filter in filters {
        for part in split_conjunction(&snapshot_physical_expr(filter.clone())?) {
            let translation = translate::run_time(part, table, max_keys);
            if !translation.as_ref().is_some_and(|translation| translation.is_exact) {
                let expression = reassign_expr_columns(part.clone(), read)?;
                tests.push(Test { expression, kept_share: 0.0, resting: 0, last_rest: 0 });
            }
            predicates.extend(translation.map(|translation| translation.predicate));
        }
    }
    Ok((predicates, Sieve(tests)))
}

/// Applies tests to batches for as long as they drop enough rows.
pub(super) struct Sieve(Vec<Test>);

struct Test {
    expression: Arc<dyn PhysicalExpr>,
    /// Of the last batch that it was tried on.
    kept_share: f64,
    /// How many more batches it sits out.
    resting: u32,
    last_rest: u32,
}

impl Sieve {
    pub(super) fn sift(&mut self, batch: RecordBatch) -> RecordBatch {
        self.0.sort_by(|a, b| a.kept_share.total_cmp(&b.kept_share));
        self.0.iter_mut().fold(batch, |batch, test| test.apply(batch))
    }
}

impl Test {
    fn apply(&mut self, batch: RecordBatch) -> RecordBatch {
        let rows = batch.num_rows();
        if self.resting > 0 || rows == 0 {
            self.resting = self.resting.saturating_sub(1);
            return batch;
        }
        // A join key such as `a / b` may fail on rows that would never have reached the join.
        let kept = batch_filter(&batch, &self.expression).unwrap_or(batch);
        self.kept_share = kept.num_rows() as f64 / rows as f64;
        let pays = self.kept_share <= MAX_KEPT_SHARE;
        self.last_rest = if pays { 0 } else { (4 * self.last_rest).clamp(1, MAX_REST) };
        self.resting = self.last_rest;
        kept
    }
}
