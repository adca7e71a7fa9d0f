//! Index manifests, which say where the deletion vectors are.

use std::ops::Range;

use bytes::Bytes;

use super::{check_version, read_is_add};
use crate::avro::{Decoder, Name, Schema, for_each_record};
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
pub fn read_index_manifest(file: Bytes) -> Result<Vec<DeletionEntry>> {
    let mut entries = Vec::new();
    for_each_record(&file, |decoder, schema| read_index_file(decoder, schema, &mut entries))?;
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
    let mut holds_vectors = false;
    let mut vector_count = 0_i64;
    let mut vectors = Vec::new();
    let present = decoder.record(schema, |decoder, name, schema| {
        match name {
            Version => check_version(decoder, schema, 1)?,
            Kind => is_add = read_is_add(decoder, schema)?,
            Partition => file.partition = decoder.bytes(schema)?.into(),
            Bucket => file.bucket = decoder.integer(schema)?,
            IndexType => holds_vectors = decoder.text(schema)? == "DELETION_VECTORS",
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
    if !holds_vectors {
        return Ok(());
    }
    if !is_add {
        return Err(Error::unsupported("an index manifest that removes deletion vectors"));
    }
    if vectors.is_empty() && vector_count != 0 {
        return Err(Error::corrupt(format!("the deletion vectors in `{}` are not listed", file.index_file)));
    }
    for Vector { data_file, offset, length, cardinality } in vectors {
        entries.push(DeletionEntry { data_file, offset, length, cardinality, ..file.clone() });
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
