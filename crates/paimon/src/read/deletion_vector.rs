//! Reading a data file's deletion vector, through the cache.

use std::sync::Arc;

use pagehop_base::{Cache, Error, FileCache, Result, WHOLE_FILE};
use pagehop_paimon_format::read_deletion_vector;
use pagehop_storage::{Files, Location};
use roaring::RoaringTreemap;

use crate::data_file::{DeletionVector, StoredFile};
use crate::error::{ErrorLocation, or_expired};

/// The rows that a file's deletion vector hides.
pub(crate) async fn deleted_rows(file: &StoredFile, files: &Files) -> Result<Arc<RoaringTreemap>> {
    let Some(vector) = &file.vector else { return Ok(Arc::default()) };
    let Some(cache) = files.cache() else { return read_vector(vector, file, files).await.map(Arc::new) };
    let cache = vector_cache(vector, file, cache);
    if let Some(rows) = cache.get(WHOLE_FILE) {
        return Ok(rows);
    }
    let rows = Arc::new(read_vector(vector, file, files).await?);
    cache.put(WHOLE_FILE, rows.clone(), rows.serialized_size());
    Ok(rows)
}

/// A deletion vector is cached under all that it was checked against.
pub(super) fn vector_cache(vector: &DeletionVector, file: &StoredFile, cache: &Cache) -> FileCache {
    cache.for_file((vector, file.rows))
}

/// The rows in `vector`, read anew.
pub(crate) async fn read_vector(
    vector: &DeletionVector,
    file: &StoredFile,
    files: &Files,
) -> Result<RoaringTreemap> {
    let read = |location: Location| async move {
        let location = location.with_size(vector.file_size).immutable();
        let bytes = files.read_range(&location, vector.bytes.clone()).await.at(&location)?;
        let rows = read_deletion_vector(&bytes, vector.length).at(&location)?;
        let passes_end = rows.max().is_some_and(|last| last >= file.rows);
        let has_other_count = vector.cardinality.is_some_and(|count| count != rows.len());
        if passes_end || has_other_count {
            let cause = "a deletion vector does not fit its manifest entry or its data file";
            return Err(Error::corrupt(cause)).at(&location);
        }
        Ok(rows)
    };
    let rows = file.bucket.read_vector_file(&vector.file, files, read).await;
    rows.map_err(|error| or_expired(error.noting(&format!("it holds the deletion vector of {}", file.name))))
}
