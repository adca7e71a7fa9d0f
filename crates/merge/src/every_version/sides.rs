//! The rows that each key has in two snapshots, from one merge of the runs of both.

use std::ops::Range;

use arrow_array::RecordBatch;
use pagehop_base::Result;

use super::{Chosen, Version, for_each_key};
use crate::{Folded, Record, Rules};

/// Where a run stands in the two snapshots. A scan merges the runs of one *group*, such as a bucket, and no others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunSides {
    /// The level of all its files.
    pub level: i32,
    /// Its group in the first snapshot, if it is in that.
    pub before: Option<u32>,
    /// Likewise in the second.
    pub after: Option<u32>,
}

/// The runs of two snapshots. Those of each group are in the order in which a scan merges them.
pub struct Sides(pub Vec<RunSides>);

/// The results of some keys in both snapshots. Retractions are among them.
pub struct TwoSides {
    /// In the first.
    pub before: Folded,
    /// In the second.
    pub after: Folded,
    /// In key order.
    pub keys: Vec<KeyResults>,
}

/// The positions of one key's results in [`TwoSides`]. It has one for each group that holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyResults {
    /// In the first snapshot.
    pub before: Range<usize>,
    /// In the second.
    pub after: Range<usize>,
}

/// One snapshot's versions, as they are chosen.
struct Side<'a> {
    chosen: Chosen<'a>,
    group_of: fn(&RunSides) -> Option<u32>,
    /// Scratch space for one key.
    versions: Vec<Version>,
}

impl Sides {
    /// `records` are every version of some keys, and `values` has a row for each.
    pub fn apply(&self, rules: &Rules, values: &RecordBatch, records: &[Record]) -> Result<TwoSides> {
        let mut before = Side::new(rules, |run| run.before);
        let mut after = Side::new(rules, |run| run.after);
        let mut keys = Vec::new();
        let add_key = |versions: &[Version]| {
            keys.push(KeyResults {
                before: before.add(versions, &self.0)?,
                after: after.add(versions, &self.0)?,
            });
            Ok(())
        };
        for_each_key(records, |run| self.0[run].level, add_key)?;
        Ok(TwoSides { before: before.chosen.fold(values)?, after: after.chosen.fold(values)?, keys })
    }
}

impl<'a> Side<'a> {
    fn new(rules: &'a Rules, group_of: fn(&RunSides) -> Option<u32>) -> Self {
        Self { chosen: Chosen::new(rules), group_of, versions: Vec::new() }
    }

    fn add(&mut self, versions: &[Version], runs: &[RunSides]) -> Result<Range<usize>> {
        let first = self.chosen.result_count;
        let group_of = |version: &Version| (self.group_of)(&runs[version.record.run as usize]);
        self.versions.clear();
        self.versions.extend(versions.iter().filter(|version| group_of(version).is_some()));
        self.versions.sort_by_key(group_of);
        for of_group in self.versions.chunk_by(|a, b| group_of(a) == group_of(b)) {
            self.chosen.add(of_group)?;
        }
        Ok(first..self.chosen.result_count)
    }
}
