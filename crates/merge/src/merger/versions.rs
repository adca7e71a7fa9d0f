//! Orders the versions of each key, and decides which of them take part in its result.

use std::cmp::Ordering;
use std::hint::select_unpredictable;

use arrow_row::Row;
use pagehop_base::Result;

use super::run::Run;
use crate::choice::{Use, choose};
use crate::{Record, RowKind, Rules};

/// A row that the tree has put in key order. It is valid while its run keeps the same batch.
#[derive(Clone, Copy)]
pub(super) struct Version {
    pub(super) sequence_number: i64,
    /// The row's index in its batch.
    pub(super) index: u32,
    pub(super) run: u16,
    pub(super) kind: RowKind,
    pub(super) starts_key: bool,
}

/// What has the rest of a [`Version`], at its index.
pub(super) trait VersionSource {
    fn sequence_fields(&self, index: usize) -> Option<Row<'_>>;
    fn level(&self) -> i32;
    fn row(&self, index: usize) -> u64;
}

impl VersionSource for Run {
    fn sequence_fields(&self, index: usize) -> Option<Row<'_>> {
        Some(self.batch.sequence_fields.as_ref()?.row(index))
    }

    fn level(&self) -> i32 {
        self.batch.level
    }

    fn row(&self, index: usize) -> u64 {
        self.batch.rows[index] as u64
    }
}

impl Version {
    /// Orders by sequence number, and then retracts before adds.
    fn rank(self) -> i128 {
        i128::from(self.sequence_number) << 1 | i128::from(self.kind.is_add())
    }

    /// Orders from oldest to newest: by the table's sequence fields, if it has any, and then by rank.
    fn compare(self, other: Self, runs: &[impl VersionSource]) -> Ordering {
        let by_fields = self.sequence_fields(runs).cmp(&other.sequence_fields(runs));
        by_fields.then(self.rank().cmp(&other.rank()))
    }

    fn sequence_fields(self, runs: &[impl VersionSource]) -> Option<Row<'_>> {
        runs[usize::from(self.run)].sequence_fields(self.index as usize)
    }

    fn level(self, runs: &[impl VersionSource]) -> i32 {
        runs[usize::from(self.run)].level()
    }

    /// The version as the only record of its key.
    fn to_result(self, runs: &[impl VersionSource]) -> Record {
        Record {
            row: runs[usize::from(self.run)].row(self.index as usize),
            sequence_number: self.sequence_number,
            run: self.run.into(),
            kind: self.kind,
            starts_key: true,
            is_result: true,
        }
    }
}

/// Emits the records of `versions`, which holds whole keys and is left in disorder.
pub(super) fn resolve(
    rules: &Rules,
    runs: &[impl VersionSource],
    versions: &mut [Version],
    out: &mut Vec<Record>,
) -> Result<()> {
    if rules.highest_number_wins() {
        out.extend(keep_highest_numbers(versions).iter().map(|winner| winner.to_result(runs)));
        return Ok(());
    }
    for of_key in versions.chunk_by_mut(|_, next| !next.starts_key) {
        match of_key {
            [only] => out.push(only.to_result(runs)),
            several => resolve_key(rules, runs, several, out)?,
        }
    }
    Ok(())
}

/// Moves each key's version of the highest rank to the front, and returns those.
///
/// This is the default table's case. It is free of branches, because where keys start is unpredictable.
fn keep_highest_numbers(versions: &mut [Version]) -> &[Version] {
    debug_assert!(versions.first().is_none_or(|first| first.starts_key));
    let mut key_count = 0;
    // The index and the rank of the current key's best version so far.
    let mut best = 0;
    let mut best_rank = 0;
    for index in 0..versions.len() {
        let version = versions[index];
        let wins = version.starts_key | (version.rank() >= best_rank);
        best = select_unpredictable(wins, index, best);
        best_rank = select_unpredictable(wins, version.rank(), best_rank);
        key_count += usize::from(version.starts_key);
        versions[key_count - 1] = versions[best];
    }
    &versions[..key_count]
}

/// Emits the records of one key that has several versions.
fn resolve_key(
    rules: &Rules,
    runs: &[impl VersionSource],
    versions: &mut [Version],
    out: &mut Vec<Record>,
) -> Result<()> {
    versions.sort_by(|a, b| a.compare(*b, runs));
    let emit = |version: &Version, how: Use| out.push(how.of(version.to_result(runs)));
    choose(rules, versions, |version| version.kind, |version| version.level(runs), emit)
}

/// Emits all of `versions`, which holds whole keys, with those of each key oldest first.
pub(super) fn emit_all(runs: &[impl VersionSource], versions: &mut [Version], out: &mut Vec<Record>) {
    for of_key in versions.chunk_by_mut(|_, next| !next.starts_key) {
        if let [only] = of_key {
            out.push(only.to_result(runs));
            continue;
        }
        of_key.sort_by(|a, b| a.compare(*b, runs));
        for (position, version) in of_key.iter().enumerate() {
            out.push(Use::Folded { is_first: position == 0 }.of(version.to_result(runs)));
        }
    }
}
