//! Types as schema files spell them. The JSON parser's depth limit bounds the recursion.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::{Field, Type, TypeKind, UNLIMITED};
use crate::{Error, Result};

pub(crate) fn parse_fields(json: &Json) -> Result<Vec<Field>> {
    let list = json.as_array().ok_or_else(|| Error::corrupt("`fields` is not a list"))?;
    let fields = list.iter().map(parse_field).collect::<Result<Vec<_>>>()?;
    let (mut ids, mut names) = (HashSet::new(), HashSet::new());
    if let Some(twin) = fields.iter().find(|field| !ids.insert(field.id) || !names.insert(&field.name)) {
        return Err(Error::corrupt(format!("field `{}` has the name or id of another", twin.name)));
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
    let (spelling, nullable) = match strip_suffix(spelling, " NOT NULL") {
        Some(rest) => (rest, false),
        None => (strip_suffix(spelling, " NULL").unwrap_or(spelling), true),
    };
    let child = |key: &str| parse_type(&json[key]).map(Box::new);
    let upper = spelling.to_ascii_uppercase();
    // The Python writer spells out the children after the keyword, as in `MAP<INT, INT>`.
    let kind = match upper.split(['<', '(']).next().unwrap_or_default().trim() {
        "ARRAY" if json.is_object() => TypeKind::Array(child("element")?),
        "MULTISET" if json.is_object() => TypeKind::Multiset(child("element")?),
        "MAP" if json.is_object() => TypeKind::Map(child("key")?, child("value")?),
        "ROW" if json.is_object() => TypeKind::Row(parse_fields(&json["fields"])?),
        "GEOMETRY" | "GEOGRAPHY" => TypeKind::Geometry(spelling.to_owned()),
        _ => parse_atomic(&upper).unwrap_or_else(|| TypeKind::Unsupported(spelling.to_owned())),
    };
    Ok(Type { kind, nullable })
}

fn strip_suffix<'a>(text: &'a str, suffix: &str) -> Option<&'a str> {
    let (rest, end) = text.split_at_checked(text.len().checked_sub(suffix.len())?)?;
    end.eq_ignore_ascii_case(suffix).then(|| rest.trim_end())
}

fn parse_atomic(spelling: &str) -> Option<TypeKind> {
    use TypeKind::*;
    let (words, numbers) = split_parameters(spelling)?;
    let timestamp = |precision: u32, is_zoned| Timestamp { precision: precision as u8, is_zoned };
    Some(match (words.as_slice(), numbers.as_slice()) {
        (["BOOLEAN"], []) => Boolean,
        (["TINYINT"], []) => TinyInt,
        (["SMALLINT"], []) => SmallInt,
        (["INT" | "INTEGER"], []) => Int,
        (["BIGINT"], []) => BigInt,
        (["FLOAT"], []) => Float,
        (["DOUBLE"] | ["DOUBLE", "PRECISION"], []) => Double,
        (["DECIMAL" | "NUMERIC" | "DEC"], numbers) => match *numbers {
            [] => Decimal { precision: 10, scale: 0 },
            [precision @ 1..=38] => Decimal { precision: precision as u8, scale: 0 },
            [precision @ 1..=38, scale] if scale <= precision => {
                Decimal { precision: precision as u8, scale: scale as u8 }
            }
            _ => return None,
        },
        (["STRING"], []) => VarChar(UNLIMITED),
        (["BYTES"], []) => VarBinary(UNLIMITED),
        (["DATE"], []) => Date,
        (["VARIANT"], []) => Variant,
        (words, [] | [_]) => {
            let number = |default, max| Some(*numbers.first().unwrap_or(&default)).filter(|&n| n <= max);
            match words {
                ["CHAR"] => Char(number(1, UNLIMITED)?),
                ["VARCHAR"] => VarChar(number(1, UNLIMITED)?),
                ["BINARY"] => Binary(number(1, UNLIMITED)?),
                ["VARBINARY"] => VarBinary(number(1, UNLIMITED)?),
                ["TIME"] | ["TIME", "WITHOUT", "TIME", "ZONE"] => Time(number(0, 9)? as u8),
                ["TIMESTAMP"] | ["TIMESTAMP", "WITHOUT", "TIME", "ZONE"] => timestamp(number(6, 9)?, false),
                ["TIMESTAMP_LTZ"] | ["TIMESTAMP", "WITH", "LOCAL", "TIME", "ZONE"] => {
                    timestamp(number(6, 9)?, true)
                }
                _ => return None,
            }
        }
        _ => return None,
    })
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
