//! From a live split to its stored form.
//!
//! Live structs are taken apart with every field named, so that a new one cannot be left out of splits unnoticed.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use pagehop_base::Result;
use pagehop_dataset::wire;
use pagehop_paimon_format::Value;

use super::frozen;
use crate::data_file::{Bucket, DeletionVector, IndexPlace, StoredFile};
use crate::plan::Part;
use crate::query::schema_of;
use crate::split::Split;

pub(in crate::split::wire) fn write_split(split: &Split) -> Result<frozen::Split> {
    let mut buckets = Buckets::default();
    let parts = split.parts.iter().map(|part| write_part(part, &mut buckets)).collect();
    Ok(frozen::Split {
        query: wire::Query::new(&split.scan.query)?,
        schema: split.scan.schema.json.clone(),
        options: split.scan.schema.raw_options().clone(),
        file_schemas: other_schemas(split)?,
        buckets: buckets.stored,
        parts,
    })
}

/// The schemas that the split's own files were written in, other than the one that it is read in.
fn other_schemas(split: &Split) -> Result<Vec<String>> {
    let mut ids: BTreeSet<_> = split.parts.iter().flat_map(Part::files).map(|file| file.schema_id).collect();
    ids.remove(&split.scan.schema.id);
    let mut schemas = Vec::new();
    for id in ids {
        schemas.push(schema_of(&split.scan.file_schemas, id)?.json.clone());
    }
    Ok(schemas)
}

/// The buckets of a split, each stored once however many files it has.
#[derive(Default)]
struct Buckets<'a> {
    stored: Vec<frozen::Bucket>,
    indices: HashMap<&'a Bucket, usize>,
}

impl<'a> Buckets<'a> {
    fn index_of(&mut self, bucket: &'a Bucket) -> usize {
        if let Some(&index) = self.indices.get(bucket) {
            return index;
        }
        let index = self.stored.len();
        self.stored.push(write_bucket(bucket));
        self.indices.insert(bucket, index);
        index
    }
}

fn write_bucket(bucket: &Bucket) -> frozen::Bucket {
    let Bucket { folder, partition, partition_path, number, of, search: _ } = bucket;
    frozen::Bucket {
        folder: folder.clone(),
        partition: partition.iter().map(|value| value.as_ref().map(write_value)).collect(),
        partition_path: partition_path.clone(),
        number: *number,
        total_buckets: *of,
    }
}

fn write_value(value: &Value) -> frozen::Value {
    match value {
        Value::Boolean(value) => frozen::Value::Boolean(*value),
        Value::Int(value) => frozen::Value::Int(*value),
        Value::Float(value) => frozen::Value::Float((*value).into()),
        Value::Bytes(bytes) => frozen::Value::Bytes(wire::Bytes(bytes.clone())),
    }
}

fn write_part<'a>(part: &'a Part, buckets: &mut Buckets<'a>) -> frozen::Part {
    match part {
        Part::Plain { file, share, exact_rows } => frozen::Part::Plain {
            file: Box::new(write_file(file, buckets)),
            share: share.map(wire::Share::new),
            exact_rows: *exact_rows,
        },
        Part::Merge(runs) => {
            frozen::Part::Merge { runs: runs.iter().map(|run| write_run(run, buckets)).collect() }
        }
    }
}

fn write_run<'a>(run: &'a [Arc<StoredFile>], buckets: &mut Buckets<'a>) -> Vec<frozen::File> {
    run.iter().map(|file| write_file(file, buckets)).collect()
}

fn write_file<'a>(file: &'a StoredFile, buckets: &mut Buckets<'a>) -> frozen::File {
    let StoredFile {
        bucket,
        name,
        external_path,
        size,
        rows,
        schema_id,
        level,
        sequence_numbers,
        may_retract,
        vector,
        index,
        // Only reading finds it out.
        readable_rows: _,
    } = file;
    frozen::File {
        bucket: buckets.index_of(bucket),
        name: name.clone(),
        external_path: external_path.clone(),
        size: *size,
        rows: *rows,
        schema_id: *schema_id,
        level: *level,
        sequence_numbers: [*sequence_numbers.start(), *sequence_numbers.end()],
        may_retract: *may_retract,
        deletion_vector: vector.as_deref().map(write_deletion_vector),
        index: index.as_ref().map(write_index),
    }
}

fn write_deletion_vector(vector: &DeletionVector) -> frozen::DeletionVector {
    let DeletionVector { file, file_size, bytes, length, cardinality } = vector;
    frozen::DeletionVector {
        file: file.clone(),
        file_size: *file_size,
        start: bytes.start,
        end: bytes.end,
        length: *length,
        cardinality: *cardinality,
    }
}

fn write_index(index: &IndexPlace) -> frozen::Index {
    match index {
        IndexPlace::Embedded(bytes) => frozen::Index::Embedded(wire::Bytes(bytes.clone())),
        IndexPlace::Beside(name) => frozen::Index::Beside(name.clone()),
    }
}
