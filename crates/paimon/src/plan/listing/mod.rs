//! Finding the live files that a query may need.
//!
//! 1. The snapshot's manifests are read, apart from those of other partitions and buckets.
//! 2. The [`ledger`] finds the entries that no other entry deletes, and [`vectors`] their deletion vectors. Both fail
//!    where the metadata contradicts itself.
//! 3. [`live`] prunes the files by partition and bucket.
//! 4. Under data evolution, [`groups`] finds the files that share their rows.
//! 5. [`describe`] turns each that is left into a [`StoredFile`], which is then judged by its statistics and index.

mod bucket_hash;
mod chosen;
mod commits;
mod describe;
mod groups;
mod java;
mod ledger;
mod live;
mod partitions;
mod vectors;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use ahash::HashSetExt;
use futures::try_join;
use pagehop_base::{Error, Result};
use pagehop_paimon_format::{ManifestEntry, Snapshot, TableSchema};
use pagehop_predicate::Verdict;
use pagehop_storage::{Files, Location};

pub(crate) use self::bucket_hash::is_bucket_hash_stable;
use self::bucket_hash::{MAX_SCHEMAS_COMPARED, has_same_bucket_keys};
use self::chosen::ChosenManifests;
pub(super) use self::commits::Commit;
pub(crate) use self::java::VectorFileSizes;
use self::ledger::Ledger;
use self::live::live_buckets;
use self::partitions::Partitions;
use self::vectors::{StaleVector, Vectors};
use super::manifests::{Manifests, Records};
use super::{Pruned, Pruner};
use crate::data_file::{Bucket, DeletionVector, FileRole, StoredFile, Tuple};
use crate::error::ErrorLocation;
use crate::query::{FileSchemas, schema_of};
use crate::read::check_format;
use crate::state::State;

/// The live files that pruning by partition, bucket and key leaves over.
#[derive(Default)]
pub(crate) struct Listing {
    /// The files of each bucket, in the order of partitions and bucket numbers.
    pub(crate) buckets: Vec<Vec<Candidate>>,
    pub(crate) schemas: FileSchemas,
    pub(crate) pruned: Pruned,
    /// The deletion vectors of files that are gone.
    pub(crate) stale_vectors: Vec<StaleVector>,
    /// The wanted partitions that have a visible file, if the pruner [lists them](Pruner::lists_partitions).
    pub(crate) partitions: HashSet<Tuple>,
    keeps_entries: bool,
    is_of_commits: bool,
}

/// A file, and what is known of its own records.
///
/// A file without a matching record may still hold the newer version of a row that matches in another file. So it can
/// be dropped only once it is known to need no merge.
pub(crate) struct Candidate {
    pub(crate) file: Arc<StoredFile>,
    /// Only in a listing [`with_entries`](Listing::with_entries).
    pub(crate) entry: Option<Box<ManifestEntry>>,
    /// What the file's statistics say of the filter.
    pub(super) verdict: Verdict,
    is_ruled_out_by_index: bool,
}

/// A file's entry, with the deletion vector that is filed under its name.
struct ListedFile<'a> {
    entry: &'a ManifestEntry,
    vector: Option<Box<DeletionVector>>,
}

impl Candidate {
    /// Whether none of the file's own records matches.
    pub(super) fn is_ruled_out(&self) -> bool {
        self.verdict == Verdict::Never || self.is_ruled_out_by_index
    }
}

impl Listing {
    pub(crate) async fn new(table: &State, files: &Files, pruner: &Pruner<'_>) -> Result<Self> {
        Self::default().filled(table, files, pruner).await
    }

    /// A listing whose candidates have their manifest entries.
    pub(crate) async fn with_entries(table: &State, files: &Files, pruner: &Pruner<'_>) -> Result<Self> {
        Self { keeps_entries: true, ..Self::default() }.filled(table, files, pruner).await
    }

    async fn filled(mut self, table: &State, files: &Files, pruner: &Pruner<'_>) -> Result<Self> {
        let Some(snapshot) = &table.snapshot else { return Ok(self) };

        let folder = Manifests::of(table, files);
        // With the option off, Java ignores the vectors that a snapshot still lists.
        let index_manifest =
            if table.schema.options().deletion_vectors { snapshot.index_manifest.as_deref() } else { None };
        let (chosen, vectors) =
            try_join!(ChosenManifests::read(table, snapshot, files, pruner), folder.vectors(index_manifest))?;
        let manifests = &chosen.entries;
        self.pruned.manifests = chosen.listed;
        self.pruned.manifests_skipped = chosen.listed - manifests.len() as u64;
        self.schemas = table.file_schemas(files, schema_ids(&table.schema, manifests, pruner)).await?;

        let mut partitions = Partitions::new(&table.schema);
        let ledger = Ledger::new(manifests, &mut partitions)?;
        let vectors = Vectors::new(&vectors, &mut partitions)?;
        let row_total = ledger.row_total()?;

        // A manifest is skipped only if it has no entry of a wanted partition, or none of a wanted bucket.
        let has_all_manifests = self.pruned.manifests_skipped == 0;
        let is_whole = |partition, bucket| {
            has_all_manifests
                || (pruner.wants_partition(partitions.values(partition)) && chosen.has_all_of(bucket))
        };
        let may_be_merged = may_have_merged_manifests(snapshot, &table.schema);
        self.stale_vectors = match vectors.stale(&ledger, may_be_merged, is_whole) {
            // Partitions may have files of the same name, so a skipped manifest may yet list the vector's own.
            Err(_) if !has_all_manifests => {
                let lists = folder.lists(snapshot).await?;
                let all = folder.manifests(lists.iter().flat_map(|list| list.iter()).collect()).await?;
                vectors.stale(&Ledger::new(&all, &mut partitions.clone())?, may_be_merged, |_, _| true)?
            }
            outcome => outcome?,
        };
        for stale in self.stale_vectors.iter().filter(|stale| stale.is_doubtful) {
            files.warn(&format!("{}: {}", table.root, stale.finding));
        }

        self.add_buckets(table, &ledger, &vectors, &partitions, pruner)?;
        if pruner.bound.query.use_indexes {
            // Java's `remove_unexisting_manifests` leaves both of these wrong for good.
            let advise =
                |error: Error| error.noting("if manifests were removed on purpose, read without indexes");
            ledger.check_deletions(is_whole).map_err(advise)?;
            if has_all_manifests
                && let Some(error) = wrong_row_total(table, snapshot, files, row_total).await?
            {
                return Err(advise(error));
            }
        }
        Ok(self)
    }

    fn add_buckets<'a>(
        &mut self,
        table: &State,
        ledger: &Ledger<'a>,
        vectors: &Vectors<'a>,
        partitions: &Partitions,
        pruner: &Pruner,
    ) -> Result<()> {
        let is_hash_stable = has_same_bucket_keys(&table.schema, &self.schemas);
        let prunes_buckets = is_hash_stable && pruner.hashes.is_some();
        let buckets = live_buckets(
            &ledger.live,
            partitions,
            pruner,
            prunes_buckets,
            &mut self.pruned,
            &mut self.partitions,
        );

        for live in buckets {
            let total_buckets = if is_hash_stable { live.total_buckets() } else { None };
            let bucket = Arc::new(describe::bucket(
                table,
                partitions.values(live.partition),
                live.number,
                total_buckets,
            )?);
            if let Some(name) = first_repeated_name(&live.entries) {
                return Err(Error::corrupt(format!("the manifests list the data file {name} twice")));
            }

            let mut files = Vec::with_capacity(live.entries.len());
            for entry in live.entries {
                let vector =
                    vectors.of(live.partition, entry).map(|vector| describe::vector(table, &bucket, vector));
                files.push(ListedFile { entry, vector });
            }
            let candidates = self.candidates(files, &bucket, pruner)?;
            self.buckets.push(candidates);
        }
        Ok(())
    }

    /// The candidates among some files of one bucket.
    fn candidates(
        &mut self,
        files: Vec<ListedFile>,
        bucket: &Arc<Bucket>,
        pruner: &Pruner,
    ) -> Result<Vec<Candidate>> {
        let mut candidates = Vec::with_capacity(files.len());
        let mut single = files;
        // Those who want the entries want each file by itself.
        if pruner.bound.schema.options().data_evolution && !self.keeps_entries {
            let (ungrouped, groups) =
                groups::find(single, self.is_of_commits).at(&Location::from(&bucket.folder))?;
            single = ungrouped;
            for group in groups {
                candidates.push(group.candidate(bucket, &self.schemas, pruner)?);
            }
        }
        for ListedFile { entry, vector } in single {
            let in_file =
                |error: Error| error.in_file(&Location::from(&bucket.folder).join(&entry.name).to_string());
            if let Some(candidate) = self.candidate(entry, bucket, vector, pruner).map_err(in_file)? {
                candidates.push(candidate);
            }
        }
        Ok(candidates)
    }

    /// `None` if none of the file's keys is wanted.
    fn candidate(
        &mut self,
        entry: &ManifestEntry,
        bucket: &Arc<Bucket>,
        vector: Option<Box<DeletionVector>>,
        pruner: &Pruner,
    ) -> Result<Option<Candidate>> {
        let schema = schema_of(&self.schemas, entry.schema_id)?;
        if !pruner.keeps_invisible {
            // Row tracking lists a file's columns too, in order to add its own to them.
            let options = pruner.bound.schema.options();
            if entry.write_columns.is_some() && !options.row_tracking && !options.data_evolution {
                return Err(Error::unsupported(
                    "a file of only some columns, in a table without data evolution,",
                ));
            }
            if FileRole::of(&entry.name) != FileRole::Ordinary {
                return Err(Error::unsupported("a blob or vector file whose rows no ordinary file has"));
            }
            check_format(&entry.name)?;
        }
        let file = describe::file(entry, bucket, vector, schema, pruner.bound.schema.options())?;
        let by_key = pruner.judge(entry, &file, schema, &pruner.bound.filter.on_key);
        if by_key == Verdict::Never {
            self.pruned.files_by_statistics += 1;
            return Ok(None);
        }
        let by_values = pruner.judge(entry, &file, schema, &pruner.bound.filter.on_values);
        let verdict = by_key.min(by_values);
        let is_ruled_out_by_index =
            verdict == Verdict::Maybe && pruner.index_rules_out(entry, &file, schema)?;
        let entry = self.keeps_entries.then(|| Box::new(entry.clone()));
        Ok(Some(Candidate { file, entry, verdict, is_ruled_out_by_index }))
    }
}

/// Paimon merges a snapshot's manifests once it has 30, unless options or a call ask for it sooner.
fn may_have_merged_manifests(snapshot: &Snapshot, schema: &TableSchema) -> bool {
    const DEFAULT_MERGE_COUNT: i64 = 30;
    snapshot.id >= DEFAULT_MERGE_COUNT || schema.options().tunes_manifest_merging
}

/// An error unless the live files have as many records as the snapshot says.
async fn wrong_row_total(
    table: &State,
    snapshot: &Snapshot,
    files: &Files,
    found: i64,
) -> Result<Option<Error>> {
    let Some(stated) = snapshot.total_record_count.filter(|&stated| stated != found) else { return Ok(None) };
    let first_schema = table.file_schemas(files, [0].into()).await?;
    if !Snapshot::has_dependable_total(schema_of(&first_schema, 0)?) {
        return Ok(None);
    }
    let cause =
        format!("snapshot {} gives a total of {stated} rows, but its manifests list {found}", snapshot.id);
    Ok(Some(Error::corrupt(cause)))
}

/// The schemas that planning has to read.
fn schema_ids(current: &TableSchema, manifests: &[Records<ManifestEntry>], pruner: &Pruner) -> BTreeSet<i64> {
    let mut ids = BTreeSet::new();
    for entry in manifests.iter().flat_map(|manifest| manifest.iter()) {
        if entry.is_add {
            ids.insert(entry.schema_id);
        }
    }
    // An append table's bucket key may change its type. A compaction then rewrites files in the new schema but leaves
    // their rows in the old buckets, so only the schemas themselves show the change.
    if current.primary_keys.is_empty() && pruner.hashes.is_some() {
        ids.extend(0..current.id.min(MAX_SCHEMAS_COMPARED));
    }
    ids
}

fn first_repeated_name<'a>(entries: &[&'a ManifestEntry]) -> Option<&'a str> {
    let mut names = ahash::HashSet::with_capacity(entries.len());
    for entry in entries {
        if !names.insert(&entry.name) {
            return Some(&entry.name);
        }
    }
    None
}
