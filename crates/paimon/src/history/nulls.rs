//! Which of a schema's `NOT NULL` constraints hold for the files of all schemas before it.

use std::io;

use futures::{StreamExt, stream};
use pagehop_base::{ErrorKind, Result};
use pagehop_paimon_format::TableSchema;

use super::{CONCURRENT_READS, History};

impl History<'_> {
    /// `schema` without the constraints that older files may break. A scan tells its columns before it knows
    /// its files, so every older schema counts.
    pub(crate) async fn allowing_older_nulls(&self, mut schema: TableSchema) -> Result<TableSchema> {
        if schema.id == 0 || !schema.constrains_values() {
            return Ok(schema);
        }
        let mut ids = self.ids("schema").await?;
        ids.retain(|&id| id < schema.id);
        let mut older_schemas = stream::iter(ids).map(|id| self.schema(id)).buffered(CONCURRENT_READS);
        while let Some(older) = older_schemas.next().await {
            match older {
                Ok(older) => schema = schema.allowing_nulls_of(&older)?,
                // No file of a lost or damaged schema can be read, and a scan that meets one says so.
                Err(error) if error.kind() != ErrorKind::Io => {}
                Err(error) if error.io_kind() == Some(io::ErrorKind::NotFound) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(schema)
    }
}
