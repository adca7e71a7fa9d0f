//! A table's data files, and what belongs to each.

mod format;
mod group;
mod listed;
mod subset;

use std::hash::{Hash, Hasher};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use pagehop_base::Result;
use pagehop_paimon_format::Value;
use pagehop_storage::{Files, Location};

pub(crate) use self::format::{DataFormat, extension_of, is_orc};
pub(crate) use self::group::{FileRole, Group, Origin};
pub(crate) use self::listed::ListedBucket;
pub use self::listed::{ColumnStatistics, DataFile, FileIdentity};
use self::subset::Subset;
use crate::error::ErrorLocation;
use crate::folders::FolderSearch;

/// The values of a key or a partition, which compare in Paimon's order.
pub(crate) type Tuple = Vec<Option<Value>>;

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
    /// Its first and last key. A stored split need not have them.
    pub(crate) keys: Option<RangeInclusive<Tuple>>,
    /// The rows to read, if not all. Only reading finds them out, so no split has them.
    pub(crate) subset: Option<Subset>,
    /// Under row tracking, unless each row stores its id.
    pub(crate) first_row_id: Option<i64>,
    /// The columns that it has, if its manifest lists them.
    pub(crate) write_columns: Option<Arc<[String]>>,
    /// The files of its [`Group`], itself among them, if it stands for one.
    pub(crate) group: Option<Arc<[Arc<StoredFile>]>>,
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
    pub(crate) total_buckets: Option<i32>,
    /// Finds the files that are not in `folder`. All buckets of a table, or of a split, share it.
    pub(crate) search: Arc<FolderSearch>,
}

/// Where a deletion vector is. See [`pagehop_paimon_format::DeletionEntry`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
    /// The folder that holds the table's partitions, unless `folder` has another form.
    pub(crate) fn data_folder(&self) -> Option<&str> {
        self.folder.strip_suffix(&format!("{}{}", self.partition_path, bucket_folder_name(self.number)))
    }

    /// Calls `read` with the location of a file of deletion vectors. If `path` lies beside the data files, the file is
    /// sought in whichever folder their writer spelled.
    pub(crate) async fn read_vector_file<T, F: Future<Output = Result<T>>>(
        &self,
        path: &str,
        files: &Files,
        read: impl Fn(Location) -> F,
    ) -> Result<T> {
        match path.rsplit_once('/') {
            Some((folder, name)) if folder == self.folder => self.search.read(self, name, files, read).await,
            _ => read(Location::from(path)).await,
        }
    }

    /// What tells buckets apart. Null and blank partition values share a folder.
    fn identity(&self) -> (&str, &Tuple, Option<i32>) {
        (&self.folder, &self.partition, self.total_buckets)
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

/// What tells a table's files apart, in any snapshot: the partition, the bucket and the name.
pub(crate) type FileId<'a> = (&'a Tuple, i32, &'a str);

impl StoredFile {
    pub(crate) fn id(&self) -> FileId<'_> {
        (&self.bucket.partition, self.bucket.number, &self.name)
    }

    /// Whether `other`, which has the same id, is the same file. A migrated file's name may have been used again.
    pub(crate) fn has_records_of(&self, other: &Self) -> bool {
        self.size == other.size
            && self.rows == other.rows
            && self.schema_id == other.schema_id
            && self.sequence_numbers == other.sequence_numbers
            && self.external_path == other.external_path
            && self.first_row_id == other.first_row_id
            && self.members().iter().map(|file| &file.name).eq(other.members().iter().map(|file| &file.name))
    }

    /// The files of the group that it stands for, if any.
    pub(crate) fn members(&self) -> &[Arc<Self>] {
        self.group.as_deref().unwrap_or_default()
    }

    /// The ids that the manifest gives its rows.
    pub(crate) fn row_ids(&self) -> Option<Range<i64>> {
        let first = self.first_row_id?;
        Some(first..first.checked_add_unsigned(self.rows)?)
    }

    /// The first and last key of a file that was listed in a manifest.
    pub(crate) fn keys(&self) -> &RangeInclusive<Tuple> {
        self.keys.as_ref().expect("only the files of a stored split lack their keys")
    }

    /// The file as it is stored: every record, with nothing to hide or skip any.
    pub(crate) fn bare(&self) -> Arc<Self> {
        Arc::new(Self { vector: None, index: None, may_retract: false, subset: None, ..self.clone() })
    }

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
