//! Keys as values, and the predicates that find them in files.

use arrow_array::ArrayRef;
use pagehop_base::Result;
use pagehop_paimon_format::{Field, Value, values_of};
use pagehop_predicate::{Domain, Literal, Predicate, col};

use crate::data_file::Tuple;

pub(crate) fn rows_as_tuples(columns: &[ArrayRef]) -> Result<Vec<Tuple>> {
    let row_count = columns.first().map_or(0, |column| column.len());
    let mut tuples = Vec::new();
    tuples.resize_with(row_count, || Tuple::with_capacity(columns.len()));
    for column in columns {
        for (tuple, value) in tuples.iter_mut().zip(values_of(column)?) {
            tuple.push(value);
        }
    }
    Ok(tuples)
}

/// True where `field` has one of these `values`, among which null may be.
pub(crate) fn is_among<'a>(field: &Field, values: impl IntoIterator<Item = &'a Option<Value>>) -> Predicate {
    let mut literals = Vec::new();
    let mut has_null = false;
    for value in values {
        match value {
            Some(value) => literals.push(literal(value, field)),
            None => has_null = true,
        }
    }
    let test = col(&field.name).is_in(literals);
    if has_null { test.or(col(&field.name).is_null()) } else { test }
}

/// True for `key` and all that follow it in a file's order, in which null comes first.
pub(crate) fn is_at_least(fields: &[&Field], key: &Tuple) -> Predicate {
    let mut alternatives = Vec::new();
    let mut is_equal_so_far = Vec::new();
    for (field, value) in fields.iter().zip(key) {
        let is_greater = match value {
            Some(value) => col(&field.name).gt(literal(value, field)),
            None => !col(&field.name).is_null(),
        };
        alternatives.push(Predicate::And([&is_equal_so_far[..], &[is_greater]].concat()));
        is_equal_so_far.push(is_among(field, [value]));
    }
    alternatives.push(Predicate::And(is_equal_so_far));
    Predicate::Or(alternatives)
}

fn literal(value: &Value, field: &Field) -> Literal {
    match (value, field.ty.domain()) {
        (Value::Boolean(value), _) => Literal::Boolean(*value),
        (Value::Float(value), _) => Literal::Float(*value),
        (Value::Bytes(bytes), _) => Literal::Binary(bytes.clone()),
        (Value::Int(ticks), Domain::Instant { nanos_per_tick }) => {
            Literal::Timestamp(ticks.saturating_mul(nanos_per_tick.into()))
        }
        (Value::Int(ticks), Domain::TimeOfDay { nanos_per_tick }) => {
            Literal::Time((*ticks as i64).saturating_mul(nanos_per_tick))
        }
        (Value::Int(unscaled), Domain::Exact { scale }) => Literal::decimal(*unscaled, scale),
        (Value::Int(value), _) => Literal::from(*value),
    }
}
