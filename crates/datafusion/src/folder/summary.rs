//! One schema and one set of statistics for many files.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics, plan_err};
use datafusion::error::Result;

use super::ListedFile;

/// Every column of any file, in order of first appearance.
pub(super) fn schema(files: &[Arc<ListedFile>]) -> Result<SchemaRef> {
    struct Merged<'a> {
        field: &'a Field,
        first_file: &'a ListedFile,
        /// How many files have the column and declare that it is never null.
        required_in: usize,
    }
    let (mut columns, mut positions) = (Vec::new(), HashMap::new());
    for file in files {
        for field in file.schema.fields() {
            let position = *positions.entry(field.name()).or_insert_with(|| {
                columns.push(Merged { field, first_file: file, required_in: 0 });
                columns.len() - 1
            });
            let merged = &mut columns[position];
            let (name, first, here) = (field.name(), merged.field.data_type(), field.data_type());
            if first != here {
                let (there, location) = (&merged.first_file.location, &file.location);
                return plan_err!("column {name:?} is {first} in {there} but {here} in {location}");
            }
            merged.required_in += usize::from(!field.is_nullable());
        }
    }
    let field = |merged: Merged| merged.field.clone().with_nullable(merged.required_in != files.len());
    Ok(Arc::new(Schema::new(columns.into_iter().map(field).collect::<Vec<_>>())))
}

pub(super) fn statistics(files: &[Arc<ListedFile>], schema: &Schema) -> Statistics {
    let rows = files.iter().try_fold(0_usize, |sum, file| sum.checked_add(file.row_count().try_into().ok()?));
    let column = |field: &Arc<Field>| bounds(files, field).unwrap_or_default();
    Statistics {
        num_rows: rows.map_or(Precision::Absent, Precision::Exact),
        total_byte_size: Precision::Absent,
        column_statistics: schema.fields().iter().map(column).collect(),
    }
}

/// Inexact, since a bound need not occur, and DataFusion would give an exact one as the answer to `min`.
fn bounds(files: &[Arc<ListedFile>], field: &Field) -> Option<ColumnStatistics> {
    let of_file = |file: &Arc<ListedFile>| file.bounds[file.schema.fields().find(field.name())?.0].clone();
    let (starts, ends): (Vec<_>, Vec<_>) =
        files.iter().filter_map(of_file).map(|all| all.into_inner()).unzip();
    let estimate = |value| scalar(value, field.data_type()).map(Precision::Inexact);
    let (min, max) = (estimate(starts.into_iter().min()?)?, estimate(ends.into_iter().max()?)?);
    Some(ColumnStatistics::new_unknown().with_min_value(min).with_max_value(max))
}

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
