//! Index manifests, which say where the deletion vectors are.

use std::ops::Range;

use super::{ManifestFile, check_version, for_each_entry, read_is_add};
use crate::avro::{Decoder, Name, Schema};
use crate::deletion_vector::FRAME_LEN;
use crate::{BinaryRow, Error, Result};

/// Where the deletion vector of one data file lies.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeletionEntry {
    /// The data file's partition.
    pub partition: BinaryRow,
    /// The data file's bucket.
    pub bucket: i32,
    /// The data file's name.
    pub data_file: String,
    /// The name of the file that holds the vector, among others.
    pub index_file: String,
    /// The bytes in that file.
    pub index_file_size: u64,
    /// That file's full URI, if it lies outside the table's folder.
    pub external_path: Option<String>,
    /// Where the vector starts in that file.
    pub offset: u64,
    /// The vector's length, which includes its frame only in the 64-bit form.
    pub length: u64,
    /// The number of deleted rows, where recorded.
    pub cardinality: Option<u64>,
}

impl DeletionEntry {
    /// The bytes of the index file to fetch. They suffice for either form of vector.
    pub fn byte_range(&self) -> Range<u64> {
        let end = self.offset.saturating_add(self.length).saturating_add(FRAME_LEN);
        self.offset.min(self.index_file_size)..end.min(self.index_file_size)
    }
}

/// Decodes an index manifest into one entry for each deletion vector. Other indexes are left out.
pub fn read_index_manifest(file: impl Into<ManifestFile>) -> Result<Vec<DeletionEntry>> {
    let mut entries = Vec::new();
    for_each_entry(&file.into(), None, |decoder, schema| read_index_file(decoder, schema, &mut entries))?;
    Ok(entries)
}

/// The part of a [`DeletionEntry`] that differs between the vectors of one index file.
#[derive(Default)]
struct Vector {
    data_file: String,
    offset: u64,
    length: u64,
    cardinality: Option<u64>,
}

fn read_index_file(decoder: &mut Decoder, schema: &Schema, entries: &mut Vec<DeletionEntry>) -> Result<()> {
    use Name::*;
    let mut file = DeletionEntry::default();
    let mut is_add = false;
    let mut index_type = String::new();
    let mut vector_count = 0_i64;
    let mut vectors = Vec::new();
    let present = decoder.record(schema, |decoder, name, schema| {
        match name {
            Version => check_version(decoder, schema, 1)?,
            Kind => is_add = read_is_add(decoder, schema)?,
            Partition => file.partition = decoder.bytes(schema)?.into(),
            Bucket => file.bucket = decoder.integer(schema)?,
            IndexType => index_type = decoder.text(schema)?.to_owned(),
            FileName => file.index_file = decoder.text(schema)?.to_owned(),
            FileSize => file.index_file_size = decoder.integer(schema)?,
            RowCount => vector_count = decoder.integer(schema)?,
            ExternalPath => file.external_path = Some(decoder.text(schema)?.to_owned()),
            DeletionsVectorsRanges => vectors = decoder.array(schema, read_vector)?,
            _ => decoder.skip(schema)?,
        }
        Ok(())
    })?;
    present.require(&[Version, Kind, Partition, Bucket, IndexType, FileName, FileSize, RowCount])?;
    let in_index_file = |error: Error| error.within(format_args!("index file `{}`", file.index_file));
    if index_type != "DELETION_VECTORS" {
        if !vectors.is_empty() {
            let cause = format!("it lists deletion vectors, but its type is {index_type:?}");
            return Err(in_index_file(Error::corrupt(cause)));
        }
        return Ok(());
    }
    if !is_add {
        return Err(Error::unsupported("an index manifest that removes deletion vectors"));
    }
    check_vectors(&vectors, vector_count, file.index_file_size).map_err(in_index_file)?;

    let names_len = file.index_file.len() + file.external_path.as_ref().map_or(0, String::len);
    decoder.charge(vectors.len(), size_of::<DeletionEntry>() + names_len)?;
    for Vector { data_file, offset, length, cardinality } in vectors {
        entries.push(DeletionEntry { data_file, offset, length, cardinality, ..file.clone() });
    }
    Ok(())
}

/// Compares the vectors of an index file with what its entry says of the whole file.
fn check_vectors(vectors: &[Vector], count: i64, file_size: u64) -> Result<()> {
    if usize::try_from(count) != Ok(vectors.len()) {
        return Err(Error::corrupt(format!("it lists {} of its {count} deletion vectors", vectors.len())));
    }
    let mut offsets = Vec::with_capacity(vectors.len());
    let mut total_len = 0_u64;
    for Vector { data_file, offset, length, .. } in vectors {
        if offset.saturating_add(*length) > file_size {
            let cause = format!("the deletion vector of {data_file} ends beyond its {file_size} bytes");
            return Err(Error::corrupt(cause));
        }
        offsets.push(*offset);
        total_len = total_len.saturating_add(*length);
    }
    // A damaged offset that lands on another vector passes that one's checksum. So two vectors may share an
    // offset only in a file that is too short to hold each of them.
    offsets.sort_unstable();
    if total_len <= file_size
        && let Some([offset, _]) = offsets.array_windows().find(|[this, next]| this == next)
    {
        return Err(Error::corrupt(format!("two deletion vectors start at byte {offset}")));
    }
    Ok(())
}

fn read_vector(decoder: &mut Decoder, schema: Option<&Schema>) -> Result<Vector> {
    use Name::*;
    let schema = schema.ok_or_else(|| Error::corrupt("an item is null"))?;
    let mut vector = Vector::default();
    let present = decoder.record(schema, |decoder, name, schema| {
        match name {
            VectorDataFile => vector.data_file = decoder.text(schema)?.to_owned(),
            VectorOffset => vector.offset = decoder.integer(schema)?,
            VectorLength => vector.length = decoder.integer(schema)?,
            Cardinality => vector.cardinality = decoder.integer::<i64>(schema)?.try_into().ok(),
            _ => decoder.skip(schema)?,
        }
        Ok(())
    })?;
    present.require(&[VectorDataFile, VectorOffset, VectorLength])?;
    Ok(vector)
}
