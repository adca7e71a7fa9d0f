//! A dataset's footers as statistics for DataFusion's optimiser.

use std::ops::RangeInclusive;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};
use pagehop::{Column, DatasetFile, DatasetScan, col};

pub(super) fn of(scan: &DatasetScan) -> Statistics {
    let mut columns = Vec::new();
    for field in scan.schema().fields() {
        columns.push(column_statistics(scan.files(), field).unwrap_or_default());
    }
    Statistics {
        num_rows: row_count(scan.files()),
        total_byte_size: Precision::Absent,
        column_statistics: columns,
    }
}

pub(super) fn row_count(files: &[DatasetFile]) -> Precision<usize> {
    match total_rows(files) {
        Some(rows) => Precision::Exact(rows),
        None => Precision::Absent,
    }
}

fn total_rows(files: &[DatasetFile]) -> Option<usize> {
    let mut rows = 0_usize;
    for file in files {
        rows = rows.checked_add(file.row_count()?.try_into().ok()?)?;
    }
    Some(rows)
}

/// Inexact, since a bound need not occur, and DataFusion would give an exact one as the answer to `min`.
fn column_statistics(files: &[DatasetFile], field: &Field) -> Option<ColumnStatistics> {
    let bounds = integer_bounds(files, &col(field.name()))?;
    let min = scalar(*bounds.start(), field.data_type())?;
    let max = scalar(*bounds.end(), field.data_type())?;
    let statistics = ColumnStatistics::new_unknown();
    Some(statistics.with_min_value(Precision::Inexact(min)).with_max_value(Precision::Inexact(max)))
}

/// Over those files that have bounds.
fn integer_bounds(files: &[DatasetFile], column: &Column) -> Option<RangeInclusive<i128>> {
    let bounds: Vec<_> = files.iter().filter_map(|file| file.integer_bounds(column)).collect();
    let min = bounds.iter().map(RangeInclusive::start).min()?;
    let max = bounds.iter().map(RangeInclusive::end).max()?;
    Some(*min..=*max)
}

/// `units` is an integer, an unscaled decimal, or a number of days or ticks.
fn scalar(units: i128, data_type: &DataType) -> Option<ScalarValue> {
    match *data_type {
        DataType::Decimal128(precision, scale) => {
            Some(ScalarValue::Decimal128(Some(units), precision, scale))
        }
        DataType::Date32 => Some(ScalarValue::Date32(Some(units.try_into().ok()?))),
        _ if data_type.is_integer() || matches!(data_type, DataType::Timestamp(..)) => {
            ScalarValue::Int64(Some(units.try_into().ok()?)).cast_to(data_type).ok()
        }
        _ => None,
    }
}
