//! The compactions that are more than a merge: those that look keys up, and those that write a changelog.

use arrow_array::RecordBatch;
use arrow_select::interleave::interleave;
use pagehop_base::{Error, Result};

use super::{Chosen, Version, for_each_key};
use crate::fold::batch_of;
use crate::{Folded, Record, RowComparer, RowKind, Rules};

/// What a key's result is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RewriteKind {
    /// Level 0 moves up. Runs above the output level hold what was looked up, and are not rewritten.
    Lookup {
        /// The level that the records go to.
        output_level: i32,
    },
    /// Everything moves to the top level, whose records the changelog has reported so far.
    Full {
        /// The highest level that the table's options allow.
        top_level: i32,
    },
}

/// Which changes a changelog leaves out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChangelogRules {
    /// If set, an update is left out unless it changes a column other than these.
    pub deduplicates_ignoring: Option<Vec<String>>,
    /// Whether `-U` is left out.
    pub ignores_update_before: bool,
    /// Whether `-D` is left out.
    pub ignores_delete: bool,
}

/// One compaction of runs that each lie in one level.
pub struct Rewrite {
    /// How it goes.
    pub kind: RewriteKind,
    /// The level of each run.
    pub levels: Vec<i32>,
    /// `None` if it writes no changelog.
    pub changelog: Option<ChangelogRules>,
}

/// What a [`Rewrite`] makes of some keys. Both parts are in key order.
pub struct Compacted {
    /// The result of each key that has one, even if it is a retraction.
    pub results: Folded,
    /// The changes, with `-U` before its `+U`.
    pub changelog: Folded,
}

/// A key that may have changed.
struct Logged {
    /// Its live record before the compaction.
    before: Option<Version>,
    /// The position of its result.
    after: usize,
}

impl Rewrite {
    /// `records` are every version of some keys, and `values` has a row for each.
    pub fn apply(&self, rules: &Rules, values: &RecordBatch, records: &[Record]) -> Result<Compacted> {
        let mut chosen = Chosen::new(rules);
        let mut logged = Vec::new();
        let add_key = |versions: &[Version]| {
            let change = match self.kind {
                RewriteKind::Lookup { output_level } => add_looked_up(versions, output_level, &mut chosen)?,
                RewriteKind::Full { top_level } => add_fully_compacted(versions, top_level, &mut chosen)?,
            };
            if let Some(change) = change {
                logged.push(change);
            }
            Ok(())
        };
        for_each_key(records, |run| self.levels[run], add_key)?;

        let results = chosen.fold(values)?;
        let mut changelog = Changelog::new(values, &results);
        if let Some(changelog_rules) = &self.changelog {
            changelog.add_all(&logged, changelog_rules, rules)?;
        }
        Ok(Compacted { changelog: changelog.finish()?, results })
    }
}

fn add_looked_up(versions: &[Version], output_level: i32, chosen: &mut Chosen) -> Result<Option<Logged>> {
    let is_looked_up = |version: &Version| version.level > output_level;
    let is_first_row = chosen.rules.is_first_row();
    // A first row that is stored already stays where it is.
    let stays =
        if is_first_row { versions.iter().any(is_looked_up) } else { versions.iter().all(is_looked_up) };
    if stays {
        return Ok(None);
    }
    if versions.iter().all(|version| version.level > 0) {
        chosen.add(versions)?;
        return Ok(None);
    }

    let Some(after) = chosen.add_through_engine(versions)? else { return Ok(None) };
    let before = versions.iter().filter(|version| version.level > 0).min_by_key(|version| version.level);
    if is_first_row && before.is_some() {
        return Ok(None);
    }
    Ok(Some(Logged { before: if_live(before), after }))
}

fn add_fully_compacted(versions: &[Version], top_level: i32, chosen: &mut Chosen) -> Result<Option<Logged>> {
    let Some(after) = chosen.add(versions)? else { return Ok(None) };
    let before = versions.iter().find(|version| version.level == top_level);
    if before.is_some() && versions.len() == 1 {
        return Ok(None);
    }
    Ok(Some(Logged { before: if_live(before), after }))
}

fn if_live(version: Option<&Version>) -> Option<Version> {
    version.copied().filter(|version| version.record.kind.is_add())
}

/// The records of a changelog so far.
struct Changelog<'a> {
    versions: &'a RecordBatch,
    results: &'a Folded,
    /// Each record's row, among the versions or the results.
    rows: Vec<(usize, usize)>,
    kinds: Vec<RowKind>,
    sequence_numbers: Vec<i64>,
}

impl<'a> Changelog<'a> {
    const VERSIONS: usize = 0;
    const RESULTS: usize = 1;

    fn new(versions: &'a RecordBatch, results: &'a Folded) -> Self {
        Self { versions, results, rows: Vec::new(), kinds: Vec::new(), sequence_numbers: Vec::new() }
    }

    fn add_all(&mut self, logged: &[Logged], options: &ChangelogRules, rules: &Rules) -> Result<()> {
        let comparer = match &options.deduplicates_ignoring {
            Some(ignored) => Some(self.comparer(ignored)?),
            None => None,
        };
        for &Logged { before, after } in logged {
            let kind = self.results.kinds[after];
            match before {
                None if !kind.is_add() => {}
                // Java logs a first row as it was written.
                None if rules.is_first_row() => self.add_result(after, kind),
                None => self.add_result(after, RowKind::Insert),
                Some(_) if !kind.is_add() && options.ignores_delete => {}
                Some(before) if !kind.is_add() => self.add_version(before, RowKind::Delete),
                Some(before) if comparer.as_ref().is_some_and(|rows| rows.are_equal(before.row, after)) => {}
                Some(before) => {
                    if !options.ignores_update_before {
                        self.add_version(before, RowKind::UpdateBefore);
                    }
                    self.add_result(after, RowKind::UpdateAfter);
                }
            }
        }
        Ok(())
    }

    fn comparer(&self, ignored: &[String]) -> Result<RowComparer> {
        let mut compared = Vec::new();
        for (position, field) in self.versions.schema_ref().fields().iter().enumerate() {
            if !ignored.contains(field.name()) {
                compared.push((self.versions.column(position), self.results.values.column(position)));
            }
        }
        RowComparer::new(compared)
    }

    fn add_version(&mut self, version: Version, kind: RowKind) {
        self.rows.push((Self::VERSIONS, version.row));
        self.kinds.push(kind);
        self.sequence_numbers.push(version.record.sequence_number);
    }

    fn add_result(&mut self, result: usize, kind: RowKind) {
        self.rows.push((Self::RESULTS, result));
        self.kinds.push(kind);
        self.sequence_numbers.push(self.results.sequence_numbers[result]);
    }

    fn finish(self) -> Result<Folded> {
        let mut columns = Vec::with_capacity(self.versions.num_columns());
        for (versions, results) in self.versions.columns().iter().zip(self.results.values.columns()) {
            columns.push(interleave(&[versions, results], &self.rows).map_err(Error::from_arrow)?);
        }
        let values = batch_of(self.results.values.schema(), columns, self.rows.len())?;
        Ok(Folded { values, kinds: self.kinds, sequence_numbers: self.sequence_numbers })
    }
}
