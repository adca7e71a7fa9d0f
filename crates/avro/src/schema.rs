//! A file's schema, checked and spelled anew.
//!
//! `arrow-avro` expands named types without limit, and decodes up to two billion array items that take no bytes. It
//! also refuses names and defaults that Java accepts. So it gets a schema with none of these, whose fields are
//! numbered.

use std::collections::HashMap;

use arrow_schema::{DataType, Field, Fields, TimeUnit};
use pagehop_base::{Error, Result};
use pagehop_blocks::{MAX_DEPTH, list_of, map_of};
use serde_json::{Value as Json, json};

/// The most types in a schema, where each use of a named one counts anew.
const MAX_TYPES: usize = 1 << 18;
/// Names are repeated in the types that use them, so long ones would take quadratic memory.
const MAX_NAME_LEN: usize = 1024;
/// A null takes as much memory as any other value of a `fixed` type.
const MAX_FIXED_LEN: u64 = 1 << 16;

pub(crate) struct Schema {
    /// The columns, with text as `Utf8` and bytes as `Binary`.
    pub(crate) fields: Fields,
    /// The record's schema for the library.
    pub(crate) json: String,
    /// The byte before each record, if the writer has wrapped them in a union with null.
    pub(crate) record_prefix: Option<u8>,
}

impl Schema {
    pub(crate) fn parse(text: &[u8]) -> Result<Self> {
        let json: Json = serde_json::from_slice(text).map_err(Error::corrupt)?;
        let (record, record_prefix) = match json.as_array() {
            Some(branches) => {
                let position = value_branch(branches)?;
                // In zigzag form.
                (&branches[position], Some(2 * position as u8))
            }
            None => (&json, None),
        };
        let parsed = Parser::default().parse(record, "", 0)?;
        match parsed.data_type {
            DataType::Struct(fields) if parsed.takes_bytes => {
                Ok(Self { fields, json: parsed.json.to_string(), record_prefix })
            }
            _ => Err(Error::unsupported("an Avro file whose values are not records with fields")),
        }
    }
}

/// Which branch of a union is not null.
fn value_branch(branches: &[Json]) -> Result<usize> {
    let is_null = |branch: &Json| branch == "null" || branch["type"] == "null";
    match branches {
        [first, second] if is_null(first) != is_null(second) => Ok(usize::from(is_null(first))),
        _ => Err(Error::unsupported("an Avro union other than of null and one type")),
    }
}

struct Parsed {
    data_type: DataType,
    json: Json,
    /// False for a record that has nothing in it.
    takes_bytes: bool,
}

impl Parsed {
    fn new(data_type: DataType, json: Json) -> Self {
        Self { data_type, json, takes_bytes: true }
    }
}

#[derive(Default)]
struct Parser<'a> {
    /// Each definition by its full name. A recursive one ends at the limit on depth.
    named: HashMap<String, &'a Json>,
    type_count: usize,
}

impl<'a> Parser<'a> {
    fn parse(&mut self, json: &'a Json, namespace: &str, depth: usize) -> Result<Parsed> {
        self.type_count += 1;
        if self.type_count > MAX_TYPES {
            return Err(Error::limit(format!("it has more than {MAX_TYPES} types")));
        }
        if depth > MAX_DEPTH {
            return Err(Error::limit(format!("its types are recursive, or nest more than {MAX_DEPTH} deep")));
        }
        if let Json::Array(branches) = json {
            return self.union(branches, namespace, depth);
        }
        let keyword = json.as_str().or_else(|| json["type"].as_str());
        match keyword.ok_or_else(|| Error::corrupt("a type has no name"))? {
            "null" => Err(Error::unsupported("an Avro type of nothing but nulls")),
            keyword @ ("boolean" | "int" | "long" | "float" | "double" | "bytes" | "string") => {
                primitive(keyword, json)
            }
            "array" => self.array(json, namespace, depth),
            "map" => {
                let values = self.parse(&json["values"], namespace, depth + 1)?;
                let json = type_with("map", "values", values.json);
                Ok(Parsed::new(map_of(DataType::Utf8, values.data_type), json))
            }
            "record" | "enum" | "fixed" => {
                let namespace = json["namespace"].as_str().unwrap_or(namespace);
                let name = full_name(json["name"].as_str().unwrap_or_default(), namespace)?;
                self.named.insert(name.clone(), json);
                self.defined(json, &name, depth)
            }
            name => {
                let found = self.named.get_key_value(&full_name(name, namespace)?);
                let Some((name, &json)) = found.or_else(|| self.named.get_key_value(name)) else {
                    return Err(Error::corrupt(format!("the type {name:?} is unknown")));
                };
                self.defined(json, &name.clone(), depth)
            }
        }
    }

    fn union(&mut self, branches: &'a [Json], namespace: &str, depth: usize) -> Result<Parsed> {
        let position = value_branch(branches)?;
        if branches[position].is_array() {
            return Err(Error::corrupt("a union holds a union"));
        }
        let value = self.parse(&branches[position], namespace, depth)?;
        let mut json = json!(["null", "null"]);
        json[position] = value.json;
        Ok(Parsed::new(value.data_type, json))
    }

    fn array(&mut self, json: &'a Json, namespace: &str, depth: usize) -> Result<Parsed> {
        let items = self.parse(&json["items"], namespace, depth + 1)?;
        if !items.takes_bytes {
            return Err(Error::unsupported("an Avro array of empty records"));
        }
        let data_type = match items.data_type {
            DataType::Struct(parts) if parts.len() == 2 && json["logicalType"] == "map" => {
                map_of(parts[0].data_type().clone(), parts[1].data_type().clone())
            }
            item => list_of(item),
        };
        Ok(Parsed::new(data_type, type_with("array", "items", items.json)))
    }

    /// A type that has a name.
    fn defined(&mut self, json: &'a Json, name: &str, depth: usize) -> Result<Parsed> {
        let new_name = format!("t{}", self.type_count);
        let mut parsed = match json["type"].as_str() {
            Some("record") if let Some(fields) = json["fields"].as_array() => {
                let (namespace, _) = name.rsplit_once('.').unwrap_or_default();
                self.record(fields, namespace, depth)?
            }
            Some("enum") if let Some(symbols) = json["symbols"].as_array() => {
                self.type_count += json["symbols"].to_string().len();
                Parsed::new(DataType::Utf8, json!({ "type": "enum", "symbols": symbols }))
            }
            Some("fixed") if let Some(len @ 1..=MAX_FIXED_LEN) = json["size"].as_u64() => {
                let fixed = json!({ "type": "fixed", "size": len });
                decimal_or(Parsed::new(DataType::FixedSizeBinary(len as i32), fixed), json)?
            }
            _ => return Err(Error::corrupt(format!("the type {name:?} has no valid content"))),
        };
        parsed.json["name"] = new_name.into();
        Ok(parsed)
    }

    fn record(&mut self, fields: &'a [Json], namespace: &str, depth: usize) -> Result<Parsed> {
        let mut arrow_fields = Vec::with_capacity(fields.len());
        let mut json_fields = Vec::with_capacity(fields.len());
        let mut takes_bytes = false;
        for (position, field) in fields.iter().enumerate() {
            let name = field["name"].as_str().ok_or_else(|| Error::corrupt("a field has no name"))?;
            check_len(name)?;
            let parsed = self.parse(&field["type"], namespace, depth + 1)?;
            takes_bytes |= parsed.takes_bytes;
            arrow_fields.push(Field::new(name, parsed.data_type, true));
            let mut json_field = json!({ "name": format!("f{position}") });
            json_field["type"] = parsed.json;
            json_fields.push(json_field);
        }
        let json = type_with("record", "fields", json_fields.into());
        Ok(Parsed { data_type: DataType::Struct(arrow_fields.into()), json, takes_bytes })
    }
}

/// A type with `content` under `key`. `json!` would copy that, at every level anew.
fn type_with(keyword: &str, key: &str, content: Json) -> Json {
    let mut json = json!({ "type": keyword });
    json[key] = content;
    json
}

/// A logical type that is unknown leaves the values as they are stored, as the specification asks.
fn primitive(keyword: &str, json: &Json) -> Result<Parsed> {
    use DataType::*;
    use TimeUnit::*;
    let logical = json["logicalType"].as_str().unwrap_or_default();
    let zone = (!logical.starts_with("local-")).then(|| "+00:00".into());
    let labelled = |data_type| Parsed::new(data_type, json!({ "type": keyword, "logicalType": logical }));
    let plain = |data_type| Parsed::new(data_type, json!({ "type": keyword }));
    Ok(match (keyword, logical) {
        ("int", "date") => labelled(Date32),
        ("int", "time-millis") => labelled(Time32(Millisecond)),
        ("long", "time-micros") => labelled(Time64(Microsecond)),
        ("long", "timestamp-millis" | "local-timestamp-millis") => labelled(Timestamp(Millisecond, zone)),
        ("long", "timestamp-micros" | "local-timestamp-micros") => labelled(Timestamp(Microsecond, zone)),
        ("long", "timestamp-nanos" | "local-timestamp-nanos") => labelled(Timestamp(Nanosecond, zone)),
        ("boolean", _) => plain(Boolean),
        ("int", _) => plain(Int32),
        ("long", _) => plain(Int64),
        ("float", _) => plain(Float32),
        ("double", _) => plain(Float64),
        ("string", _) => plain(Utf8),
        _ => decimal_or(plain(Binary), json)?,
    })
}

/// `bytes` as a decimal, if `json` labels them so.
fn decimal_or(mut bytes: Parsed, json: &Json) -> Result<Parsed> {
    if json["logicalType"] != "decimal" {
        return Ok(bytes);
    }
    let precision = json["precision"].as_u64().unwrap_or(0);
    let scale = json["scale"].as_u64().unwrap_or(0);
    bytes.data_type = match precision {
        1..=38 if scale <= precision => DataType::Decimal128(precision as u8, scale as i8),
        39..=76 if scale <= precision => DataType::Decimal256(precision as u8, scale as i8),
        _ => return Err(Error::unsupported(format!("the type decimal({precision}, {scale})"))),
    };
    bytes.json["logicalType"] = "decimal".into();
    bytes.json["precision"] = precision.into();
    bytes.json["scale"] = scale.into();
    Ok(bytes)
}

fn full_name(name: &str, namespace: &str) -> Result<String> {
    let is_full = name.contains('.') || namespace.is_empty();
    let full = if is_full { name.to_owned() } else { format!("{namespace}.{name}") };
    check_len(&full)?;
    Ok(full)
}

fn check_len(name: &str) -> Result<()> {
    if name.len() > MAX_NAME_LEN {
        return Err(Error::limit(format!("a name has more than {MAX_NAME_LEN} bytes")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use pagehop_base::ErrorKind;

    use super::*;

    fn record(name: &str, types: &[Json]) -> Json {
        let field = |(position, ty)| json!({ "name": format!("c{position}"), "type": ty });
        json!({ "type": "record", "name": name, "fields": Vec::from_iter(types.iter().enumerate().map(field)) })
    }

    fn refusal(schema: &Json) -> Error {
        Schema::parse(schema.to_string().as_bytes()).err().expect("the schema is refused")
    }

    #[test]
    fn a_named_type_may_be_used_again() {
        let schema = record("n.outer", &[record("inner", &[json!("int")]), json!(["n.inner", "null"])]);
        let fields = Schema::parse(schema.to_string().as_bytes()).unwrap().fields;
        assert_eq!(fields[0].data_type(), fields[1].data_type());
    }

    #[test]
    fn schemas_that_would_take_unbounded_work_are_refused() {
        assert_eq!(refusal(&record("r", &[json!(["null", "r"])])).kind(), ErrorKind::Limit);

        let mut doubling = vec![record("t0", &[json!("int")])];
        for level in 1..40 {
            let below = json!(format!("t{}", level - 1));
            doubling.push(record(&format!("t{level}"), &[below.clone(), below]));
        }
        assert_eq!(refusal(&record("r", &doubling)).kind(), ErrorKind::Limit);

        for items in [json!("null"), record("empty", &[])] {
            let schema = record("r", &[json!({ "type": "array", "items": items })]);
            assert_eq!(refusal(&schema).kind(), ErrorKind::Unsupported);
        }
    }
}
