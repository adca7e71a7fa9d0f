//! `$partitions` and `$buckets`.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::Result;
use pagehop_paimon_format::{ManifestEntry, partition_name};
use pagehop_storage::Files;

use super::definition::ColumnType::{BigInt, Boolean, Int, Text, Timestamp};
use super::definition::{Cell, Column, Definition, Source, once_read};
use super::files::is_postponed;
use super::spelling::{partition_text, values_of};
use crate::data_file::Tuple;
use crate::error::ErrorLocation;
use crate::history::CONCURRENT_READS;
use crate::plan::{Manifests, Pruner};
use crate::query::BoundQuery;
use crate::report::list_all;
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
    /// The files of a partition agree on it, unless it is being rescaled.
    total_buckets: i32,
}

impl Totals {
    fn add(&mut self, entry: &ManifestEntry) {
        let sign = if entry.is_add { 1 } else { -1 };
        self.records += sign * i128::from(entry.row_count);
        self.bytes += sign * i128::from(entry.size);
        self.files += sign;
        self.last_created_millis = self.last_created_millis.max(entry.creation_millis);
        self.total_buckets = entry.total_buckets;
    }
}

/// As in Java, all entries of the manifests count, and a deletion negatively. So the last update may be that of a file
/// that is gone.
async fn buckets(source: Arc<Source>) -> Result<Vec<Bucket>> {
    let table = &source.table;
    let Some(snapshot) = &table.snapshot else { return Ok(Vec::new()) };
    let fields = table.schema.partition_fields();
    let folder = Manifests::of(table, &source.files);
    let lists = folder.lists(snapshot).await?;
    let reads: Vec<_> = lists.iter().flat_map(|list| list.iter()).map(|meta| folder.manifest(meta)).collect();
    let mut manifests = stream::iter(reads).buffered(CONCURRENT_READS);

    let mut all: BTreeMap<(Tuple, i32), Totals> = BTreeMap::new();
    while let Some(entries) = manifests.try_next().await? {
        for run in entries.chunk_by(|a, b| a.partition == b.partition && a.bucket == b.bucket) {
            let values = values_of(&run[0].partition, &fields).at(&folder.location)?;
            let totals = all.entry((values, run[0].bucket)).or_default();
            for entry in run {
                totals.add(entry);
            }
        }
    }

    let mut buckets = Vec::new();
    for ((values, number), totals) in all {
        if totals.files > 0 {
            buckets.push(Bucket { partition: partition_text(&table.schema, &values), number, totals });
        }
    }
    buckets.sort_by(|a, b| (&a.partition, a.number).cmp(&(&b.partition, b.number)));
    Ok(buckets)
}

/// With a fallback or primary branch, each partition is that of the branch from which a scan reads it.
async fn partitions(source: Arc<Source>) -> Result<Vec<Partition>> {
    let table = &source.table;
    let has_two_branches = table.other_branch.is_some();
    let mut by_values = partitions_of(table, &source.files, has_two_branches).await?;
    if let Some(other) = &table.other_branch {
        let is_primary = table.schema.options().other_branch.as_ref().is_some_and(|other| other.is_primary);
        for (values, partition) in partitions_of(other, &source.files, has_two_branches).await? {
            if is_primary || !by_values.contains_key(&values) {
                by_values.insert(values, partition);
            }
        }
    }
    let mut partitions: Vec<_> = by_values.into_values().collect();
    partitions.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(partitions)
}

/// Between two branches, only the files that a scan sees decide which has a partition, and Java counts no others.
async fn partitions_of(
    table: &State,
    files: &Files,
    is_one_of_two: bool,
) -> Result<BTreeMap<Tuple, Partition>> {
    let mut first_level = 0;
    if is_one_of_two {
        let bound = BoundQuery::without_columns(&table.schema)?;
        first_level = Pruner::new(&bound).first_visible_level();
    }
    let mut partitions = BTreeMap::new();
    for candidate in list_all(table, files).await?.buckets.iter().flatten() {
        let file = &candidate.file;
        if file.level < first_level || is_postponed(table, &file.bucket) {
            continue;
        }
        let values = &file.bucket.partition;
        let partition = partitions.entry(values.clone()).or_insert_with(|| Partition {
            name: partition_name(&table.schema, values),
            totals: Totals::default(),
            deleted_records: Some(0),
        });
        partition.totals.add(candidate.entry.as_ref().expect("the listing has kept its entries"));
        let deleted = partition.deleted_records.zip(file.deleted_rows());
        partition.deleted_records = deleted.map(|(sum, rows)| sum + i128::from(rows));
    }
    Ok(partitions)
}
