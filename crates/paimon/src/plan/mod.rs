//! From a snapshot and a bound query to the parts that have to be read.

mod bucket_keys;
mod changes;
mod false_bounds;
mod java;
mod listing;
mod manifests;
mod merge;
mod packing;
mod part;
mod pruning;
mod sections;

use std::collections::HashSet;

use pagehop_base::Result;
use pagehop_dataset::Share;
use pagehop_merge::Rules;
use pagehop_predicate::Verdict;
use pagehop_storage::Files;

pub(crate) use self::changes::{ChangePart, ChangePlan, Compared, StoredList, is_shared};
pub(crate) use self::false_bounds::{FalseBounds, dependable};
pub(crate) use self::listing::{Candidate, Listing, VectorFileSizes, is_bucket_hash_stable};
pub(crate) use self::manifests::Manifests;
pub(crate) use self::merge::{KeyRange, Merge, Runs, cut_for_threads, has_dependable_key_order, may_divide};
pub(crate) use self::packing::pack_parts;
pub(crate) use self::part::Part;
pub(crate) use self::pruning::{Pruner, described_fields};
pub(crate) use self::sections::{KeyCover, runs_by_level, sections};
use crate::data_file::{POSTPONED, Tuple};
use crate::query::FileSchemas;
use crate::state::State;

/// What planning ruled out, level by level. Files that only skipped manifests list are in no count of files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pruned {
    /// The snapshot's manifests.
    pub manifests: u64,
    /// Those of them not read, by their range of partitions or buckets.
    pub manifests_skipped: u64,
    /// Live files in other partitions.
    pub files_by_partition: u64,
    /// Live files in other buckets.
    pub files_by_bucket: u64,
    /// Files that no read sees until they are compacted: postponed ones, and level 0 of some tables.
    pub files_not_yet_visible: u64,
    /// Files ruled out by their key range or statistics.
    pub files_by_statistics: u64,
    /// Files ruled out by an index within their manifest.
    pub files_by_index: u64,
    /// Files not needed, because others are known to have enough rows for the limit.
    pub files_by_limit: u64,
}

impl Pruned {
    pub(crate) fn add(&mut self, other: &Self) {
        self.manifests += other.manifests;
        self.manifests_skipped += other.manifests_skipped;
        self.files_by_partition += other.files_by_partition;
        self.files_by_bucket += other.files_by_bucket;
        self.files_not_yet_visible += other.files_not_yet_visible;
        self.files_by_statistics += other.files_by_statistics;
        self.files_by_index += other.files_by_index;
        self.files_by_limit += other.files_by_limit;
    }
}

/// The parts that a scan has to read, bucket by bucket.
#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) parts: Vec<Part>,
    pub(crate) schemas: FileSchemas,
    pub(crate) pruned: Pruned,
    /// See [`Listing::partitions`].
    pub(crate) partitions: HashSet<Tuple>,
}

impl Plan {
    pub(crate) async fn new(table: &State, files: &Files, pruner: &Pruner<'_>) -> Result<Self> {
        let Listing { buckets, schemas, pruned, partitions, .. } = Listing::new(table, files, pruner).await?;
        let file_count = buckets.iter().map(Vec::len).sum();
        let mut plan = Self { parts: Vec::with_capacity(file_count), schemas, pruned, partitions };
        for bucket in buckets {
            plan.add_bucket(bucket, pruner);
        }
        if let Some(limit) = pruner.bound.query.limit {
            plan.stop_at(limit);
        }
        Ok(plan)
    }

    /// The parts in which a scan reads these files of one bucket.
    fn parts_of(bucket: Vec<Candidate>, pruner: &Pruner) -> Vec<Part> {
        let mut plan = Self::default();
        plan.add_bucket(bucket, pruner);
        plan.parts
    }

    /// The parts of some files of one bucket, which are merged where they overlap if the bucket `is_merged`.
    fn parts_as(files: Vec<Candidate>, is_merged: bool, pruner: &Pruner) -> Vec<Part> {
        let mut plan = Self::default();
        match &pruner.bound.rules {
            Some(rules) if is_merged => plan.add_sections(files, rules, pruner),
            _ => plan.add_plain(files, pruner),
        }
        plan.parts
    }

    fn add_bucket(&mut self, mut bucket: Vec<Candidate>, pruner: &Pruner) {
        let Some(rules) = &pruner.bound.rules else {
            bucket.sort_by_key(|candidate| *candidate.file.sequence_numbers.start());
            self.add_plain(bucket, pruner);
            return;
        };
        // Postponed files are not sorted, and Java does not merge them.
        if bucket.first().is_some_and(|candidate| candidate.file.bucket.number == POSTPONED) {
            self.add_plain(bucket, pruner);
            return;
        }
        if needs_no_merge(&bucket, pruner) {
            self.add_plain(bucket, pruner);
            return;
        }
        self.add_sections(bucket, rules, pruner);
    }

    /// Adds files of one bucket, which are merged where their keys overlap.
    fn add_sections(&mut self, bucket: Vec<Candidate>, rules: &Rules, pruner: &Pruner) {
        // Such files cannot be merged. A table in which they would have to be is refused when it is opened.
        if pruner.bound.schema.options().overrides_key_order {
            self.add_plain(bucket, pruner);
            return;
        }
        for mut runs in sections(bucket, |candidate| candidate.file.keys()) {
            if runs.len() == 1 {
                self.add_plain(runs.remove(0), pruner);
            } else if rules.picks_whole_records() && runs.iter().flatten().all(Candidate::is_ruled_out) {
                for candidate in runs.iter().flatten() {
                    self.count_ruled_out(candidate);
                }
            } else {
                // A file that cannot match may still hold the newer version of a row that can.
                let files = |run: Vec<Candidate>| run.into_iter().map(|candidate| candidate.file).collect();
                self.parts.push(Part::Merge(Merge::new(runs.into_iter().map(files).collect())));
            }
        }
    }

    /// Adds files that need no merge.
    fn add_plain(&mut self, candidates: Vec<Candidate>, pruner: &Pruner) {
        let may_be_ignored = pruner.bound.schema.options().ignores_files();
        for candidate in candidates {
            if candidate.is_ruled_out() {
                self.count_ruled_out(&candidate);
                continue;
            }
            let file = candidate.file;
            let returns_every_live_row =
                candidate.verdict == Verdict::Always && !file.may_retract && !may_be_ignored;
            let exact_rows = match file.deleted_rows() {
                Some(deleted) if returns_every_live_row => file.rows.checked_sub(deleted),
                _ => None,
            };
            // A file is ignored once and for all its rows, and postponed records count in their order. Packing cuts
            // only the parts that have no share, so these get the one share that is the whole file.
            let stays_whole = may_be_ignored || file.bucket.number == POSTPONED;
            let share = stays_whole.then(|| Share::new(0, 1));
            self.parts.push(Part::Plain { file, share, exact_rows });
        }
    }

    fn count_ruled_out(&mut self, candidate: &Candidate) {
        if candidate.verdict == Verdict::Never {
            self.pruned.files_by_statistics += 1;
        } else {
            self.pruned.files_by_index += 1;
        }
    }

    /// Drops the parts after those that are known to have `limit` rows.
    fn stop_at(&mut self, limit: u64) {
        let mut certain_rows = 0_u64;
        let mut needed = 0;
        while needed < self.parts.len() && certain_rows < limit {
            certain_rows = certain_rows.saturating_add(self.parts[needed].exact_rows().unwrap_or(0));
            needed += 1;
        }
        for part in self.parts.drain(needed..) {
            self.pruned.files_by_limit += part.files().count() as u64;
        }
    }
}

/// Whether a bucket of a primary-key table holds each key once, even where its files overlap.
pub(crate) fn needs_no_merge(bucket: &[Candidate], pruner: &Pruner) -> bool {
    // In these tables a compaction hides or drops a key's other versions, whatever their level.
    let is_first_row = pruner.bound.rules.as_ref().is_some_and(|rules| rules.is_first_row());
    let is_settled = |Candidate { file, .. }: &Candidate| file.level > 0 && !file.may_retract;
    (pruner.has_vectors() || is_first_row) && bucket.iter().all(is_settled)
}
