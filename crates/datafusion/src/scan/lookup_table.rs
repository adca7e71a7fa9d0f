//! A test's result for every value in a range of integers, computed ahead.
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

/// An entry costs as much to compute as a row does to test, so it has to stand in for several.
const MIN_ROWS_PER_VALUE: u64 = 3;
/// Keeps a table within 128 KiB.
const MAX_VALUES: u64 = 1 << 20;
/// The two halves of a sample cover the same range if their ends differ by at most one part in this many of it.
const TOLERANCE_PARTS: u64 = 8;

pub(super) struct LookupTable {
    column_index: usize,
    first_value: i64,
    /// A bit for each value from the first. Where the test gives null, the bit is arbitrary.
    passes: BooleanBuffer,
}

impl LookupTable {
    /// `None` unless `test` depends on one integer column, whose values in `sample` are scattered over
    /// a range that is short beside the number of `rows` to be tested.
    pub(super) fn build(test: &Arc<dyn PhysicalExpr>, sample: &RecordBatch, rows: u64) -> Option<Self> {
        let columns = Vec::from_iter(collect_columns(test));
        let [column] = &columns[..] else { return None };
        let keys = sample.column(column.index());
        if !keys.data_type().is_integer() || is_volatile(test) {
            return None;
        }
        let range = scattered_range(&to_int64(keys).ok()?)?;
        if range.end().abs_diff(*range.start()) >= MAX_VALUES.min(rows / MIN_ROWS_PER_VALUE) {
            return None;
        }
        let first_value = *range.start();
        let passes = test_every_value(test, column.name(), keys.data_type(), range).ok()?;
        let passes = passes.as_boolean_opt()?.values().clone();
        Some(Self { column_index: column.index(), first_value, passes })
    }

    /// True wherever the test is, and also for nulls and for values outside the range.
    pub(super) fn look_up(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        let keys = to_int64(batch.column(self.column_index))?;
        let mut passes = BooleanBuffer::collect_bool(keys.len(), |row| {
            let index = keys.values()[row].wrapping_sub(self.first_value) as u64;
            index >= self.passes.len() as u64 || self.passes.value(index as usize)
        });
        if let Some(nulls) = keys.nulls() {
            let is_null = !nulls.inner();
            passes = &passes | &is_null;
        }
        Ok(passes.into())
    }
}

fn test_every_value(
    test: &Arc<dyn PhysicalExpr>,
    column_name: &str,
    data_type: &DataType,
    range: RangeInclusive<i64>,
) -> Result<ArrayRef> {
    let values = cast(&Int64Array::from_iter_values(range), data_type)?;
    let batch = RecordBatch::try_from_iter([(column_name, values)])?;
    let test = reassign_expr_columns(test.clone(), batch.schema_ref())?;
    test.evaluate(&batch)?.into_array(batch.num_rows())
}

/// A value that does not fit becomes null.
fn to_int64(integers: &ArrayRef) -> Result<Int64Array> {
    Ok(cast(integers, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}

/// The range of `keys`, if their halves cover nearly the same, and so later keys are likely to as well.
fn scattered_range(keys: &Int64Array) -> Option<RangeInclusive<i64>> {
    let least = min(keys)?;
    let greatest = max(keys)?;
    let tolerance = greatest.abs_diff(least) / TOLERANCE_PARTS;

    let middle = keys.len() / 2;
    let front = keys.slice(0, middle);
    let back = keys.slice(middle, keys.len() - middle);
    let begin_alike = min(&front)?.abs_diff(min(&back)?) <= tolerance;
    let end_alike = max(&front)?.abs_diff(max(&back)?) <= tolerance;
    (begin_alike && end_alike).then_some(least..=greatest)
}
