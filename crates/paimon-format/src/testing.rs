//! What the tests of several modules share.

use serde_json::json;

use crate::{RawOptions, TableSchema, Type, Value};

/// A schema whose columns are named `a`, `b` and so on.
pub(crate) fn schema(types: &[&str], partition_keys: &[&str], options: &[(&str, &str)]) -> TableSchema {
    let mut fields = Vec::new();
    for (id, ty) in types.iter().enumerate() {
        fields.push(json!({"id": id, "name": char::from(b'a' + id as u8), "type": ty}));
    }
    parse_schema(&fields, partition_keys, options)
}

/// A schema of `INT` columns, whose ids are their positions.
pub(crate) fn schema_of_columns(names: &[&str], options: &[(&str, &str)]) -> TableSchema {
    let mut fields = Vec::new();
    for (id, name) in names.iter().enumerate() {
        fields.push(json!({"id": id, "name": name, "type": "INT"}));
    }
    parse_schema(&fields, &[], options)
}

fn parse_schema(
    fields: &[serde_json::Value],
    partition_keys: &[&str],
    options: &[(&str, &str)],
) -> TableSchema {
    let json = json!({
        "version": 3,
        "id": 0,
        "fields": fields,
        "partitionKeys": partition_keys,
        "primaryKeys": [],
        "options": raw_options(options),
    });
    TableSchema::parse(json.to_string().as_bytes()).unwrap()
}

pub(crate) fn raw_options(options: &[(&str, &str)]) -> RawOptions {
    options.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
}

pub(crate) fn ty(spelling: &str) -> Type {
    schema(&[spelling], &[], &[]).fields.remove(0).ty
}

pub(crate) fn int(value: i128) -> Option<Value> {
    Some(Value::Int(value))
}

pub(crate) fn float(value: f64) -> Option<Value> {
    Some(Value::Float(value))
}

pub(crate) fn text(value: &str) -> Option<Value> {
    Some(Value::Bytes(value.into()))
}

pub(crate) fn hex(digits: &str) -> Vec<u8> {
    let digits = digits.replace(' ', "");
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

/// A copy with a few bytes changed, inserted or removed, or with its end cut off.
pub(crate) fn damage(bytes: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..bytes.len());
        match random.u8(..12) {
            0 => bytes.truncate(at + 1),
            1 => bytes.insert(at, random.u8(..)),
            2 if at > 0 => {
                bytes.remove(at);
            }
            3 => {
                let end = bytes.len().min(at + 9);
                bytes[at..end].fill(0xFF);
            }
            4..8 => bytes[at] = [0, 1, 0x7F, 0x80, 0xFF][random.usize(..5)],
            _ => bytes[at] ^= 1 << random.u8(..8),
        }
    }
    bytes
}
