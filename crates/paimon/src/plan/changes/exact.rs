//! Planning the exact difference of two snapshots.
//!
//! Only buckets whose files differ take part. Within those, only the key ranges of the files that differ do.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use futures::try_join;
use pagehop_base::Result;
use pagehop_merge::{RowKind, RunSides};
use pagehop_storage::Files;

use super::{ChangePart, ChangePlan, Compared, key_partition, lets_rows_move};
use crate::data_file::{POSTPONED, StoredFile, Tuple};
use crate::plan::{
    Candidate, KeyCover, Listing, Merge, Plan, Pruner, needs_no_merge, runs_by_level, sections,
};
use crate::state::State;

/// The files that one bucket has in each snapshot.
#[derive(Default)]
struct BucketPair {
    before: Vec<Candidate>,
    after: Vec<Candidate>,
}

/// A file of one of the snapshots.
struct SideFile {
    candidate: Candidate,
    /// Among all that are compared together, in the order of the manifests.
    position: usize,
    is_after: bool,
    /// Which of the buckets that are compared together it is in.
    bucket: usize,
    /// Whether a scan of its snapshot merges that bucket.
    is_merged: bool,
    /// Whether the other snapshot has it too, just as it is.
    is_shared: bool,
}

/// A run of one snapshot, all of whose files are in one level and are shared, or are not.
struct SideRun {
    files: Vec<Arc<StoredFile>>,
    group: u32,
    is_shared: bool,
}

impl ChangePlan {
    /// The changes that turn the rows of `before` into those of `after`. Both have the pruner's schema.
    pub(crate) async fn exact(
        before: &State,
        after: &State,
        files: &Files,
        pruner: &Pruner<'_>,
    ) -> Result<Self> {
        let (before, after) =
            try_join!(Listing::new(before, files, pruner), Listing::new(after, files, pruner))?;
        let mut plan = Self { parts: Vec::new(), schemas: before.schemas };
        plan.schemas.extend(after.schemas);

        let mut pairs: BTreeMap<(Tuple, i32), BucketPair> = BTreeMap::new();
        let id_of = |file: &StoredFile| (file.bucket.partition.clone(), file.bucket.number);
        for bucket in before.buckets.into_iter().filter(|bucket| !bucket.is_empty()) {
            let id = id_of(&bucket[0].file);
            pairs.entry(id).or_default().before = bucket;
        }
        for bucket in after.buckets.into_iter().filter(|bucket| !bucket.is_empty()) {
            let id = id_of(&bucket[0].file);
            pairs.entry(id).or_default().after = bucket;
        }

        let mut partitions: BTreeMap<Tuple, Vec<BucketPair>> = BTreeMap::new();
        for pair in pairs.into_values() {
            let shared = pair.shared_names(pruner);
            if shared.len() < pair.before.len().max(pair.after.len()) {
                partitions
                    .entry(key_partition(&pair.any_file().bucket, &pruner.bound.schema))
                    .or_default()
                    .push(pair);
            }
        }
        for buckets in partitions.into_values() {
            plan.add_partition(buckets, pruner);
        }
        Ok(plan)
    }

    fn add_partition(&mut self, buckets: Vec<BucketPair>, pruner: &Pruner) {
        if buckets.iter().any(|pair| pair.is_unmerged(pruner)) {
            self.add_unkeyed(buckets, pruner);
            return;
        }
        let totals: HashSet<_> =
            buckets.iter().flat_map(BucketPair::files).map(|file| file.bucket.total_buckets).collect();
        let keys_stay_in_buckets =
            totals.len() == 1 && !totals.contains(&None) && !lets_rows_move(&pruner.bound.schema);
        if !keys_stay_in_buckets {
            self.add_keyed(buckets, pruner);
            return;
        }
        for pair in buckets {
            self.add_keyed(vec![pair], pruner);
        }
    }

    fn add_unkeyed(&mut self, buckets: Vec<BucketPair>, pruner: &Pruner) {
        let mut before = Vec::new();
        let mut after = Vec::new();
        for mut pair in buckets {
            if pair.is_unmerged(pruner) {
                let shared = pair.shared_names(pruner);
                pair.before.retain(|candidate| !shared.contains(&candidate.file.name));
                pair.after.retain(|candidate| !shared.contains(&candidate.file.name));
            }
            before.extend(Plan::parts_of(pair.before, pruner));
            after.extend(Plan::parts_of(pair.after, pruner));
        }
        if before.is_empty() || after.is_empty() {
            self.parts.extend(before.into_iter().map(|part| ChangePart::Rows(part, RowKind::Delete)));
            self.parts.extend(after.into_iter().map(|part| ChangePart::Rows(part, RowKind::Insert)));
        } else {
            self.parts.push(ChangePart::Unkeyed { before, after });
        }
    }

    /// Adds buckets between which keys may have moved.
    fn add_keyed(&mut self, buckets: Vec<BucketPair>, pruner: &Pruner) {
        let mut files = Vec::new();
        for (bucket, pair) in buckets.into_iter().enumerate() {
            let shared = pair.shared_names(pruner);
            for (is_after, side) in [(false, pair.before), (true, pair.after)] {
                let is_merged = !needs_no_merge(&side, pruner);
                for candidate in side {
                    let is_shared = shared.contains(&candidate.file.name);
                    files.push(SideFile {
                        candidate,
                        position: files.len(),
                        is_after,
                        bucket,
                        is_merged,
                        is_shared,
                    });
                }
            }
        }
        for runs in sections(files, |file| file.candidate.file.keys()) {
            let mut files: Vec<_> = runs.into_iter().flatten().collect();
            // The order of the manifests decides between files with the same key range, as it does in a scan.
            files.sort_by_key(|file| file.position);
            self.add_section(files, pruner);
        }
    }

    fn add_section(&mut self, files: Vec<SideFile>, pruner: &Pruner) {
        let is_after = files[0].is_after;
        if files.iter().any(|file| file.is_after != is_after) {
            if let Some(compared) = compared(&files) {
                self.parts.push(ChangePart::Keyed(compared));
            }
            return;
        }
        let kind = if is_after { RowKind::Insert } else { RowKind::Delete };
        let mut buckets: BTreeMap<(usize, bool), Vec<Candidate>> = BTreeMap::new();
        for file in files {
            buckets.entry((file.bucket, file.is_merged)).or_default().push(file.candidate);
        }
        for ((_, is_merged), bucket) in buckets {
            self.add_rows(bucket, is_merged, kind, pruner);
        }
    }
}

impl BucketPair {
    fn files(&self) -> impl Iterator<Item = &Arc<StoredFile>> {
        self.before.iter().chain(&self.after).map(|candidate| &candidate.file)
    }

    fn any_file(&self) -> &StoredFile {
        self.files().next().expect("a pair has a file on one side")
    }

    /// Whether a scan returns each of its records. Clustered and postponed files are not in key order, so it does.
    fn is_unmerged(&self, pruner: &Pruner) -> bool {
        pruner.bound.rules.is_none()
            || pruner.bound.schema.options().overrides_key_order
            || self.any_file().bucket.number == POSTPONED
    }

    /// The files that add the same to both snapshots.
    fn shared_names(&self, pruner: &Pruner) -> HashSet<String> {
        // Only the merge of a lookup table goes by levels.
        let is_lookup = pruner.bound.rules.as_ref().is_some_and(|rules| rules.is_lookup());
        let is_merged = !needs_no_merge(&self.before, pruner) || !needs_no_merge(&self.after, pruner);
        let before: HashMap<_, _> =
            self.before.iter().map(|candidate| (&candidate.file.name, &candidate.file)).collect();
        let mut shared = HashSet::new();
        for Candidate { file, .. } in &self.after {
            if let Some(older) = before.get(&file.name)
                && older.has_records_of(file)
                && older.vector == file.vector
                && (older.level == file.level || !(is_lookup && is_merged))
            {
                shared.insert(file.name.clone());
            }
        }
        shared
    }
}

/// `None` if no file differs.
fn compared(files: &[SideFile]) -> Option<Compared> {
    let cover = KeyCover::new(files.iter().filter(|file| !file.is_shared).map(|file| &file.candidate.file));
    let before = side_runs(files, false, &cover);
    let after = side_runs(files, true, &cover);

    // A run that both have is read once, provided that this leaves the runs of each in their order.
    let before_by_first_file: HashMap<_, _> =
        before.iter().enumerate().map(|(at, run)| (run.files[0].id(), at)).collect();
    let mut runs = Vec::new();
    let mut sides = Vec::new();
    let mut add = |run: &SideRun, before: Option<u32>, after: Option<u32>| {
        runs.push(run.files.clone());
        sides.push(RunSides { level: run.files[0].level, before, after });
    };
    let mut next = 0;
    for run in &after {
        let twin = before_by_first_file.get(&run.files[0].id()).copied();
        let Some(twin) = twin.filter(|&at| at >= next && run.is_same_as(&before[at])) else {
            add(run, None, Some(run.group));
            continue;
        };
        for older in &before[next..twin] {
            add(older, Some(older.group), None);
        }
        add(run, Some(before[twin].group), Some(run.group));
        next = twin + 1;
    }
    for older in &before[next..] {
        add(older, Some(older.group), None);
    }
    (!runs.is_empty()).then(|| Compared { merge: Merge::new(runs), sides })
}

/// The runs of one snapshot, with only the files that meet `cover`.
fn side_runs(files: &[SideFile], is_after: bool, cover: &KeyCover) -> Vec<SideRun> {
    let mut buckets: BTreeMap<usize, Vec<&SideFile>> = BTreeMap::new();
    for file in files.iter().filter(|file| file.is_after == is_after) {
        buckets.entry(file.bucket).or_default().push(file);
    }

    let mut runs = Vec::new();
    let mut group = 0;
    for bucket in buckets.into_values() {
        let is_merged = bucket[0].is_merged;
        let shared: HashSet<_> =
            bucket.iter().filter(|file| file.is_shared).map(|file| &file.candidate.file.name).collect();
        for mut run in runs_by_level(bucket.iter().map(|file| file.candidate.file.clone()).collect()) {
            run.retain(|file| cover.overlaps(file));
            let (common, own): (Vec<_>, Vec<_>) =
                run.into_iter().partition(|file| shared.contains(&file.name));
            for (files, is_shared) in [(common, true), (own, false)] {
                if !files.is_empty() {
                    runs.push(SideRun { files, group, is_shared });
                    if !is_merged {
                        group += 1;
                    }
                }
            }
        }
        group += 1;
    }
    runs
}

impl SideRun {
    fn is_same_as(&self, other: &Self) -> bool {
        let are_equal = self.files.iter().map(|file| file.id()).eq(other.files.iter().map(|file| file.id()));
        self.is_shared && other.is_shared && are_equal
    }
}
