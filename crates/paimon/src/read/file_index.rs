//! What a file's own index says of a filter.

use std::sync::Arc;

use bytes::Bytes;
use pagehop_base::{Error, Result};
use pagehop_dataset::BoundFilter;
use pagehop_paimon_format::{FileIndex, TableSchema};
use pagehop_predicate::{Column, Filter, Test};
use pagehop_storage::{Files, Location};
use roaring::RoaringBitmap;

use crate::data_file::{IndexPlace, StoredFile};
use crate::error::{ErrorLocation, or_expired};
use crate::query::{StoredColumn, tested_column};

/// The rows that may pass, or `None` if the index does not narrow them.
type Candidates = Option<RoaringBitmap>;

pub(crate) async fn load(file: &StoredFile, files: &Files) -> Result<Option<Arc<FileIndex>>> {
    let index = match &file.index {
        None => return Ok(None),
        Some(IndexPlace::Embedded(bytes)) => Arc::new(FileIndex::parse(bytes.clone().into())?),
        Some(IndexPlace::Beside(name)) => {
            let parse = |bytes: Bytes| Ok::<_, Error>((FileIndex::parse(bytes.clone())?, bytes.len()));
            let read =
                |location: Location| async move { files.decoded(&location, parse).await.at(&location) };
            file.read_beside(name, files, read).await.map_err(or_expired)?
        }
    };
    Ok(Some(index))
}

/// The rows of `file` that may pass `filter`, or `None` if the index does not narrow them.
pub(crate) fn indexed_rows(
    index: &FileIndex,
    filter: &BoundFilter,
    file: &StoredFile,
    current: &TableSchema,
    stored: &TableSchema,
) -> Result<Candidates> {
    let of_test = |test: &Test<Column>| match tested_column(test, current, stored) {
        StoredColumn::Comparable(fields) if fields.len() == 1 => {
            index.rows(&fields[0].name, &fields[0].ty, test, file.rows)
        }
        _ => Ok(None),
    };
    in_all(&mut filter.conditions().iter().map(|condition| &condition.filter), &of_test)
}

type OfTest<'a> = &'a dyn Fn(&Test<Column>) -> Result<Candidates>;

fn candidates(filter: &Filter<Test<Column>>, of_test: OfTest) -> Result<Candidates> {
    match filter {
        Filter::Leaf(test) => of_test(test),
        Filter::Rows(_) => Ok(None),
        Filter::All(parts) => in_all(&mut parts.iter(), of_test),
        Filter::Any(parts) => {
            let mut in_any = RoaringBitmap::new();
            for part in parts {
                let Some(rows) = candidates(part, of_test)? else { return Ok(None) };
                in_any |= rows;
            }
            Ok(Some(in_any))
        }
    }
}

fn in_all(parts: &mut dyn Iterator<Item = &Filter<Test<Column>>>, of_test: OfTest) -> Result<Candidates> {
    let mut left = None;
    for part in parts {
        left = match (left, candidates(part, of_test)?) {
            (Some(earlier), Some(rows)) => Some(earlier & rows),
            (earlier, rows) => earlier.or(rows),
        };
    }
    Ok(left)
}
