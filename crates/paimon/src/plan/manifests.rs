//! Reading a snapshot's manifests, concurrently and through the cache.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream, try_join};
use pagehop_base::Result;
use pagehop_paimon_format::{self as format, DeletionEntry, ManifestEntry, Snapshot};
use pagehop_storage::{Files, Location};

use super::{Pruned, Pruner};
use crate::error::{Place, corrupt, or_expired};
use crate::history::CONCURRENT_READS;

pub(super) type Records<T> = Arc<Vec<T>>;

/// The table's `manifest` folder.
pub(super) struct Manifests<'a> {
    pub(super) files: &'a Files,
    pub(super) location: Location,
}

impl Manifests<'_> {
    pub(super) async fn manifests(
        &self,
        snapshot: &Snapshot,
        pruner: &Pruner<'_>,
        pruned: &mut Pruned,
    ) -> Result<Vec<Records<ManifestEntry>>> {
        let (base, delta) = try_join!(
            self.read(
                &snapshot.base_manifest_list,
                snapshot.base_manifest_list_size,
                format::read_manifest_list
            ),
            self.read(
                &snapshot.delta_manifest_list,
                snapshot.delta_manifest_list_size,
                format::read_manifest_list
            ),
        )?;
        let wanted: Vec<_> = base
            .iter()
            .chain(delta.iter())
            .filter(|manifest| pruner.wants_manifest(manifest))
            .map(|manifest| self.manifest(manifest))
            .collect();
        pruned.manifests = (base.len() + delta.len()) as u64;
        pruned.manifests_skipped = pruned.manifests - wanted.len() as u64;
        stream::iter(wanted).buffered(CONCURRENT_READS).try_collect().await
    }

    async fn manifest(&self, listed: &format::ManifestMeta) -> Result<Records<ManifestEntry>> {
        let entries = self.read(&listed.name, Some(listed.size), format::read_manifest).await?;
        let expected = listed.added_files.saturating_add(listed.deleted_files);
        if entries.len() as u64 != expected {
            let cause = format!("it has {} entries where its list says {expected}", entries.len());
            return Err(corrupt(cause)).at(&self.location.join(&listed.name));
        }
        Ok(entries)
    }

    pub(super) async fn vectors(&self, snapshot: &Snapshot) -> Result<Records<DeletionEntry>> {
        match &snapshot.index_manifest {
            Some(name) => self.read(name, None, format::read_index_manifest).await,
            None => Ok(Arc::default()),
        }
    }

    async fn read<T: Send + Sync + 'static>(
        &self,
        name: &str,
        size: Option<u64>,
        decode: fn(Bytes) -> Result<Vec<T>>,
    ) -> Result<Records<T>> {
        /// About how much of its file's bytes a record keeps alive, once they are decompressed.
        const BYTES_PER_RECORD: usize = 600;
        let location = self.location.join(name).immutable();
        let location = size.into_iter().fold(location, Location::with_size);
        let weighed = |records: Vec<T>| {
            let len = records.len() * (size_of::<T>() + BYTES_PER_RECORD);
            (records, len)
        };
        self.files
            .decoded(&location, |bytes| decode(bytes).map(weighed))
            .await
            .map_err(or_expired)
            .at(&location)
    }
}
