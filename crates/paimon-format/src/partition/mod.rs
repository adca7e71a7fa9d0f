//! The folders that a partition's files are in.

mod spellings;

pub use self::spellings::PartitionFolders;
use crate::text::{cast_text, object_text};
use crate::{Error, Result, TableSchema, Value};

/// The folders of a partition, such as `day=19724/city=Oslo/`. Empty for an unpartitioned table.
///
/// A `%` in the result is part of the name. Zoned timestamps are spelled in UTC. Other writers spell some values
/// otherwise: see [`PartitionFolders`].
pub fn partition_path(schema: &TableSchema, values: &[Option<Value>]) -> Result<String> {
    let fields = schema.partition_fields();
    if fields.len() != values.len() {
        let found = values.len();
        let expected = fields.len();
        return Err(Error::corrupt(format!("a partition has {found} values instead of {expected}")));
    }
    let options = schema.options();
    let spell = if options.legacy_partition_names { object_text } else { cast_text };

    let mut path = String::new();
    for (field, value) in fields.into_iter().zip(values) {
        let text = match value {
            // Where Java's spelling cannot be computed, any will do, since the folder is then found by listing.
            Some(value) => spell(value, &field.ty.kind).unwrap_or_else(|_| value.text(&field.ty)),
            None => String::new(),
        };
        let is_null_or_blank = text.chars().all(is_java_whitespace);
        let name = if is_null_or_blank { &options.default_partition_name } else { &text };
        push_escaped(&mut path, &field.name);
        path.push('=');
        push_escaped(&mut path, name);
        path.push('/');
    }
    Ok(path)
}

/// A partition as `$partitions` names it, such as `day=2024-01-02/city=Oslo`. Nothing is escaped.
pub fn partition_name(schema: &TableSchema, values: &[Option<Value>]) -> String {
    let mut parts = Vec::with_capacity(values.len());
    for (field, value) in schema.partition_fields().into_iter().zip(values) {
        let text = value.as_ref().map(|value| value.text(&field.ty)).unwrap_or_default();
        let is_null_or_blank = text.chars().all(is_java_whitespace);
        let name = if is_null_or_blank { &schema.options().default_partition_name } else { &text };
        parts.push(format!("{}={name}", field.name));
    }
    parts.join("/")
}

/// Unlike Unicode, Java leaves out the no-break spaces and takes in the four separator controls.
fn is_java_whitespace(character: char) -> bool {
    match character {
        '\u{1C}'..='\u{1F}' => true,
        '\u{85}' | '\u{A0}' | '\u{2007}' | '\u{202F}' => false,
        _ => character.is_whitespace(),
    }
}

/// Escapes the characters that Hive does.
fn push_escaped(path: &mut String, text: &str) {
    for character in text.chars() {
        if character.is_ascii_control() || r##""#%'*/:=?\{}[]^"##.contains(character) {
            path.push_str(&format!("%{:02X}", character as u8));
        } else {
            path.push(character);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{float, int, schema, text};

    #[test]
    fn both_namings_are_those_of_java() {
        const DEFAULT: &str = "__DEFAULT_PARTITION__";
        for (ty, value, legacy, modern) in [
            ("STRING", text("é/ %"), "é%2F %25", "é%2F %25"),
            ("STRING", text(" \t"), DEFAULT, DEFAULT),
            ("STRING", text("\u{A0}"), "\u{A0}", "\u{A0}"),
            ("INT", None, DEFAULT, DEFAULT),
            ("DECIMAL(5, 3)", int(-50), "-0.050", "-0.050"),
            ("DOUBLE", float(1e7), "1.0E7", "1.0E7"),
            ("FLOAT", float(0.1_f32.into()), "0.1", "0.1"),
            ("DATE", int(19724), "19724", "2024-01-02"),
            ("TIME(3)", int(11_045_120), "11045120", "03%3A04%3A05.12"),
            ("TIMESTAMP(0)", int(-60_000), "1969-12-31T23%3A59", "1969-12-31 23%3A59%3A00"),
            ("TIMESTAMP(5)", int(120), "1970-01-01T00%3A00%3A00.000120", "1970-01-01 00%3A00%3A00.00012"),
        ] {
            for (options, name) in [(&[][..], legacy), (&[("partition.legacy-name", "false")], modern)] {
                let path = partition_path(&schema(&[ty], &["a"], options), std::slice::from_ref(&value));
                assert_eq!(path.unwrap(), format!("a={name}/"));
            }
        }
        assert_eq!(partition_path(&schema(&["BYTES"], &["a"], &[]), &[text("x")]).unwrap(), "a=78/");
    }
}
