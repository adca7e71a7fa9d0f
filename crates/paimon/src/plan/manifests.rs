//! Reading a snapshot's manifests, concurrently and through the cache.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream, try_join};
use pagehop_base::{Error, Result};
use pagehop_paimon_format::{
    DeletionEntry, ManifestEntry, ManifestMeta, Snapshot, read_index_manifest, read_listed_manifest,
    read_manifest_list,
};
use pagehop_storage::{Files, Location};

use super::{Pruned, Pruner};
use crate::error::{ErrorLocation, or_expired};
use crate::history::CONCURRENT_READS;

/// About how many of its file's decompressed bytes a record keeps alive. The cache is charged for them.
const BYTES_PER_RECORD: usize = 600;

/// The content of one file, shared with the cache.
pub(super) type Records<T> = Arc<Vec<T>>;

/// The table's `manifest` folder.
pub(super) struct Manifests<'a> {
    pub(super) files: &'a Files,
    pub(super) location: Location,
}

impl Manifests<'_> {
    /// The entries of each manifest that may list a wanted partition. The others are counted in `pruned`.
    pub(super) async fn manifests(
        &self,
        snapshot: &Snapshot,
        pruner: &Pruner<'_>,
        pruned: &mut Pruned,
    ) -> Result<Vec<Records<ManifestEntry>>> {
        let base =
            self.read(&snapshot.base_manifest_list, snapshot.base_manifest_list_size, read_manifest_list);
        let delta =
            self.read(&snapshot.delta_manifest_list, snapshot.delta_manifest_list_size, read_manifest_list);
        let (base, delta) = try_join!(base, delta)?;

        let mut reads = Vec::new();
        for manifest in base.iter().chain(delta.iter()) {
            pruned.manifests += 1;
            if pruner.wants_manifest(manifest) {
                reads.push(self.manifest(manifest));
            } else {
                pruned.manifests_skipped += 1;
            }
        }
        stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await
    }

    async fn manifest(&self, listed: &ManifestMeta) -> Result<Records<ManifestEntry>> {
        let entries =
            self.read(&listed.name, Some(listed.size), |file| read_listed_manifest(file, listed)).await?;
        let expected = listed.entry_count();
        if entries.len() as u64 != expected {
            let cause = format!("it has {} entries where its list says {expected}", entries.len());
            return Err(Error::corrupt(cause)).at(&self.location.join(&listed.name));
        }
        Ok(entries)
    }

    /// Where the deletion vectors of an index manifest are.
    pub(super) async fn vectors(&self, index_manifest: Option<&str>) -> Result<Records<DeletionEntry>> {
        match index_manifest {
            Some(name) => self.read(name, None, read_index_manifest).await,
            None => Ok(Arc::default()),
        }
    }

    async fn read<T: Send + Sync + 'static>(
        &self,
        name: &str,
        size: Option<u64>,
        decode: impl FnOnce(Bytes) -> Result<Vec<T>>,
    ) -> Result<Records<T>> {
        let mut location = self.location.join(name).immutable();
        if let Some(size) = size {
            location = location.with_size(size);
        }
        let decode_and_weigh = |bytes| {
            let records = decode(bytes)?;
            let weight = records.len() * (size_of::<T>() + BYTES_PER_RECORD);
            Ok((records, weight))
        };
        self.files.decoded(&location, decode_and_weigh).await.map_err(or_expired).at(&location)
    }
}
