//! A test's outcome for every value in a range of integers.
//!
//! A foreign key has far fewer values than rows, and reading a bit is quicker than probing a hash table.

use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{cast, max, min};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_expr_common::physical_expr::is_volatile;

/// Tabulating a value costs as much as testing a row, so it has to stand in for several.
const MIN_ROWS_PER_VALUE: u64 = 3;
const MAX_VALUES: u64 = 1 << 20;

pub(super) struct Outcomes {
    column: usize,
    first: i64,
    /// Where the outcome is null, the bit is arbitrary.
    passes: BooleanBuffer,
}

impl Outcomes {
    /// `None` unless `test` depends on one integer column, whose values in `sample` are scattered over
    /// a range that is short beside the number of `rows` to be tested.
    pub(super) fn tabulate(test: &Arc<dyn PhysicalExpr>, sample: &RecordBatch, rows: u64) -> Option<Self> {
        let [column] = &Vec::from_iter(collect_columns(test))[..] else { return None };
        let keys = Some(sample.column(column.index())).filter(|keys| keys.data_type().is_integer())?;
        let range = scattered_range(&widened(keys).ok()?)?;
        let is_short = range.end().abs_diff(*range.start()) < MAX_VALUES.min(rows / MIN_ROWS_PER_VALUE);
        if !is_short || is_volatile(test) {
            return None;
        }
        let values = cast(&Int64Array::from_iter_values(range.clone()), keys.data_type()).ok()?;
        let batch = RecordBatch::try_from_iter([(column.name(), values)]).ok()?;
        let test = reassign_expr_columns(test.clone(), batch.schema_ref()).ok()?;
        let outcomes = test.evaluate(&batch).ok()?.into_array(batch.num_rows()).ok()?;
        let passes = outcomes.as_boolean_opt()?.values().clone();
        Some(Self { column: column.index(), first: *range.start(), passes })
    }

    /// True wherever the test is, and also for nulls and for values outside the range.
    pub(super) fn look_up(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        let keys = widened(batch.column(self.column))?;
        let passes = BooleanBuffer::collect_bool(keys.len(), |row| {
            let place = keys.values()[row].wrapping_sub(self.first) as u64;
            place >= self.passes.len() as u64 || self.passes.value(place as usize)
        });
        Ok(keys.nulls().map_or_else(|| passes.clone(), |nulls| &passes | &!nulls.inner()).into())
    }
}

/// A value that does not fit becomes null.
fn widened(integers: &ArrayRef) -> Result<Int64Array> {
    Ok(cast(integers, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}

/// The range of `keys`, if their halves cover nearly the same, and so later keys are likely to as well.
fn scattered_range(keys: &Int64Array) -> Option<RangeInclusive<i64>> {
    let middle = keys.len() / 2;
    let [front, back] = [keys.slice(0, middle), keys.slice(middle, keys.len() - middle)];
    let (least, greatest) = (min(keys)?, max(keys)?);
    let slack = greatest.abs_diff(least) / 8;
    let is_alike = min(&front)?.abs_diff(min(&back)?) <= slack && max(&front)?.abs_diff(max(&back)?) <= slack;
    is_alike.then_some(least..=greatest)
}
