//! Trying a compaction of some runs, to see whether the table would still read the same.
//!
//! Folding is not associative. A version that is left out may belong between two that are folded together, and a
//! retraction that is folded or dropped no longer reaches the versions before it.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, Float64Array, RecordBatch};
use arrow_schema::DataType;
use arrow_select::concat::concat;
use pagehop_base::{Error, Result};

use super::{Chosen, Version, for_each_key};
use crate::fold::batch_of;
use crate::{Folded, Record, RowComparer, Rules};

/// A run of the bucket, all of whose files are in one level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrialRun {
    /// That level.
    pub level: i32,
    /// Whether the compaction takes it.
    pub is_picked: bool,
}

/// A compaction that is to be tried.
pub struct Trial {
    /// The bucket's runs.
    pub runs: Vec<TrialRun>,
    /// Whether a result that is a retraction is left out.
    pub drops_retractions: bool,
    /// Whether level 0 goes through a lookup, which sends even a lone record through the engine.
    pub looks_up: bool,
}

/// A key that has versions both in the picked runs and outside them.
struct TriedKey {
    versions: Vec<Version>,
    /// The position of its result now.
    now: Option<usize>,
    /// That of the record which the compaction makes of it.
    compacted: Option<usize>,
}

impl Trial {
    /// A row of the first key that would read differently. `records` are every version of some keys, and `values`
    /// has a row for each.
    pub fn changed_row(
        &self,
        rules: &Rules,
        values: &RecordBatch,
        records: &[Record],
    ) -> Result<Option<usize>> {
        let mut now = Chosen::new(rules);
        let mut compacted = Chosen::new(rules);
        let mut keys = Vec::new();
        let add_key = |versions: &[Version]| {
            let picked: Vec<_> = versions.iter().copied().filter(|version| self.is_picked(version)).collect();
            if !picked.is_empty() && picked.len() < versions.len() {
                let now = now.add(versions)?;
                let is_looked_up = self.looks_up && picked.iter().any(|version| version.level == 0);
                let compacted = if is_looked_up {
                    compacted.add_through_engine(&picked)?
                } else {
                    compacted.add(&picked)?
                };
                keys.push(TriedKey { versions: versions.to_vec(), now, compacted });
            }
            Ok(())
        };
        for_each_key(records, |run| self.runs[run].level, add_key)?;
        let now = now.fold(values)?;
        let compacted = compacted.fold(values)?;

        let mut later = Chosen::new(rules);
        let mut later_results = Vec::with_capacity(keys.len());
        for key in &keys {
            later_results.push(later.add(&self.versions_left(key, &compacted, values.num_rows()))?);
        }
        let later = later.fold(&concatenated(values, &compacted.values)?)?;

        let comparison = Comparison::new(rules, values, &now.values, &later.values)?;
        for (key, later_result) in keys.iter().zip(later_results) {
            let live_now = key.now.filter(|&row| now.kinds[row].is_add());
            let live_later = later_result.filter(|&row| later.kinds[row].is_add());
            let is_same = match (live_now, live_later) {
                (Some(now), Some(later)) => comparison.are_alike(&key.versions, now, later),
                (now, later) => now == later,
            };
            if !is_same {
                return Ok(Some(key.versions[0].row));
            }
        }
        Ok(None)
    }

    fn is_picked(&self, version: &Version) -> bool {
        self.runs[version.record.run as usize].is_picked
    }

    /// The key's versions after the compaction, whose records have their values from `first_row` on.
    fn versions_left(&self, key: &TriedKey, compacted: &Folded, first_row: usize) -> Vec<Version> {
        let mut versions = key.versions.clone();
        let written = key.compacted.filter(|&row| compacted.kinds[row].is_add() || !self.drops_retractions);
        let Some(result) = written else {
            versions.retain(|version| !self.is_picked(version));
            return versions;
        };

        // The record sorts where the version does whose sequence number it takes.
        let sequence_number = compacted.sequence_numbers[result];
        let gives_number =
            |version: &Version| self.is_picked(version) && version.record.sequence_number == sequence_number;
        let newest_picked = versions.iter().rposition(|version| self.is_picked(version));
        let place = versions
            .iter()
            .rposition(gives_number)
            .or(newest_picked)
            .expect("a tried key has a picked version");
        let row = first_row + result;
        versions[place].row = row;
        versions[place].record.kind = compacted.kinds[result];
        versions.retain(|version| version.row == row || !self.is_picked(version));
        versions
    }
}

fn concatenated(first: &RecordBatch, second: &RecordBatch) -> Result<RecordBatch> {
    let mut columns = Vec::with_capacity(first.num_columns());
    for (start, end) in first.columns().iter().zip(second.columns()) {
        columns.push(concat(&[start, end]).map_err(Error::from_arrow)?);
    }
    batch_of(second.schema(), columns, first.num_rows() + second.num_rows())
}

/// Compares rows, and allows for the rounding that any regrouping of a sum or product of floats brings.
struct Comparison {
    exact: RowComparer,
    rounded: Vec<RoundedColumn>,
}

struct RoundedColumn {
    versions: Float64Array,
    now: Float64Array,
    later: Float64Array,
    epsilon: f64,
}

impl Comparison {
    fn new(rules: &Rules, versions: &RecordBatch, now: &RecordBatch, later: &RecordBatch) -> Result<Self> {
        let mut exact = Vec::new();
        let mut rounded = Vec::new();
        for (position, field) in versions.schema_ref().fields().iter().enumerate() {
            let epsilon = match field.data_type() {
                DataType::Float32 if rules.is_arithmetic(field.name()) => f32::EPSILON.into(),
                DataType::Float64 if rules.is_arithmetic(field.name()) => f64::EPSILON,
                _ => {
                    exact.push((now.column(position), later.column(position)));
                    continue;
                }
            };
            rounded.push(RoundedColumn {
                versions: doubles(versions.column(position))?,
                now: doubles(now.column(position))?,
                later: doubles(later.column(position))?,
                epsilon,
            });
        }
        Ok(Self { exact: RowComparer::new(exact)?, rounded })
    }

    fn are_alike(&self, versions: &[Version], now: usize, later: usize) -> bool {
        self.exact.are_equal(now, later)
            && self.rounded.iter().all(|column| column.are_alike(versions, now, later))
    }
}

impl RoundedColumn {
    fn are_alike(&self, versions: &[Version], now: usize, later: usize) -> bool {
        let (Some(now), Some(later)) = (value(&self.now, now), value(&self.later, later)) else {
            return value(&self.now, now).is_none() && value(&self.later, later).is_none();
        };
        if !now.is_finite() || !later.is_finite() {
            return now == later || (now.is_nan() && later.is_nan());
        }
        // Each step may be off by a rounding of the largest number that it can meet.
        let operands = versions.iter().filter_map(|version| value(&self.versions, version.row));
        let magnitude = now.abs() + operands.map(f64::abs).sum::<f64>();
        (now - later).abs() <= magnitude * self.epsilon * 2.0 * versions.len() as f64
    }
}

fn value(column: &Float64Array, row: usize) -> Option<f64> {
    column.is_valid(row).then(|| column.value(row))
}

fn doubles(column: &ArrayRef) -> Result<Float64Array> {
    let column = arrow_cast::cast(column, &DataType::Float64).map_err(Error::from_arrow)?;
    Ok(column.as_primitive::<Float64Type>().clone())
}
