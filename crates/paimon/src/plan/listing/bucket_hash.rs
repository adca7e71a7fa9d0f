//! Whether a key's hash still tells its bucket after the table's schema has changed.

use pagehop_base::Result;
use pagehop_paimon_format::{Field, TableSchema, TypeKind};
use pagehop_storage::Files;

use crate::query::FileSchemas;
use crate::state::State;

/// Reading more schemas than this costs more than pruning buckets saves.
pub(super) const MAX_SCHEMAS_COMPARED: i64 = 1000;

/// Whether the rows of all files were placed by the hash that the current schema gives.
pub(crate) async fn is_bucket_hash_stable(table: &State, files: &Files) -> Result<bool> {
    let older = (0..table.schema.id.min(MAX_SCHEMAS_COMPARED)).collect();
    Ok(has_same_bucket_keys(&table.schema, &table.file_schemas(files, older).await?))
}

/// Whether the bucket key has its current types in all of `schemas`.
///
/// A key's hash depends on its columns' types, so a change of those leaves older rows in other buckets.
pub(super) fn has_same_bucket_keys(current: &TableSchema, schemas: &FileSchemas) -> bool {
    if current.id > MAX_SCHEMAS_COMPARED {
        return false;
    }
    let has_same_type = |schema: &TableSchema, key: &Field| {
        schema.field_by_id(key.id).is_some_and(|old| old.ty.kind == key.ty.kind)
    };
    let keys = current.bucket_key_fields();
    // A `CHAR` was hashed with its trailing spaces, and returns from ORC without them.
    let writes_orc = |schema: &TableSchema| {
        let formats = ["file.format", "file.format.per.level"].map(|name| schema.raw_options().get(name));
        formats.into_iter().flatten().any(|format| format.to_lowercase().contains("orc"))
    };
    if keys.iter().any(|key| matches!(key.ty.kind, TypeKind::Char(_)))
        && (writes_orc(current) || schemas.values().any(|schema| writes_orc(schema)))
    {
        return false;
    }
    schemas.values().all(|schema| keys.iter().all(|key| has_same_type(schema, key)))
}
