//! Reads format 1: the types of [`frozen`] in bincode, converted into today's.

mod frozen;

use std::sync::Arc;

use bincode::config::{self, Config};
use pagehop_base::{ArrowTypes, Error, Result, Strings};
use pagehop_dataset::wire::{self, MAX_LEN, column_from_path};
use pagehop_dataset::{Projection, Query, Share};
use pagehop_paimon_format::Value;
use pagehop_predicate::{Comparison, Literal, MAX_DEPTH, Predicate, PredicateError};

use super::read_scan;
use crate::data_file::{Bucket, DeletionVector, IndexPlace, StoredFile};
use crate::folders::FolderSearch;
use crate::plan::{Merge, Part};
use crate::split::Split;

/// The [`Share::tolerance`] of the release that wrote this format. With another, a share would have other rows.
const SHARE_TOLERANCE: u64 = 3;

fn bincode_config() -> impl Config {
    // bincode counts what it allocates against this limit, which is several times what it reads.
    config::standard().with_limit::<{ 8 * MAX_LEN }>()
}

/// Decodes what lies between the version byte and the checksum.
pub(super) fn decode(payload: &[u8]) -> Result<Split> {
    let (split, len) =
        bincode::serde::decode_from_slice(payload, bincode_config()).map_err(Error::corrupt)?;
    if len != payload.len() {
        return Err(Error::corrupt("bytes follow its end"));
    }
    read_split(split)
}

fn read_split(split: frozen::Split) -> Result<Split> {
    let query = read_query(split.query)?;
    let scan = read_scan(&split.schema, split.options, &split.file_schemas, query)?;
    let search = Arc::new(FolderSearch::new(scan.schema.clone()));
    let parts = split.parts.into_iter().map(|part| read_part(part, &search)).collect::<Result<_>>()?;
    Ok(Split::of_rows(scan, parts))
}

fn read_query(query: frozen::Query) -> Result<Query> {
    Ok(Query {
        columns: query.columns.map(Projection::Names),
        filter: read_filter(query.filter)?,
        limit: query.limit,
        file_names: query.file_names,
        row_numbers: query.row_numbers,
        types: ArrowTypes { strings: read_strings(query.strings)?, ..ArrowTypes::default() },
        use_indexes: query.use_indexes,
        ..Query::default()
    })
}

fn read_strings(code: u8) -> Result<Strings> {
    match code {
        0 => Ok(Strings::View),
        1 => Ok(Strings::Utf8),
        2 => Ok(Strings::Dictionary),
        _ => Err(Error::corrupt("an unknown type for strings")),
    }
}

type Nodes = std::vec::IntoIter<frozen::Node>;

fn read_filter(nodes: Vec<frozen::Node>) -> Result<Option<Predicate>> {
    if nodes.is_empty() {
        return Ok(None);
    }
    read_predicate(&mut nodes.into_iter(), 0).map(Some)
}

fn read_predicate(nodes: &mut Nodes, depth: usize) -> Result<Predicate> {
    if depth > MAX_DEPTH {
        return Err(PredicateError::TooDeep.into());
    }
    let Some(node) = nodes.next() else {
        return Err(Error::corrupt("its filter ends early"));
    };
    Ok(match node {
        frozen::Node::And(count) => Predicate::And(read_operands(nodes, count, depth + 1)?),
        frozen::Node::Or(count) => Predicate::Or(read_operands(nodes, count, depth + 1)?),
        frozen::Node::Not => !read_predicate(nodes, depth + 1)?,
        frozen::Node::Compare(path, comparison, literal) => {
            Predicate::Compare(column_from_path(path)?, read_comparison(comparison), read_literal(literal)?)
        }
        frozen::Node::In(path, literals) => Predicate::In(
            column_from_path(path)?,
            literals.into_iter().map(read_literal).collect::<Result<_>>()?,
        ),
        frozen::Node::IsNull(path) => Predicate::IsNull(column_from_path(path)?),
        frozen::Node::StartsWith(path, prefix) => Predicate::StartsWith(column_from_path(path)?, prefix),
    })
}

fn read_operands(nodes: &mut Nodes, count: u64, depth: usize) -> Result<Vec<Predicate>> {
    let mut operands = Vec::new();
    for _ in 0..count {
        operands.push(read_predicate(nodes, depth)?);
    }
    Ok(operands)
}

fn read_comparison(comparison: frozen::Comparison) -> Comparison {
    match comparison {
        frozen::Comparison::Eq => Comparison::Eq,
        frozen::Comparison::NotEq => Comparison::NotEq,
        frozen::Comparison::Lt => Comparison::Lt,
        frozen::Comparison::LtEq => Comparison::LtEq,
        frozen::Comparison::Gt => Comparison::Gt,
        frozen::Comparison::GtEq => Comparison::GtEq,
    }
}

fn read_literal(literal: frozen::Literal) -> Result<Literal> {
    Ok(match literal {
        frozen::Literal::Null => Literal::Null,
        frozen::Literal::Boolean(value) => Literal::Boolean(value),
        frozen::Literal::Number(text) => Literal::Number(text.parse()?),
        frozen::Literal::Float(value) => Literal::Float(value),
        frozen::Literal::Text(text) => Literal::Text(text),
        frozen::Literal::Binary(bytes) => Literal::Binary(bytes),
        frozen::Literal::Date(days) => Literal::Date(days),
        frozen::Literal::Time(nanos) => Literal::Time(nanos),
        frozen::Literal::Timestamp(nanos) => Literal::Timestamp(nanos),
    })
}

fn read_part(part: frozen::Part, search: &Arc<FolderSearch>) -> Result<Part> {
    Ok(match part {
        frozen::Part::Plain { file, share, exact_rows } => Part::Plain {
            file: read_file(*file, search),
            share: share.map(read_share).transpose()?,
            exact_rows,
        },
        frozen::Part::Merge(runs) => {
            Part::Merge(Merge::new(runs.into_iter().map(|run| read_run(run, search)).collect()))
        }
    })
}

fn read_share(share: frozen::Share) -> Result<Share> {
    wire::checked_share(Share { number: share.number, of: share.of, tolerance: SHARE_TOLERANCE })
}

fn read_run(files: Vec<frozen::File>, search: &Arc<FolderSearch>) -> Vec<Arc<StoredFile>> {
    files.into_iter().map(|file| read_file(file, search)).collect()
}

fn read_file(file: frozen::File, search: &Arc<FolderSearch>) -> Arc<StoredFile> {
    Arc::new(StoredFile {
        bucket: Arc::new(read_bucket(file.bucket, search)),
        name: file.name,
        external_path: file.external_path,
        size: file.size,
        rows: file.rows,
        schema_id: file.schema_id,
        level: file.level,
        sequence_numbers: file.min_sequence_number..=file.max_sequence_number,
        may_retract: file.may_retract,
        vector: file.deletion_vector.map(read_deletion_vector),
        index: file.index.map(read_index),
        keys: None,
        subset: None,
        first_row_id: None,
        write_columns: None,
        group: None,
    })
}

fn read_bucket(bucket: frozen::Bucket, search: &Arc<FolderSearch>) -> Bucket {
    Bucket {
        folder: bucket.folder,
        partition: bucket.partition.into_iter().map(|value| value.map(read_value)).collect(),
        partition_path: bucket.partition_path,
        number: bucket.number,
        total_buckets: bucket.total_buckets,
        search: search.clone(),
    }
}

fn read_value(value: frozen::Value) -> Value {
    match value {
        frozen::Value::Boolean(value) => Value::Boolean(value),
        frozen::Value::Int(value) => Value::Int(value),
        frozen::Value::Float(value) => Value::Float(value),
        frozen::Value::Bytes(bytes) => Value::Bytes(bytes),
    }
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
        frozen::Index::Embedded(bytes) => IndexPlace::Embedded(bytes),
        frozen::Index::Beside(name) => IndexPlace::Beside(name),
    }
}
