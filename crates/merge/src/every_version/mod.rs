//! What is made of every version of each key, once their values have been gathered.
//!
//! Each job here folds some of a key's versions as a scan would, and often does so more than once.

mod rewrite;
mod sides;
mod trial;

use arrow_array::{RecordBatch, UInt32Array};
use arrow_select::take::take;
use pagehop_base::{Error, Result};

pub use self::rewrite::{ChangelogRules, Compacted, Rewrite, RewriteKind};
pub use self::sides::{KeyResults, RunSides, Sides, TwoSides};
pub use self::trial::{Trial, TrialRun};
use crate::choice::{Use, choose};
use crate::fold::batch_of;
use crate::{Folded, Record, Rules};

/// One version of a key.
#[derive(Clone, Copy)]
struct Version {
    record: Record,
    level: i32,
    /// Where its values are among the gathered ones.
    row: usize,
}

/// Calls `visit` with the versions of each key, oldest first. `level_of` gives the level of a run.
fn for_each_key(
    records: &[Record],
    level_of: impl Fn(usize) -> i32,
    mut visit: impl FnMut(&[Version]) -> Result<()>,
) -> Result<()> {
    let mut versions = Vec::new();
    for (row, &record) in records.iter().enumerate() {
        versions.push(Version { record, level: level_of(record.run as usize), row });
        if records.get(row + 1).is_none_or(|next| next.starts_key) {
            visit(&versions)?;
            versions.clear();
        }
    }
    Ok(())
}

/// The versions that one fold will take. Adding a key gives the position that its result will have, if it has one.
struct Chosen<'a> {
    rules: &'a Rules,
    rows: Vec<u32>,
    records: Vec<Record>,
    result_count: usize,
}

impl<'a> Chosen<'a> {
    fn new(rules: &'a Rules) -> Self {
        Self { rules, rows: Vec::new(), records: Vec::new(), result_count: 0 }
    }

    /// Adds a key as a scan reads it: its only version stands as it is.
    fn add(&mut self, versions: &[Version]) -> Result<Option<usize>> {
        let [only] = versions else { return self.add_through_engine(versions) };
        self.push(only, Use::Whole);
        Ok(Some(self.end_key()))
    }

    /// Adds a key whose versions go through the engine, even if there is only one.
    fn add_through_engine(&mut self, versions: &[Version]) -> Result<Option<usize>> {
        let earlier = self.records.len();
        let rules = self.rules;
        let emit = |version: &Version, how| self.push(version, how);
        choose(rules, versions, |version| version.record.kind, |version| version.level, emit)?;
        if self.records.len() == earlier {
            return Ok(None);
        }
        Ok(Some(self.end_key()))
    }

    fn push(&mut self, version: &Version, how: Use) {
        self.rows.push(version.row as u32);
        self.records.push(how.of(version.record));
    }

    fn end_key(&mut self) -> usize {
        self.result_count += 1;
        self.result_count - 1
    }

    fn fold(self, values: &RecordBatch) -> Result<Folded> {
        let takes_all = self.rows.len() == values.num_rows() && self.rows.is_sorted();
        if takes_all {
            return self.rules.fold(values, &self.records);
        }
        let rows = UInt32Array::from(self.rows);
        let mut columns = Vec::with_capacity(values.num_columns());
        for column in values.columns() {
            columns.push(take(column, &rows, None).map_err(Error::from_arrow)?);
        }
        self.rules.fold(&batch_of(values.schema(), columns, rows.len())?, &self.records)
    }
}
