//! Matching deletion vectors with their data files.
//!
//! A vector that names no live file is either damaged, so that some file has lost its deletes, or stale. Java leaves
//! stale ones behind: up to 2.0 when a full compaction rewrites single files, and in any release when files go while
//! deletion vectors are switched off. Nothing marks them, so a vector is taken for damaged if a live file without one
//! looks like its owner, and no history explains the likeness.

use ahash::{HashMap, HashMapExt, HashSet, HashSetExt};
use pagehop_base::{Error, Result};
use pagehop_paimon_format::{DeletionEntry, ManifestEntry};

use super::ledger::Ledger;
use super::partitions::{PartitionId, Partitions};
use crate::names::writer_of;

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

    /// The vectors that name no live file. It fails if one of them is damaged.
    ///
    /// `is_whole` says whether the ledger has all the files of a bucket of a partition.
    pub(super) fn stale(
        &self,
        ledger: &Ledger,
        may_be_merged: bool,
        is_whole: impl Fn(PartitionId, i32) -> bool,
    ) -> Result<Vec<StaleVector>> {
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

        let history = History::new(ledger, may_be_merged);
        let owners = PossibleOwners::new(&without_vector, unmatched.iter().map(|(file, _)| *file));
        let mut stale = Vec::new();
        for (file, vector) in unmatched {
            // A file of the same name elsewhere tells of a wrong partition or bucket, even in part of the ledger.
            if is_whole(file.partition, file.bucket) || owners.names.contains(file.name) {
                stale.push(history.explain(file, vector, &owners)?);
            }
        }
        Ok(stale)
    }
}

/// A deletion vector that names no live file, and that reads pass over.
pub(crate) struct StaleVector {
    pub(crate) finding: Error,
    /// Whether it may yet be a live file's.
    pub(crate) is_doubtful: bool,
}

/// The live files without a vector.
struct PossibleOwners<'a> {
    names: HashSet<&'a str>,
    /// Only for the patterns that some unmatched vector has.
    by_pattern: HashMap<Pattern<'a>, Option<&'a str>>,
}

impl<'a> PossibleOwners<'a> {
    fn new(files: &[FileId<'a>], unmatched: impl Iterator<Item = FileId<'a>>) -> Self {
        let mut by_pattern: HashMap<_, _> =
            unmatched.flat_map(FileId::patterns).map(|key| (key, None)).collect();
        let buckets: HashSet<_> = by_pattern.keys().map(|key| (key.partition, key.bucket)).collect();
        for file in files.iter().filter(|file| buckets.contains(&(file.partition, file.bucket))) {
            for pattern in file.patterns() {
                if let Some(owner) = by_pattern.get_mut(&pattern) {
                    *owner = Some(file.name);
                }
            }
        }
        Self { names: files.iter().map(|file| file.name).collect(), by_pattern }
    }

    /// One in the same bucket whose name differs in a single byte.
    fn look_alike(&self, file: FileId<'a>) -> Option<&'a str> {
        file.patterns().find_map(|pattern| self.by_pattern[&pattern])
    }
}

/// What the manifests still show of files that are gone. Merging manifests erases it.
struct History<'a> {
    /// The rows of each deleted file.
    deleted_rows: HashMap<FileId<'a>, u64>,
    /// The partition, bucket and rows of each live file.
    live_rows: HashSet<(PartitionId, i32, u64)>,
    may_be_merged: bool,
}

impl<'a> History<'a> {
    fn new(ledger: &Ledger<'a>, may_be_merged: bool) -> Self {
        let mut deleted_rows = HashMap::new();
        for (partition, entry) in ledger.deleted() {
            deleted_rows.insert(FileId::of(partition, entry), entry.row_count);
        }
        let mut live_rows = HashSet::new();
        for live in &ledger.live {
            live_rows.insert((live.partition, live.entry.bucket, live.entry.row_count));
        }
        Self { deleted_rows, live_rows, may_be_merged }
    }

    /// Fails unless the vector of `file`, which is not live, may have been left behind.
    fn explain(
        &self,
        file: FileId<'a>,
        vector: &DeletionEntry,
        owners: &PossibleOwners<'a>,
    ) -> Result<StaleVector> {
        let finding = belongs_to_no_file(vector);
        if self.was_rewritten(file, vector) {
            return Ok(StaleVector { finding, is_doubtful: false });
        }
        let was_deleted = self.deleted_rows.contains_key(&file);
        let writer = writer_of(file.name);
        if owners.names.contains(file.name) || (!was_deleted && writer.is_none()) {
            return Err(finding);
        }
        let Some(look_alike) = owners.look_alike(file) else {
            return Ok(StaleVector { finding, is_doubtful: false });
        };
        let finding = finding.noting(&format!("it may be that of {look_alike}"));
        // One writer's files differ only in their counters.
        if was_deleted || (self.may_be_merged && writer == writer_of(look_alike)) {
            Ok(StaleVector { finding, is_doubtful: true })
        } else {
            Err(finding)
        }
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

fn belongs_to_no_file(vector: &DeletionEntry) -> Error {
    let DeletionEntry { index_file, data_file, bucket, .. } = vector;
    Error::corrupt(format!(
        "a deletion vector in {index_file} is for {data_file} in bucket {bucket}, which is no live file"
    ))
}
