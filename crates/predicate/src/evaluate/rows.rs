//! The tests of several columns together.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use arrow_array::Array;
use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer, i256};
use arrow_schema::{DataType, TimeUnit};
use pagehop_base::{Error, Result};

use super::TestedArray;
use super::values::{floats, integers, keys, strings};
use crate::{Comparison, Domain, Key, float_rank};

/// The rows in which both arrays have a value, and these compare so.
pub(super) fn compare_columns(
    left: &TestedArray,
    comparison: Comparison,
    right: &TestedArray,
) -> Result<BooleanBuffer> {
    let Some(passing) = compare_values(left.array, comparison, right.array) else {
        let cause = format!("{} cannot be compared with {}", left.array.data_type(), right.array.data_type());
        return Err(Error::invalid(cause));
    };
    Ok(match NullBuffer::union(left.nulls.as_ref(), right.nulls.as_ref()) {
        Some(nulls) => &passing & nulls.inner(),
        None => passing,
    })
}

fn compare_values(left: &dyn Array, comparison: Comparison, right: &dyn Array) -> Option<BooleanBuffer> {
    use DataType::*;
    if left.data_type() == right.data_type() {
        match left.data_type() {
            Int32 | Date32 => return Some(compare_natives::<i32>(left, comparison, right)),
            Int64 | Timestamp(..) => return Some(compare_natives::<i64>(left, comparison, right)),
            Decimal128(..) => return Some(compare_natives::<i128>(left, comparison, right)),
            _ => {}
        }
    }
    let (left_domain, right_domain) = match (tick_of(left.data_type()), tick_of(right.data_type())) {
        // Beside a number a duration is its count of ticks, but beside another it is a length of time.
        (Some(left), Some(right)) => {
            (Domain::of(&Timestamp(left, None)), Domain::of(&Timestamp(right, None)))
        }
        _ => (Domain::of(left.data_type()), Domain::of(right.data_type())),
    };
    Some(match (left_domain, right_domain) {
        (Domain::Bytes, _) => compare_slices(&strings(left)?, comparison, &strings(right)?),
        (Domain::Float, _) | (_, Domain::Float) => {
            let ranks = |array| Some(floats(array)?.into_iter().map(float_rank).collect::<Vec<_>>());
            compare_slices(&ranks(left)?, comparison, &ranks(right)?)
        }
        _ => {
            let left = in_common_unit(integers(left)?, left_domain, right_domain);
            let right = in_common_unit(integers(right)?, right_domain, left_domain);
            compare_slices(&left, comparison, &right)
        }
    })
}

/// The unit of a duration.
fn tick_of(data_type: &DataType) -> Option<TimeUnit> {
    match data_type {
        DataType::Duration(unit) => Some(*unit),
        DataType::Dictionary(_, values) => tick_of(values),
        _ => None,
    }
}

/// Values of the domain `own`, in a unit that counts those of `other` exactly too.
fn in_common_unit(mut values: Vec<i256>, own: Domain, other: Domain) -> Vec<i256> {
    let factor = match (own, other) {
        (Domain::Exact { scale }, Domain::Exact { scale: finer }) if scale < finer => {
            i256::from(10).checked_pow(finer.abs_diff(scale).into()).unwrap_or(i256::MAX)
        }
        (Domain::Instant { nanos_per_tick } | Domain::TimeOfDay { nanos_per_tick }, _) => {
            nanos_per_tick.into()
        }
        _ => return values,
    };
    for value in &mut values {
        // What overflows lies beyond every decimal.
        let beyond = if value.is_negative() { i256::MIN } else { i256::MAX };
        *value = value.checked_mul(factor).unwrap_or(beyond);
    }
    values
}

fn compare_natives<T: ArrowNativeType + Ord>(
    left: &dyn Array,
    comparison: Comparison,
    right: &dyn Array,
) -> BooleanBuffer {
    let len = left.len();
    compare_slices(&left.to_data().buffer::<T>(0)[..len], comparison, &right.to_data().buffer::<T>(0)[..len])
}

fn compare_slices<T: Ord>(left: &[T], comparison: Comparison, right: &[T]) -> BooleanBuffer {
    match comparison {
        Comparison::Eq => test_pairs(left, right, T::eq),
        Comparison::Lt => test_pairs(left, right, T::lt),
        Comparison::Gt => compare_slices(right, Comparison::Lt, left),
        other => !&compare_slices(left, other.negated(), right),
    }
}

/// Packs a word from each 64 pairs, so that the inner loop has no bounds to check.
fn test_pairs<T>(left: &[T], right: &[T], passes: impl Fn(&T, &T) -> bool) -> BooleanBuffer {
    let mut words = Vec::with_capacity(left.len().div_ceil(64));
    for (left, right) in left.chunks(64).zip(right.chunks(64)) {
        let mut word = 0;
        for (bit, (left, right)) in left.iter().zip(right).enumerate() {
            word |= u64::from(passes(left, right)) << bit;
        }
        words.push(word.to_le());
    }
    BooleanBuffer::new(words.into(), 0, left.len())
}

type Tuples = HashSet<Vec<Key>>;

/// Each takes as much memory as the tuples do. Four columns have no more patterns of nulls than this.
const MAX_NULL_PATTERNS: usize = 16;

/// For `NOT IN` on rows with nulls: by the columns that are not null, the tuples cut down to those columns.
#[derive(Debug, Default)]
pub(super) struct TupleIndex(Mutex<HashMap<Vec<bool>, Tuples>>);

impl TupleIndex {
    /// The rows for which `(columns) IN (tuples)` has the `outcome`.
    pub(super) fn test(
        &self,
        columns: &[TestedArray],
        tuples: &Tuples,
        outcome: bool,
    ) -> Result<BooleanBuffer> {
        let mut keys_by_column = Vec::with_capacity(columns.len());
        for column in columns {
            keys_by_column.push(keys(column.array)?.into_iter());
        }
        let mut has_value = Vec::new();
        let mut values = Vec::new();
        Ok(BooleanBuffer::collect_bool(columns[0].array.len(), |row| {
            has_value.clear();
            values.clear();
            for (column, keys) in columns.iter().zip(&mut keys_by_column) {
                let key = keys.next();
                let is_valid = column.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
                has_value.push(is_valid);
                if is_valid && let Some(key) = key {
                    values.push(key);
                }
            }
            if values.len() == columns.len() {
                return tuples.contains(&values) == outcome;
            }
            // A row with a null equals no tuple. It surely differs only from those that differ in another column.
            !outcome && !self.has_in_part(tuples, &has_value, &values)
        }))
    }

    /// Whether a tuple has these `values` in the `chosen` columns.
    fn has_in_part(&self, tuples: &Tuples, chosen: &[bool], values: &[Key]) -> bool {
        let mut parts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if parts.len() >= MAX_NULL_PATTERNS && !parts.contains_key(chosen) {
            return tuples.iter().any(|tuple| part_of(tuple, chosen).eq(values));
        }
        let cut_down = || tuples.iter().map(|tuple| part_of(tuple, chosen).cloned().collect()).collect();
        parts.entry(chosen.to_vec()).or_insert_with(cut_down).contains(values)
    }
}

fn part_of<'a>(tuple: &'a [Key], chosen: &[bool]) -> impl Iterator<Item = &'a Key> {
    tuple.iter().zip(chosen).filter(|(_, is_chosen)| **is_chosen).map(|(key, _)| key)
}
