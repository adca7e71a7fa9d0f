//! One of DataFusion's own expressions as a row filter, which backs off while it drops too few rows.
//!
//! It is only a hint: DataFusion tests the rows again. So it may pass any row, and does so when it fails.

use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::{BooleanArray, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::cast::as_boolean_array;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::metrics::Count;
use pagehop::RowFilter;

use super::lookup_table::LookupTable;

/// A test that keeps more of a batch than this costs more than it saves.
const MAX_KEPT_FRACTION: f64 = 0.5;
/// After each try that did not pay, this many times as many batches pass untested.
const BACKOFF_GROWTH: u32 = 4;
/// The test is tried at least this often, in case later rows fail it more.
const MAX_BACKOFF_BATCHES: u32 = 64;
/// A shorter batch, such as a small dictionary, is always tested. It is too small a sample to back off by.
const MIN_SAMPLE_ROWS: usize = 1024;

/// An expression, bound to batches of just the columns that it tests.
#[derive(Clone, Debug)]
pub(super) struct Hint {
    test: Arc<dyn PhysicalExpr>,
    columns: Schema,
}

impl Hint {
    /// `None` if `filter`, which is bound to the `table`, tests no column or may not answer alike twice.
    pub(super) fn new(filter: &Arc<dyn PhysicalExpr>, table: &Schema) -> Result<Option<Self>> {
        let mut positions: Vec<usize> = collect_columns(filter).iter().map(|column| column.index()).collect();
        if positions.is_empty() || is_volatile(filter) {
            return Ok(None);
        }
        positions.sort_unstable();
        let columns = table.project(&positions)?;
        Ok(Some(Self { test: reassign_expr_columns(filter.clone(), &columns)?, columns }))
    }

    /// Whether it tests a struct or list, which a row filter would have read whole.
    pub(super) fn is_nested(&self) -> bool {
        self.columns.fields().iter().any(|field| field.data_type().is_nested())
    }

    /// The filter for about `expected_rows`. It adds those that it drops to `dropped`.
    pub(super) fn row_filter(&self, expected_rows: u64, dropped: Count) -> RowFilter {
        let state = Mutex::new(State {
            test: self.test.clone(),
            expected_rows: Some(expected_rows),
            lookup_table: None,
            backoff: 0,
            batches_to_skip: 0,
        });
        RowFilter::new(self.columns.fields().iter().map(|field| field.name()), move |batch| {
            let passes = state.lock().unwrap_or_else(PoisonError::into_inner).test(batch);
            let Some(passes) = passes else { return Ok(BooleanBuffer::new_set(batch.num_rows()).into()) };
            dropped.add(batch.num_rows() - passes.true_count());
            Ok(passes)
        })
    }
}

struct State {
    test: Arc<dyn PhysicalExpr>,
    /// `None` once it is decided whether to build a lookup table.
    expected_rows: Option<u64>,
    /// Stands in for the test, if there is one.
    lookup_table: Option<LookupTable>,
    /// The length of the latest backoff, in batches.
    backoff: u32,
    /// How much of it is left.
    batches_to_skip: u32,
}

impl State {
    /// `None` if all rows are to pass.
    fn test(&mut self, batch: &RecordBatch) -> Option<BooleanArray> {
        // An error is not the query's: `a / b` may fail on rows that would never have come to it.
        if batch.num_rows() < MIN_SAMPLE_ROWS {
            return self.evaluate(batch).ok();
        }
        if self.batches_to_skip > 0 {
            self.batches_to_skip -= 1;
            return None;
        }
        let passes = self.evaluate(batch).ok();
        let kept = passes.as_ref().map_or(batch.num_rows(), BooleanArray::true_count);
        if kept as f64 > MAX_KEPT_FRACTION * batch.num_rows() as f64 {
            self.backoff = (self.backoff * BACKOFF_GROWTH).clamp(1, MAX_BACKOFF_BATCHES);
            self.batches_to_skip = self.backoff;
            return None;
        }
        self.backoff = 0;
        if let Some(rows) = self.expected_rows.take() {
            self.lookup_table = LookupTable::build(&self.test, batch, rows);
        }
        passes
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        if let Some(table) = &self.lookup_table {
            return table.look_up(batch);
        }
        let passes = self.test.evaluate(batch)?.into_array(batch.num_rows())?;
        Ok(as_boolean_array(&passes)?.clone())
    }
}
