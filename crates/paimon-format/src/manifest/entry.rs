//! Manifests, which add data files to a table and delete them from it.

use std::sync::Arc;

use bytes::Bytes;

use super::{ManifestFile, ManifestMeta, check_version, for_each_entry, read_is_add, read_stats};
use crate::avro::{Decoder, Name, Schema};
use crate::{BinaryRow, Result, Stats};

/// The addition or deletion of one data file.
///
/// Its rows, statistics and index are slices of the manifest's decompressed block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ManifestEntry {
    /// False if the entry deletes the file. Its statistics may then have been dropped.
    pub is_add: bool,
    /// The values of the partition columns.
    pub partition: BinaryRow,
    /// The file's bucket, or -2 while that is postponed.
    pub bucket: i32,
    /// The number of buckets when the file was written. Not positive unless it was fixed.
    pub total_buckets: i32,
    /// The file's name in its bucket's folder. The extension gives the format.
    pub name: String,
    /// The bytes in the file.
    pub size: u64,
    /// Physical rows, including retractions and rows that a deletion vector masks.
    pub row_count: u64,
    /// The first key, exactly.
    pub min_key: BinaryRow,
    /// The last key, exactly.
    pub max_key: BinaryRow,
    /// Statistics of the key's columns.
    pub key_stats: Stats,
    /// Statistics of `value_stats_columns`.
    pub value_stats: Stats,
    /// Names in the file's schema. `None` stands for all of its columns, and an empty list for none.
    pub value_stats_columns: Option<Arc<[String]>>,
    /// The least sequence number.
    pub min_sequence: i64,
    /// The greatest sequence number.
    pub max_sequence: i64,
    /// The schema that describes the file's columns, statistics and index.
    pub schema_id: i64,
    /// The file's level in its bucket's merge tree.
    pub level: i32,
    /// The names of files that lie beside it, such as its index.
    pub extra_files: Vec<String>,
    /// How many rows are retractions, if known.
    pub retract_count: Option<u64>,
    /// A file index small enough to live in the manifest.
    pub embedded_index: Option<Bytes>,
    /// The file's full URI, if it lies outside the table's folder.
    pub external_path: Option<String>,
    /// The columns that the file has, by their names in its schema. `None` stands for all of them.
    pub write_columns: Option<Arc<[String]>>,
    /// Under row tracking, the id of its first row. `None` if each row stores its own.
    pub first_row_id: Option<i64>,
    /// When it was written, by the writer's wall clock, in milliseconds since 1970.
    pub creation_millis: Option<i64>,
    /// 0 if a write made it, and 1 if a compaction did.
    pub source: Option<i8>,
}

/// Decodes a manifest.
pub fn read_manifest(file: impl Into<ManifestFile>) -> Result<Vec<ManifestEntry>> {
    read_entries(&file.into(), None)
}

/// Decodes a manifest, and stops at the first block that takes it past the number of entries in its list.
pub fn read_listed_manifest(
    file: impl Into<ManifestFile>,
    listed: &ManifestMeta,
) -> Result<Vec<ManifestEntry>> {
    read_entries(&file.into(), Some(listed.entry_count()))
}

fn read_entries(file: &ManifestFile, listed: Option<u64>) -> Result<Vec<ManifestEntry>> {
    let mut entries = Vec::new();
    let mut last_columns = LastColumns::default();
    for_each_entry(file, listed, |decoder, schema| {
        decoder.charge(1, size_of::<ManifestEntry>())?;
        // An entry is large, so it is filled in where it will stay.
        read_entry(decoder, schema, entries.push_mut(ManifestEntry::default()), &mut last_columns)
    })?;
    Ok(entries)
}

fn read_entry(
    decoder: &mut Decoder,
    schema: &Schema,
    entry: &mut ManifestEntry,
    last_columns: &mut LastColumns,
) -> Result<()> {
    use Name::*;
    let present = decoder.record(schema, |decoder, name, schema| {
        match name {
            Version => check_version(decoder, schema, 2)?,
            Kind => entry.is_add = read_is_add(decoder, schema)?,
            Partition => entry.partition = decoder.bytes(schema)?.into(),
            Bucket => entry.bucket = decoder.integer(schema)?,
            TotalBuckets => entry.total_buckets = decoder.integer(schema)?,
            File => read_file(decoder, schema, entry, last_columns)?,
            _ => decoder.skip(schema)?,
        }
        Ok(())
    })?;
    present.require(&[Version, Kind, Partition, Bucket, TotalBuckets, File])
}

fn read_file(
    decoder: &mut Decoder,
    schema: &Schema,
    entry: &mut ManifestEntry,
    last_columns: &mut LastColumns,
) -> Result<()> {
    use Name::*;
    let present = decoder.record(schema, |decoder, name, schema| {
        match name {
            FileName => entry.name = decoder.text(schema)?.to_owned(),
            FileSize => entry.size = decoder.integer(schema)?,
            RowCount => entry.row_count = decoder.integer(schema)?,
            MinKey => entry.min_key = decoder.bytes(schema)?.into(),
            MaxKey => entry.max_key = decoder.bytes(schema)?.into(),
            KeyStats => read_stats(decoder, schema, &mut entry.key_stats)?,
            ValueStats => read_stats(decoder, schema, &mut entry.value_stats)?,
            ValueStatsCols => entry.value_stats_columns = Some(last_columns.described.read(decoder, schema)?),
            MinSequenceNumber => entry.min_sequence = decoder.integer(schema)?,
            MaxSequenceNumber => entry.max_sequence = decoder.integer(schema)?,
            SchemaId => entry.schema_id = decoder.integer(schema)?,
            Level => entry.level = decoder.integer(schema)?,
            ExtraFiles => entry.extra_files = decoder.texts(schema)?,
            DeleteRowCount => entry.retract_count = Some(decoder.integer(schema)?),
            EmbeddedFileIndex => entry.embedded_index = Some(decoder.bytes(schema)?),
            WriteCols => entry.write_columns = Some(last_columns.written.read(decoder, schema)?),
            FirstRowId => entry.first_row_id = Some(decoder.integer(schema)?),
            CreationTime => entry.creation_millis = Some(decoder.integer(schema)?),
            FileSource => entry.source = Some(decoder.integer(schema)?),
            ExternalPath => entry.external_path = Some(decoder.text(schema)?.to_owned()),
            _ => decoder.skip(schema)?,
        }
        Ok(())
    })?;
    present.require(&[FileName, FileSize, RowCount, MinKey, MaxKey, SchemaId, Level])?;
    present.require(&[MinSequenceNumber, MaxSequenceNumber])
}

/// Neighbouring entries nearly always list the same columns, and then share one list.
#[derive(Default)]
struct LastColumns {
    /// Those that have statistics.
    described: LastNames,
    written: LastNames,
}

#[derive(Default)]
struct LastNames {
    /// The bytes that `names` were decoded from. Equal bytes need no decoding.
    encoded: Vec<u8>,
    names: Arc<[String]>,
}

impl LastNames {
    fn read(&mut self, decoder: &mut Decoder, schema: &Schema) -> Result<Arc<[String]>> {
        let start = decoder.rest();
        if !self.encoded.is_empty() && start.starts_with(&self.encoded) {
            decoder.take(self.encoded.len())?;
        } else {
            self.names = decoder.texts(schema)?.into();
            let encoded_len = start.len() - decoder.rest().len();
            self.encoded = start[..encoded_len].to_vec();
        }
        Ok(Arc::clone(&self.names))
    }
}
