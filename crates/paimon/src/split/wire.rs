//! A split as bytes: a version byte, the split in bincode, and a CRC-32 of both.
//!
//! Every type that [`Version1`] reaches is part of the format. Changing one takes a new version,
//! and the old one stays readable.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bincode::config::{self, Config};
use pagehop_base::{Error, ErrorKind, Result, Strings};
use pagehop_paimon_format::TableSchema;
use pagehop_predicate::{Column, Comparison, Literal, MAX_DEPTH, Predicate, PredicateError};
use pagehop_reader::Query;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{PlannedScan, Split};
use crate::error::{Place, corrupt, unsupported};
use crate::plan::Part;
use crate::query::schema_of;

const VERSION: u8 = 1;
const MAX_LEN: usize = 64 << 20;

fn encoding() -> impl Config {
    // bincode counts what it allocates against this, which is several times what it reads.
    config::standard().with_limit::<{ 8 * MAX_LEN }>()
}

#[derive(Serialize, Deserialize)]
struct Version1 {
    /// As JSON. Under time travel its options are not the ones in force.
    schema: String,
    options: BTreeMap<String, String>,
    /// The other schemas that its files have.
    file_schemas: Vec<String>,
    columns: Option<Vec<String>>,
    /// In prefix order, so that no bytes can make the decoder recurse without end.
    filter: Vec<Node>,
    limit: Option<u64>,
    file_names: Option<String>,
    row_numbers: Option<String>,
    /// A position in [`STRINGS`].
    strings: u8,
    use_indexes: bool,
    parts: Vec<Part>,
}

const STRINGS: [Strings; 3] = [Strings::View, Strings::Utf8, Strings::Dictionary];

#[derive(Serialize, Deserialize)]
enum Node {
    And(usize),
    Or(usize),
    Not,
    Compare(Column, Comparison, Literal),
    In(Column, Vec<Literal>),
    IsNull(Column),
    StartsWith(Column, String),
}

impl Split {
    /// The split as bytes, for another process. Every later release reads them. The limit is 64 MiB.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let PlannedScan { schema, file_schemas, query } = &*self.scan;
        let ids: BTreeSet<_> = self.parts.iter().flat_map(Part::files).map(|file| file.schema_id).collect();
        let others = ids
            .into_iter()
            .filter(|&id| id != schema.id)
            .map(|id| Ok(schema_of(file_schemas, id)?.json.clone()));
        let mut filter = Vec::new();
        query.filter.iter().try_for_each(|predicate| flatten(predicate, &mut filter))?;
        let split = Version1 {
            schema: schema.json.clone(),
            options: schema.options.clone(),
            file_schemas: others.collect::<Result<_>>()?,
            columns: query.columns.clone(),
            filter,
            limit: query.limit,
            file_names: query.file_names.clone(),
            row_numbers: query.row_numbers.clone(),
            strings: STRINGS.iter().position(|strings| *strings == query.strings).unwrap_or(0) as u8,
            use_indexes: query.use_indexes,
            parts: self.parts.clone(),
        };
        let mut bytes = vec![VERSION];
        bincode::serde::encode_into_std_write(&split, &mut bytes, encoding()).map_err(corrupt)?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        check_len(&bytes).map(|()| bytes)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    ///
    /// A split names the files to read, so take one only from a planner that you trust.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let damaged =
            |cause: &dyn std::fmt::Display| corrupt(format!("not a split, or a damaged one: {cause}"));
        check_len(bytes)?;
        let payload = match bytes.split_last_chunk() {
            Some((content @ [VERSION, payload @ ..], sum))
                if crc32fast::hash(content) == u32::from_le_bytes(*sum) =>
            {
                payload
            }
            Some(([VERSION, ..], _)) => return Err(damaged(&"its checksum does not match")),
            Some(([version, ..], _)) => {
                return Err(unsupported(format!("split format version {version}"))
                    .noting("this release reads version 1"));
            }
            _ => return Err(damaged(&"it is too short")),
        };
        match bincode::serde::decode_from_slice::<Version1, _>(payload, encoding()) {
            Ok((split, len)) if len == payload.len() => split.restore().map_err(|error| damaged(&error)),
            Ok(_) => Err(damaged(&"bytes follow its end")),
            Err(error) => Err(damaged(&error)),
        }
    }
}

fn check_len(bytes: &[u8]) -> Result<()> {
    let cause = || format!("a split of {} bytes exceeds the limit of {} MiB", bytes.len(), MAX_LEN >> 20);
    if bytes.len() > MAX_LEN { Err(Error::new(ErrorKind::Limit, cause())) } else { Ok(()) }
}

impl Version1 {
    fn restore(self) -> Result<Split> {
        let parse = |json: &str| TableSchema::parse(json.as_bytes()).lift();
        let schema = Arc::new(parse(&self.schema)?.with_options(self.options));
        let others = self.file_schemas.iter().map(|json| parse(json).map(Arc::new));
        let file_schemas =
            others.chain([Ok(schema.clone())]).map(|schema| schema.map(|schema| (schema.id, schema)));
        let file_schemas = Arc::new(file_schemas.collect::<Result<_>>()?);
        let has_filter = !self.filter.is_empty();
        let query = Query {
            columns: self.columns,
            filter: has_filter.then(|| rebuild(&mut self.filter.into_iter(), 0)).transpose()?,
            limit: self.limit,
            file_names: self.file_names,
            row_numbers: self.row_numbers,
            strings: *STRINGS
                .get(usize::from(self.strings))
                .ok_or_else(|| corrupt("an unknown type for strings"))?,
            use_indexes: self.use_indexes,
            ..Query::default()
        };
        Ok(Split { scan: Arc::new(PlannedScan { schema, file_schemas, query }), parts: self.parts })
    }
}

fn flatten(predicate: &Predicate, nodes: &mut Vec<Node>) -> Result<()> {
    let (node, parts) = match predicate {
        Predicate::And(parts) => (Node::And(parts.len()), &parts[..]),
        Predicate::Or(parts) => (Node::Or(parts.len()), &parts[..]),
        Predicate::Not(inner) => (Node::Not, std::slice::from_ref(&**inner)),
        Predicate::Compare(column, comparison, literal) => {
            (Node::Compare(column.clone(), *comparison, literal.clone()), &[][..])
        }
        Predicate::In(column, literals) => (Node::In(column.clone(), literals.clone()), &[][..]),
        Predicate::IsNull(column) => (Node::IsNull(column.clone()), &[][..]),
        Predicate::StartsWith(column, prefix) => (Node::StartsWith(column.clone(), prefix.clone()), &[][..]),
        other => return Err(unsupported(format!("in a split, the predicate {other}"))),
    };
    nodes.push(node);
    parts.iter().try_for_each(|part| flatten(part, nodes))
}

fn rebuild(nodes: &mut impl Iterator<Item = Node>, depth: usize) -> Result<Predicate> {
    if depth > MAX_DEPTH {
        return Err(PredicateError::TooDeep.into());
    }
    Ok(match nodes.next().ok_or_else(|| corrupt("its filter ends early"))? {
        Node::And(count) => {
            Predicate::And((0..count).map(|_| rebuild(nodes, depth + 1)).collect::<Result<_>>()?)
        }
        Node::Or(count) => {
            Predicate::Or((0..count).map(|_| rebuild(nodes, depth + 1)).collect::<Result<_>>()?)
        }
        Node::Not => !rebuild(nodes, depth + 1)?,
        Node::Compare(column, comparison, literal) => Predicate::Compare(column, comparison, literal),
        Node::In(column, literals) => Predicate::In(column, literals),
        Node::IsNull(column) => Predicate::IsNull(column),
        Node::StartsWith(column, prefix) => Predicate::StartsWith(column, prefix),
    })
}

impl Serialize for Split {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_bytes().map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Split {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_bytes(&Vec::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
