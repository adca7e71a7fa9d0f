//! From a stored split to a live one.

use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_dataset::wire;
use pagehop_merge::{RowKind, RunSides};
use pagehop_paimon_format::Value;

use super::frozen;
use crate::changes::{ChangeLayout, Feed};
use crate::data_file::{Bucket, DeletionVector, IndexPlace, StoredFile, Tuple};
use crate::folders::FolderSearch;
use crate::plan::{ChangePart, Compared, KeyRange, Merge, Part};
use crate::split::wire::read_scan;
use crate::split::{Content, Split};

pub(in crate::split::wire) fn read_split(split: frozen::Split) -> Result<Split> {
    let query = split.query.into_query()?;
    let scan = read_scan(&split.schema, split.options, &split.file_schemas, query)?;
    let search = Arc::new(FolderSearch::new(scan.schema.clone()));
    let buckets: Vec<_> = split.buckets.into_iter().map(|bucket| read_bucket(bucket, &search)).collect();
    let Some(frozen::Changes { layout, is_exact, has_sequence_numbers, parts, shown }) = split.changes else {
        return Ok(Split::of_rows(scan, read_parts(split.parts, &buckets)?));
    };
    let layout = match layout {
        frozen::Layout::RowKind => ChangeLayout::RowKind,
        frozen::Layout::AuditLog => ChangeLayout::AuditLog,
        frozen::Layout::Binlog => ChangeLayout::Binlog,
    };
    let parts = parts.into_iter().map(|part| read_change_part(part, &buckets)).collect::<Result<_>>()?;
    let shown = shown.map(wire::Query::into_query).transpose()?.and_then(|query| query.columns);
    let feed = Feed { layout, is_exact, has_sequence_numbers };
    Ok(Split { scan, content: Content::Changes { feed, parts, shown } })
}

fn read_change_part(part: frozen::ChangePart, buckets: &[Arc<Bucket>]) -> Result<ChangePart> {
    Ok(match part {
        frozen::ChangePart::Inserted(part) => ChangePart::Rows(read_part(part, buckets)?, RowKind::Insert),
        frozen::ChangePart::Deleted(part) => ChangePart::Rows(read_part(part, buckets)?, RowKind::Delete),
        frozen::ChangePart::Records(part) => ChangePart::Records(read_part(part, buckets)?),
        frozen::ChangePart::Keyed { runs, range, sides } => {
            if sides.len() != runs.len() {
                return Err(Error::corrupt(format!("it places {} of its {} runs", sides.len(), runs.len())));
            }
            let sides = sides.into_iter().map(|frozen::RunSides { level, before, after }| RunSides {
                level,
                before,
                after,
            });
            ChangePart::Keyed(Compared { merge: read_merge(runs, range, buckets)?, sides: sides.collect() })
        }
        frozen::ChangePart::Unkeyed { before, after } => {
            ChangePart::Unkeyed { before: read_parts(before, buckets)?, after: read_parts(after, buckets)? }
        }
    })
}

fn read_parts(parts: Vec<frozen::Part>, buckets: &[Arc<Bucket>]) -> Result<Vec<Part>> {
    parts.into_iter().map(|part| read_part(part, buckets)).collect()
}

fn read_bucket(bucket: frozen::Bucket, search: &Arc<FolderSearch>) -> Arc<Bucket> {
    Arc::new(Bucket {
        folder: bucket.folder,
        partition: read_tuple(bucket.partition),
        partition_path: bucket.partition_path,
        number: bucket.number,
        total_buckets: bucket.total_buckets,
        search: search.clone(),
    })
}

fn read_tuple(tuple: Vec<Option<frozen::Value>>) -> Tuple {
    tuple.into_iter().map(|value| value.map(read_value)).collect()
}

fn read_value(value: frozen::Value) -> Value {
    match value {
        frozen::Value::Boolean(value) => Value::Boolean(value),
        frozen::Value::Int(value) => Value::Int(value),
        frozen::Value::Float(value) => Value::Float(value.into()),
        frozen::Value::Bytes(bytes) => Value::Bytes(bytes.0),
    }
}

fn read_part(part: frozen::Part, buckets: &[Arc<Bucket>]) -> Result<Part> {
    match part {
        frozen::Part::Plain { file, share, exact_rows, group } => {
            let share = share.map(wire::Share::into_share).transpose()?;
            let mut file = read_file(*file, buckets)?;
            if !group.is_empty() {
                Arc::make_mut(&mut file).group = Some(read_run(group, buckets)?.into());
            }
            Ok(Part::Plain { file, share, exact_rows })
        }
        frozen::Part::Merge { runs, range } => read_merge(runs, range, buckets).map(Part::Merge),
    }
}

fn read_merge(
    runs: Vec<Vec<frozen::File>>,
    range: Option<frozen::KeyRange>,
    buckets: &[Arc<Bucket>],
) -> Result<Merge> {
    let runs = runs.into_iter().map(|run| read_run(run, buckets)).collect::<Result<_>>()?;
    let merge = Merge::in_range(
        runs,
        range.map(|frozen::KeyRange { run, start, end, billionths }| KeyRange {
            run,
            start,
            end,
            billionths,
        }),
    );
    if !merge.is_consistent() {
        return Err(Error::corrupt("the keys or the key range of a merge do not fit its runs"));
    }
    Ok(merge)
}

fn read_run(files: Vec<frozen::File>, buckets: &[Arc<Bucket>]) -> Result<Vec<Arc<StoredFile>>> {
    files.into_iter().map(|file| read_file(file, buckets)).collect()
}

fn read_file(file: frozen::File, buckets: &[Arc<Bucket>]) -> Result<Arc<StoredFile>> {
    let Some(bucket) = buckets.get(file.bucket) else {
        return Err(Error::corrupt(format!("the bucket of its file {:?} is missing", file.name)));
    };
    let [min_sequence_number, max_sequence_number] = file.sequence_numbers;
    Ok(Arc::new(StoredFile {
        bucket: bucket.clone(),
        name: file.name,
        external_path: file.external_path,
        size: file.size,
        rows: file.rows,
        schema_id: file.schema_id,
        level: file.level,
        sequence_numbers: min_sequence_number..=max_sequence_number,
        may_retract: file.may_retract,
        vector: file.deletion_vector.map(read_deletion_vector),
        index: file.index.map(read_index),
        keys: file.keys.map(|[first, last]| read_tuple(first)..=read_tuple(last)),
        subset: None,
        first_row_id: file.first_row_id,
        write_columns: file.write_columns.map(Into::into),
        group: None,
    }))
}

fn read_deletion_vector(vector: frozen::DeletionVector) -> Box<DeletionVector> {
    Box::new(DeletionVector {
        file: vector.file,
        file_size: vector.file_size,
        bytes: vector.start..vector.end,
        length: vector.length,
        cardinality: vector.cardinality,
    })
}

fn read_index(index: frozen::Index) -> IndexPlace {
    match index {
        frozen::Index::Embedded(bytes) => IndexPlace::Embedded(bytes.0),
        frozen::Index::Beside(name) => IndexPlace::Beside(name),
    }
}
