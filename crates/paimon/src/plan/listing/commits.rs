//! The files that single commits have added and deleted, in place of those that are live.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::Result;
use pagehop_paimon_format::ManifestEntry;
use pagehop_storage::{Files, Location};

use super::partitions::Partitions;
use super::{Candidate, ListedFile, Listing, describe, has_same_bucket_keys, schema_ids};
use crate::data_file::{Bucket, Tuple};
use crate::error::ErrorLocation;
use crate::history::CONCURRENT_READS;
use crate::plan::Pruner;
use crate::plan::manifests::{ManifestList, Manifests};
use crate::query::FileSchemas;
use crate::state::State;

/// The wanted files of one manifest list, in its order, at any level and without deletion vectors.
#[derive(Default)]
pub(in crate::plan) struct Commit {
    pub(in crate::plan) added: Vec<Candidate>,
    pub(in crate::plan) deleted: Vec<Candidate>,
}

impl Commit {
    /// One for each of `lists`, and the schemas of their files.
    pub(in crate::plan) async fn list_all(
        table: &State,
        files: &Files,
        pruner: &Pruner<'_>,
        lists: &[ManifestList<'_>],
    ) -> Result<(Vec<Self>, FileSchemas)> {
        let folder = Manifests::of(table, files);
        let mut reads = Vec::with_capacity(lists.len());
        for &list in lists {
            reads.push(folder.listed(list, |manifest| pruner.wants_manifest(manifest)));
        }
        let lists: Vec<_> = stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await?;
        let mut ids = schema_ids(&table.schema, &[], pruner);
        ids.extend(lists.iter().flatten().flat_map(|manifest| manifest.iter().map(|entry| entry.schema_id)));
        let schemas = table.file_schemas(files, ids).await?;
        let mut listing = Listing { schemas, is_of_commits: true, ..Listing::default() };

        let is_hash_stable = has_same_bucket_keys(&table.schema, &listing.schemas);
        let mut partitions = Partitions::new(&table.schema);
        // `None` for a bucket that is not wanted.
        let mut buckets = HashMap::new();
        let mut commits = Vec::with_capacity(lists.len());
        for manifests in &lists {
            let mut commit = Self::default();
            // Under data evolution, the files that a commit has added to a bucket may share their rows.
            let mut evolving = BTreeMap::new();
            for entry in manifests.iter().flat_map(|manifest| manifest.iter()) {
                let partition = partitions.id_of(&entry.partition)?;
                let bucket = match buckets.entry((partition, entry.bucket, entry.total_buckets)) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(unknown) => {
                        let values = partitions.values(partition);
                        unknown.insert(bucket_if_wanted(table, values, entry, is_hash_stable, pruner)?)
                    }
                };
                let Some(bucket) = bucket else { continue };
                // An append table's changes never show what a commit has removed.
                if table.schema.options().data_evolution {
                    if entry.is_add {
                        let (_, files) =
                            evolving.entry((partition, entry.bucket)).or_insert((bucket.clone(), Vec::new()));
                        files.push(ListedFile { entry, vector: None });
                    }
                    continue;
                }
                let candidate = listing
                    .candidate(entry, bucket, None, pruner)
                    .at(&Location::from(&bucket.folder).join(&entry.name))?;
                let Some(candidate) = candidate else { continue };
                if entry.is_add {
                    commit.added.push(candidate);
                } else {
                    commit.deleted.push(candidate);
                }
            }
            for (bucket, files) in evolving.into_values() {
                commit.added.extend(listing.candidates(files, &bucket, pruner)?);
            }
            commits.push(commit);
        }
        Ok((commits, listing.schemas))
    }
}

/// The bucket of `entry`, which is in `partition`, unless the pruner rules it out.
fn bucket_if_wanted(
    table: &State,
    partition: &Tuple,
    entry: &ManifestEntry,
    is_hash_stable: bool,
    pruner: &Pruner,
) -> Result<Option<Arc<Bucket>>> {
    let total_buckets = (entry.total_buckets > 0 && is_hash_stable).then_some(entry.total_buckets);
    let is_wanted = pruner.wants_partition(partition)
        && pruner.sees_bucket(entry.bucket)
        && total_buckets.is_none_or(|total| pruner.wants_bucket(entry.bucket, total));
    if !is_wanted {
        return Ok(None);
    }
    Ok(Some(Arc::new(describe::bucket(table, partition, entry.bucket, total_buckets)?)))
}
