//! Manifest lists, which name the manifests of a snapshot.

use std::ops::RangeInclusive;

use super::{ManifestFile, check_version, for_each_entry, read_stats};
use crate::avro::{Decoder, Name, Schema};
use crate::{Result, Stats};

/// What a manifest list says about one manifest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ManifestMeta {
    /// The file's name under `manifest/`.
    pub name: String,
    /// The bytes in the file.
    pub size: u64,
    /// The number of entries that add a file.
    pub added_files: u64,
    /// The number of entries that delete a file.
    pub deleted_files: u64,
    /// Statistics of the entries' partitions, in the order of the partition keys.
    pub partition_stats: Stats,
    /// The entries' buckets, where recorded.
    pub buckets: Option<RangeInclusive<i32>>,
    /// The entries' levels, where recorded.
    pub levels: Option<RangeInclusive<i32>>,
    /// The number of buckets that all entries were written under, where recorded.
    pub total_buckets: Option<i32>,
    /// The newest of the entries' schemas.
    pub schema_id: i64,
    /// The ids of the entries' rows, where recorded.
    pub row_ids: Option<RangeInclusive<i64>>,
}

impl ManifestMeta {
    /// The number of entries of both kinds.
    pub fn entry_count(&self) -> u64 {
        self.added_files.saturating_add(self.deleted_files)
    }
}

/// Decodes a snapshot's base or delta manifest list.
pub fn read_manifest_list(file: impl Into<ManifestFile>) -> Result<Vec<ManifestMeta>> {
    let mut manifests = Vec::new();
    for_each_entry(&file.into(), None, |decoder, schema| {
        decoder.charge(1, size_of::<ManifestMeta>())?;
        manifests.push(read_meta(decoder, schema)?);
        Ok(())
    })?;
    Ok(manifests)
}

fn read_meta(decoder: &mut Decoder, schema: &Schema) -> Result<ManifestMeta> {
    use Name::*;
    let mut meta = ManifestMeta::default();
    let mut min_bucket = None;
    let mut max_bucket = None;
    let mut min_level = None;
    let mut max_level = None;
    let mut min_row_id = None;
    let mut max_row_id = None;
    let present = decoder.record(schema, |decoder, name, schema| {
        match name {
            Version => check_version(decoder, schema, 2)?,
            FileName => meta.name = decoder.text(schema)?.to_owned(),
            FileSize => meta.size = decoder.integer(schema)?,
            NumAddedFiles => meta.added_files = decoder.integer(schema)?,
            NumDeletedFiles => meta.deleted_files = decoder.integer(schema)?,
            PartitionStats => read_stats(decoder, schema, &mut meta.partition_stats)?,
            MinBucket => min_bucket = Some(decoder.integer(schema)?),
            MaxBucket => max_bucket = Some(decoder.integer(schema)?),
            MinLevel => min_level = Some(decoder.integer(schema)?),
            MaxLevel => max_level = Some(decoder.integer(schema)?),
            TotalBuckets => meta.total_buckets = Some(decoder.integer(schema)?),
            SchemaId => meta.schema_id = decoder.integer(schema)?,
            MinRowId => min_row_id = Some(decoder.integer(schema)?),
            MaxRowId => max_row_id = Some(decoder.integer(schema)?),
            _ => decoder.skip(schema)?,
        }
        Ok(())
    })?;
    present.require(&[Version, FileName, FileSize, NumAddedFiles, NumDeletedFiles])?;
    Ok(ManifestMeta {
        buckets: span(min_bucket, max_bucket),
        levels: span(min_level, max_level),
        row_ids: span(min_row_id, max_row_id),
        ..meta
    })
}

/// An inverted range would rule out every entry, so it counts as unknown.
fn span<T: PartialOrd>(min: Option<T>, max: Option<T>) -> Option<RangeInclusive<T>> {
    Some(min?..=max?).filter(|span| !span.is_empty())
}
