//! Which manifest entries name live files, and whether the additions and deletions fit together.

use ahash::{HashMap, HashMapExt};
use bytes::Bytes;
use pagehop_base::{Error, Result};
use pagehop_paimon_format::ManifestEntry;

use super::partitions::{PartitionId, Partitions};
use crate::plan::manifests::Records;

/// The files that some manifests add, apart from those that they delete.
pub(super) struct Ledger<'a> {
    /// In the manifests' order.
    pub(super) live: Vec<LiveFile<'a>>,
    deleted: HashMap<EntryId<'a>, Tally<'a>>,
}

pub(super) struct LiveFile<'a> {
    pub(super) partition: PartitionId,
    pub(super) entry: &'a ManifestEntry,
}

/// What a deleting entry shares with the entry that added its file.
///
/// The name is not enough, because a compaction may move a file to another level and keep its name.
#[derive(PartialEq, Eq, Hash)]
struct EntryId<'a> {
    partition: PartitionId,
    bucket: i32,
    level: i32,
    name: &'a str,
    extra_files: &'a [String],
    embedded_index: Option<&'a Bytes>,
    external_path: Option<&'a str>,
}

impl<'a> EntryId<'a> {
    fn new(partition: PartitionId, entry: &'a ManifestEntry) -> Self {
        Self {
            partition,
            bucket: entry.bucket,
            level: entry.level,
            name: &entry.name,
            extra_files: &entry.extra_files,
            embedded_index: entry.embedded_index.as_ref(),
            external_path: entry.external_path.as_deref(),
        }
    }
}

/// The entries of a file that is deleted.
struct Tally<'a> {
    deletion: &'a ManifestEntry,
    additions: usize,
    deletions: usize,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(manifests: &'a [Records<ManifestEntry>], partitions: &mut Partitions) -> Result<Self> {
        let entries = || manifests.iter().flat_map(|manifest| manifest.iter());
        let mut deleted = HashMap::new();
        for entry in entries().filter(|entry| !entry.is_add) {
            let id = EntryId::new(partitions.id_of(&entry.partition)?, entry);
            let tally = deleted.entry(id).or_insert(Tally { deletion: entry, additions: 0, deletions: 0 });
            tally.deletions += 1;
        }
        let mut live = Vec::new();
        for entry in entries().filter(|entry| entry.is_add) {
            let partition = partitions.id_of(&entry.partition)?;
            match deleted.get_mut(&EntryId::new(partition, entry)) {
                Some(tally) => tally.additions += 1,
                None => live.push(LiveFile { partition, entry }),
            }
        }
        Ok(Self { live, deleted })
    }

    /// Fails unless each deletion undoes one addition. Otherwise a file may be live that was meant to be deleted.
    ///
    /// `is_whole` says whether the manifests hold all the entries of a bucket of a partition.
    pub(super) fn check_deletions(&self, is_whole: impl Fn(PartitionId, i32) -> bool) -> Result<()> {
        let unmatched = self
            .deleted
            .iter()
            .filter(|(id, tally)| tally.additions != tally.deletions && is_whole(id.partition, id.bucket));
        // The least, so that the message is the same every time.
        let Some((id, tally)) = unmatched.min_by_key(|(id, _)| id.name) else { return Ok(()) };
        let name = id.name;
        Err(Error::corrupt(match tally.additions {
            0 => format!("the manifests delete the data file {name}, which they never add"),
            additions if additions > tally.deletions => {
                format!("the manifests add the data file {name} twice")
            }
            _ => format!("the manifests delete the data file {name} twice"),
        }))
    }

    /// An entry of each deleted file.
    pub(super) fn deleted(&self) -> impl Iterator<Item = (PartitionId, &'a ManifestEntry)> {
        self.deleted.iter().map(|(id, tally)| (id.partition, tally.deletion))
    }

    /// The records in the live files. It fails if no snapshot could state them, so that later sums cannot overflow.
    pub(super) fn row_total(&self) -> Result<i64> {
        let total: u128 = self.live.iter().map(|file| u128::from(file.entry.row_count)).sum();
        total.try_into().map_err(|_| Error::corrupt(format!("the manifests claim a total of {total} rows")))
    }
}
