//! From a live split to its stored form.
//!
//! Live structs are taken apart with every field named, so that a new one cannot be left out of splits unnoticed.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use pagehop_base::Result;
use pagehop_dataset::{Projection, Query, wire};
use pagehop_merge::RunSides;
use pagehop_paimon_format::Value;

use super::frozen;
use crate::changes::{ChangeLayout, Feed};
use crate::data_file::{Bucket, DeletionVector, IndexPlace, StoredFile, Tuple};
use crate::plan::{ChangePart, Compared, KeyRange, Merge, Part};
use crate::query::schema_of;
use crate::split::{Content, Split};

pub(in crate::split::wire) fn write_split(split: &Split) -> Result<frozen::Split> {
    let mut buckets = Buckets::default();
    let (parts, changes) = match &split.content {
        Content::Rows(parts) => (write_parts(parts, &mut buckets), None),
        Content::Changes { feed, parts, shown } => {
            (Vec::new(), Some(write_changes(*feed, parts, shown.clone(), &mut buckets)?))
        }
    };
    Ok(frozen::Split {
        query: wire::Query::new(&split.scan.query)?,
        schema: split.scan.schema.json.clone(),
        options: split.scan.schema.raw_options().clone(),
        file_schemas: other_schemas(split)?,
        buckets: buckets.stored,
        parts,
        changes,
    })
}

/// The schemas that the split's own files were written in, other than the one that it is read in.
fn other_schemas(split: &Split) -> Result<Vec<String>> {
    let mut ids = BTreeSet::new();
    for file in split.files() {
        ids.insert(file.schema_id);
        ids.extend(file.members().iter().map(|member| member.schema_id));
    }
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
    let Bucket { folder, partition, partition_path, number, total_buckets, search: _ } = bucket;
    frozen::Bucket {
        folder: folder.clone(),
        partition: write_tuple(partition),
        partition_path: partition_path.clone(),
        number: *number,
        total_buckets: *total_buckets,
    }
}

fn write_tuple(tuple: &Tuple) -> Vec<Option<frozen::Value>> {
    tuple.iter().map(|value| value.as_ref().map(write_value)).collect()
}

fn write_value(value: &Value) -> frozen::Value {
    match value {
        Value::Boolean(value) => frozen::Value::Boolean(*value),
        Value::Int(value) => frozen::Value::Int(*value),
        Value::Float(value) => frozen::Value::Float((*value).into()),
        Value::Bytes(bytes) => frozen::Value::Bytes(wire::Bytes(bytes.clone())),
    }
}

fn write_changes<'a>(
    feed: Feed,
    parts: &'a [ChangePart],
    shown: Option<Projection>,
    buckets: &mut Buckets<'a>,
) -> Result<frozen::Changes> {
    let Feed { layout, is_exact, has_sequence_numbers } = feed;
    let layout = match layout {
        ChangeLayout::RowKind => frozen::Layout::RowKind,
        ChangeLayout::AuditLog => frozen::Layout::AuditLog,
        ChangeLayout::Binlog => frozen::Layout::Binlog,
    };
    let parts = parts.iter().map(|part| write_change_part(part, buckets)).collect();
    let shown = shown
        .map(|columns| wire::Query::new(&Query { columns: Some(columns), ..Query::default() }))
        .transpose()?;
    Ok(frozen::Changes { layout, is_exact, has_sequence_numbers, parts, shown })
}

fn write_change_part<'a>(part: &'a ChangePart, buckets: &mut Buckets<'a>) -> frozen::ChangePart {
    match part {
        ChangePart::Rows(part, kind) if kind.is_add() => {
            frozen::ChangePart::Inserted(write_part(part, buckets))
        }
        ChangePart::Rows(part, _) => frozen::ChangePart::Deleted(write_part(part, buckets)),
        ChangePart::Records(part) => frozen::ChangePart::Records(write_part(part, buckets)),
        ChangePart::Keyed(Compared { merge, sides }) => frozen::ChangePart::Keyed {
            runs: write_runs(merge, buckets),
            range: merge.range.map(write_range),
            sides: sides
                .iter()
                .map(|&RunSides { level, before, after }| frozen::RunSides { level, before, after })
                .collect(),
        },
        ChangePart::Unkeyed { before, after } => frozen::ChangePart::Unkeyed {
            before: write_parts(before, buckets),
            after: write_parts(after, buckets),
        },
    }
}

fn write_parts<'a>(parts: &'a [Part], buckets: &mut Buckets<'a>) -> Vec<frozen::Part> {
    parts.iter().map(|part| write_part(part, buckets)).collect()
}

fn write_part<'a>(part: &'a Part, buckets: &mut Buckets<'a>) -> frozen::Part {
    match part {
        Part::Plain { file, share, exact_rows } => frozen::Part::Plain {
            file: Box::new(write_file(file, buckets)),
            share: share.map(wire::Share::new),
            exact_rows: *exact_rows,
            group: file.members().iter().map(|member| write_member(member, buckets)).collect(),
        },
        Part::Merge(merge) => {
            frozen::Part::Merge { runs: write_runs(merge, buckets), range: merge.range.map(write_range) }
        }
    }
}

fn write_range(KeyRange { run, start, end, billionths }: KeyRange) -> frozen::KeyRange {
    frozen::KeyRange { run, start, end, billionths }
}

fn write_runs<'a>(merge: &'a Merge, buckets: &mut Buckets<'a>) -> Vec<Vec<frozen::File>> {
    let mut write_with_keys = |file: &'a Arc<StoredFile>| {
        let keys = file.keys.as_ref().map(|keys| [write_tuple(keys.start()), write_tuple(keys.end())]);
        frozen::File { keys, ..write_file(file, buckets) }
    };
    merge.runs.iter().map(|run| run.iter().map(&mut write_with_keys).collect()).collect()
}

fn write_member<'a>(file: &'a StoredFile, buckets: &mut Buckets<'a>) -> frozen::File {
    frozen::File {
        write_columns: file.write_columns.as_deref().map(<[_]>::to_vec),
        ..write_file(file, buckets)
    }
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
        // Only a merge needs them.
        keys: _,
        // Only reading finds it out.
        subset: _,
        first_row_id,
        // Only a group needs them, and the part has that.
        write_columns: _,
        group: _,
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
        keys: None,
        first_row_id: *first_row_id,
        write_columns: None,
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
