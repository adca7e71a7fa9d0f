//! A workload's filter, evaluated with Arrow's kernels for `parquet`.

use anyhow::Result;
use arrow_arith::boolean::{and, or};
use arrow_array::{ArrayRef, BooleanArray, RecordBatch, Scalar, StringArray};
use arrow_ord::cmp;
use arrow_schema::{ArrowError, Schema};

use crate::workloads::Condition;

/// A condition with its values cast to its column's type.
#[derive(Clone)]
pub(super) struct TypedCondition {
    /// The benchmarks' top-level columns each have one leaf, so this numbers both.
    pub(super) column: usize,
    pub(super) name: String,
    pub(super) operator: String,
    pub(super) values: Vec<Scalar<ArrayRef>>,
}

impl TypedCondition {
    pub(super) fn new(condition: &Condition, schema: &Schema) -> Result<Self> {
        let column = schema.index_of(&condition.column)?;
        let mut values = Vec::new();
        for value in &condition.values {
            let text = StringArray::from(vec![value.as_str()]);
            values.push(Scalar::new(arrow_cast::cast(&text, schema.field(column).data_type())?));
        }
        Ok(Self { column, name: condition.column.clone(), operator: condition.operator.clone(), values })
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanArray, ArrowError> {
        let column = &batch[&self.name];
        join(self.values.iter().map(|value| compare(column, &self.operator, value)), or)
    }
}

/// Which rows meet all of one or more conditions.
pub(super) fn evaluate(
    conditions: &[TypedCondition],
    batch: &RecordBatch,
) -> Result<BooleanArray, ArrowError> {
    join(conditions.iter().map(|condition| condition.evaluate(batch)), and)
}

pub(super) fn compare(
    values: &ArrayRef,
    operator: &str,
    to: &Scalar<ArrayRef>,
) -> Result<BooleanArray, ArrowError> {
    match operator {
        "=" => cmp::eq(values, to),
        "!=" => cmp::neq(values, to),
        "<" => cmp::lt(values, to),
        "<=" => cmp::lt_eq(values, to),
        ">" => cmp::gt(values, to),
        _ => cmp::gt_eq(values, to),
    }
}

/// Joins one or more results.
pub(super) fn join(
    mut results: impl Iterator<Item = Result<BooleanArray, ArrowError>>,
    by: fn(&BooleanArray, &BooleanArray) -> Result<BooleanArray, ArrowError>,
) -> Result<BooleanArray, ArrowError> {
    let mut joined = results.next().expect("there is a result")?;
    for result in results {
        joined = by(&joined, &result?)?;
    }
    Ok(joined)
}
