//! The schema in the header of an Avro file.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value as Json;

use super::Name;
use crate::{Error, Result};

/// Bounds the decoder's recursion. Manifests nest less than ten deep.
pub(super) const DEPTH_MAX: usize = 32;

/// Each type within a namespace repeats it in its own name, so long ones would take quadratic memory.
const NAME_LEN_MAX: usize = 1024;

/// An Avro schema, reduced to how its values are laid out.
///
/// Every schema but `Null` takes at least one byte, and `Null` occurs only in unions. So the bytes
/// in a block bound the work, whatever counts they claim.
#[derive(Clone, Debug)]
pub(crate) enum Schema {
    Null,
    Integer,
    Bytes,
    Fixed(usize),
    Array(Rc<Schema>),
    Map(Rc<Schema>),
    Union(Rc<[Schema]>),
    Record(Rc<[(Name, Schema)]>),
}

impl Schema {
    pub(super) fn parse(schema: &[u8]) -> Result<Self> {
        let json = serde_json::from_slice(schema).map_err(|error| Error::corrupt(error.to_string()))?;
        Ok(Parser::default().non_null(&json, "")?.schema)
    }
}

#[derive(Clone)]
struct Parsed {
    schema: Schema,
    /// Counted apart from the JSON's own depth, which references to named types can exceed.
    depth: usize,
}

#[derive(Default)]
struct Parser {
    /// A type enters once it is complete, so a recursive one is never found.
    named: HashMap<String, Parsed>,
}

impl Parser {
    fn non_null(&mut self, json: &Json, namespace: &str) -> Result<Parsed> {
        let parsed = self.parse(json, namespace)?;
        if let Schema::Null = parsed.schema {
            return Err(Error::unsupported("an Avro type of nothing but nulls"));
        }
        Ok(parsed)
    }

    fn parse(&mut self, json: &Json, namespace: &str) -> Result<Parsed> {
        if let Json::Array(branches) = json {
            return self.union(branches, namespace);
        }
        let keyword = json.as_str().or_else(|| json["type"].as_str());
        match keyword.ok_or_else(|| Error::corrupt("a type has no name"))? {
            "null" => nest(Schema::Null, 0),
            "int" | "long" => nest(Schema::Integer, 0),
            "bytes" | "string" => nest(Schema::Bytes, 0),
            "boolean" => nest(Schema::Fixed(1), 0),
            "float" => nest(Schema::Fixed(4), 0),
            "double" => nest(Schema::Fixed(8), 0),
            "array" => {
                let items = self.non_null(&json["items"], namespace)?;
                nest(Schema::Array(items.schema.into()), items.depth)
            }
            "map" => {
                let values = self.non_null(&json["values"], namespace)?;
                nest(Schema::Map(values.schema.into()), values.depth)
            }
            keyword @ ("record" | "enum" | "fixed") => self.define(keyword, json, namespace),
            name => {
                let found = self.named.get(&full_name(name, namespace)).or_else(|| self.named.get(name));
                found.cloned().ok_or_else(|| Error::corrupt(format!("type `{name}` is unknown or recursive")))
            }
        }
    }

    fn union(&mut self, branches: &[Json], namespace: &str) -> Result<Parsed> {
        let mut schemas = Vec::new();
        let mut depth = 0;
        for branch in branches {
            let parsed = self.parse(branch, namespace)?;
            depth = depth.max(parsed.depth);
            schemas.push(parsed.schema);
        }
        nest(Schema::Union(schemas.into()), depth)
    }

    /// Parses a type that has a name, and keeps it for later references.
    fn define(&mut self, keyword: &str, json: &Json, namespace: &str) -> Result<Parsed> {
        let namespace = json["namespace"].as_str().unwrap_or(namespace);
        let name = full_name(json["name"].as_str().unwrap_or_default(), namespace);
        if name.len() > NAME_LEN_MAX {
            return Err(Error::limit(format!("a type's name has more than {NAME_LEN_MAX} bytes")));
        }
        let parsed = match (keyword, json["size"].as_u64(), json["fields"].as_array()) {
            ("enum", ..) => nest(Schema::Integer, 0)?,
            ("fixed", Some(size @ 1..=0x7FFF_FFFF), _) => nest(Schema::Fixed(size as usize), 0)?,
            ("record", _, Some(fields)) => {
                let (own_namespace, _) = name.rsplit_once('.').unwrap_or_default();
                self.record(fields, own_namespace)?
            }
            _ => return Err(Error::corrupt(format!("{keyword} `{name}` has no valid content"))),
        };
        self.named.insert(name, parsed.clone());
        Ok(parsed)
    }

    /// Fields of type null take no bytes and are left out, so a record of only such fields is null itself.
    fn record(&mut self, fields: &[Json], namespace: &str) -> Result<Parsed> {
        let mut stored = Vec::new();
        let mut depth = 0;
        for field in fields {
            let parsed = self.parse(&field["type"], namespace)?;
            depth = depth.max(parsed.depth);
            if !matches!(parsed.schema, Schema::Null) {
                let name = Name::of(field["name"].as_str().unwrap_or_default());
                stored.push((name, parsed.schema));
            }
        }
        let schema = if stored.is_empty() { Schema::Null } else { Schema::Record(stored.into()) };
        nest(schema, depth)
    }
}

/// Gives `schema` its depth, which is one more than that of its deepest part.
fn nest(schema: Schema, inner_depth: usize) -> Result<Parsed> {
    if inner_depth == DEPTH_MAX {
        return Err(Error::unsupported(format_args!("nesting more than {DEPTH_MAX} deep")));
    }
    Ok(Parsed { schema, depth: inner_depth + 1 })
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() { name.to_owned() } else { format!("{namespace}.{name}") }
}
