//! From a stored split to a live one.

use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_dataset::wire;
use pagehop_paimon_format::Value;

use super::frozen;
use crate::data_file::{Bucket, DeletionVector, IndexPlace, StoredFile};
use crate::folders::FolderSearch;
use crate::plan::Part;
use crate::split::Split;
use crate::split::wire::read_scan;

pub(in crate::split::wire) fn read_split(split: frozen::Split) -> Result<Split> {
    let query = split.query.into_query()?;
    let scan = read_scan(&split.schema, split.options, &split.file_schemas, query)?;
    let search = Arc::new(FolderSearch::new(scan.schema.clone()));
    let buckets: Vec<_> = split.buckets.into_iter().map(|bucket| read_bucket(bucket, &search)).collect();
    let mut parts = Vec::new();
    for part in split.parts {
        parts.push(read_part(part, &buckets)?);
    }
    Ok(Split { scan, parts })
}

fn read_bucket(bucket: frozen::Bucket, search: &Arc<FolderSearch>) -> Arc<Bucket> {
    Arc::new(Bucket {
        folder: bucket.folder,
        partition: bucket.partition.into_iter().map(|value| value.map(read_value)).collect(),
        partition_path: bucket.partition_path,
        number: bucket.number,
        of: bucket.total_buckets,
        search: search.clone(),
    })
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
        frozen::Part::Plain { file, share, exact_rows } => {
            let share = share.map(wire::Share::into_share).transpose()?;
            Ok(Part::Plain { file: read_file(*file, buckets)?, share, exact_rows })
        }
        frozen::Part::Merge { runs } => {
            let runs = runs.into_iter().map(|run| read_run(run, buckets)).collect::<Result<_>>()?;
            Ok(Part::Merge(runs))
        }
    }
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
        readable_rows: None,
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
