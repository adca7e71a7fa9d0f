//! The statistics in manifests, and what they prove about a column.

use pagehop_predicate::{Bounds, Domain, Key};

use crate::{BinaryRow, Type, TypeKind, Value};

/// The least value, greatest value and number of nulls in each of some columns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// A lower bound for each column, or null if unknown. Text may be cut short.
    pub min: BinaryRow,
    /// An upper bound for each column, or null if unknown.
    pub max: BinaryRow,
    /// The number of nulls in each column.
    pub null_counts: NullCounts,
}

/// A count for each column, where a negative one is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NullCounts(Box<[i64]>);

impl NullCounts {
    /// The count of the column at `index`, if it is known.
    pub fn get(&self, index: usize) -> Option<u64> {
        u64::try_from(*self.0.get(index)?).ok()
    }
}

impl From<Vec<i64>> for NullCounts {
    fn from(counts: Vec<i64>) -> Self {
        Self(counts.into())
    }
}

impl Stats {
    /// The number of columns described.
    pub fn arity(&self) -> usize {
        self.min.arity()
    }

    /// What is certain about the column at `index`, which had the type `ty` when it was written.
    ///
    /// Whatever is missing, undecodable or contradictory is left unknown. Without `row_count`, a
    /// column is never known to be all null.
    pub fn bounds(&self, index: usize, ty: &Type, row_count: Option<u64>) -> Bounds {
        let unknown = Bounds { may_hold_nan: ty.domain() == Domain::Float, ..Bounds::UNKNOWN };
        self.checked_bounds(index, ty, row_count).unwrap_or(unknown)
    }

    fn checked_bounds(&self, index: usize, ty: &Type, row_count: Option<u64>) -> Option<Bounds> {
        // A nested column's count may be that of one of its leaves.
        if ty.domain() == Domain::Unordered || self.max.arity() != self.arity() {
            return None;
        }
        let min = self.min.value(index, ty).ok()?;
        let max = self.max.value(index, ty).ok()?;
        let has_null_counts = self.null_counts.0.len() == self.arity();
        let nulls = if has_null_counts { self.null_counts.get(index) } else { None };
        let may_hold_value = match (row_count, nulls) {
            (Some(rows), Some(nulls)) if nulls > rows => return None,
            (Some(rows), Some(nulls)) => nulls < rows,
            _ => true,
        };
        let has_bounds_without_values = !may_hold_value && (min.is_some() || max.is_some());
        let is_inverted = max.is_some() && min > max;
        if has_bounds_without_values || is_inverted {
            return None;
        }
        let may_hold_null = nulls != Some(0);
        // Parquet drops the bounds of a row group that holds a NaN, and Java merges the bounds of
        // the other row groups as if they covered the file. Nothing tells when that has happened.
        if ty.domain() == Domain::Float {
            return Some(Bounds {
                min: None,
                max: None,
                may_hold_null,
                may_hold_value,
                may_hold_nan: may_hold_value,
            });
        }
        Some(Bounds {
            min: min.map(into_key),
            max: max.map(|max| into_key(untruncated(max, ty))),
            may_hold_null,
            may_hold_value,
            may_hold_nan: false,
        })
    }
}

/// Java's nanosecond bounds are exact or absent, but a writer whose language stops at microseconds,
/// as Python does, rounds them down.
fn untruncated(max: Value, ty: &Type) -> Value {
    match (max, &ty.kind) {
        (Value::Int(nanos), TypeKind::Timestamp { precision: 7.., .. }) if nanos % 1000 == 0 => {
            Value::Int(nanos + 999)
        }
        (max, _) => max,
    }
}

fn into_key(value: Value) -> Key {
    match value {
        Value::Bytes(bytes) => Key::Bytes(bytes),
        other => other.key(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{float, int, ty};

    fn bounds(spelling: &str, min: Option<Value>, max: Option<Value>, nulls: i64) -> Bounds {
        let ty = ty(spelling);
        let row = |value| BinaryRow::from_values(&[value], &[&ty]).unwrap();
        Stats { min: row(min), max: row(max), null_counts: vec![nulls].into() }.bounds(0, &ty, Some(10))
    }

    #[test]
    fn bounds_say_what_is_known() {
        let min = Some(Key::int(1));
        let max = Some(Key::int(5));
        assert_eq!(
            bounds("INT", int(1), int(5), 0),
            Bounds { min, max, may_hold_null: false, ..Bounds::UNKNOWN }
        );
        assert_eq!(bounds("INT", None, None, 10), Bounds { may_hold_value: false, ..Bounds::UNKNOWN });
        assert_eq!(bounds("TIMESTAMP(9)", int(0), int(2000), 0).max, Some(Key::int(2999)));
    }

    #[test]
    fn gaps_and_contradictions_prove_nothing() {
        assert_eq!(Stats::default().bounds(0, &ty("INT"), Some(0)), Bounds::UNKNOWN);
        for (min, max, nulls) in [
            (None, None, -1),
            (None, None, 9),
            (int(5), int(1), 0),
            (int(1), int(5), 10),
            (int(1), int(5), 11),
        ] {
            assert_eq!(bounds("INT", min, max, nulls), Bounds::UNKNOWN);
        }
        assert_eq!(
            bounds("DOUBLE", float(1.0), float(2.0), 1),
            Bounds { may_hold_nan: true, ..Bounds::UNKNOWN }
        );
    }
}
