//! Writes format 1.

use std::collections::BTreeSet;
use std::sync::Arc;

use pagehop_base::{Error, Result, Strings};
use pagehop_paimon_format::Value;
use pagehop_predicate::{Comparison, Literal, Predicate};
use pagehop_reader::Query;

use super::{bincode_config, frozen};
use crate::data_file::{IndexPlace, StoredFile};
use crate::plan::Part;
use crate::query::schema_of;
use crate::split::Split;

/// Appends what lies between the version byte and the checksum.
pub(in crate::split::wire) fn encode(split: &Split, bytes: &mut Vec<u8>) -> Result<()> {
    let scan = &split.scan;
    let ids: BTreeSet<_> = split.parts.iter().flat_map(Part::files).map(|file| file.schema_id).collect();
    let mut file_schemas = Vec::new();
    for id in ids {
        if id != scan.schema.id {
            file_schemas.push(schema_of(&scan.file_schemas, id)?.json.clone());
        }
    }
    let split = frozen::Split {
        schema: scan.schema.json.clone(),
        options: scan.schema.raw_options().clone(),
        file_schemas,
        query: write_query(&scan.query)?,
        parts: split.parts.iter().map(write_part).collect(),
    };
    bincode::serde::encode_into_std_write(&split, bytes, bincode_config()).map_err(Error::corrupt)?;
    Ok(())
}

fn write_query(query: &Query) -> Result<frozen::Query> {
    let mut filter = Vec::new();
    if let Some(predicate) = &query.filter {
        write_predicate(predicate, &mut filter)?;
    }
    let strings = [Strings::View, Strings::Utf8, Strings::Dictionary];
    Ok(frozen::Query {
        columns: query.columns.clone(),
        filter,
        limit: query.limit,
        file_names: query.file_names.clone(),
        row_numbers: query.row_numbers.clone(),
        strings: strings.iter().position(|strings| *strings == query.strings).unwrap_or(0) as u8,
        use_indexes: query.use_indexes,
    })
}

fn write_predicate(predicate: &Predicate, nodes: &mut Vec<frozen::Node>) -> Result<()> {
    nodes.push(match predicate {
        Predicate::And(operands) => frozen::Node::And(operands.len() as u64),
        Predicate::Or(operands) => frozen::Node::Or(operands.len() as u64),
        Predicate::Not(_) => frozen::Node::Not,
        Predicate::Compare(column, comparison, literal) => frozen::Node::Compare(
            column.path().to_vec(),
            write_comparison(*comparison),
            write_literal(literal)?,
        ),
        Predicate::In(column, literals) => frozen::Node::In(
            column.path().to_vec(),
            literals.iter().map(write_literal).collect::<Result<_>>()?,
        ),
        Predicate::IsNull(column) => frozen::Node::IsNull(column.path().to_vec()),
        Predicate::StartsWith(column, prefix) => {
            frozen::Node::StartsWith(column.path().to_vec(), prefix.clone())
        }
        other => return Err(Error::unsupported(format!("in a split, the predicate {other}"))),
    });
    match predicate {
        Predicate::And(operands) | Predicate::Or(operands) => {
            operands.iter().try_for_each(|operand| write_predicate(operand, nodes))
        }
        Predicate::Not(operand) => write_predicate(operand, nodes),
        _ => Ok(()),
    }
}

fn write_comparison(comparison: Comparison) -> frozen::Comparison {
    match comparison {
        Comparison::Eq => frozen::Comparison::Eq,
        Comparison::NotEq => frozen::Comparison::NotEq,
        Comparison::Lt => frozen::Comparison::Lt,
        Comparison::LtEq => frozen::Comparison::LtEq,
        Comparison::Gt => frozen::Comparison::Gt,
        Comparison::GtEq => frozen::Comparison::GtEq,
    }
}

fn write_literal(literal: &Literal) -> Result<frozen::Literal> {
    Ok(match literal {
        Literal::Null => frozen::Literal::Null,
        Literal::Boolean(value) => frozen::Literal::Boolean(*value),
        Literal::Number(number) => frozen::Literal::Number(number.to_string()),
        Literal::Float(value) => frozen::Literal::Float(*value),
        Literal::Text(text) => frozen::Literal::Text(text.clone()),
        Literal::Binary(bytes) => frozen::Literal::Binary(bytes.clone()),
        Literal::Date(days) => frozen::Literal::Date(*days),
        Literal::Time(nanos) => frozen::Literal::Time(*nanos),
        Literal::Timestamp(nanos) => frozen::Literal::Timestamp(*nanos),
        other => return Err(Error::unsupported(format!("in a split, the literal {other}"))),
    })
}

fn write_part(part: &Part) -> frozen::Part {
    match part {
        Part::Plain { file, share, exact_rows } => frozen::Part::Plain {
            file: Box::new(write_file(file)),
            share: share.map(|share| frozen::Share { number: share.number, of: share.of }),
            exact_rows: *exact_rows,
        },
        Part::Merge(runs) => {
            frozen::Part::Merge(runs.iter().map(|run| run.iter().map(write_file).collect()).collect())
        }
    }
}

fn write_file(file: &Arc<StoredFile>) -> frozen::File {
    frozen::File {
        bucket: frozen::Bucket {
            folder: file.bucket.folder.clone(),
            partition: file.bucket.partition.iter().map(|value| value.as_ref().map(write_value)).collect(),
            partition_path: file.bucket.partition_path.clone(),
            number: file.bucket.number,
            total_buckets: file.bucket.of,
        },
        name: file.name.clone(),
        external_path: file.external_path.clone(),
        size: file.size,
        rows: file.rows,
        schema_id: file.schema_id,
        level: file.level,
        min_sequence_number: *file.sequence_numbers.start(),
        max_sequence_number: *file.sequence_numbers.end(),
        may_retract: file.may_retract,
        deletion_vector: file.vector.as_ref().map(|vector| frozen::DeletionVector {
            file: vector.file.clone(),
            file_size: vector.file_size,
            start: vector.bytes.start,
            end: vector.bytes.end,
            length: vector.length,
            cardinality: vector.cardinality,
        }),
        index: file.index.as_ref().map(|index| match index {
            IndexPlace::Embedded(bytes) => frozen::Index::Embedded(bytes.clone()),
            IndexPlace::Beside(name) => frozen::Index::Beside(name.clone()),
        }),
    }
}

fn write_value(value: &Value) -> frozen::Value {
    match value {
        Value::Boolean(value) => frozen::Value::Boolean(*value),
        Value::Int(value) => frozen::Value::Int(*value),
        Value::Float(value) => frozen::Value::Float(*value),
        Value::Bytes(bytes) => frozen::Value::Bytes(bytes.clone()),
    }
}
