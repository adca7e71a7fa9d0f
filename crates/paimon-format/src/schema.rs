use std::collections::BTreeMap;

use serde::Deserialize;

use crate::types::parse_fields;
use crate::{Error, Field, Result};

/// One version of a table's columns, keys and options.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableSchema {
    /// The number in the file's name. Each branch counts for itself.
    pub id: i64,
    /// The columns, in order.
    pub fields: Vec<Field>,
    /// The names of the partition columns.
    pub partition_keys: Vec<String>,
    /// The names of the primary key's columns. An append table has none.
    pub primary_keys: Vec<String>,
    /// The table's options, with the defaults of old format versions filled in.
    pub options: BTreeMap<String, String>,
    /// The text that this was parsed from.
    pub json: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SchemaFile {
    version: Option<i64>,
    id: i64,
    fields: serde_json::Value,
    partition_keys: Vec<String>,
    primary_keys: Vec<String>,
    options: BTreeMap<String, String>,
}

impl TableSchema {
    /// Parses a `schema-<id>` file.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let bad = |error: &dyn std::error::Error| Error::corrupt(format!("bad schema: {error}"));
        let json = str::from_utf8(bytes).map_err(|error| bad(&error))?;
        let file: SchemaFile = serde_json::from_str(json).map_err(|error| bad(&error))?;
        let SchemaFile { version, id, fields, partition_keys, primary_keys, mut options } = file;

        let version = version.unwrap_or(1);
        if version > 3 {
            return Err(Error::unsupported(format_args!("schema version {version}")));
        }
        for (last_version, name, default) in [(1, "bucket", "1"), (2, "file.format", "orc")] {
            if version <= last_version {
                options.entry(name.to_owned()).or_insert_with(|| default.to_owned());
            }
        }

        let fields = parse_fields(&fields)?;
        let schema = Self { id, fields, partition_keys, primary_keys, options, json: json.to_owned() };
        let mut keys = schema.partition_keys.iter().chain(&schema.primary_keys);
        if let Some(name) = keys.find(|name| schema.field(name).is_none()) {
            return Err(Error::corrupt(format!("the schema's key `{name}` is not one of its columns")));
        }
        Ok(schema)
    }

    /// The column with this name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// The column with this id.
    pub fn field_by_id(&self, id: i32) -> Option<&Field> {
        self.fields.iter().find(|field| field.id == id)
    }

    /// The primary key without the partition columns: what files are sorted by.
    pub fn key_fields(&self) -> Vec<&Field> {
        let names = self.primary_keys.iter().filter(|name| !self.partition_keys.contains(name));
        names.filter_map(|name| self.field(name)).collect()
    }

    /// The partition columns, in the order of partition rows and paths.
    pub fn partition_fields(&self) -> Vec<&Field> {
        self.partition_keys.iter().filter_map(|name| self.field(name)).collect()
    }

    /// The columns that choose a row's bucket. Empty if `bucket-key` names an unknown column.
    pub fn bucket_key_fields(&self) -> Vec<&Field> {
        match self.option("bucket-key").filter(|names| !names.trim().is_empty()) {
            Some(names) => names
                .split(',')
                .map(|name| self.field(name).or_else(|| self.field(name.trim())))
                .collect::<Option<_>>()
                .unwrap_or_default(),
            None => self.key_fields(),
        }
    }

    /// An option's value, if it is set.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }

    /// Whether an option is set to `true`.
    pub fn flag(&self, name: &str) -> bool {
        self.option(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    const OLD: &str = r#"{"id": 4, "options": {},
        "partitionKeys": ["day"], "primaryKeys": ["k", "day"], "fields": [
        {"id": 0, "name": "day", "type": "DATE NOT NULL"},
        {"id": 1, "name": "k", "type": "INT NOT NULL"},
        {"id": 2, "name": "m", "type": {"type": "MAP NOT NULL", "key": "STRING", "value":
            {"type": "ARRAY", "element": {"type": "ROW",
                "fields": [{"id": 3, "name": "x", "type": "BYTES"}]}}}}
    ]}"#;

    #[test]
    fn an_old_schema_gets_old_defaults() {
        let schema = TableSchema::parse(OLD.as_bytes()).unwrap();
        assert_eq!([schema.option("bucket"), schema.option("file.format")], [Some("1"), Some("orc")]);
        assert_eq!(schema.key_fields(), [&schema.fields[1]]);
        assert_eq!(schema.bucket_key_fields(), schema.key_fields());
        assert_eq!(schema.fields[2].ty.to_string(), "MAP<STRING, ARRAY<ROW<`x` BYTES>>> NOT NULL");
    }

    #[test]
    fn bad_schemas_are_refused() {
        let error = |from, to: &str| TableSchema::parse(OLD.replacen(from, to, 1).as_bytes()).unwrap_err();
        assert_eq!(error("{", r#"{"version": 4,"#).kind, ErrorKind::Unsupported);
        assert!(error(r#"["day"]"#, r#"["night"]"#).cause.contains("night"));
        assert!(error(r#""id": 1"#, r#""id": 0"#).cause.contains("`k`"));
        assert!(
            error(r#""STRING""#, &r#"{"type": "ARRAY", "element":"#.repeat(100_000)).cause.contains("limit")
        );
    }
}
