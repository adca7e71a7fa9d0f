//! Matching deletion vectors with their data files.
//!
//! A vector that names no live file is either damaged, so that some file has lost its deletes, or stale. Java leaves
//! stale ones behind: up to 2.0 when a full compaction rewrites single files, and in any release when files go while
//! deletion vectors are switched off. Nothing marks them, so a vector passes for stale only if no live file looks like
//! its owner.

use ahash::{HashMap, HashMapExt, HashSet, HashSetExt};
use pagehop_base::{Error, Result};
use pagehop_paimon_format::{DeletionEntry, ManifestEntry};

use super::ledger::Ledger;
use super::partitions::{PartitionId, Partitions};

/// No file system has longer names.
const NAME_LEN_MAX: usize = 255;

/// What an index manifest knows a data file by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FileId<'a> {
    partition: PartitionId,
    bucket: i32,
    name: &'a str,
}

impl<'a> FileId<'a> {
    fn of(partition: PartitionId, entry: &'a ManifestEntry) -> Self {
        Self { partition, bucket: entry.bucket, name: &entry.name }
    }

    /// Two files of a bucket share one of these if their names differ in a single byte.
    fn patterns(self) -> impl Iterator<Item = Pattern<'a>> {
        let Self { partition, bucket, name } = self;
        let name = name.as_bytes();
        let pattern = move |at| Pattern { partition, bucket, before: &name[..at], after: &name[at + 1..] };
        (0..name.len().min(NAME_LEN_MAX)).map(pattern)
    }
}

/// A [`FileId`] without one byte of its name.
#[derive(PartialEq, Eq, Hash)]
struct Pattern<'a> {
    partition: PartitionId,
    bucket: i32,
    before: &'a [u8],
    after: &'a [u8],
}

/// The deletion vectors of a snapshot.
pub(super) struct Vectors<'a> {
    by_file: HashMap<FileId<'a>, &'a DeletionEntry>,
}

impl<'a> Vectors<'a> {
    pub(super) fn new(vectors: &'a [DeletionEntry], partitions: &mut Partitions) -> Result<Self> {
        let mut by_file = HashMap::with_capacity(vectors.len());
        for vector in vectors {
            let partition = partitions.id_of(&vector.partition)?;
            let name = &vector.data_file;
            if by_file.insert(FileId { partition, bucket: vector.bucket, name }, vector).is_some() {
                return Err(Error::corrupt(format!("the data file {name} has two deletion vectors")));
            }
        }
        Ok(Self { by_file })
    }

    pub(super) fn of(&self, partition: PartitionId, entry: &'a ManifestEntry) -> Option<&'a DeletionEntry> {
        self.by_file.get(&FileId::of(partition, entry)).copied()
    }

    /// The vectors that name no live file. It fails if one of them may be damaged.
    ///
    /// `is_whole` says whether the ledger has all the files of a partition.
    pub(super) fn stale(
        &self,
        ledger: &Ledger,
        is_whole: impl Fn(PartitionId) -> bool,
    ) -> Result<Vec<DeletionEntry>> {
        if self.by_file.is_empty() {
            return Ok(Vec::new());
        }
        let mut unmatched = self.by_file.clone();
        let mut without_vector = Vec::new();
        for live in &ledger.live {
            let file = FileId::of(live.partition, live.entry);
            if unmatched.remove(&file).is_none() {
                without_vector.push(file);
            }
        }
        if unmatched.is_empty() {
            return Ok(Vec::new());
        }
        let mut unmatched = Vec::from_iter(unmatched);
        unmatched.sort_unstable_by_key(|(file, _)| (file.partition, file.bucket, file.name));

        let history = History::new(ledger);
        let names_without_vector: HashSet<&str> = without_vector.iter().map(|file| file.name).collect();
        let mut stale = Vec::new();
        let mut suspects = HashMap::new();
        for (file, vector) in unmatched {
            if history.was_rewritten(file, vector) {
                stale.push(vector.clone());
                continue;
            }
            // Its partition or bucket may be wrong.
            if names_without_vector.contains(file.name) {
                return Err(belongs_to_no_file(vector));
            }
            if !is_whole(file.partition) {
                continue;
            }
            if !history.deleted_rows.contains_key(&file) && !is_writers_name(file.name) {
                return Err(belongs_to_no_file(vector));
            }
            suspects.extend(file.patterns().map(|pattern| (pattern, vector)));
            stale.push(vector.clone());
        }

        let buckets: HashSet<_> =
            suspects.keys().map(|pattern| (pattern.partition, pattern.bucket)).collect();
        for file in without_vector.iter().filter(|file| buckets.contains(&(file.partition, file.bucket))) {
            if let Some(vector) = file.patterns().find_map(|pattern| suspects.get(&pattern)) {
                return Err(belongs_to_no_file(vector).noting(&format!("it may be that of {}", file.name)));
            }
        }
        Ok(stale)
    }
}

/// What the manifests still show of files that are gone. Merging manifests erases it.
struct History<'a> {
    /// The rows of each deleted file.
    deleted_rows: HashMap<FileId<'a>, u64>,
    /// The partition, bucket and rows of each live file.
    live_rows: HashSet<(PartitionId, i32, u64)>,
}

impl<'a> History<'a> {
    fn new(ledger: &Ledger<'a>) -> Self {
        let mut deleted_rows = HashMap::new();
        for (partition, entry) in ledger.deleted() {
            deleted_rows.insert(FileId::of(partition, entry), entry.row_count);
        }
        let mut live_rows = HashSet::new();
        for live in &ledger.live {
            live_rows.insert((live.partition, live.entry.bucket, live.entry.row_count));
        }
        Self { deleted_rows, live_rows }
    }

    /// Whether the file was deleted, and its bucket has another with as many rows as the vector left.
    fn was_rewritten(&self, file: FileId, vector: &DeletionEntry) -> bool {
        let (Some(&rows), Some(deleted)) = (self.deleted_rows.get(&file), vector.cardinality) else {
            return false;
        };
        let Some(left) = rows.checked_sub(deleted) else { return false };
        left == 0 || self.live_rows.contains(&(file.partition, file.bucket, left))
    }
}

/// Whether a name holds a UUID, as those do that Paimon's writers give to their files.
fn is_writers_name(name: &str) -> bool {
    let fits = |(at, byte): (usize, &u8)| match at {
        8 | 13 | 18 | 23 => *byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    name.len() <= NAME_LEN_MAX && name.as_bytes().windows(36).any(|uuid| uuid.iter().enumerate().all(fits))
}

pub(crate) fn belongs_to_no_file(vector: &DeletionEntry) -> Error {
    let DeletionEntry { index_file, data_file, bucket, .. } = vector;
    Error::corrupt(format!(
        "a deletion vector in {index_file} is for {data_file} in bucket {bucket}, which is no live file"
    ))
}
