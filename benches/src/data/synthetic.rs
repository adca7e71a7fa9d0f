//! Tables of shapes that TPC-H lacks.

use std::sync::Arc;

use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Float64Array, Int32Array, Int64Array, ListArray, RecordBatch, StringArray};
use arrow_schema::ArrowError;
use fastrand::Rng;

const BATCH_ROWS: usize = 10_000;

/// `columns` makes one batch's columns, and is told the position of its first row.
pub(super) fn batches(
    count: usize,
    columns: impl Fn(&mut Rng, usize) -> Vec<(String, ArrayRef)>,
) -> impl Iterator<Item = Result<RecordBatch, ArrowError>> {
    let mut random = Rng::with_seed(1);
    (0..count).map(move |batch| RecordBatch::try_from_iter(columns(&mut random, batch * BATCH_ROWS)))
}

/// One batch of a named column of random values, with scattered nulls.
pub(super) fn column<A, T>(
    name: &str,
    random: &mut Rng,
    null_percent: u8,
    mut value: impl FnMut(&mut Rng) -> T,
) -> (String, ArrayRef)
where
    A: arrow_array::Array + FromIterator<Option<T>> + 'static,
{
    let mut values = Vec::new();
    for _ in 0..BATCH_ROWS {
        let is_null = random.u8(..100) < null_percent;
        values.push(if is_null { None } else { Some(value(random)) });
    }
    (name.to_owned(), Arc::new(A::from_iter(values)))
}

/// Three million rows, with 1% to 60% nulls scattered in each column.
pub(super) fn with_nulls() -> impl Iterator<Item = Result<RecordBatch, ArrowError>> {
    batches(300, |random, _| {
        vec![
            column::<Int32Array, _>("code", random, 20, |random| random.i32(0..1000)),
            column::<Int64Array, _>("key", random, 1, |random| random.i64(0..1 << 36)),
            column::<Float64Array, _>("measure", random, 30, Rng::f64),
            column::<StringArray, _>("label", random, 10, |random| format!("label {}", random.u8(..8))),
            column::<StringArray, _>("note", random, 60, |random| {
                format!("a note on case {}", random.u32(..))
            }),
        ]
    })
}

/// Two million rows with lists of up to seven numbers.
pub(super) fn with_list() -> impl Iterator<Item = Result<RecordBatch, ArrowError>> {
    batches(200, |random, _| {
        let code = column::<Int32Array, _>("code", random, 0, |random| random.i32(0..1000));
        let lists = (0..BATCH_ROWS).map(|_| random_list(random));
        vec![code, ("items".to_owned(), Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists)))]
    })
}

/// One list in twenty is null, and about one item in a hundred.
fn random_list(random: &mut Rng) -> Option<Vec<Option<i64>>> {
    if random.u8(..20) == 0 {
        return None;
    }
    let mut items = Vec::new();
    for _ in 0..random.u8(..8) {
        let item = random.i64(-100..10_000);
        items.push(if item < 0 { None } else { Some(item) });
    }
    Some(items)
}

/// 50,000 rows of 1,000 columns, the first of which counts them.
pub(super) fn wide() -> impl Iterator<Item = Result<RecordBatch, ArrowError>> {
    batches(5, |random, first_row| {
        let positions = Int32Array::from_iter_values((first_row as i32..).take(BATCH_ROWS));
        let mut columns = vec![("c0".to_owned(), Arc::new(positions) as ArrayRef)];
        for index in 1..1000 {
            let name = format!("c{index}");
            columns.push(column::<Int32Array, _>(&name, random, 0, |random| random.i32(0..1000)));
        }
        columns
    })
}
