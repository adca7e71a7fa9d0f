//! `$partitions` and `$buckets`.
//!
//! As in Java, they are sums over all entries of the snapshot's manifests, in which a deletion counts negatively. So
//! only a few manifests are held at a time, and the time of a deleted file may be that of the last update.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream, try_join};
use pagehop_base::Result;
use pagehop_paimon_format::{ManifestEntry, partition_name};
use pagehop_storage::Files;

use super::definition::ColumnType::{BigInt, Boolean, Int, Text, Timestamp};
use super::definition::{Cell, Column, Definition, Source, once_read};
use super::spelling::{partition_text, values_of};
use crate::data_file::Tuple;
use crate::error::ErrorLocation;
use crate::history::CONCURRENT_READS;
use crate::plan::Manifests;
use crate::state::State;

pub(super) static PARTITIONS: Definition<Partition> = Definition {
    name: "partitions",
    columns: &[
        Column::nullable("partition", Text, |row| Ok(row.name.as_str().into())),
        Column::required("record_count", BigInt, |row| Ok(row.totals.records.into())),
        Column::required("file_size_in_bytes", BigInt, |row| Ok(row.totals.bytes.into())),
        Column::required("file_count", BigInt, |row| Ok(row.totals.files.into())),
        Column::nullable("last_update_time", Timestamp, |row| Ok(row.totals.last_created_millis.into())),
        // These four, and `done`, are a catalog's records. The table's own files do not have them.
        Column::nullable("created_at", Timestamp, |_| Ok(Cell::Null)),
        Column::nullable("created_by", Text, |_| Ok(Cell::Null)),
        Column::nullable("updated_by", Text, |_| Ok(Cell::Null)),
        Column::nullable("options", Text, |_| Ok(Cell::Null)),
        Column::required("total_buckets", Int, |row| Ok(row.totals.total_buckets.into())),
        Column::required("done", Boolean, |_| Ok(false.into())),
        Column::nullable("deleted_record_count", BigInt, |row| Ok(row.deleted_records.into())),
    ],
    records: |source| once_read(partitions(source)),
};

pub(super) static BUCKETS: Definition<Bucket> = Definition {
    name: "buckets",
    columns: &[
        Column::nullable("partition", Text, |row| Ok(row.partition.as_str().into())),
        Column::required("bucket", Int, |row| Ok(row.number.into())),
        Column::required("record_count", BigInt, |row| Ok(row.totals.records.into())),
        Column::required("file_size_in_bytes", BigInt, |row| Ok(row.totals.bytes.into())),
        Column::required("file_count", BigInt, |row| Ok(row.totals.files.into())),
        Column::nullable("last_update_time", Timestamp, |row| Ok(row.totals.last_created_millis.into())),
    ],
    records: |source| once_read(buckets(source)),
};

pub(super) struct Partition {
    name: String,
    totals: Totals,
    /// `None` if some writer did not say.
    deleted_records: Option<i128>,
}

pub(super) struct Bucket {
    partition: String,
    number: i32,
    totals: Totals,
}

/// The sums are wide enough for whatever manifests claim.
#[derive(Default)]
struct Totals {
    records: i128,
    bytes: i128,
    files: i128,
    last_created_millis: Option<i64>,
    /// That of the last file to be added.
    total_buckets: i32,
}

impl Totals {
    fn add(&mut self, entry: &ManifestEntry) {
        let sign = if entry.is_add { 1 } else { -1 };
        self.records += sign * i128::from(entry.row_count);
        self.bytes += sign * i128::from(entry.size);
        self.files += sign;
        self.last_created_millis = self.last_created_millis.max(entry.creation_millis);
        if entry.is_add {
            self.total_buckets = entry.total_buckets;
        }
    }
}

async fn buckets(source: Arc<Source>) -> Result<Vec<Bucket>> {
    let mut buckets = Vec::new();
    for ((values, number), totals) in totals_by(&source.table, &source.files, |entry| entry.bucket).await? {
        buckets.push(Bucket { partition: partition_text(&source.table.schema, &values), number, totals });
    }
    buckets.sort_by(|a, b| (&a.partition, a.number).cmp(&(&b.partition, b.number)));
    Ok(buckets)
}

/// With a fallback or primary branch, each partition is that of the branch from which a scan reads it.
async fn partitions(source: Arc<Source>) -> Result<Vec<Partition>> {
    let table = &source.table;
    let mut by_values = partitions_of(table, &source.files).await?;
    if let Some(other) = &table.other_branch {
        let is_primary = table.schema.options().other_branch.as_ref().is_some_and(|other| other.is_primary);
        for (values, partition) in partitions_of(other, &source.files).await? {
            if is_primary || !by_values.contains_key(&values) {
                by_values.insert(values, partition);
            }
        }
    }
    let mut partitions: Vec<_> = by_values.into_values().collect();
    partitions.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(partitions)
}

async fn partitions_of(table: &State, files: &Files) -> Result<BTreeMap<Tuple, Partition>> {
    let (totals, deleted) = try_join!(totals_by(table, files, |_| ()), deleted_records(table, files))?;
    let mut partitions = BTreeMap::new();
    for ((values, ()), totals) in totals {
        let name = partition_name(&table.schema, &values);
        let deleted_records = deleted.get(&values).copied().unwrap_or(Some(0));
        partitions.insert(values, Partition { name, totals, deleted_records });
    }
    Ok(partitions)
}

/// The totals of each partition and `group` within it that has a file.
async fn totals_by<G: Ord>(
    table: &State,
    files: &Files,
    group: fn(&ManifestEntry) -> G,
) -> Result<BTreeMap<(Tuple, G), Totals>> {
    let mut all: BTreeMap<(Tuple, G), Totals> = BTreeMap::new();
    let Some(snapshot) = &table.snapshot else { return Ok(all) };
    let fields = table.schema.partition_fields();
    let folder = Manifests::of(table, files);
    let lists = folder.lists(snapshot).await?;
    let reads: Vec<_> = lists.iter().flat_map(|list| list.iter()).map(|meta| folder.manifest(meta)).collect();
    let mut manifests = stream::iter(reads).buffered(CONCURRENT_READS);
    while let Some(entries) = manifests.try_next().await? {
        for run in entries.chunk_by(|a, b| a.partition == b.partition && group(a) == group(b)) {
            let values = values_of(&run[0].partition, &fields).at(&folder.location)?;
            let totals = all.entry((values, group(&run[0]))).or_default();
            for entry in run {
                totals.add(entry);
            }
        }
    }
    all.retain(|_, totals| totals.files > 0);
    Ok(all)
}

/// How many records the deletion vectors of each partition hide.
async fn deleted_records(table: &State, files: &Files) -> Result<HashMap<Tuple, Option<i128>>> {
    let index_manifest = table.snapshot.as_ref().and_then(|snapshot| snapshot.index_manifest.as_deref());
    let folder = Manifests::of(table, files);
    let vectors = folder.vectors(index_manifest.filter(|_| table.schema.options().deletion_vectors)).await?;

    let fields = table.schema.partition_fields();
    let decode = |partition| values_of(partition, &fields).at(&folder.location);
    let mut sums = HashMap::new();
    for vector in vectors.iter() {
        let sum = sums.entry(decode(&vector.partition)?).or_insert(Some(0));
        *sum = sum.zip(vector.cardinality).map(|(sum, deleted)| sum + i128::from(deleted));
    }
    Ok(sums)
}
