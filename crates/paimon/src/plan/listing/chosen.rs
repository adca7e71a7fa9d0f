//! Which of a snapshot's manifests to read.

use std::ops::RangeInclusive;

use pagehop_base::Result;
use pagehop_paimon_format::{ManifestEntry, ManifestMeta, Snapshot};
use pagehop_storage::Files;

use super::is_bucket_hash_stable;
use crate::history::CONCURRENT_READS;
use crate::plan::Pruner;
use crate::plan::manifests::{Manifests, Records};
use crate::state::State;

/// The manifests that may list a wanted file.
pub(super) struct ChosenManifests {
    pub(super) entries: Vec<Records<ManifestEntry>>,
    /// How many the snapshot has in all.
    pub(super) listed: u64,
    /// The ranges of those that were left out for their buckets, sorted and without overlaps.
    skipped_buckets: Vec<RangeInclusive<i32>>,
}

impl ChosenManifests {
    pub(super) async fn read(
        table: &State,
        snapshot: &Snapshot,
        files: &Files,
        pruner: &Pruner<'_>,
    ) -> Result<Self> {
        let folder = Manifests::of(table, files);
        let [base, delta] = folder.lists(snapshot).await?;
        let in_partitions: Vec<_> =
            base.iter().chain(delta.iter()).filter(|manifest| pruner.wants_manifest(manifest)).collect();
        let (mut skipped, mut wanted): (Vec<_>, Vec<_>) =
            in_partitions.iter().partition(|manifest| pruner.has_no_wanted_bucket(manifest));

        // Without the entries, it takes all older schemas to tell that no key was hashed in another type.
        let has_few_schemas = table.schema.id <= CONCURRENT_READS.max(skipped.len()) as i64;
        let may_skip = !skipped.is_empty() && has_few_schemas && is_bucket_hash_stable(table, files).await?;
        if !may_skip {
            skipped.clear();
            wanted = in_partitions;
        }
        Ok(Self {
            entries: folder.manifests(wanted).await?,
            listed: (base.len() + delta.len()) as u64,
            skipped_buckets: bucket_ranges(&skipped),
        })
    }

    /// Whether they have every entry that a wanted partition has for this bucket.
    pub(super) fn has_all_of(&self, bucket: i32) -> bool {
        let next = self.skipped_buckets.partition_point(|range| *range.end() < bucket);
        !self.skipped_buckets.get(next).is_some_and(|range| range.contains(&bucket))
    }
}

fn bucket_ranges(manifests: &[&ManifestMeta]) -> Vec<RangeInclusive<i32>> {
    let mut ranges: Vec<_> = manifests.iter().filter_map(|manifest| manifest.buckets.clone()).collect();
    ranges.sort_by_key(|range| *range.start());
    let mut disjoint: Vec<RangeInclusive<i32>> = Vec::new();
    for range in ranges {
        match disjoint.last_mut() {
            Some(last) if range.start() <= last.end() => *last = *last.start()..=*range.end().max(last.end()),
            _ => disjoint.push(range),
        }
    }
    disjoint
}
