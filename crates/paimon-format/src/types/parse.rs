//! Types as schema files spell them. The JSON parser's depth limit bounds the recursion.

use ahash::{HashSet, HashSetExt};
use serde_json::Value as Json;

use super::{Field, Type, TypeKind, UNLIMITED};
use crate::{Error, Result};

/// Arrow stores all the elements of a null vector too, so a schema could otherwise ask for any amount of memory.
const VECTOR_LEN_MAX: u64 = 1 << 16;

pub(crate) fn parse_fields(json: &Json) -> Result<Vec<Field>> {
    let list = json.as_array().ok_or_else(|| Error::corrupt("`fields` is not a list"))?;
    let fields = list.iter().map(parse_field).collect::<Result<Vec<_>>>()?;
    let mut ids = HashSet::with_capacity(fields.len());
    let mut names = HashSet::with_capacity(fields.len());
    for field in &fields {
        if !ids.insert(field.id) || !names.insert(&field.name) {
            return Err(Error::corrupt(format!("field `{}` has the name or id of another", field.name)));
        }
    }
    Ok(fields)
}

fn parse_field(json: &Json) -> Result<Field> {
    let name = json["name"].as_str().ok_or_else(|| Error::corrupt("a field has no name"))?;
    let id = json["id"].as_i64().and_then(|id| id.try_into().ok());
    let id = id.ok_or_else(|| Error::corrupt(format!("field `{name}` has no valid id")))?;
    let ty = parse_type(&json["type"]).map_err(|error| error.within(format_args!("field `{name}`")))?;
    Ok(Field { id, name: name.to_owned(), ty })
}

fn parse_type(json: &Json) -> Result<Type> {
    let spelling = json.as_str().or_else(|| json["type"].as_str());
    let spelling = spelling.ok_or_else(|| Error::corrupt("a type is missing"))?.trim();
    let (spelling, nullable) = match strip_keyword(spelling, " NOT NULL") {
        Some(rest) => (rest, false),
        None => (strip_keyword(spelling, " NULL").unwrap_or(spelling), true),
    };
    let child = |key: &str| parse_type(&json[key]).map(Box::new);
    let upper = spelling.to_ascii_uppercase();
    // The Python writer spells out the children after the keyword, as in `MAP<INT, INT>`.
    let keyword = upper.split(['<', '(']).next().unwrap_or_default().trim();
    let kind = match keyword {
        "ARRAY" if json.is_object() => TypeKind::Array(child("element")?),
        "VECTOR" if json.is_object() => vector(child("element")?, &json["length"]),
        "MULTISET" if json.is_object() => TypeKind::Multiset(child("element")?),
        "MAP" if json.is_object() => TypeKind::Map(child("key")?, child("value")?),
        "ROW" if json.is_object() => TypeKind::Row(parse_fields(&json["fields"])?),
        "GEOMETRY" | "GEOGRAPHY" => TypeKind::Geometry(spelling.to_owned()),
        _ => parse_atomic(&upper).unwrap_or_else(|| TypeKind::Unsupported(spelling.to_owned())),
    };
    Ok(Type { kind, nullable })
}

/// Java allows only booleans and plain numbers as elements.
fn vector(element: Box<Type>, length: &Json) -> TypeKind {
    use TypeKind::*;
    if !matches!(element.kind, Boolean | TinyInt | SmallInt | Int | BigInt | Float | Double) {
        return Unsupported(format!("VECTOR of {}", element.kind));
    }
    match length.as_u64() {
        Some(length @ 1..=VECTOR_LEN_MAX) => Vector(element, length as u32),
        _ => Unsupported(format!("VECTOR of length {length}")),
    }
}

/// `text` without `suffix`, in any letter case, and without the spaces before that.
pub(crate) fn strip_keyword<'a>(text: &'a str, suffix: &str) -> Option<&'a str> {
    let rest_len = text.len().checked_sub(suffix.len())?;
    let (rest, end) = text.split_at_checked(rest_len)?;
    end.eq_ignore_ascii_case(suffix).then(|| rest.trim_end())
}

/// `None` for an unknown type, or parameters that it cannot have.
fn parse_atomic(spelling: &str) -> Option<TypeKind> {
    use TypeKind::*;
    let (words, numbers) = split_parameters(spelling)?;
    let length = || parameter(&numbers, 1, UNLIMITED);
    let precision = |default| parameter(&numbers, default, 9).map(|digits| digits as u8);
    Some(match (words.as_slice(), numbers.as_slice()) {
        (["BOOLEAN"], []) => Boolean,
        (["TINYINT"], []) => TinyInt,
        (["SMALLINT"], []) => SmallInt,
        (["INT" | "INTEGER"], []) => Int,
        (["BIGINT"], []) => BigInt,
        (["FLOAT"], []) => Float,
        (["DOUBLE"] | ["DOUBLE", "PRECISION"], []) => Double,
        (["DECIMAL" | "NUMERIC" | "DEC"], _) => decimal(&numbers)?,
        (["STRING"], []) => VarChar(UNLIMITED),
        (["BYTES"], []) => VarBinary(UNLIMITED),
        (["DATE"], []) => Date,
        (["VARIANT"], []) => Variant,
        (["BLOB"], []) => Blob,
        (["CHAR"], _) => Char(length()?),
        (["VARCHAR"], _) => VarChar(length()?),
        (["BINARY"], _) => Binary(length()?),
        (["VARBINARY"], _) => VarBinary(length()?),
        (["TIME"] | ["TIME", "WITHOUT", "TIME", "ZONE"], _) => Time(precision(0)?),
        (["TIMESTAMP"] | ["TIMESTAMP", "WITHOUT", "TIME", "ZONE"], _) => {
            Timestamp { precision: precision(6)?, is_zoned: false }
        }
        (["TIMESTAMP_LTZ"] | ["TIMESTAMP", "WITH", "LOCAL", "TIME", "ZONE"], _) => {
            Timestamp { precision: precision(6)?, is_zoned: true }
        }
        _ => return None,
    })
}

/// The parameter of a type that takes one at most.
fn parameter(numbers: &[u32], default: u32, max: u32) -> Option<u32> {
    match *numbers {
        [] => Some(default),
        [number] if number <= max => Some(number),
        _ => None,
    }
}

fn decimal(numbers: &[u32]) -> Option<TypeKind> {
    let (precision, scale) = match *numbers {
        [] => (10, 0),
        [precision] => (precision, 0),
        [precision, scale] => (precision, scale),
        _ => return None,
    };
    if !(1..=38).contains(&precision) || scale > precision {
        return None;
    }
    Some(TypeKind::Decimal { precision: precision as u8, scale: scale as u8 })
}

/// The words outside the parentheses, and the numbers inside.
fn split_parameters(spelling: &str) -> Option<(Vec<&str>, Vec<u32>)> {
    let Some((before, rest)) = spelling.split_once('(') else {
        return Some((spelling.split_whitespace().collect(), Vec::new()));
    };
    let (inside, after) = rest.split_once(')')?;
    let numbers = inside.split(',').map(|number| number.trim().parse().ok()).collect::<Option<_>>()?;
    Some((before.split_whitespace().chain(after.split_whitespace()).collect(), numbers))
}
