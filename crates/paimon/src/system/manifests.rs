//! `$manifests`.

use std::sync::Arc;

use futures::try_join;
use pagehop_base::Result;
use pagehop_paimon_format::{BinaryRow, ManifestMeta, TableSchema};

use super::definition::ColumnType::{BigInt, Text};
use super::definition::{Cell, Column, Definition, Source, once_read};
use super::spelling::{partition_text, values_of};
use crate::plan::Manifests;

pub(super) static MANIFESTS: Definition<Listed> = Definition {
    name: "manifests",
    columns: &[
        Column::required("file_name", Text, |row| Ok(row.meta.name.as_str().into())),
        Column::required("file_size", BigInt, |row| Ok(row.meta.size.into())),
        Column::required("num_added_files", BigInt, |row| Ok(row.meta.added_files.into())),
        Column::required("num_deleted_files", BigInt, |row| Ok(row.meta.deleted_files.into())),
        Column::required("schema_id", BigInt, |row| Ok(row.meta.schema_id.into())),
        Column::nullable("min_partition_stats", Text, |row| row.bound(&row.meta.partition_stats.min)),
        Column::nullable("max_partition_stats", Text, |row| row.bound(&row.meta.partition_stats.max)),
        Column::nullable("min_row_id", BigInt, |row| {
            Ok(row.meta.row_ids.as_ref().map(|ids| *ids.start()).into())
        }),
        Column::nullable("max_row_id", BigInt, |row| {
            Ok(row.meta.row_ids.as_ref().map(|ids| *ids.end()).into())
        }),
    ],
    records: |source| once_read(manifests(source)),
};

pub(super) struct Listed {
    meta: ManifestMeta,
    schema: Arc<TableSchema>,
}

impl Listed {
    fn bound(&self, row: &BinaryRow) -> Result<Cell> {
        let fields = self.schema.partition_fields();
        // A writer may have kept no statistics.
        let values = if row.arity() == 0 { Ok(vec![None; fields.len()]) } else { values_of(row, &fields) };
        let values = values.map_err(|error| error.within(format_args!("manifest {}", self.meta.name)))?;
        Ok(partition_text(&self.schema, &values).into())
    }
}

/// Those of the base list, of the delta list and of the changelog.
async fn manifests(source: Arc<Source>) -> Result<Vec<Listed>> {
    let table = &source.table;
    let Some(snapshot) = &table.snapshot else { return Ok(Vec::new()) };
    let folder = Manifests::of(table, &source.files);
    let ([base, delta], changelog) = try_join!(folder.lists(snapshot), folder.changelog_list(snapshot))?;
    let all = base.iter().chain(delta.iter()).chain(changelog.iter());
    Ok(all.map(|meta| Listed { meta: meta.clone(), schema: table.schema.clone() }).collect())
}
