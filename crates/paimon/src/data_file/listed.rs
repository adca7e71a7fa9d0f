//! A data file as callers see it: all that its manifest entry says.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_schema::Schema;
use pagehop_base::{Result, Strings};
use pagehop_dataset::{Task, batch_of, task};
use pagehop_paimon_format::{Field, ManifestEntry, Snapshot, TableSchema, Value, array_of};
use pagehop_predicate::Key;
use pagehop_storage::Location;
use roaring::RoaringTreemap;

use super::{StoredFile, Tuple};
use crate::Table;
use crate::error::ErrorLocation;
use crate::plan::{Candidate, Listing, dependable, described_fields};
use crate::query::{FileSchemas, arrow_field};
use crate::read::deleted_rows;
use crate::state::State;

/// One of the data files of a table's snapshot.
#[derive(Clone)]
pub struct DataFile {
    pub(crate) listed: Arc<ListedBucket>,
    /// Its position among the bucket's files.
    pub(crate) position: usize,
}

/// The live files of one bucket. Each of them keeps it, so that a pick is checked without listing the table again.
pub(crate) struct ListedBucket {
    origin: Arc<Origin>,
    files: Vec<Candidate>,
}

/// What a listing was made from.
struct Origin {
    root: Location,
    snapshot: Option<Snapshot>,
    has_vectors: bool,
    schemas: FileSchemas,
}

/// What a commit names a file by, in the entry that deletes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct FileIdentity {
    /// Its partition, as the serialised `BinaryRow` that the manifest has.
    pub partition: Vec<u8>,
    /// Its bucket.
    pub bucket: i32,
    /// How many buckets the partition had when it was written, or a negative code if that was not fixed.
    pub total_buckets: i32,
    /// Its level.
    pub level: i32,
    /// Its name.
    pub name: String,
    /// The names of the files beside it, such as its index.
    pub extra_files: Vec<String>,
    /// Its index, if the manifest holds that.
    pub embedded_index: Option<Vec<u8>>,
    /// Where it is, if not in the table's folder.
    pub external_path: Option<String>,
}

/// What a manifest says of one column of a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ColumnStatistics {
    /// The column's name in the file's schema.
    pub name: String,
    /// Its field id, which is the same in every schema.
    pub field_id: i32,
    /// A lower and an upper bound, in the column's type in that schema. One that is unknown is null, as are those of floats.
    pub bounds: ArrayRef,
    /// How many of its values are null, if that is known.
    pub nulls: Option<u64>,
}

impl ListedBucket {
    /// The buckets of a listing that has its entries.
    pub(crate) fn all_of(table: &State, listing: Listing) -> Vec<Arc<Self>> {
        let origin = Arc::new(Origin {
            root: table.root.clone(),
            snapshot: table.snapshot.clone(),
            has_vectors: table.schema.options().deletion_vectors,
            schemas: listing.schemas,
        });
        listing.buckets.into_iter().map(|files| Arc::new(Self { origin: origin.clone(), files })).collect()
    }

    pub(crate) fn files(self: &Arc<Self>) -> impl Iterator<Item = DataFile> + use<> {
        let listed = self.clone();
        (0..self.files.len()).map(move |position| DataFile { listed: listed.clone(), position })
    }

    /// Whether `table` would list the same.
    pub(crate) fn is_of(&self, table: &State) -> bool {
        self.origin.root.as_str() == table.root.as_str()
            && self.origin.snapshot == table.snapshot
            && self.origin.has_vectors == table.schema.options().deletion_vectors
    }
}

impl DataFile {
    /// Its name, which is unique within its bucket.
    pub fn name(&self) -> &str {
        &self.stored().name
    }

    /// Where it is, going by the table's metadata.
    ///
    /// Some writers spell a partition's folder otherwise. Scans and compactions then find the file by listing.
    pub fn location(&self) -> Location {
        self.stored().location()
    }

    /// Its partition as a path, such as `year=2024/month=5/`. Empty if the table has no partitions.
    ///
    /// Null and blank values share one path; [`shares_bucket_with`](Self::shares_bucket_with) tells them apart.
    pub fn partition(&self) -> &str {
        &self.stored().bucket.partition_path
    }

    /// Its partition as one row, with a column for each of the partition keys.
    pub fn partition_values(&self) -> Result<RecordBatch> {
        rows_of(&self.schema().partition_fields(), &[&self.stored().bucket.partition])
    }

    /// Its bucket, or -2 while that is postponed.
    pub fn bucket(&self) -> i32 {
        self.stored().bucket.number
    }

    /// Whether both are in one bucket of one partition.
    pub fn shares_bucket_with(&self, other: &Self) -> bool {
        let ours = &self.stored().bucket;
        let theirs = &other.stored().bucket;
        ours.folder == theirs.folder && ours.partition == theirs.partition
    }

    /// Its level in the bucket's LSM tree.
    pub fn level(&self) -> i32 {
        self.stored().level
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.stored().size
    }

    /// The records that it stores, deleted and outdated ones too.
    pub fn rows(&self) -> u64 {
        self.stored().rows
    }

    /// How many of them its deletion vector hides. `None` if the writer did not say.
    ///
    /// [`Table::deletion_vector`] tells which they are.
    pub fn deleted_rows(&self) -> Option<u64> {
        self.stored().deleted_rows()
    }

    /// How many of them are `-U` or `-D`. `None` if the writer did not say.
    pub fn retractions(&self) -> Option<u64> {
        self.entry().retract_count
    }

    /// Its first and its last key, as two rows. The key is the primary key without the partition's columns.
    pub fn key_range(&self) -> Result<RecordBatch> {
        let keys = self.stored().keys();
        rows_of(&self.schema().key_fields(), &[keys.start(), keys.end()])
    }

    /// Whether the key ranges of both have a key in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        let ours = self.stored().keys();
        let theirs = other.stored().keys();
        ours.start() <= theirs.end() && theirs.start() <= ours.end()
    }

    /// The least and the greatest sequence number of its records.
    pub fn sequence_numbers(&self) -> RangeInclusive<i64> {
        self.stored().sequence_numbers.clone()
    }

    /// The id of the schema that it was written in.
    pub fn schema_id(&self) -> i64 {
        self.stored().schema_id
    }

    /// The statistics that its manifest has, in the order of the columns. They cover deleted records too.
    pub fn statistics(&self) -> Result<Vec<ColumnStatistics>> {
        let entry = self.entry();
        let described = described_fields(entry, self.schema());
        // Statistics of another width describe other columns.
        if entry.value_stats.arity() != described.len() {
            return Ok(Vec::new());
        }

        let mut all = Vec::with_capacity(described.len());
        for (position, field) in described.into_iter().enumerate() {
            let Some(field) = field else { continue };
            let bounds = entry.value_stats.bounds(position, &field.ty, Some(entry.row_count));
            let bounds = dependable(bounds, &field.ty, entry);
            let value = |key: Option<Key>| Value::from_key(&key?, &field.ty);
            all.push(ColumnStatistics {
                name: field.name.clone(),
                field_id: field.id,
                bounds: column_of(field, &[value(bounds.min), value(bounds.max)])?,
                nulls: entry.value_stats.null_counts.get(position),
            });
        }
        Ok(all)
    }

    /// What a commit must say to delete it.
    pub fn identity(&self) -> FileIdentity {
        let entry = self.entry();
        FileIdentity {
            partition: entry.partition.bytes().to_vec(),
            bucket: entry.bucket,
            total_buckets: entry.total_buckets,
            level: entry.level,
            name: entry.name.clone(),
            extra_files: entry.extra_files.clone(),
            embedded_index: entry.embedded_index.as_ref().map(|bytes| bytes.to_vec()),
            external_path: entry.external_path.clone(),
        }
    }

    pub(crate) fn stored(&self) -> &Arc<StoredFile> {
        &self.listed.files[self.position].file
    }

    fn entry(&self) -> &ManifestEntry {
        self.listed.files[self.position].entry.as_deref().expect("the listing has kept its entries")
    }

    /// The schema that it was written in.
    fn schema(&self) -> &TableSchema {
        &self.listed.origin.schemas[&self.schema_id()]
    }
}

impl Table {
    /// The positions of the rows that are deleted from `file`, which is one of [`files`](Self::files).
    pub fn deletion_vector(&self, file: &DataFile) -> Task<RoaringTreemap> {
        let files = self.0.files(Arc::default());
        let file = file.stored().clone();
        task(async move { deleted_rows(&file, &files).await.map(Arc::unwrap_or_clone).at(&file.location()) })
    }
}

impl fmt::Debug for DataFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DataFile")
            .field("location", &self.location())
            .field("level", &self.level())
            .field("rows", &self.rows())
            .field("sequence_numbers", &self.sequence_numbers())
            .finish_non_exhaustive()
    }
}

fn rows_of(fields: &[&Field], rows: &[&Tuple]) -> Result<RecordBatch> {
    let mut arrow_fields = Vec::with_capacity(fields.len());
    let mut columns = Vec::with_capacity(fields.len());
    for (position, field) in fields.iter().enumerate() {
        arrow_fields.push(arrow_field(field, Strings::Utf8)?.with_nullable(true));
        let values: Tuple = rows.iter().map(|row| row.get(position).cloned().flatten()).collect();
        columns.push(column_of(field, &values)?);
    }
    batch_of(&Arc::new(Schema::new(arrow_fields)), columns, rows.len())
}

fn column_of(field: &Field, values: &[Option<Value>]) -> Result<ArrayRef> {
    let arrow = arrow_field(field, Strings::Utf8)?;
    if values.iter().all(Option::is_none) {
        return Ok(new_null_array(arrow.data_type(), values.len()));
    }
    array_of(values, arrow.data_type()).map_err(|error| error.in_column(&field.name))
}
