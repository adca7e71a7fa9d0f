//! From a snapshot and a bound query to the parts that have to be read.

mod listing;
mod manifests;
mod pruning;
mod sections;

use std::ops::Range;
use std::sync::Arc;

use pagehop_base::Result;
use pagehop_predicate::Verdict;
use pagehop_storage::Files;
use serde::{Deserialize, Serialize};

pub(crate) use self::listing::{Candidate, Listing};
pub(crate) use self::pruning::Pruner;
pub(crate) use self::sections::sections;
use crate::data_file::StoredFile;
use crate::query::FileSchemas;
use crate::table::State;

/// What planning ruled out, level by level. Files that only skipped manifests list are in no count of files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pruned {
    /// The snapshot's manifests.
    pub manifests: u64,
    /// Those of them not read, by their range of partitions.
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

/// A unit of reading. Splits carry it, so its fields are part of their format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Part {
    /// A file that shares no key with another.
    Plain {
        file: Arc<StoredFile>,
        /// About which of its rows, if it is divided.
        share: Option<Share>,
        /// How many rows it gives, if the metadata alone tells.
        exact_rows: Option<u64>,
    },
    /// Sorted runs whose keys overlap.
    Merge(Vec<Vec<Arc<StoredFile>>>),
}

/// One of a file's equal shares.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Share {
    pub(crate) number: u64,
    pub(crate) of: u64,
}

impl Share {
    pub(crate) fn of_amount(self, amount: u64) -> Range<u64> {
        let edge =
            |number: u64| (u128::from(amount) * u128::from(number) / u128::from(self.of.max(1))) as u64;
        edge(self.number)..edge(self.number.saturating_add(1))
    }
}

impl Part {
    pub(crate) fn files(&self) -> impl Iterator<Item = &Arc<StoredFile>> {
        let (plain, runs) = match self {
            Self::Plain { file, .. } => (Some(file), &[][..]),
            Self::Merge(runs) => (None, &runs[..]),
        };
        plain.into_iter().chain(runs.iter().flatten())
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.sum(|file| file.size)
    }

    pub(crate) fn stored_rows(&self) -> u64 {
        self.sum(|file| file.rows)
    }

    /// The rows that no deletion vector is known to hide.
    pub(crate) fn live_rows(&self) -> u64 {
        self.sum(|file| file.rows.saturating_sub(file.deleted_rows().unwrap_or(0)))
    }

    pub(crate) fn exact_rows(&self) -> Option<u64> {
        if let Self::Plain { exact_rows, .. } = self { *exact_rows } else { None }
    }

    fn sum(&self, amount: impl Fn(&StoredFile) -> u64) -> u64 {
        let whole = self.files().map(|file| amount(file)).fold(0, u64::saturating_add);
        match self {
            Self::Plain { share: Some(share), .. } => {
                share.of_amount(whole).end - share.of_amount(whole).start
            }
            _ => whole,
        }
    }
}

#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) parts: Vec<Part>,
    pub(crate) schemas: FileSchemas,
    pub(crate) pruned: Pruned,
}

impl Plan {
    pub(crate) async fn new(table: &State, files: &Files, pruner: &Pruner<'_>) -> Result<Self> {
        let Listing { buckets, schemas, pruned } = Listing::new(table, files, pruner).await?;
        let mut plan =
            Self { parts: Vec::with_capacity(buckets.iter().map(Vec::len).sum()), schemas, pruned };
        buckets.into_iter().for_each(|bucket| plan.add_bucket(bucket, pruner));
        if let Some(limit) = pruner.bound.query.limit {
            plan.stop_at(limit);
        }
        Ok(plan)
    }

    fn add_bucket(&mut self, mut bucket: Vec<Candidate>, pruner: &Pruner) {
        let Some(rules) = &pruner.bound.rules else {
            bucket.sort_by_key(|candidate| *candidate.file.stored.sequence_numbers.start());
            return bucket.into_iter().for_each(|candidate| self.add_plain(candidate));
        };
        // In these tables a compaction hides or drops a key's other versions, whatever their level.
        let is_settled = |Candidate { file, .. }: &Candidate| file.level() > 0 && !file.stored.may_retract;
        if (pruner.has_vectors() || rules.is_first_row()) && bucket.iter().all(is_settled) {
            return bucket.into_iter().for_each(|candidate| self.add_plain(candidate));
        }
        for mut runs in sections(bucket, |candidate| &candidate.file.keys) {
            if runs.len() == 1 {
                runs.remove(0).into_iter().for_each(|candidate| self.add_plain(candidate));
            } else if rules.picks_whole_records() && runs.iter().flatten().all(Candidate::is_ruled_out) {
                runs.iter().flatten().for_each(|candidate| self.count_ruled_out(candidate));
            } else {
                // A file that cannot match may still hold the newer version of a row that can.
                let files =
                    |run: Vec<Candidate>| run.into_iter().map(|candidate| candidate.file.stored).collect();
                self.parts.push(Part::Merge(runs.into_iter().map(files).collect()));
            }
        }
    }

    fn add_plain(&mut self, candidate: Candidate) {
        if candidate.is_ruled_out() {
            return self.count_ruled_out(&candidate);
        }
        let file = candidate.file.stored;
        let deleted =
            file.deleted_rows().filter(|_| candidate.verdict == Verdict::Always && !file.may_retract);
        let exact_rows = deleted.and_then(|deleted| file.rows.checked_sub(deleted));
        self.parts.push(Part::Plain { file, share: None, exact_rows });
    }

    fn count_ruled_out(&mut self, candidate: &Candidate) {
        let Pruned { files_by_statistics, files_by_index, .. } = &mut self.pruned;
        *(if candidate.verdict == Verdict::Never { files_by_statistics } else { files_by_index }) += 1;
    }

    fn stop_at(&mut self, limit: u64) {
        let mut certain = 0_u64;
        self.parts.retain(|part| {
            let is_needed = certain < limit;
            certain = certain.saturating_add(part.exact_rows().unwrap_or(0));
            self.pruned.files_by_limit += if is_needed { 0 } else { part.files().count() as u64 };
            is_needed
        });
    }
}
