//! Testing rows that are already in Arrow: those that a cast or a merge had to make first.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_select::filter::filter_record_batch;
use pagehop_base::Result;
use pagehop_paimon_format::{Field, TypeKind, values_of};
use pagehop_predicate::{Filter, Test};

use super::{Condition, FieldPath};
use crate::error::Place;

/// The rows that pass all `conditions`. `fields` describes the batch's first columns, and has each
/// tested column whole in its last mention.
pub(crate) fn sieve(
    batch: RecordBatch,
    fields: &[Field],
    conditions: &[Arc<Condition>],
) -> Result<RecordBatch> {
    conditions.iter().try_fold(batch, |batch, condition| {
        let passed = BooleanArray::new(evaluate(&condition.filter, &batch, fields)?, None);
        filter_record_batch(&batch, &passed).lift()
    })
}

fn evaluate(
    filter: &Filter<Test<FieldPath>>,
    batch: &RecordBatch,
    fields: &[Field],
) -> Result<BooleanBuffer> {
    let (rows, of) = (batch.num_rows(), |part| evaluate(part, batch, fields));
    match filter {
        Filter::All(parts) => {
            parts.iter().try_fold(BooleanBuffer::new_set(rows), |all, part| Ok(&all & &of(part)?))
        }
        Filter::Any(parts) => {
            parts.iter().try_fold(BooleanBuffer::new_unset(rows), |any, part| Ok(&any | &of(part)?))
        }
        Filter::Leaf(test) => {
            let (array, nulls) = descend(&test.column, batch.columns(), fields);
            let values = (!test.values.edges().is_empty()).then(|| values_of(array)).transpose().lift()?;
            let passes = |row: usize| match values.as_ref().and_then(|values| values[row].as_ref()) {
                _ if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => test.null,
                Some(value) => test.values.contains(&value.key()),
                None => test.values.starts_inside(),
            };
            Ok(BooleanBuffer::collect_bool(rows, passes))
        }
    }
}

/// The array at `path`, and where it or a row around it is null.
fn descend<'a>(path: &[i32], arrays: &'a [ArrayRef], fields: &[Field]) -> (&'a ArrayRef, Option<NullBuffer>) {
    let place = fields.iter().rposition(|field| field.id == path[0]).expect("every tested column is read");
    let (array, nulls) = (&arrays[place], arrays[place].logical_nulls());
    match &fields[place].ty.kind {
        TypeKind::Row(inner) if path.len() > 1 => {
            let (array, inner_nulls) = descend(&path[1..], array.as_struct().columns(), inner);
            (array, NullBuffer::union(nulls.as_ref(), inner_nulls.as_ref()))
        }
        _ => (array, nulls),
    }
}
