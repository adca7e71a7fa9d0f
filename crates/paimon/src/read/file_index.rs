//! What a file's own index says of a filter.

use std::sync::Arc;

use pagehop_base::Result;
use pagehop_paimon_format::{FileIndex, TableSchema};
use pagehop_predicate::{Filter, Test};
use pagehop_storage::Files;
use roaring::RoaringBitmap;

use crate::data_file::{IndexPlace, StoredFile};
use crate::error::{Place, or_expired};
use crate::query::{Condition, FieldPath, Known, older_field};

pub(super) async fn load(file: &StoredFile, files: &Files) -> Result<Option<Arc<FileIndex>>> {
    Ok(Some(match &file.index {
        None => return Ok(None),
        Some(IndexPlace::Embedded(bytes)) => Arc::new(FileIndex::parse(bytes.clone().into()).lift()?),
        Some(IndexPlace::Beside(name)) => {
            let location = file.beside(name);
            let parse = |bytes: bytes::Bytes| Ok((FileIndex::parse(bytes.clone()).lift()?, bytes.len()));
            files.decoded(&location, parse).await.map_err(or_expired).at(&location)?
        }
    }))
}

/// The rows of `file` that may pass all `conditions`, or `None` if the index does not narrow them.
pub(crate) fn indexed_rows(
    index: &FileIndex,
    conditions: &[Arc<Condition>],
    file: &StoredFile,
    current: &TableSchema,
    stored: &TableSchema,
) -> Result<Option<RoaringBitmap>> {
    let of_test =
        |test: &Test<FieldPath>| match older_field(&test.column, current, stored, &file.bucket.partition) {
            Known::Stored(fields) if fields.len() == 1 => {
                index.rows(&fields[0].name, &fields[0].ty, test, file.rows).lift()
            }
            _ => Ok(None),
        };
    in_all(conditions.iter().map(|condition| rows_of(&condition.filter, &of_test)))
}

type Rows = Result<Option<RoaringBitmap>>;

fn rows_of(filter: &Filter<Test<FieldPath>>, of_test: &impl Fn(&Test<FieldPath>) -> Rows) -> Rows {
    match filter {
        Filter::Leaf(test) => of_test(test),
        Filter::All(parts) => in_all(parts.iter().map(|part| rows_of(part, of_test))),
        Filter::Any(parts) => {
            let each = parts.iter().map(|part| rows_of(part, of_test)).collect::<Result<Option<Vec<_>>>>()?;
            Ok(each.map(|each| each.into_iter().fold(RoaringBitmap::new(), |any, rows| any | rows)))
        }
    }
}

fn in_all(each: impl Iterator<Item = Rows>) -> Rows {
    Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().reduce(|all, rows| all & rows))
}
