//! Whether an exact stream can go on from the rows that it has given.
//!
//! Its next changes are those from the last snapshot as that is read now. A rollback, or an option that hides or folds
//! records differently, can make those other rows than the consumer has.

use std::collections::BTreeMap;
use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_merge::Rules;
use pagehop_paimon_format::TableSchema;
use pagehop_storage::Files;

use crate::data_file::{DeletionVector, FileId};
use crate::history::History;
use crate::plan::{Part, Plan, Pruner};
use crate::query::BoundQuery;
use crate::state::State;

/// `now` is the last snapshot as it would be read now, and `given` as it was read, if that is known.
pub(super) async fn check(now: &State, given: Option<&State>, files: &Files) -> Result<()> {
    let Some(snapshot) = &now.snapshot else { return Ok(()) };
    let refuse = |cause: String| Err(Error::invalid(cause).noting("begin the stream again with a full read"));
    if given.is_some_and(|given| given.snapshot != now.snapshot) {
        return refuse(format!(
            "the table has been rolled back, and snapshot {} is now another one",
            snapshot.id
        ));
    }

    let earlier_schema = match given {
        Some(given) => given.schema.clone(),
        None if snapshot.schema_id == now.schema.id => return Ok(()),
        None => Arc::new(History { files, folder: &now.branch }.schema(snapshot.schema_id).await?),
    };
    if earlier_schema.raw_options() == now.schema.raw_options() {
        return Ok(());
    }
    let mut earlier = now.at_snapshot(now.snapshot.clone());
    earlier.schema = earlier_schema;
    let parts = parts_of(now, files).await?;
    let shows_other_files = files_read(&parts_of(&earlier, files).await?) != files_read(&parts);
    let has_merge = !parts.iter().all(Part::is_plain);
    let folds_otherwise =
        merge_options(&earlier.schema, &now.schema) != merge_options(&now.schema, &earlier.schema);
    if shows_other_files || (has_merge && folds_otherwise) {
        return refuse(format!(
            "the table's options have changed, so that snapshot {} may now read as other rows",
            snapshot.id
        ));
    }
    Ok(())
}

async fn parts_of(table: &State, files: &Files) -> Result<Vec<Part>> {
    let bound = BoundQuery::without_columns(&table.schema)?;
    Ok(Plan::new(table, files, &Pruner::new(&bound)).await?.parts)
}

/// Each file of `parts`, with its deletion vector and whether it is read without a merge.
fn files_read(parts: &[Part]) -> BTreeMap<FileId<'_>, (Option<&DeletionVector>, bool)> {
    let mut files = BTreeMap::new();
    for part in parts {
        for file in part.files() {
            files.insert(file.id(), (file.vector.as_deref(), part.is_plain()));
        }
    }
    files
}

/// The options of `schema` that say how records fold, apart from those of columns that `other` lacks.
fn merge_options<'a>(schema: &'a TableSchema, other: &TableSchema) -> Vec<(&'a String, &'a String)> {
    let is_in_both = |column: &str| schema.field(column).is_some() && other.field(column).is_some();
    let mut options = Vec::from_iter(schema.raw_options());
    options.retain(|(name, _)| Rules::is_option(name, is_in_both));
    options
}
