//! Orders the versions of each key, and decides which of them take part in its result.

use std::cmp::Ordering;
use std::hint::select_unpredictable;

use super::run::Run;
use crate::rules::Engine;
use crate::{Error, Record, Result, RowKind, Rules};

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

impl Version {
    /// Orders by sequence number, and then retracts before adds.
    fn rank(self) -> i128 {
        i128::from(self.sequence_number) << 1 | i128::from(self.kind.is_add())
    }

    fn compare(self, other: Self, runs: &[Run]) -> Ordering {
        let fields = |version: Self| {
            let fields = runs[usize::from(version.run)].batch.sequence_fields.as_ref();
            fields.map(|fields| fields.row(version.index as usize))
        };
        (fields(self), self.rank()).cmp(&(fields(other), other.rank()))
    }

    fn level(self, runs: &[Run]) -> i32 {
        runs[usize::from(self.run)].batch.level
    }

    fn to_result(self, runs: &[Run]) -> Record {
        Record {
            row: runs[usize::from(self.run)].batch.rows[self.index as usize] as u64,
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
    runs: &[Run],
    versions: &mut [Version],
    out: &mut Vec<Record>,
) -> Result<()> {
    let highest_number_wins = matches!(rules.engine, Engine::Deduplicate)
        && rules.sequence_fields().is_empty()
        && !rules.is_lookup()
        && !rules.ignore_delete;
    if highest_number_wins {
        out.extend(keep_highest_numbers(versions).iter().map(|winner| winner.to_result(runs)));
        return Ok(());
    }
    for key in versions.chunk_by_mut(|_, next| !next.starts_key) {
        match key {
            [only] => out.push(only.to_result(runs)),
            rivals => resolve_rivals(rules, runs, rivals, out)?,
        }
    }
    Ok(())
}

/// The default table's case, free of branches because where keys start is unpredictable.
fn keep_highest_numbers(versions: &mut [Version]) -> &[Version] {
    let (mut key_count, mut best, mut best_rank) = (0, 0, 0);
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

fn resolve_rivals(rules: &Rules, runs: &[Run], rivals: &mut [Version], out: &mut Vec<Record>) -> Result<()> {
    rivals.sort_by(|a, b| a.compare(*b, runs));
    let levels = rivals.iter().map(|version| version.level(runs));
    let top_level = if rules.is_lookup() { levels.filter(|&level| level > 0).min() } else { None };
    let taking_part = rivals.iter().filter(|version| top_level.is_none_or(|top| version.level(runs) <= top));
    let mut eligible = taking_part.clone().filter(|version| version.kind.is_add() || !rules.ignore_delete);

    match rules.engine {
        Engine::Deduplicate => out.extend(eligible.next_back().map(|newest| newest.to_result(runs))),
        Engine::FirstRow => {
            if eligible.clone().any(|version| !version.kind.is_add()) {
                return Err(Error::unsupported(
                    "a `first-row` table without `ignore-delete` holds a retraction",
                ));
            }
            out.extend(eligible.next().map(|oldest| oldest.to_result(runs)));
        }
        Engine::PartialUpdate(_) | Engine::Aggregation(_) => {
            out.extend(taking_part.enumerate().map(|(place, version)| Record {
                starts_key: place == 0,
                is_result: false,
                ..version.to_result(runs)
            }));
        }
    }
    Ok(())
}
