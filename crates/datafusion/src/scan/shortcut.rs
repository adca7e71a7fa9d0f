//! Testing a column of integer keys without testing each row.
//!
//! A foreign key has far fewer values than rows, and each probe of a hash table takes as long as decoding a row.

use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{cast, filter, max, min};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::cast::as_boolean_array;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_expr_common::physical_expr::is_volatile;

/// A value that is tested has to stand in for at least this many rows.
const MIN_ROWS_PER_VALUE: usize = 3;
const MAX_TABLE_LEN: u64 = 1 << 20;

pub(super) struct Shortcut {
    test: Arc<dyn PhysicalExpr>,
    column: Column,
    way: Way,
}

enum Way {
    /// For sorted keys: only the first of each run of equal ones is tested.
    Runs,
    /// For scattered keys: the outcome for every value from `first` on is worked out beforehand.
    Table { first: i64, passes: BooleanBuffer },
}

impl Shortcut {
    /// `None` unless `test` depends on one integer column, which repeats itself enough in a partition
    /// of `rows` rows, as far as `sample` shows.
    pub(super) fn find(test: &Arc<dyn PhysicalExpr>, sample: &RecordBatch, rows: u64) -> Option<Self> {
        let [column] = Vec::from_iter(collect_columns(test)).try_into().ok()?;
        let stored = sample.column(column.index());
        if !stored.data_type().is_integer() || is_volatile(test) {
            return None;
        }
        let (keys, by_runs) = (widened(stored).ok()?, Self { test: test.clone(), column, way: Way::Runs });
        if run_starts(&keys).count_set_bits() * MIN_ROWS_PER_VALUE <= keys.len() {
            return Some(by_runs);
        }
        let longest = MAX_TABLE_LEN.min(rows / MIN_ROWS_PER_VALUE as u64);
        let range = scattered_range(&keys).filter(|range| range.end().abs_diff(*range.start()) < longest)?;
        let values = cast(&Int64Array::from_iter_values(range.clone()), stored.data_type()).ok()?;
        let way = Way::Table { first: *range.start(), passes: by_runs.test_each(values).ok()? };
        Some(Self { way, ..by_runs })
    }

    /// True wherever the test is, and for any key that the shortcut does not cover.
    pub(super) fn apply(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        let stored = batch.column(self.column.index());
        let keys = widened(stored)?;
        let passes = match &self.way {
            Way::Runs => {
                let starts = run_starts(&keys);
                let passes = self.test_each(filter(stored, &starts.clone().into())?)?;
                let mut runs = 0;
                BooleanBuffer::collect_bool(keys.len(), |row| {
                    runs += usize::from(starts.value(row));
                    passes.value(runs - 1)
                })
            }
            Way::Table { first, passes } => BooleanBuffer::collect_bool(keys.len(), |row| {
                let place = keys.values()[row].wrapping_sub(*first) as u64;
                place >= passes.len() as u64 || passes.value(place as usize)
            }),
        };
        Ok(keys.nulls().map_or_else(|| passes.clone(), |nulls| &passes | &!nulls.inner()).into())
    }

    /// Where the outcome is null, the bit is arbitrary.
    fn test_each(&self, keys: ArrayRef) -> Result<BooleanBuffer> {
        let batch = RecordBatch::try_from_iter([(self.column.name(), keys)])?;
        let test = reassign_expr_columns(self.test.clone(), batch.schema_ref())?;
        Ok(as_boolean_array(&test.evaluate(&batch)?.into_array(batch.num_rows())?)?.values().clone())
    }
}

/// A value that does not fit becomes null.
fn widened(integers: &ArrayRef) -> Result<Int64Array> {
    Ok(cast(integers, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}

/// A null may have any value behind it, so the row after one always starts a run.
fn run_starts(keys: &Int64Array) -> BooleanBuffer {
    let values = keys.values();
    BooleanBuffer::collect_bool(keys.len(), |row| {
        row == 0 || (values[row] != values[row - 1]) | keys.is_null(row - 1)
    })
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
