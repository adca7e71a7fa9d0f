//! A snapshot's files, arranged so that those which may hold a key are found without a pass over all.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use pagehop_base::Cache;
use pagehop_paimon_format::TableSchema;

use super::keys::{KeyParts, project};
use crate::data_file::{POSTPONED, Tuple};
use crate::plan::{Candidate, Pruner, needs_no_merge, sections};
use crate::read::{SearchedFile, are_ordered_by_file};

pub(super) struct SearchPlan {
    parts: KeyParts,
    /// By the values of the partition columns that belong to the key.
    partitions: HashMap<Tuple, Buckets>,
}

/// The buckets that keys with the same partition values may be in.
#[derive(Default)]
struct Buckets {
    /// Each one's number and sections, sorted by the number.
    all: Vec<(i32, Vec<Section>)>,
    /// How many buckets keys are hashed into, if all of these agree on that.
    hashed_into: Option<i32>,
}

/// Sorted runs whose keys overlap.
pub(super) struct Section {
    keys: RangeInclusive<Tuple>,
    runs: Vec<Vec<SearchedFile>>,
    pub(super) versions: Versions,
}

/// What the records of one key in a section are to each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Versions {
    /// Each is a row as it stands.
    Unmerged,
    /// That of the file with the highest sequence numbers wins.
    NewestFileWins,
    /// All have to be found and resolved.
    Merged,
}

impl SearchPlan {
    /// `None` if some files are not sorted. `owner` is passed to [`SearchedFile::new`].
    pub(super) fn new(
        buckets: Vec<Vec<Candidate>>,
        pruner: &Pruner,
        cache: &Cache,
        owner: u64,
    ) -> Option<Self> {
        let schema: &TableSchema = &pruner.bound.schema;
        let parts = KeyParts::new(schema, true);
        let mut partitions: HashMap<Tuple, Buckets> = HashMap::new();
        for candidates in buckets {
            let Some(first) = candidates.first() else { continue };
            let bucket = first.file.bucket.clone();
            if bucket.number == POSTPONED {
                return None;
            }
            let is_merged = !needs_no_merge(&candidates, pruner);
            let mut of_bucket = Vec::new();
            for runs in sections(candidates, |candidate| candidate.file.keys()) {
                of_bucket.push(Section::new(runs, is_merged, pruner, cache, owner)?);
            }

            let together = partitions.entry(parts.of_partition(&bucket.partition)).or_default();
            let agrees = together.all.is_empty() || together.hashed_into == bucket.total_buckets;
            together.hashed_into = if agrees { bucket.total_buckets } else { None };
            together.all.push((bucket.number, of_bucket));
        }
        for buckets in partitions.values_mut() {
            buckets.all.sort_by_key(|(number, _)| *number);
        }
        Some(Self { parts, partitions })
    }

    /// Where the columns that order a bucket's files are in a primary key.
    pub(super) fn sorted_positions(&self) -> &[usize] {
        &self.parts.sorted_positions
    }

    /// Each section that may hold the primary `key`, with its files that may, in the order in which to search them.
    pub(super) fn candidates(&self, key: &Tuple) -> Vec<(&Section, Vec<&SearchedFile>)> {
        let Some(buckets) = self.partitions.get(&self.parts.partition_of_key(key)) else {
            return Vec::new();
        };
        let mut searched = &buckets.all[..];
        if let Some(count @ 2..) = buckets.hashed_into
            && let Some(hash) = self.parts.hash(key)
        {
            let wanted = hash.bucket(count);
            searched = &searched[searched.partition_point(|(number, _)| *number < wanted)..];
            searched = &searched[..searched.partition_point(|(number, _)| *number == wanted)];
        }

        let key = project(key, self.sorted_positions());
        let mut candidates = Vec::new();
        for (_, sections) in searched {
            if let Some(section) = holding(sections, &key, |section| &section.keys) {
                candidates.push((section, section.files_holding(&key)));
            }
        }
        candidates
    }
}

impl Section {
    fn new(
        runs: Vec<Vec<Candidate>>,
        is_merged: bool,
        pruner: &Pruner,
        cache: &Cache,
        owner: u64,
    ) -> Option<Self> {
        let ranges = runs.iter().flatten().map(|candidate| candidate.file.keys());
        let first = ranges.clone().map(RangeInclusive::start).min()?.clone();
        let last = ranges.map(RangeInclusive::end).max()?.clone();

        let stored = |run: &Vec<Candidate>| run.iter().map(|candidate| candidate.file.clone()).collect();
        let is_ordered = are_ordered_by_file(&runs.iter().map(stored).collect());
        let versions = if !is_merged || runs.len() == 1 {
            Versions::Unmerged
        } else if is_ordered && pruner.bound.rules.as_ref()?.highest_number_wins() {
            Versions::NewestFileWins
        } else {
            Versions::Merged
        };
        let has_sequence_numbers = versions == Versions::Merged && !is_ordered;
        let searched =
            |candidate: Candidate| SearchedFile::new(candidate.file, has_sequence_numbers, cache, owner);
        let runs = runs.into_iter().map(|run| run.into_iter().map(searched).collect()).collect();
        Some(Self { keys: first..=last, runs, versions })
    }

    fn files_holding(&self, key: &Tuple) -> Vec<&SearchedFile> {
        let mut files: Vec<_> =
            self.runs.iter().filter_map(|run| holding(run, key, |file| file.stored.keys())).collect();
        if self.versions == Versions::NewestFileWins {
            files.sort_unstable_by_key(|file| std::cmp::Reverse(*file.stored.sequence_numbers.start()));
        }
        files
    }
}

/// The one among `items`, whose ranges rise and do not overlap, that has `key` in its range.
fn holding<'a, T>(items: &'a [T], key: &Tuple, keys: impl Fn(&T) -> &RangeInclusive<Tuple>) -> Option<&'a T> {
    let item = items.get(items.partition_point(|item| keys(item).end() < key))?;
    (keys(item).start() <= key).then_some(item)
}
