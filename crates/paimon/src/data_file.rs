//! A table's data files, and what belongs to each.

use std::hash::{Hash, Hasher};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use pagehop_base::Result;
use pagehop_paimon_format::Value;
use pagehop_storage::{Files, Location};

use crate::error::ErrorLocation;
use crate::folders::FolderSearch;

/// The values of a key or a partition, which compare in Paimon's order.
pub(crate) type Tuple = Vec<Option<Value>>;

/// One of the data files of a table's snapshot.
#[derive(Clone, Debug)]
pub struct DataFile {
    pub(crate) stored: Arc<StoredFile>,
    /// Its first and last key.
    pub(crate) keys: RangeInclusive<Tuple>,
}

/// All that reading a file takes.
#[derive(Clone, Debug)]
pub(crate) struct StoredFile {
    pub(crate) bucket: Arc<Bucket>,
    pub(crate) name: String,
    /// Where it is, if not in its bucket's folder.
    pub(crate) external_path: Option<String>,
    pub(crate) size: u64,
    pub(crate) rows: u64,
    pub(crate) schema_id: i64,
    pub(crate) level: i32,
    pub(crate) sequence_numbers: RangeInclusive<i64>,
    /// Whether some of its records may delete their key.
    pub(crate) may_retract: bool,
    pub(crate) vector: Option<Box<DeletionVector>>,
    pub(crate) index: Option<IndexPlace>,
    /// How many rows come before the damage, once a scan that ignores corrupt files has found some.
    pub(crate) readable_rows: Option<u64>,
}

/// One bucket of one partition.
#[derive(Debug)]
pub(crate) struct Bucket {
    /// As pagehop, or the planner of a split from Java, spells it. It ends in `partition_path` and the bucket's own folder.
    pub(crate) folder: String,
    pub(crate) partition: Tuple,
    pub(crate) partition_path: String,
    pub(crate) number: i32,
    /// How many buckets the partition had when the files were written, if they all agree.
    pub(crate) of: Option<i32>,
    /// Finds the files that are not in `folder`. All buckets of a table, or of a split, share it.
    pub(crate) search: Arc<FolderSearch>,
}

/// Where a deletion vector is. See [`pagehop_paimon_format::DeletionEntry`].
#[derive(Clone, Debug, Hash)]
pub(crate) struct DeletionVector {
    pub(crate) file: String,
    pub(crate) file_size: u64,
    pub(crate) bytes: Range<u64>,
    pub(crate) length: u64,
    pub(crate) cardinality: Option<u64>,
}

/// Where a file index is.
#[derive(Clone, Debug)]
pub(crate) enum IndexPlace {
    /// In the manifest.
    Embedded(Vec<u8>),
    /// The name of a file in the same folder.
    Beside(String),
}

/// The bucket of files that wait for a compaction to place them.
pub(crate) const POSTPONED: i32 = -2;

/// The last name in the path of a bucket's folder.
pub(crate) fn bucket_folder_name(number: i32) -> String {
    if number == POSTPONED { "bucket-postpone".to_owned() } else { format!("bucket-{number}") }
}

impl Bucket {
    /// What tells buckets apart. Null and blank partition values share a folder.
    fn identity(&self) -> (&str, &Tuple, Option<i32>) {
        (&self.folder, &self.partition, self.of)
    }
}

impl PartialEq for Bucket {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Bucket {}

impl Hash for Bucket {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl StoredFile {
    /// Where it is, if its writer spelled the partition as pagehop does.
    pub(crate) fn location(&self) -> Location {
        let location = match &self.external_path {
            Some(path) => Location::from(path),
            None => Location::from(&self.bucket.folder).join(&self.name),
        };
        location.with_size(self.size).immutable()
    }

    /// Where it really is, and how many bytes it has there.
    pub(crate) async fn find(&self, files: &Files) -> Result<(Location, u64)> {
        let measure = |location: Location| async move {
            let size = files.size(&location).await.at(&location)?;
            Ok((location, size))
        };
        self.read(files, measure).await
    }

    /// Calls `read` with the file's location, and again if the file turns out to be in another folder.
    pub(crate) async fn read<T, F: Future<Output = Result<T>>>(
        &self,
        files: &Files,
        read: impl Fn(Location) -> F,
    ) -> Result<T> {
        if self.external_path.is_some() {
            return read(self.location()).await;
        }
        let read_sized = |location: Location| read(location.with_size(self.size));
        self.bucket.search.read(&self.bucket, &self.name, files, read_sized).await
    }

    /// As [`read`](Self::read), for another file in the same folder.
    pub(crate) async fn read_beside<T, F: Future<Output = Result<T>>>(
        &self,
        name: &str,
        files: &Files,
        read: impl Fn(Location) -> F,
    ) -> Result<T> {
        match self.external_path.as_ref().and_then(|path| path.rsplit_once('/')) {
            Some((external_folder, _)) => read(Location::from(external_folder).join(name).immutable()).await,
            None => self.bucket.search.read(&self.bucket, name, files, read).await,
        }
    }

    /// `None` if the writer did not say.
    pub(crate) fn deleted_rows(&self) -> Option<u64> {
        match &self.vector {
            Some(vector) => vector.cardinality,
            None => Some(0),
        }
    }
}

impl DataFile {
    /// Its name, which is unique within its bucket.
    pub fn name(&self) -> &str {
        &self.stored.name
    }

    /// Where it is, going by the table's metadata.
    ///
    /// Some writers spell a partition's folder otherwise. Scans and compactions then find the file by listing.
    pub fn location(&self) -> Location {
        self.stored.location()
    }

    /// Its partition as a path, such as `year=2024/month=5/`. Empty if the table has no partitions.
    ///
    /// Null and blank values share one path; [`shares_bucket_with`](Self::shares_bucket_with) tells them apart.
    pub fn partition(&self) -> &str {
        &self.stored.bucket.partition_path
    }

    /// Its bucket, or -2 while that is postponed.
    pub fn bucket(&self) -> i32 {
        self.stored.bucket.number
    }

    /// Whether both are in one bucket of one partition.
    pub fn shares_bucket_with(&self, other: &Self) -> bool {
        let ours = &self.stored.bucket;
        let theirs = &other.stored.bucket;
        ours.folder == theirs.folder && ours.partition == theirs.partition
    }

    /// Its level in the bucket's LSM tree.
    pub fn level(&self) -> i32 {
        self.stored.level
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.stored.size
    }

    /// The records that it stores, deleted and outdated ones too.
    pub fn rows(&self) -> u64 {
        self.stored.rows
    }

    /// How many of them its deletion vector hides. `None` if the writer did not say.
    pub fn deleted_rows(&self) -> Option<u64> {
        self.stored.deleted_rows()
    }
}
