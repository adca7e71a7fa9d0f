//! `sum` and `product`.

use std::sync::Arc;

use arrow_array::builder::PrimitiveBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};
use arrow_array::{Array, ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, PrimitiveArray};
use arrow_schema::DataType;
use pagehop_base::{Error, Result};

use super::decimal::DecimalType;
use super::history::{Aggregator, History};
use super::wrong_type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Add,
    Subtract,
    /// Of the right operand alone.
    Negate,
    Multiply,
    Divide,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Arithmetic {
    /// What an add does: [`Operator::Add`] or [`Operator::Multiply`].
    pub(super) operator: Operator,
    /// Integers wrap around unless this is set.
    pub(super) fails_on_overflow: bool,
}

impl Arithmetic {
    pub(super) fn fold(self, column: &ArrayRef, history: &History) -> Result<ArrayRef> {
        match *column.data_type() {
            DataType::Int8 => self.fold_integers::<Int8Type>(column, history),
            DataType::Int16 => self.fold_integers::<Int16Type>(column, history),
            DataType::Int32 => self.fold_integers::<Int32Type>(column, history),
            DataType::Int64 => self.fold_integers::<Int64Type>(column, history),
            DataType::Float32 => self.fold_with::<Float32Type>(column, history, unchecked),
            DataType::Float64 => self.fold_with::<Float64Type>(column, history, unchecked),
            DataType::Decimal128(precision @ 1..=38, scale @ 0..=38) => {
                let decimal = DecimalType::new(precision, scale.unsigned_abs());
                let apply = |a, operator, b| decimal.apply(a, operator, b);
                let results = self.fold_with::<Decimal128Type>(column, history, apply)?;
                decimal.check_results(results.as_primitive())?;
                Ok(results)
            }
            ref other => Err(wrong_type(other)),
        }
    }

    fn fold_integers<T: ArrowPrimitiveType>(self, column: &ArrayRef, history: &History) -> Result<ArrayRef> {
        self.fold_with::<T>(column, history, |a, operator, b| {
            if operator == Operator::Divide && b.is_zero() {
                Err(division_by_zero())
            } else if self.fails_on_overflow {
                checked(a, operator, b)
            } else {
                unchecked(a, operator, b)
            }
        })
    }

    /// `apply` gives `None` for a result that becomes null.
    fn fold_with<T: ArrowPrimitiveType>(
        self,
        column: &ArrayRef,
        history: &History,
        apply: impl Fn(T::Native, Operator, T::Native) -> Result<Option<T::Native>>,
    ) -> Result<ArrayRef> {
        let mut results =
            PrimitiveBuilder::<T>::with_capacity(column.len()).with_data_type(column.data_type().clone());
        let calculator = Calculator { column: column.as_primitive::<T>(), operator: self.operator, apply };
        history.replay(calculator, |result| {
            results.append_option(result);
            Ok(())
        })?;
        Ok(Arc::new(results.finish()))
    }
}

pub(super) fn division_by_zero() -> Error {
    Error::limit("retracting a zero divides by zero")
}

/// Wraps integers around, and follows IEEE 754 for floats.
fn unchecked<N: ArrowNativeTypeOp>(a: N, operator: Operator, b: N) -> Result<Option<N>> {
    Ok(Some(match operator {
        Operator::Add => a.add_wrapping(b),
        Operator::Subtract => a.sub_wrapping(b),
        Operator::Negate => b.neg_wrapping(),
        Operator::Multiply => a.mul_wrapping(b),
        Operator::Divide => a.div_wrapping(b),
    }))
}

/// Fails where an integer would wrap around.
fn checked<N: ArrowNativeTypeOp>(a: N, operator: Operator, b: N) -> Result<Option<N>> {
    let result = match operator {
        Operator::Add => a.add_checked(b),
        Operator::Subtract => a.sub_checked(b),
        Operator::Negate => b.neg_checked(),
        Operator::Multiply => a.mul_checked(b),
        Operator::Divide => a.div_checked(b),
    };
    result.map(Some).map_err(Error::limit)
}

struct Calculator<'a, T: ArrowPrimitiveType, F> {
    column: &'a PrimitiveArray<T>,
    operator: Operator,
    apply: F,
}

impl<T, F> Aggregator for Calculator<'_, T, F>
where
    T: ArrowPrimitiveType,
    F: Fn(T::Native, Operator, T::Native) -> Result<Option<T::Native>>,
{
    type Value = T::Native;

    fn read(&self, index: usize) -> Option<T::Native> {
        self.column.is_valid(index).then(|| self.column.value(index))
    }

    fn add(&mut self, older: Option<T::Native>, newer: Option<T::Native>) -> Result<Option<T::Native>> {
        match (older, newer) {
            (Some(older), Some(newer)) => (self.apply)(older, self.operator, newer),
            _ => Ok(older.or(newer)),
        }
    }

    fn retract(&mut self, row: Option<T::Native>, retracted: Option<T::Native>) -> Result<Option<T::Native>> {
        let Some(retracted) = retracted else {
            return Ok(row);
        };
        let is_sum = self.operator == Operator::Add;
        match row {
            Some(row) if is_sum => (self.apply)(row, Operator::Subtract, retracted),
            Some(row) => (self.apply)(row, Operator::Divide, retracted),
            None if is_sum => (self.apply)(T::Native::ZERO, Operator::Negate, retracted),
            None => Ok(None),
        }
    }
}
