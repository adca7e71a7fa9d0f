//! The obvious way: read everything with `parquet`, then test each row.

use std::cmp::Ordering;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal256Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, RecordBatchReader};
use arrow_buffer::i256;
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit};
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use bytes::Bytes;
use fastrand::Rng;
use pagehop::{Column, Comparison, Literal, Predicate, col};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

pub(crate) fn read_all(file: &Bytes) -> RecordBatch {
    let reader = ParquetRecordBatchReaderBuilder::try_new(file.clone())
        .unwrap()
        .with_batch_size(1 << 20)
        .build()
        .unwrap();
    concat_batches(&reader.schema(), &reader.collect::<Result<Vec<_>, _>>().unwrap()).unwrap()
}

pub(crate) fn keep(batch: &RecordBatch, is_kept: impl Fn(usize) -> bool) -> RecordBatch {
    filter_record_batch(batch, &(0..batch.num_rows()).map(|row| Some(is_kept(row))).collect::<BooleanArray>())
        .unwrap()
}

/// Compares by value: `actual` may hold its strings in other types.
#[track_caller]
pub(crate) fn assert_same(actual: &RecordBatch, expected: &RecordBatch, context: &str) {
    assert_eq!(
        (actual.num_rows(), actual.num_columns()),
        (expected.num_rows(), expected.num_columns()),
        "{context}"
    );
    for (index, (actual, expected)) in actual.columns().iter().zip(expected.columns()).enumerate() {
        assert_eq!(&cast(actual, expected.data_type()).unwrap(), expected, "column {index}, {context}");
    }
}

/// A predicate, and whether it is true, false or unknown for each row.
pub(crate) type Judged = (Predicate, Vec<Option<bool>>);

pub(crate) fn predicate(random: &mut Rng, batch: &RecordBatch, depth: u8) -> Judged {
    let both = |a: Option<bool>, b: Option<bool>| {
        if a == Some(false) || b == Some(false) { Some(false) } else { a.and(b) }
    };
    let not = |truth: Option<bool>| truth.map(|truth| !truth);
    match random.u8(..if depth == 0 { 1 } else { 5 }) {
        1 => {
            let (inner, truths) = predicate(random, batch, depth - 1);
            (!inner, truths.into_iter().map(not).collect())
        }
        junction @ (2 | 3) => {
            let [(left, a), (right, b)] = [(); 2].map(|()| predicate(random, batch, depth - 1));
            let pairs = a.into_iter().zip(b);
            match junction {
                2 => (left.and(right), pairs.map(|(a, b)| both(a, b)).collect()),
                _ => (left.or(right), pairs.map(|(a, b)| not(both(not(a), not(b)))).collect()),
            }
        }
        _ => {
            let index = random.usize(..batch.num_columns());
            condition(
                random,
                col(batch.schema().field(index).name()),
                batch.column(index),
                vec![true; batch.num_rows()],
            )
        }
    }
}

#[derive(Clone, Debug)]
enum Value {
    Boolean(bool),
    Thousandths(i256),
    Nanos(i128),
    Float(f64),
    Bytes(Vec<u8>),
}

/// Whether values of this type have a model here. Others are only tested for null.
fn is_judged(data_type: &DataType) -> bool {
    !data_type.is_nested() && !matches!(data_type, DataType::Time32(_) | DataType::Decimal128(_, 4..))
}

fn condition(random: &mut Rng, column: Column, array: &ArrayRef, mut is_valid: Vec<bool>) -> Judged {
    is_valid.iter_mut().enumerate().for_each(|(row, is_valid)| *is_valid &= array.is_valid(row));
    if let Some(structs) = array.as_struct_opt().filter(|_| random.u8(..4) > 0) {
        let index = random.usize(..structs.num_columns());
        return condition(
            random,
            column.field(structs.column_names()[index]),
            structs.column(index),
            is_valid,
        );
    }
    if !is_judged(array.data_type()) || random.u8(..8) == 0 {
        return (column.is_null(), is_valid.iter().map(|is_valid| Some(!is_valid)).collect());
    }
    let values = values(array);
    let judge = |test: &dyn Fn(&Value) -> Option<bool>| {
        values.iter().zip(&is_valid).map(|(value, ok)| test(value).filter(|_| *ok)).collect()
    };
    let pick = |random: &mut Rng| {
        nudged(&values[random.usize(..values.len())], random.choice([0, 0, 0, -1, 1, 1000]).unwrap())
    };
    match (random.u8(..6), pick(random)) {
        (0, Value::Bytes(bytes)) => {
            let prefix: String = String::from_utf8_lossy(&bytes).chars().take(random.usize(..4)).collect();
            (
                column.starts_with(&prefix),
                judge(&|value| {
                    Some(matches!(value, Value::Bytes(bytes) if bytes.starts_with(prefix.as_bytes())))
                }),
            )
        }
        (0 | 1, _) => {
            let list: Vec<_> = (0..random.choice([1, 3, 30]).unwrap()).map(|_| pick(random)).collect();
            let null = (random.u8(..6) == 0).then_some(Literal::Null);
            let truths = judge(&|value| {
                Some(list.iter().any(|item| order(value, item).is_eq()))
                    .filter(|found| *found || null.is_none())
            });
            (column.is_in(list.iter().map(literal).chain(null)), truths)
        }
        (_, other) => {
            use Comparison::*;
            let tests = [
                Ordering::is_eq,
                Ordering::is_ne,
                Ordering::is_lt,
                Ordering::is_le,
                Ordering::is_gt,
                Ordering::is_ge,
            ];
            let (comparison, holds) =
                random.choice([Eq, NotEq, Lt, LtEq, Gt, GtEq].into_iter().zip(tests)).unwrap();
            (
                Predicate::Compare(column, comparison, literal(&other)),
                judge(&|value| Some(holds(order(value, &other)))),
            )
        }
    }
}

fn values(array: &ArrayRef) -> Vec<Value> {
    let to = |array: &ArrayRef, data_type| cast(array, &data_type).unwrap();
    let ticks = |nanos: i128| {
        to(array, DataType::Int64)
            .as_primitive::<Int64Type>()
            .values()
            .iter()
            .map(|&ticks| Value::Nanos(i128::from(ticks) * nanos))
            .collect()
    };
    match array.data_type() {
        DataType::Boolean => array.as_boolean().values().iter().map(Value::Boolean).collect(),
        DataType::Date32 => ticks(86_400_000_000_000),
        DataType::Timestamp(TimeUnit::Millisecond, _) => ticks(1_000_000),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => ticks(1),
        DataType::Timestamp(..) => ticks(1_000),
        DataType::Duration(_) => values(&to(array, DataType::Int64)),
        float if float.is_floating() => to(array, DataType::Float64)
            .as_primitive::<Float64Type>()
            .values()
            .iter()
            .copied()
            .map(Value::Float)
            .collect(),
        number if number.is_numeric() => to(array, DataType::Decimal256(76, 3))
            .as_primitive::<Decimal256Type>()
            .values()
            .iter()
            .copied()
            .map(Value::Thousandths)
            .collect(),
        _ => to(array, DataType::Binary)
            .as_binary::<i32>()
            .iter()
            .map(|bytes| Value::Bytes(bytes.unwrap_or_default().to_vec()))
            .collect(),
    }
}

/// A value at or near this one, often one that the column's type cannot hold.
fn nudged(value: &Value, by: i32) -> Value {
    match value {
        Value::Boolean(truth) => Value::Boolean(*truth ^ (by != 0)),
        Value::Thousandths(number) => Value::Thousandths(*number + i256::from(by)),
        Value::Nanos(nanos) => Value::Nanos(nanos + i128::from(by)),
        Value::Float(float) => Value::Float(float + f64::from(by) * 1e-9),
        Value::Bytes(bytes) if by < 0 => Value::Bytes(bytes[..bytes.len() / 2].to_vec()),
        Value::Bytes(bytes) => Value::Bytes([bytes, &[0xFF][..by.min(1) as usize]].concat()),
    }
}

fn literal(value: &Value) -> Literal {
    match value {
        Value::Boolean(truth) => (*truth).into(),
        Value::Thousandths(number) => Literal::Number(format!("{number}e-3").parse().unwrap()),
        Value::Nanos(nanos) => Literal::Timestamp(*nanos),
        Value::Float(float) => (*float).into(),
        Value::Bytes(bytes) => bytes.clone().into(),
    }
}

fn order(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Boolean(a), Value::Boolean(b)) => a.cmp(b),
        (Value::Thousandths(a), Value::Thousandths(b)) => a.cmp(b),
        (Value::Nanos(a), Value::Nanos(b)) => a.cmp(b),
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan())),
        (Value::Bytes(a), Value::Bytes(b)) => a.cmp(b),
        _ => unreachable!("both come from one column"),
    }
}
