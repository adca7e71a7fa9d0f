use crate::text::{cast_text, object_text};
use crate::{Error, Result, TableSchema, Value};

/// The folders of a partition, such as `day=19724/city=Oslo/`. Empty for an unpartitioned table.
///
/// A `%` in the result is part of the name. Zoned timestamps are spelled in UTC.
pub fn partition_path(schema: &TableSchema, values: &[Option<Value>]) -> Result<String> {
    let fields = schema.partition_fields();
    if fields.len() != values.len() {
        let (found, expected) = (values.len(), fields.len());
        return Err(Error::corrupt(format!("a partition has {found} values instead of {expected}")));
    }
    let is_legacy = schema.option("partition.legacy-name").is_none() || schema.flag("partition.legacy-name");
    let spell = if is_legacy { object_text } else { cast_text };
    let default_name = schema.option("partition.default-name").unwrap_or("__DEFAULT_PARTITION__");

    let mut path = String::new();
    for (field, value) in fields.into_iter().zip(values) {
        let text = value.as_ref().map(|value| spell(value, &field.ty.kind)).transpose();
        let text = text.map_err(|error| error.within(format_args!("partition column `{}`", field.name)))?;
        let text = text.as_deref().filter(|text| !text.chars().all(is_java_whitespace));
        push_escaped(&mut path, &field.name);
        path.push('=');
        push_escaped(&mut path, text.unwrap_or(default_name));
        path.push('/');
    }
    Ok(path)
}

/// Unlike Unicode, Java leaves out the no-break spaces and takes in the four separator controls.
fn is_java_whitespace(character: char) -> bool {
    match character {
        '\u{1C}'..='\u{1F}' => true,
        '\u{85}' | '\u{A0}' | '\u{2007}' | '\u{202F}' => false,
        _ => character.is_whitespace(),
    }
}

fn push_escaped(path: &mut String, text: &str) {
    for character in text.chars() {
        if character.is_ascii_control() || r##""#%'*/:=?\{}[]^"##.contains(character) {
            path.push_str(&format!("%{:02X}", character as u8));
        } else {
            path.push(character);
        }
    }
}
