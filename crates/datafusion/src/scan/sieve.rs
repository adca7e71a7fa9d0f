//! A test of decoded rows that is applied only while it pays.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::filter_record_batch;
use datafusion::common::cast::as_boolean_array;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;

use super::outcomes::Outcomes;

/// A test that keeps more of a batch than this costs more than it saves.
const MAX_KEPT_SHARE: f64 = 0.5;
/// The most batches that a test sits out before it is tried again.
const MAX_REST: u32 = 64;

pub(super) struct Sieve {
    test: Arc<dyn PhysicalExpr>,
    /// About how many rows are to come, until the first batch shows whether to tabulate outcomes.
    rows_ahead: Option<u64>,
    outcomes: Option<Outcomes>,
    kept_share: f64,
    /// How many more batches it sits out.
    resting: u32,
    last_rest: u32,
}

impl Sieve {
    pub(super) fn new(test: Arc<dyn PhysicalExpr>, rows: u64) -> Self {
        Self { test, rows_ahead: Some(rows), outcomes: None, kept_share: 0.0, resting: 0, last_rest: 0 }
    }

    /// Of the last batch that it was tried on.
    pub(super) fn kept_share(&self) -> f64 {
        self.kept_share
    }

    pub(super) fn sift(&mut self, batch: RecordBatch) -> RecordBatch {
        if self.resting > 0 || batch.num_rows() == 0 {
            self.resting = self.resting.saturating_sub(1);
            return batch;
        }
        // A join key such as `a / b` may fail on rows that would never have reached the join.
        let kept = self.sift_if_it_pays(&batch).ok().flatten();
        self.last_rest = if kept.is_some() { 0 } else { (4 * self.last_rest).clamp(1, MAX_REST) };
        self.resting = self.last_rest;
        kept.unwrap_or(batch)
    }

    fn sift_if_it_pays(&mut self, batch: &RecordBatch) -> Result<Option<RecordBatch>> {
        let passes = match &self.outcomes {
            Some(outcomes) => outcomes.look_up(batch)?,
            None => as_boolean_array(&self.test.evaluate(batch)?.into_array(batch.num_rows())?)?.clone(),
        };
        self.kept_share = passes.true_count() as f64 / batch.num_rows() as f64;
        if self.kept_share > MAX_KEPT_SHARE {
            return Ok(None);
        }
        if let Some(rows) = self.rows_ahead.take() {
            self.outcomes = Outcomes::tabulate(&self.test, batch, rows);
        }
        Ok(Some(filter_record_batch(batch, &passes)?))
    }
}
