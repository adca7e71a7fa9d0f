//! An optional filter on decoded rows, which backs off while it drops too few to be worth its cost.

use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::common::cast::as_boolean_array;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;

use super::lookup_table::LookupTable;

/// A test that keeps more of a batch than this costs more than it saves.
const MAX_KEPT_FRACTION: f64 = 0.5;
/// After each try that did not pay, this many times as many batches pass untested.
const BACKOFF_GROWTH: u32 = 4;
const MAX_BACKOFF_BATCHES: u32 = 64;

pub(super) struct BatchFilter {
    test: Arc<dyn PhysicalExpr>,
    /// About how many rows are to come. `None` once it is decided whether to build a lookup table.
    expected_rows: Option<u64>,
    /// Stands in for the test, if there is one.
    lookup_table: Option<LookupTable>,
    kept_fraction: f64,
    /// The length of the latest backoff, in batches.
    backoff: u32,
    /// How much of it is left.
    batches_to_skip: u32,
}

impl BatchFilter {
    pub(super) fn new(test: Arc<dyn PhysicalExpr>, expected_rows: u64) -> Self {
        Self {
            test,
            expected_rows: Some(expected_rows),
            lookup_table: None,
            kept_fraction: 0.0,
            backoff: 0,
            batches_to_skip: 0,
        }
    }

    /// Of the last batch that it was tried on.
    pub(super) fn kept_fraction(&self) -> f64 {
        self.kept_fraction
    }

    /// Returns all rows that pass the test, and perhaps others.
    pub(super) fn apply(&mut self, batch: RecordBatch) -> RecordBatch {
        if self.batches_to_skip > 0 {
            self.batches_to_skip -= 1;
            return batch;
        }
        if batch.num_rows() == 0 {
            return batch;
        }
        match self.filter_if_selective(&batch) {
            Ok(Some(kept)) => {
                self.backoff = 0;
                kept
            }
            // An error is not the query's: a join key such as `a / b` may fail on rows that would never
            // have reached the join.
            Ok(None) | Err(_) => {
                self.backoff = (self.backoff * BACKOFF_GROWTH).clamp(1, MAX_BACKOFF_BATCHES);
                self.batches_to_skip = self.backoff;
                batch
            }
        }
    }

    fn filter_if_selective(&mut self, batch: &RecordBatch) -> Result<Option<RecordBatch>> {
        let passes = self.evaluate(batch)?;
        self.kept_fraction = passes.true_count() as f64 / batch.num_rows() as f64;
        if self.kept_fraction > MAX_KEPT_FRACTION {
            return Ok(None);
        }
        if let Some(rows) = self.expected_rows.take() {
            self.lookup_table = LookupTable::build(&self.test, batch, rows);
        }
        Ok(Some(filter_record_batch(batch, &passes)?))
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        if let Some(table) = &self.lookup_table {
            return table.look_up(batch);
        }
        let passes = self.test.evaluate(batch)?.into_array(batch.num_rows())?;
        Ok(as_boolean_array(&passes)?.clone())
    }
}
