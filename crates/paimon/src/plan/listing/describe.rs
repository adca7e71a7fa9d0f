//! From what manifests say to what reading needs: locations, decoded keys and deletion vectors.

use std::ops::RangeInclusive;
use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_paimon_format::{
    DeletionEntry, ManifestEntry, TableOptions, TableSchema, TypeKind, Value, partition_path,
};
use pagehop_storage::{Files, Location};

use crate::data_file::{
    Bucket, DeletionVector, IndexPlace, POSTPONED, StoredFile, Tuple, bucket_folder_name, is_orc,
};
use crate::state::State;

pub(super) fn bucket(
    table: &State,
    partition: &Tuple,
    number: i32,
    total_buckets: Option<i32>,
) -> Result<Bucket> {
    let data_folder = match &table.schema.options().data_directory {
        Some(directory) => resolve(&table.root, directory),
        None => table.root.clone(),
    };
    let partition_path = partition_path(&table.schema, partition)?;
    let name = bucket_folder_name(number);
    let folder = data_folder.join(&format!("{partition_path}{name}")).as_str().to_owned();
    let search = table.search.clone();
    Ok(Bucket { folder, partition: partition.clone(), partition_path, number, total_buckets, search })
}

/// The folder that `directory` names, seen from `root`. As in Java, it may be a URL, a path from the top of the
/// table's own store, or a relative path.
fn resolve(root: &Location, directory: &str) -> Location {
    let directory = Location::from(directory);
    let (own_store, path) = Files::split_at_path(&directory);
    let (root_store, root_path) = Files::split_at_path(root);
    let (store, path) = if !own_store.is_empty() {
        (own_store, path.to_owned())
    } else if path.starts_with('/') {
        (root_store, path.to_owned())
    } else {
        (root_store, Location::from(root_path).join(path).as_str().to_owned())
    };

    // An object store takes `.`, `..` and doubled slashes literally.
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|last| *last != "..") => {
                names.pop();
            }
            _ => names.push(name),
        }
    }
    let top = if store.is_empty() && path.starts_with('/') { "/" } else { store };
    Location::from(top).join(&names.join("/"))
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

/// `schema` is the one that the file was written in, and `options` are the table's.
pub(super) fn file(
    entry: &ManifestEntry,
    bucket: &Arc<Bucket>,
    vector: Option<Box<DeletionVector>>,
    schema: &TableSchema,
    options: &TableOptions,
) -> Result<Arc<StoredFile>> {
    let has_keys = !schema.primary_keys.is_empty();
    // Where clustering overrides the order, the manifest has the clustering columns in place of the keys.
    let is_in_key_order = has_keys && !options.overrides_key_order;
    let keys = if is_in_key_order { key_range(entry, schema)? } else { Tuple::new()..=Tuple::new() };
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
        // Java returns every record of a postponed file as a row, whatever its kind.
        may_retract: has_keys && entry.retract_count != Some(0) && bucket.number != POSTPONED,
        vector,
        index: file_index(entry),
        keys: Some(keys),
        subset: None,
        first_row_id: entry.first_row_id,
        write_columns: entry.write_columns.clone(),
        group: None,
    };
    Ok(Arc::new(stored))
}

fn key_range(entry: &ManifestEntry, schema: &TableSchema) -> Result<RangeInclusive<Tuple>> {
    let types: Vec<_> = schema.key_fields().into_iter().map(|field| &field.ty).collect();
    let mut ends = [entry.min_key.values(&types)?, entry.max_key.values(&types)?];
    // The manifest has the keys as they were written, and a `CHAR` returns from ORC without trailing spaces.
    if is_orc(&entry.name) {
        for (value, ty) in ends.iter_mut().flat_map(|key| key.iter_mut().zip(&types)) {
            if let (Some(Value::Bytes(text)), TypeKind::Char(_)) = (value, &ty.kind) {
                text.truncate(text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1));
            }
        }
    }
    let [first, last] = ends;
    Ok(first..=last)
}

fn file_index(entry: &ManifestEntry) -> Option<IndexPlace> {
    if let Some(bytes) = &entry.embedded_index {
        return Some(IndexPlace::Embedded(bytes.to_vec()));
    }
    let name = entry.extra_files.iter().find(|name| name.ends_with(".index"))?;
    Some(IndexPlace::Beside(name.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_data_directory_is_resolved_as_a_url_is() {
        for (root, directory, expected) in [
            ("/lake/t", "data/", "/lake/t/data"),
            ("/lake/t", "/data//t", "/data/t"),
            ("/lake/t", "file:/data", "file:/data"),
            ("/lake/t", "s3://other/data", "s3://other/data"),
            ("s3://lake/db/t", "/data", "s3://lake/data"),
            ("s3://lake/db/t/", "../files/./t", "s3://lake/db/files/t"),
            ("s3://lake", "data", "s3://lake/data"),
            ("t", "../../data", "../data"),
        ] {
            assert_eq!(resolve(&root.into(), directory).as_str(), expected);
        }
    }
}
