//! Planning the records that commits have stored, in the order of the commits.

use std::collections::{BTreeMap, HashMap, HashSet};

use pagehop_base::Result;
use pagehop_dataset::{Packable, Share, pack};
use pagehop_merge::RowKind;
use pagehop_paimon_format::{Snapshot, TableSchema};
use pagehop_storage::Files;

use super::{ChangePart, ChangePlan, key_partition, lets_rows_move};
use crate::data_file::{POSTPONED, StoredFile, Tuple};
use crate::plan::listing::Commit;
use crate::plan::manifests::ManifestList;
use crate::plan::{Candidate, Part, Pruner};
use crate::state::State;

/// Which files of a commit are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StoredList {
    /// The data files that an `APPEND` has added.
    Delta,
    /// The changelog files of anything but an `OVERWRITE`.
    Changelog,
}

impl ChangePlan {
    /// With `reads_overwrites`, those give the rows that they have replaced and added. Otherwise they give nothing.
    pub(crate) async fn stored(
        table: &State,
        snapshots: &[Snapshot],
        list: StoredList,
        reads_overwrites: bool,
        files: &Files,
        pruner: &Pruner<'_>,
    ) -> Result<Self> {
        let mut lists = Vec::new();
        let mut are_overwrites = Vec::new();
        for snapshot in snapshots {
            let is_overwrite = snapshot.is_overwrite();
            let delta =
                ManifestList { name: &snapshot.delta_manifest_list, size: snapshot.delta_manifest_list_size };
            let size = snapshot.changelog_manifest_list_size;
            let chosen = match list {
                _ if is_overwrite => reads_overwrites.then_some(delta),
                StoredList::Delta => (snapshot.commit_kind == "APPEND").then_some(delta),
                StoredList::Changelog => {
                    snapshot.changelog_manifest_list.as_ref().map(|name| ManifestList { name, size })
                }
            };
            if let Some(chosen) = chosen {
                lists.push(chosen);
                are_overwrites.push(is_overwrite);
            } else if is_overwrite {
                let id = snapshot.id;
                files.warn(&format!(
                    "{}: snapshot {id} is an overwrite, whose changes only the exact mode gives",
                    table.root
                ));
            }
        }

        let (commits, schemas) = Commit::list_all(table, files, pruner, &lists).await?;
        let mut plan = Self { parts: Vec::new(), schemas };
        for (commit, is_overwrite) in commits.into_iter().zip(are_overwrites) {
            if is_overwrite && !table.schema.primary_keys.is_empty() {
                plan.add_buckets(commit.deleted, RowKind::Delete, pruner);
                plan.add_buckets(commit.added, RowKind::Insert, pruner);
                continue;
            }
            for Candidate { file, .. } in
                commit.added.into_iter().filter(|candidate| !candidate.is_ruled_out())
            {
                // Postponed records count in their order.
                let share = (file.bucket.number == POSTPONED).then(|| Share::new(0, 1));
                plan.parts.push(ChangePart::as_stored(
                    Part::Plain { file, share, exact_rows: None },
                    &table.schema,
                ));
            }
        }
        Ok(plan)
    }

    fn add_buckets(&mut self, files: Vec<Candidate>, kind: RowKind, pruner: &Pruner) {
        let mut buckets: BTreeMap<(Tuple, i32), Vec<Candidate>> = BTreeMap::new();
        for candidate in files {
            let bucket = &candidate.file.bucket;
            buckets.entry((bucket.partition.clone(), bucket.number)).or_default().push(candidate);
        }
        // No deletion vector hides the outdated records here, so they are merged in any table.
        for ((_, number), bucket) in buckets {
            self.add_rows(bucket, number != POSTPONED, kind, pruner);
        }
    }
}

impl ChangePart {
    /// Splits of about `size`, such that all changes of a key are in one, and in their order.
    pub(crate) fn pack_by_key(
        parts: Vec<Self>,
        has_overwrite: bool,
        schema: &TableSchema,
        size: u64,
    ) -> Vec<Vec<Self>> {
        let mut partitions: BTreeMap<Tuple, Vec<Self>> = BTreeMap::new();
        for part in parts {
            partitions.entry(key_partition(&part.first_file().bucket, schema)).or_default().push(part);
        }

        let mut sequences = Vec::new();
        for parts in partitions.into_values() {
            let totals: HashSet<_> =
                parts.iter().map(|part| part.first_file().bucket.total_buckets).collect();
            // An overwrite assigns dynamic buckets anew.
            let may_be_reassigned = has_overwrite && totals.contains(&None);
            if totals.len() > 1 || may_be_reassigned || lets_rows_move(schema) {
                sequences.push(Sequence(parts));
                continue;
            }
            let mut positions = HashMap::new();
            for part in parts {
                let position = *positions.entry(part.first_file().bucket.number).or_insert(sequences.len());
                if position == sequences.len() {
                    sequences.push(Sequence(Vec::new()));
                }
                sequences[position].0.push(part);
            }
        }
        let joined = |split: Vec<Sequence>| split.into_iter().flat_map(|sequence| sequence.0).collect();
        pack(sequences, size).into_iter().map(joined).collect()
    }

    fn first_file(&self) -> &StoredFile {
        self.files().next().expect("a planned part has a file")
    }
}

/// Parts that have to be read in their order.
struct Sequence(Vec<ChangePart>);

impl Packable for Sequence {
    fn stored_bytes(&self) -> u64 {
        self.0.iter().map(ChangePart::stored_bytes).fold(0, u64::saturating_add)
    }

    fn divisible_rows(&self) -> Option<u64> {
        None
    }

    fn share(&self, _: Share) -> Self {
        unreachable!("a sequence is not divisible")
    }
}
