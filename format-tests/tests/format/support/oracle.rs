//! The obvious way: read everything with `parquet`, then test each row.

use std::cmp::Ordering;
use std::mem::discriminant;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal256Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, RecordBatchReader};
use arrow_buffer::i256;
use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, TimeUnit};
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use bytes::Bytes;
use fastrand::Rng;
use pagehop::{Column, Comparison, Literal, Predicate, RowFilter, col};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

pub(crate) fn read_all(file: &Bytes) -> RecordBatch {
    let builder = ParquetRecordBatchReaderBuilder::try_new(file.clone()).unwrap();
    let reader = builder.with_batch_size(1 << 20).build().unwrap();
    let schema = reader.schema();
    let batches: Vec<RecordBatch> = reader.map(Result::unwrap).collect();
    concat_batches(&schema, &batches).unwrap()
}

pub(crate) fn keep(batch: &RecordBatch, is_kept: impl Fn(usize) -> bool) -> RecordBatch {
    let mask: Vec<bool> = (0..batch.num_rows()).map(is_kept).collect();
    filter_record_batch(batch, &BooleanArray::from(mask)).unwrap()
}

/// Compares by value: `actual` may hold its strings in other types.
#[track_caller]
pub(crate) fn assert_same(actual: &RecordBatch, expected: &RecordBatch, context: &str) {
    assert_eq!(actual.num_rows(), expected.num_rows(), "rows, {context}");
    assert_eq!(actual.num_columns(), expected.num_columns(), "columns, {context}");
    for (index, (actual, expected)) in actual.columns().iter().zip(expected.columns()).enumerate() {
        assert_eq!(&cast(actual, expected.data_type()).unwrap(), expected, "column {index}, {context}");
    }
}

/// A truth value of SQL. `None` is unknown.
type Truth = Option<bool>;

/// A predicate, and its truth for each row.
pub(crate) type Evaluated = (Predicate, Vec<Truth>);

fn not(truth: Truth) -> Truth {
    truth.map(|truth| !truth)
}

fn and(left: Truth, right: Truth) -> Truth {
    match (left, right) {
        (Some(false), _) | (_, Some(false)) => Some(false),
        (Some(true), Some(true)) => Some(true),
        _ => None,
    }
}

fn or(left: Truth, right: Truth) -> Truth {
    not(and(not(left), not(right)))
}

/// A random predicate on the batch's columns, with at most `depth` levels of `AND`, `OR` and `NOT`.
pub(crate) fn predicate(random: &mut Rng, batch: &RecordBatch, depth: u8) -> Evaluated {
    let shape = if depth == 0 { 0 } else { random.u8(..5) };
    match shape {
        1 => {
            let (inner, truths) = predicate(random, batch, depth - 1);
            (!inner, truths.into_iter().map(not).collect())
        }
        2 | 3 => {
            let (left, left_truths) = predicate(random, batch, depth - 1);
            let (right, right_truths) = predicate(random, batch, depth - 1);
            let pairs = left_truths.into_iter().zip(right_truths);
            if shape == 2 {
                (left.and(right), pairs.map(|(left, right)| and(left, right)).collect())
            } else {
                (left.or(right), pairs.map(|(left, right)| or(left, right)).collect())
            }
        }
        _ => {
            if random.u8(..5) == 0
                && let Some(evaluated) = on_two_columns(random, batch)
            {
                return evaluated;
            }
            let index = random.usize(..batch.num_columns());
            let column = col(batch.schema().field(index).name());
            condition(random, column, batch.column(index), vec![true; batch.num_rows()])
        }
    }
}

/// A callback on one or two random columns, which goes by how their values print.
pub(crate) fn row_filter(random: &mut Rng, batch: &RecordBatch) -> Evaluated {
    let count = random.usize(1..=2);
    let columns = random.choose_multiple(0..batch.num_columns(), count);
    let passing_in_16 = random.choice([0, 1, 8, 14, 15]).unwrap();
    let truths_of = move |batch: &RecordBatch| -> Vec<Truth> {
        let truth_of = |row| {
            let texts = batch.columns().iter().map(|column| array_value_to_string(column, row).unwrap());
            let sum = texts.flat_map(String::into_bytes).map(usize::from).sum::<usize>() % 16;
            (sum < 15).then_some(sum < passing_in_16)
        };
        (0..batch.num_rows()).map(truth_of).collect()
    };
    let names = columns.iter().map(|&index| batch.schema_ref().field(index).name());
    let mut filter = RowFilter::new(names, move |batch| Ok(truths_of(batch).into()));
    if random.bool() {
        filter = filter.on_dictionary();
    }
    (filter.into(), truths_of(&batch.project(&columns).unwrap()))
}

/// A comparison of two top-level columns, or a list of pairs for them. `None` if those drawn have no order.
fn on_two_columns(random: &mut Rng, batch: &RecordBatch) -> Option<Evaluated> {
    let mut draw = || {
        let index = random.usize(..batch.num_columns());
        let array = batch.column(index);
        let is_valid = (0..array.len()).map(|row| array.is_valid(row)).collect();
        let column = col(batch.schema_ref().field(index).name());
        is_modelled(array.data_type()).then(|| Leaf { column, values: values(array), is_valid })
    };
    let left = draw()?;
    let right = draw()?;
    let are_alike = discriminant(left.values.first()?) == discriminant(right.values.first()?);
    Some(if are_alike && random.u8(..4) > 0 {
        left.compare_with(random, right)
    } else {
        left.in_pairs(random, right)
    })
}

#[derive(Clone, Debug)]
enum Value {
    Boolean(bool),
    Thousandths(i256),
    Nanos(i128),
    Float(f64),
    Bytes(Vec<u8>),
}

/// Whether a [`Value`] can hold values of this type. Others are only tested for null.
fn is_modelled(data_type: &DataType) -> bool {
    !data_type.is_nested() && !matches!(data_type, DataType::Time32(_) | DataType::Decimal128(_, 4..))
}

/// A random condition on a column or on a field within it. `is_valid` is false where a struct around it is null.
fn condition(random: &mut Rng, column: Column, array: &ArrayRef, mut is_valid: Vec<bool>) -> Evaluated {
    for (row, is_valid) in is_valid.iter_mut().enumerate() {
        *is_valid &= array.is_valid(row);
    }
    if let Some(structs) = array.as_struct_opt()
        && random.u8(..4) > 0
    {
        let index = random.usize(..structs.num_columns());
        let field = column.field(structs.column_names()[index]);
        return condition(random, field, structs.column(index), is_valid);
    }
    if !is_modelled(array.data_type()) || random.u8(..8) == 0 {
        return (column.is_null(), is_valid.iter().map(|is_valid| Some(!is_valid)).collect());
    }

    let leaf = Leaf { column, values: values(array), is_valid };
    let kind = random.u8(..6);
    match leaf.pick_value(random) {
        Value::Bytes(bytes) if kind == 0 => leaf.starts_with(random, &bytes),
        Value::Bytes(bytes) if kind >= 4 => leaf.like(random, &bytes),
        _ if kind <= 1 => leaf.in_list(random),
        value => leaf.compare(random, &value),
    }
}

/// A column of single values, on which conditions are made.
struct Leaf {
    column: Column,
    values: Vec<Value>,
    is_valid: Vec<bool>,
}

impl Leaf {
    fn pick_value(&self, random: &mut Rng) -> Value {
        let value = random.choice(&self.values).unwrap();
        nudged(value, random.choice([0, 0, 0, -1, 1, 1000]).unwrap())
    }

    /// The outcome of `test` for each row. It is unknown for a null.
    fn evaluate(&self, test: impl Fn(&Value) -> Truth) -> Vec<Truth> {
        let mut truths = Vec::new();
        for (value, &is_valid) in self.values.iter().zip(&self.is_valid) {
            truths.push(if is_valid { test(value) } else { None });
        }
        truths
    }

    fn starts_with(self, random: &mut Rng, sample: &[u8]) -> Evaluated {
        let prefix: String = String::from_utf8_lossy(sample).chars().take(random.usize(..4)).collect();
        let truths = self.evaluate(|value| {
            Some(matches!(value, Value::Bytes(bytes) if bytes.starts_with(prefix.as_bytes())))
        });
        (self.column.starts_with(prefix), truths)
    }

    fn in_list(self, random: &mut Rng) -> Evaluated {
        let len = random.choice([1, 3, 30]).unwrap();
        let list: Vec<Value> = (0..len).map(|_| self.pick_value(random)).collect();
        let has_null = random.u8(..6) == 0;
        let truths = self.evaluate(|value| {
            let is_listed = list.iter().any(|item| order(value, item).is_eq());
            if has_null && !is_listed { None } else { Some(is_listed) }
        });
        let mut literals: Vec<Literal> = list.iter().map(literal).collect();
        if has_null {
            literals.push(Literal::Null);
        }
        (self.column.is_in(literals), truths)
    }

    /// A pattern that asks for one ASCII letter or digit of `sample` and, in half the cases, for its first too.
    fn like(self, random: &mut Rng, sample: &[u8]) -> Evaluated {
        let plain =
            |byte: Option<&u8>| byte.filter(|byte| byte.is_ascii_alphanumeric()).map(|byte| *byte as char);
        let start: String = plain(sample.first()).filter(|_| random.bool()).into_iter().collect();
        let inner = plain(random.choice(sample)).unwrap_or('a');
        let ignores_case = random.u8(..3) == 0;
        let fold = |text: &str| if ignores_case { text.to_lowercase() } else { text.to_owned() };
        let truths = self.evaluate(|value| {
            let Value::Bytes(bytes) = value else { unreachable!("the column has strings") };
            let text = fold(&String::from_utf8_lossy(bytes));
            Some(
                text.strip_prefix(&fold(&start)).is_some_and(|rest| rest.contains(&fold(&inner.to_string()))),
            )
        });
        let pattern = format!("{start}%{inner}%");
        (if ignores_case { self.column.ilike(pattern) } else { self.column.like(pattern) }, truths)
    }

    fn compare(self, random: &mut Rng, other: &Value) -> Evaluated {
        let (comparison, holds) = draw_comparison(random);
        let truths = self.evaluate(|value| Some(holds(order(value, other))));
        (Predicate::Compare(self.column, comparison, literal(other)), truths)
    }

    fn compare_with(self, random: &mut Rng, other: Self) -> Evaluated {
        let (comparison, holds) = draw_comparison(random);
        let truth_of = |row: usize| {
            (self.is_valid[row] && other.is_valid[row])
                .then(|| holds(order(&self.values[row], &other.values[row])))
        };
        let truths = (0..self.values.len()).map(truth_of).collect();
        (self.column.compare(comparison, other.column), truths)
    }

    fn in_pairs(self, random: &mut Rng, other: Self) -> Evaluated {
        let mut truths = vec![Some(false); self.values.len()];
        let mut pairs = Vec::new();
        for _ in 0..random.choice([2, 20]).unwrap() {
            let row = random.usize(..self.values.len());
            let (left, left_truths) = self.equals_one_near(random, row);
            let (right, right_truths) = other.equals_one_near(random, row);
            for (row, truth) in truths.iter_mut().enumerate() {
                *truth = or(*truth, and(left_truths[row], right_truths[row]));
            }
            pairs.push(vec![left, right]);
        }
        (Predicate::in_tuples(vec![self.column, other.column], pairs), truths)
    }

    /// A literal that is mostly the value of `row`, and whether each row equals it.
    fn equals_one_near(&self, random: &mut Rng, row: usize) -> (Literal, Vec<Truth>) {
        if random.u8(..40) == 0 {
            return (Literal::Null, vec![None; self.values.len()]);
        }
        let item = nudged(&self.values[row], i32::from(random.u8(..8) == 0));
        (literal(&item), self.evaluate(|value| Some(order(value, &item).is_eq())))
    }
}

fn draw_comparison(random: &mut Rng) -> (Comparison, fn(Ordering) -> bool) {
    use Comparison::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    let comparison = random.choice([Eq, NotEq, Lt, LtEq, Gt, GtEq]).unwrap();
    let holds = match comparison {
        Eq => Ordering::is_eq,
        NotEq => Ordering::is_ne,
        Lt => Ordering::is_lt,
        LtEq => Ordering::is_le,
        Gt => Ordering::is_gt,
        GtEq => Ordering::is_ge,
    };
    (comparison, holds)
}

/// A value for every row. Those of nulls are arbitrary.
fn values(array: &ArrayRef) -> Vec<Value> {
    let cast_to = |data_type| cast(array, &data_type).unwrap();
    let instants = |nanos_per_tick: i128| {
        let ticks = cast_to(DataType::Int64);
        let ticks = ticks.as_primitive::<Int64Type>().values();
        ticks.iter().map(|&ticks| Value::Nanos(i128::from(ticks) * nanos_per_tick)).collect()
    };
    match array.data_type() {
        DataType::Boolean => array.as_boolean().values().iter().map(Value::Boolean).collect(),
        DataType::Date32 => instants(86_400_000_000_000),
        DataType::Timestamp(TimeUnit::Millisecond, _) => instants(1_000_000),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => instants(1),
        DataType::Timestamp(..) => instants(1_000),
        DataType::Duration(_) => values(&cast_to(DataType::Int64)),
        float if float.is_floating() => {
            let floats = cast_to(DataType::Float64);
            floats.as_primitive::<Float64Type>().values().iter().copied().map(Value::Float).collect()
        }
        number if number.is_numeric() => {
            let decimals = cast_to(DataType::Decimal256(76, 3));
            decimals
                .as_primitive::<Decimal256Type>()
                .values()
                .iter()
                .copied()
                .map(Value::Thousandths)
                .collect()
        }
        _ => {
            let binary = cast_to(DataType::Binary);
            binary
                .as_binary::<i32>()
                .iter()
                .map(|bytes| Value::Bytes(bytes.unwrap_or_default().to_vec()))
                .collect()
        }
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
        Value::Bytes(bytes) if by > 0 => Value::Bytes([bytes.as_slice(), &[0xFF]].concat()),
        Value::Bytes(_) => value.clone(),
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

/// NaN equals itself, and is greater than every other float.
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
