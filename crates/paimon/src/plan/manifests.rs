//! Reading a snapshot's manifests, concurrently and through the cache.

mod formats;

use std::sync::Arc;

use ahash::{HashSet, HashSetExt};
use futures::{StreamExt, TryStreamExt, stream, try_join};
use pagehop_base::{Error, Result};
use pagehop_paimon_format::{
    DeletionEntry, ManifestEntry, ManifestFile, ManifestMeta, Snapshot, read_index_manifest,
    read_listed_manifest, read_manifest_list,
};
use pagehop_storage::{Files, Location};

use self::formats::manifest_file;
use crate::error::{ErrorLocation, or_expired};
use crate::history::CONCURRENT_READS;
use crate::state::State;

/// About how many of its file's decompressed bytes a record keeps alive. The cache is charged for them.
const BYTES_PER_RECORD: usize = 600;

/// The content of one file, shared with the cache.
pub(crate) type Records<T> = Arc<Vec<T>>;

/// One of a snapshot's manifest lists.
#[derive(Clone, Copy)]
pub(super) struct ManifestList<'a> {
    pub(super) name: &'a str,
    pub(super) size: Option<u64>,
}

/// The table's `manifest` folder.
pub(crate) struct Manifests<'a> {
    files: &'a Files,
    pub(crate) location: Location,
}

impl<'a> Manifests<'a> {
    pub(crate) fn of(table: &State, files: &'a Files) -> Self {
        Self { files, location: table.root.join("manifest") }
    }

    /// The snapshot's base list and delta list.
    pub(crate) async fn lists(&self, snapshot: &Snapshot) -> Result<[Records<ManifestMeta>; 2]> {
        let base =
            self.read(&snapshot.base_manifest_list, snapshot.base_manifest_list_size, read_manifest_list);
        let delta =
            self.read(&snapshot.delta_manifest_list, snapshot.delta_manifest_list_size, read_manifest_list);
        let (base, delta) = try_join!(base, delta)?;

        // A short list could otherwise have one large manifest decoded any number of times.
        let mut names = HashSet::with_capacity(base.len() + delta.len());
        if let Some(again) = base.iter().chain(delta.iter()).find(|manifest| !names.insert(&manifest.name)) {
            return Err(Error::corrupt(format!(
                "snapshot {} lists the manifest {} twice",
                snapshot.id, again.name
            )));
        }
        Ok([base, delta])
    }

    /// The list of the manifests of the snapshot's changelog files, if it has any.
    pub(crate) async fn changelog_list(&self, snapshot: &Snapshot) -> Result<Records<ManifestMeta>> {
        match &snapshot.changelog_manifest_list {
            Some(name) => self.read(name, snapshot.changelog_manifest_list_size, read_manifest_list).await,
            None => Ok(Arc::default()),
        }
    }

    /// The entries of the wanted manifests of one list.
    pub(super) async fn listed(
        &self,
        list: ManifestList<'_>,
        is_wanted: impl Fn(&ManifestMeta) -> bool,
    ) -> Result<Vec<Records<ManifestEntry>>> {
        let list = self.read(list.name, list.size, read_manifest_list).await?;
        let mut names = HashSet::with_capacity(list.len());
        let mut reads = Vec::new();
        for manifest in list.iter().filter(|manifest| is_wanted(manifest)) {
            if !names.insert(&manifest.name) {
                return Err(Error::corrupt(format!("a list names the manifest {} twice", manifest.name)));
            }
            reads.push(self.manifest(manifest));
        }
        stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await
    }

    /// The entries of each of these manifests.
    pub(crate) async fn manifests(&self, listed: Vec<&ManifestMeta>) -> Result<Vec<Records<ManifestEntry>>> {
        let reads: Vec<_> = listed.into_iter().map(|manifest| self.manifest(manifest)).collect();
        stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await
    }

    pub(crate) async fn manifest(&self, listed: &ManifestMeta) -> Result<Records<ManifestEntry>> {
        let decode = |file| read_listed_manifest(file, listed);
        let entries = self.read(&listed.name, Some(listed.size), decode).await?;
        match check_entries(&entries, listed) {
            Ok(()) => Ok(entries),
            Err(error) => Err(error).at(&self.location.join(&listed.name)),
        }
    }

    /// Where the deletion vectors of an index manifest are.
    pub(crate) async fn vectors(&self, index_manifest: Option<&str>) -> Result<Records<DeletionEntry>> {
        match index_manifest {
            Some(name) => self.read(name, None, read_index_manifest).await,
            None => Ok(Arc::default()),
        }
    }

    async fn read<T: Send + Sync + 'static>(
        &self,
        name: &str,
        size: Option<u64>,
        decode: impl FnOnce(ManifestFile) -> Result<Vec<T>>,
    ) -> Result<Records<T>> {
        let mut location = self.location.join(name).immutable();
        if let Some(size) = size {
            location = location.with_size(size);
        }
        let decode_and_weigh = |bytes| {
            let records = decode(manifest_file(&location.to_string(), bytes, self.files)?)?;
            let weight = records.len() * (size_of::<T>() + BYTES_PER_RECORD);
            Ok((records, weight))
        };
        self.files.decoded(&location, decode_and_weigh).await.map_err(or_expired).at(&location)
    }
}

/// Compares a manifest with what its list says of it. A wrong kind, bucket or level would hide a file or revive one.
fn check_entries(entries: &[ManifestEntry], listed: &ManifestMeta) -> Result<()> {
    let expected = listed.entry_count();
    if entries.len() as u64 != expected {
        return Err(Error::corrupt(format!(
            "it has {} entries where its list says {expected}",
            entries.len()
        )));
    }
    let mut added = 0;
    for ManifestEntry { is_add, name, bucket, total_buckets, level, .. } in entries {
        added += u64::from(*is_add);
        if listed.total_buckets.is_some_and(|total| total != *total_buckets) {
            return Err(Error::corrupt(format!(
                "{name} is in one of {total_buckets} buckets, which the manifest's list rules out"
            )));
        }
        if listed.buckets.as_ref().is_some_and(|buckets| !buckets.contains(bucket)) {
            return Err(Error::corrupt(format!(
                "{name} is in bucket {bucket}, which the manifest's list rules out"
            )));
        }
        if *level < 0 {
            return Err(Error::corrupt(format!("{name} has the negative level {level}")));
        }
        if listed.levels.as_ref().is_some_and(|levels| !levels.contains(level)) {
            return Err(Error::corrupt(format!(
                "{name} is at level {level}, which the manifest's list rules out"
            )));
        }
    }
    if added != listed.added_files {
        return Err(Error::corrupt(format!(
            "it adds {added} files where its list says {}",
            listed.added_files
        )));
    }
    Ok(())
}
