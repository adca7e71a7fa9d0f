//! Finding the live files that a query may need.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ahash::{HashMap, HashMapExt, HashSet, HashSetExt};
use futures::try_join;
use pagehop_base::Result;
use pagehop_paimon_format as format;
use pagehop_paimon_format::{BinaryRow, DeletionEntry, Field, ManifestEntry, TableSchema};
use pagehop_predicate::Verdict;
use pagehop_storage::{Files, Location};

use super::manifests::{Manifests, Records};
use super::{Pruned, Pruner};
use crate::data_file::{Bucket, DataFile, DeletionVector, IndexPlace, POSTPONED, StoredFile, Tuple};
use crate::error::{Place, corrupt, unsupported};
use crate::query::{FileSchemas, schema_of};
use crate::table::State;

/// The live files that partitions, buckets and keys leave over, by bucket.
#[derive(Default)]
pub(crate) struct Listing {
    pub(crate) buckets: Vec<Vec<Candidate>>,
    pub(crate) schemas: FileSchemas,
    pub(crate) pruned: Pruned,
}

/// A file, and what is known of its own records. Only a file that needs no merge may be dropped for that.
pub(crate) struct Candidate {
    pub(crate) file: DataFile,
    pub(super) verdict: Verdict,
    is_ruled_out_by_index: bool,
}

impl Candidate {
    pub(super) fn is_ruled_out(&self) -> bool {
        self.verdict == Verdict::Never || self.is_ruled_out_by_index
    }
}

/// Reading more schemas than this costs more than pruning buckets saves.
const MAX_SCHEMAS_COMPARED: i64 = 1000;

/// Entries by partition and bucket.
type Buckets<'a> = BTreeMap<Tuple, BTreeMap<i32, Vec<&'a ManifestEntry>>>;

impl Listing {
    pub(crate) async fn new(table: &State, files: &Files, pruner: &Pruner<'_>) -> Result<Self> {
        let (mut listing, Some(snapshot)) = (Self::default(), &table.snapshot) else {
            return Ok(Self::default());
        };
        let folder = Manifests { files, location: table.root.join("manifest") };
        let (manifests, vectors) =
            try_join!(folder.manifests(snapshot, pruner, &mut listing.pruned), folder.vectors(snapshot))?;
        if !vectors.is_empty() && !pruner.has_vectors() {
            return Err(corrupt(
                "the snapshot has deletion vectors, but \"deletion-vectors.enabled\" is not set",
            ));
        }
        let mut partitions = Partitions {
            schema: &table.schema,
            numbers: HashMap::new(),
            by_value: HashMap::new(),
            values: Vec::new(),
        };
        let added = manifests.iter().flat_map(|manifest| manifest.iter()).filter(|entry| entry.is_add);
        let mut ids = BTreeSet::new();
        ids.extend(added.map(|entry| entry.schema_id));
        // An append table's bucket key may be retyped, and a compaction then hides that rows were placed by the old type.
        if table.schema.primary_keys.is_empty() && pruner.hashes.is_some() {
            ids.extend(0..table.schema.id.min(MAX_SCHEMAS_COMPARED));
        }
        listing.schemas = table.file_schemas(files, ids).await?;
        let has_one_hash = table.schema.id <= MAX_SCHEMAS_COMPARED
            && listing.schemas.values().all(|stored| hashes_alike(stored, &table.schema));
        let live = listing.live_entries(&manifests, &mut partitions, pruner, has_one_hash)?;

        let mut by_file = HashMap::new();
        for vector in vectors.iter() {
            let file = (partitions.number_of(&vector.partition)?, vector.bucket, &*vector.data_file);
            if by_file.insert(file, vector).is_some() {
                return Err(corrupt(format!("the data file {} has two deletion vectors", vector.data_file)));
            }
        }
        for (partition, buckets) in live {
            for (number, entries) in buckets {
                let bucket = describe_bucket(table, &partition, number, &entries)?;
                let bucket = Arc::new(Bucket { of: bucket.of.filter(|_| has_one_hash), ..bucket });
                let partition = partitions.number_of(&entries[0].partition)?;
                let vector_of = |entry: &ManifestEntry| {
                    by_file
                        .get(&(partition, number, &*entry.name))
                        .map(|vector| describe_vector(table, &bucket, vector))
                };
                let mut names = HashSet::with_capacity(entries.len());
                if let Some(twice) = entries.iter().find(|entry| !names.insert(&entry.name)) {
                    return Err(corrupt(format!("the manifests list the data file {} twice", twice.name)));
                }
                let mut candidates = Vec::with_capacity(entries.len());
                for entry in entries {
                    let candidate = listing.candidate(entry, &bucket, vector_of(entry), pruner);
                    candidates.extend(candidate.map_err(|error| {
                        error.in_file(&Location::from(&bucket.folder).join(&entry.name).to_string())
                    })?);
                }
                listing.buckets.push(candidates);
            }
        }
        Ok(listing)
    }

    fn live_entries<'a>(
        &mut self,
        manifests: &'a [Records<ManifestEntry>],
        partitions: &mut Partitions,
        pruner: &Pruner,
        has_one_hash: bool,
    ) -> Result<Buckets<'a>> {
        // A compaction may move a file to another level under the same name.
        let identity = |partition: usize, entry: &'a ManifestEntry| {
            let ManifestEntry { bucket, level, name, extra_files, embedded_index, external_path, .. } = entry;
            (partition, bucket, level, name, extra_files, embedded_index, external_path)
        };
        let entries = || manifests.iter().flat_map(|manifest| manifest.iter());
        let removals = entries().filter(|entry| !entry.is_add);
        let removed: HashSet<_> = removals
            .map(|entry| Ok(identity(partitions.number_of(&entry.partition)?, entry)))
            .collect::<Result<_>>()?;

        let (mut wanted_partitions, mut wanted_buckets) = (HashMap::new(), HashMap::new());
        let (mut live, first_level) =
            (BTreeMap::<_, BTreeMap<_, Vec<_>>>::new(), pruner.first_visible_level());
        for entry in entries().filter(|entry| entry.is_add) {
            let (partition, bucket) =
                (partitions.number_of(&entry.partition)?, (entry.bucket, entry.total_buckets));
            if removed.contains(&identity(partition, entry)) {
                continue;
            }
            if !*wanted_partitions
                .entry(partition)
                .or_insert_with(|| pruner.wants_partition(&partitions.values[partition]))
            {
                self.pruned.files_by_partition += 1;
            } else if entry.level < first_level || !pruner.sees_bucket(entry.bucket) {
                self.pruned.files_not_yet_visible += 1;
            } else if has_one_hash
                && pruner.hashes.is_some()
                && !*wanted_buckets.entry(bucket).or_insert_with(|| pruner.wants_bucket(bucket.0, bucket.1))
            {
                self.pruned.files_by_bucket += 1;
            } else {
                live.entry(partition).or_default().entry(entry.bucket).or_default().push(entry);
            }
        }
        Ok(live
            .into_iter()
            .map(|(partition, buckets)| (partitions.values[partition].clone(), buckets))
            .collect())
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
            check_format(entry, &pruner.bound.schema)?;
        }
        let file = describe_file(entry, bucket, vector, schema)?;
        let by_key = pruner.judge(entry, &file, schema, |condition| condition.is_on_key);
        if by_key == Verdict::Never {
            self.pruned.files_by_statistics += 1;
            return Ok(None);
        }
        let verdict = by_key.min(pruner.judge(entry, &file, schema, |condition| !condition.is_on_key));
        let is_ruled_out_by_index =
            verdict == Verdict::Maybe && pruner.index_rules_out(entry, &file, schema)?;
        Ok(Some(Candidate { file, verdict, is_ruled_out_by_index }))
    }
}

/// A key's hash depends on its columns' types, so a change of those leaves older rows in other buckets.
fn hashes_alike(stored: &TableSchema, current: &TableSchema) -> bool {
    let is_unchanged =
        |key: &&Field| stored.field_by_id(key.id).is_some_and(|old| old.ty.kind == key.ty.kind);
    current.bucket_key_fields().iter().all(is_unchanged)
}

fn check_format(entry: &ManifestEntry, schema: &TableSchema) -> Result<()> {
    // Row tracking lists a file's columns too, in order to add its own to them.
    let is_partial = entry.has_write_columns && !schema.options().row_tracking;
    match entry.name.rsplit_once('.').map_or("", |(_, extension)| extension) {
        _ if is_partial => {
            Err(unsupported("data evolution, where a file holds only some of its rows' columns,"))
        }
        _ if entry.name.contains(".vector.") => Err(unsupported("a file of vector storage")),
        extension if extension.eq_ignore_ascii_case("parquet") => Ok(()),
        other => Err(unsupported(format!("a data file in the format {}", other.to_uppercase()))),
    }
}

fn describe_bucket(
    table: &State,
    partition: &Tuple,
    number: i32,
    entries: &[&ManifestEntry],
) -> Result<Bucket> {
    let partition_path = format::partition_path(&table.schema, partition).lift()?;
    let name = if number == POSTPONED { "postpone".to_owned() } else { number.to_string() };
    let data = table
        .schema
        .options()
        .data_directory
        .as_ref()
        .map_or(table.root.clone(), |folder| table.root.join(folder));
    let folder = data.join(&format!("{partition_path}bucket-{name}")).as_str().to_owned();
    let of = Some(entries[0].total_buckets)
        .filter(|&of| of > 0 && entries.iter().all(|entry| entry.total_buckets == of));
    Ok(Bucket { folder, partition: partition.clone(), partition_path, number, of })
}

fn describe_vector(table: &State, bucket: &Bucket, vector: &DeletionEntry) -> Box<DeletionVector> {
    let file = vector.external_path.clone().unwrap_or_else(|| {
        let is_beside_data = table.schema.options().index_files_beside_data;
        let folder = if is_beside_data { Location::from(&bucket.folder) } else { table.root.join("index") };
        folder.join(&vector.index_file).as_str().to_owned()
    });
    let DeletionEntry { index_file_size: file_size, length, cardinality, .. } = *vector;
    Box::new(DeletionVector { file, file_size, bytes: vector.byte_range(), length, cardinality })
}

fn describe_file(
    entry: &ManifestEntry,
    bucket: &Arc<Bucket>,
    vector: Option<Box<DeletionVector>>,
    schema: &TableSchema,
) -> Result<DataFile> {
    let has_keys = !schema.primary_keys.is_empty();
    let types: Vec<_> = schema.key_fields().into_iter().map(|field| &field.ty).collect();
    let key = |row: &BinaryRow| if has_keys { row.values(&types).lift() } else { Ok(Vec::new()) };
    let keys = key(&entry.min_key)?..=key(&entry.max_key)?;
    if keys.is_empty() && bucket.number != POSTPONED {
        return Err(corrupt("the keys are out of order: the manifest gives a first key above the last"));
    }
    let beside =
        || entry.extra_files.iter().find(|name| name.ends_with(".index")).cloned().map(IndexPlace::Beside);
    let stored = StoredFile {
        bucket: bucket.clone(),
        name: entry.name.clone(),
        external_path: entry.external_path.clone(),
        size: entry.size,
        rows: entry.row_count,
        schema_id: entry.schema_id,
        level: entry.level,
        sequence_numbers: entry.min_sequence..=entry.max_sequence,
        may_retract: has_keys && entry.retract_count != Some(0),
        vector,
        index: entry
            .embedded_index
            .as_ref()
            .map(|bytes| IndexPlace::Embedded(bytes.to_vec()))
            .or_else(beside),
    };
    Ok(DataFile { stored: Arc::new(stored), keys })
}

/// Numbers partitions by their values, since writers need not agree on their bytes.
struct Partitions<'a> {
    schema: &'a TableSchema,
    numbers: HashMap<BinaryRow, usize>,
    by_value: HashMap<Tuple, usize>,
    values: Vec<Tuple>,
}

impl Partitions<'_> {
    fn number_of(&mut self, row: &BinaryRow) -> Result<usize> {
        if let Some(&number) = self.numbers.get(row) {
            return Ok(number);
        }
        let types: Vec<_> = self.schema.partition_fields().into_iter().map(|field| &field.ty).collect();
        let values = row.values(&types).lift()?;
        let number = *self.by_value.entry(values.clone()).or_insert(self.values.len());
        self.values.extend((number == self.values.len()).then_some(values));
        self.numbers.insert(row.clone(), number);
        Ok(number)
    }
}
