//! Which of the live files are in wanted partitions and buckets.

use std::collections::{BTreeMap, HashSet};

use ahash::{HashMap, HashMapExt};
use pagehop_paimon_format::ManifestEntry;

use super::ledger::LiveFile;
use super::partitions::{PartitionId, Partitions};
use crate::data_file::Tuple;
use crate::plan::{Pruned, Pruner};

/// The live files of one bucket of one partition.
pub(super) struct LiveBucket<'a> {
    pub(super) partition: PartitionId,
    pub(super) number: i32,
    /// At least one.
    pub(super) entries: Vec<&'a ManifestEntry>,
}

impl LiveBucket<'_> {
    /// How many buckets the partition had when the files were written, if that was fixed and they all agree.
    pub(super) fn total_buckets(&self) -> Option<i32> {
        let total = self.entries[0].total_buckets;
        let all_agree = self.entries.iter().all(|entry| entry.total_buckets == total);
        (total > 0 && all_agree).then_some(total)
    }
}

/// The buckets that have wanted live files, in the order of their partitions' values and then of their numbers.
///
/// The other live files are counted in `pruned`. The wanted partitions with a visible file are added to `seen`, if the
/// pruner lists them.
pub(super) fn live_buckets<'a>(
    live: &[LiveFile<'a>],
    partitions: &Partitions,
    pruner: &Pruner,
    prunes_buckets: bool,
    pruned: &mut Pruned,
    seen: &mut HashSet<Tuple>,
) -> Vec<LiveBucket<'a>> {
    let first_visible_level = pruner.first_visible_level();
    let mut wanted = Wanted::new(pruner);
    let mut by_bucket: BTreeMap<(PartitionId, i32), Vec<&ManifestEntry>> = BTreeMap::new();
    for &LiveFile { partition, entry } in live {
        if !wanted.has_partition(partition, partitions) {
            pruned.files_by_partition += 1;
            continue;
        }
        let sees_level =
            pruner.only_level.map_or(entry.level >= first_visible_level, |only| entry.level == only);
        if !sees_level || !pruner.sees_bucket(entry.bucket) {
            pruned.files_not_yet_visible += 1;
            continue;
        }
        if pruner.lists_partitions && !seen.contains(partitions.values(partition)) {
            seen.insert(partitions.values(partition).clone());
        }
        if prunes_buckets && !wanted.has_bucket(entry.bucket, entry.total_buckets) {
            pruned.files_by_bucket += 1;
        } else {
            by_bucket.entry((partition, entry.bucket)).or_default().push(entry);
        }
    }

    let mut buckets = Vec::with_capacity(by_bucket.len());
    for ((partition, number), entries) in by_bucket {
        buckets.push(LiveBucket { partition, number, entries });
    }
    buckets.sort_by_key(|bucket| (partitions.values(bucket.partition), bucket.number));
    buckets
}

/// Asks the pruner only once about each partition and each bucket, since many files share them.
struct Wanted<'a> {
    pruner: &'a Pruner<'a>,
    partitions: HashMap<PartitionId, bool>,
    /// By bucket and number of buckets.
    buckets: HashMap<(i32, i32), bool>,
}

impl<'a> Wanted<'a> {
    fn new(pruner: &'a Pruner<'a>) -> Self {
        Self { pruner, partitions: HashMap::new(), buckets: HashMap::new() }
    }

    fn has_partition(&mut self, id: PartitionId, all: &Partitions) -> bool {
        *self.partitions.entry(id).or_insert_with(|| self.pruner.wants_partition(all.values(id)))
    }

    fn has_bucket(&mut self, bucket: i32, total_buckets: i32) -> bool {
        *self
            .buckets
            .entry((bucket, total_buckets))
            .or_insert_with(|| self.pruner.wants_bucket(bucket, total_buckets))
    }
}
