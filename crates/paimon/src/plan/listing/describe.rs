//! From what manifests say to what reading needs: locations, decoded keys and deletion vectors.

use std::ops::RangeInclusive;
use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_paimon_format::{DeletionEntry, ManifestEntry, TableSchema, partition_path};
use pagehop_storage::Location;

use crate::data_file::{Bucket, DataFile, DeletionVector, IndexPlace, POSTPONED, StoredFile, Tuple};
use crate::table::State;

pub(super) fn bucket(table: &State, partition: &Tuple, number: i32, of: Option<i32>) -> Result<Bucket> {
    let data_folder = match &table.schema.options().data_directory {
        Some(directory) => table.root.join(directory),
        None => table.root.clone(),
    };
    let partition_path = partition_path(&table.schema, partition)?;
    let name = if number == POSTPONED { "postpone".to_owned() } else { number.to_string() };
    let folder = data_folder.join(&format!("{partition_path}bucket-{name}")).as_str().to_owned();
    Ok(Bucket { folder, partition: partition.clone(), partition_path, number, of })
}

pub(super) fn vector(table: &State, bucket: &Bucket, entry: &DeletionEntry) -> Box<DeletionVector> {
    Box::new(DeletionVector {
        file: vector_file(table, bucket, entry),
        file_size: entry.index_file_size,
        bytes: entry.byte_range(),
        length: entry.length,
        cardinality: entry.cardinality,
    })
}

fn vector_file(table: &State, bucket: &Bucket, entry: &DeletionEntry) -> String {
    if let Some(path) = &entry.external_path {
        return path.clone();
    }
    let folder = if table.schema.options().index_files_beside_data {
        Location::from(&bucket.folder)
    } else {
        table.root.join("index")
    };
    folder.join(&entry.index_file).as_str().to_owned()
}

/// `schema` is the one that the file was written in.
pub(super) fn file(
    entry: &ManifestEntry,
    bucket: &Arc<Bucket>,
    vector: Option<Box<DeletionVector>>,
    schema: &TableSchema,
) -> Result<DataFile> {
    let has_keys = !schema.primary_keys.is_empty();
    let keys = if has_keys { key_range(entry, schema)? } else { Tuple::new()..=Tuple::new() };
    // Postponed files are not sorted.
    if keys.is_empty() && bucket.number != POSTPONED {
        return Err(Error::corrupt(
            "the keys are out of order: the manifest gives a first key above the last",
        ));
    }
    let stored = StoredFile {
        bucket: bucket.clone(),
        name: entry.name.clone(),
        external_path: entry.external_path.clone(),
        size: entry.size,
        rows: entry.row_count,
        schema_id: entry.schema_id,
        level: entry.level,
        sequence_numbers: entry.min_sequence..=entry.max_sequence,
        may_retract: has_keys && entry.retract_count != Some(0),
        vector,
        index: file_index(entry),
    };
    Ok(DataFile { stored: Arc::new(stored), keys })
}

fn key_range(entry: &ManifestEntry, schema: &TableSchema) -> Result<RangeInclusive<Tuple>> {
    let types: Vec<_> = schema.key_fields().into_iter().map(|field| &field.ty).collect();
    Ok(entry.min_key.values(&types)?..=entry.max_key.values(&types)?)
}

fn file_index(entry: &ManifestEntry) -> Option<IndexPlace> {
    if let Some(bytes) = &entry.embedded_index {
        return Some(IndexPlace::Embedded(bytes.to_vec()));
    }
    let name = entry.extra_files.iter().find(|name| name.ends_with(".index"))?;
    Some(IndexPlace::Beside(name.clone()))
}
