//! A table's schema: the file `schema/schema-<id>`.

use std::sync::{Arc, OnceLock};

use ahash::HashMap;
use arrow_schema::{DataType, Field as ArrowField, Schema as ArrowSchema};
use pagehop_merge::Rules;
use serde::Deserialize;

use crate::options::add_old_defaults;
use crate::types::parse_fields;
use crate::{Error, Field, RawOptions, Result, TableOptions};

const NEWEST_VERSION: i64 = 3;

/// One version of a table's columns, keys and options.
///
/// Tables may have many thousands of columns, so no look-up here searches them. The public fields are for reading:
/// the look-ups are built from them once.
#[derive(Clone, Debug)]
pub struct TableSchema {
    /// The number in the file's name. Each branch counts for itself.
    pub id: i64,
    /// The columns, in order.
    pub fields: Vec<Field>,
    /// The names of the partition columns.
    pub partition_keys: Vec<String>,
    /// The names of the primary key's columns. An append table has none.
    pub primary_keys: Vec<String>,
    /// The text that this was parsed from.
    pub json: String,
    /// Whether a scan of all columns also gives `_ROW_ID` and `_SEQUENCE_NUMBER`, as one of `$row_tracking` does.
    pub shows_row_tracking: bool,
    /// Whether its writers put vectors in files of their own, whatever later options say.
    pub(crate) has_vector_files: bool,
    /// `options` and `merge_rules` are parsed from it, so only `with_options` may change it.
    raw_options: RawOptions,
    options: TableOptions,
    merge_rules: OnceLock<Arc<Rules>>,
    positions: Positions,
}

/// Where columns are in [`TableSchema::fields`].
#[derive(Clone, Debug)]
struct Positions {
    by_name: HashMap<String, usize>,
    by_id: HashMap<i32, usize>,
    partition: Vec<usize>,
    /// The primary key without the partition columns.
    key: Vec<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SchemaFile {
    version: Option<i64>,
    id: i64,
    fields: serde_json::Value,
    partition_keys: Vec<String>,
    primary_keys: Vec<String>,
    options: RawOptions,
}

impl TableSchema {
    /// Parses a `schema-<id>` file.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let json = str::from_utf8(bytes).map_err(bad_schema)?;
        let mut file: SchemaFile = serde_json::from_str(json).map_err(bad_schema)?;

        let version = file.version.unwrap_or(1);
        if version > NEWEST_VERSION {
            return Err(Error::unsupported(format_args!("schema version {version}")));
        }
        add_old_defaults(&mut file.options, version);

        let fields = parse_fields(&file.fields)?;
        Ok(Self {
            positions: Positions::new(&fields, &file.partition_keys, &file.primary_keys)?,
            options: TableOptions::parse(&file.options),
            merge_rules: OnceLock::new(),
            id: file.id,
            fields,
            partition_keys: file.partition_keys,
            primary_keys: file.primary_keys,
            json: json.to_owned(),
            shows_row_tracking: false,
            has_vector_files: file.options.contains_key("vector.file.format"),
            raw_options: file.options,
        })
    }

    /// The same columns and keys under other options. [`json`](Self::json) keeps the old ones.
    pub fn with_options(self, options: RawOptions) -> Self {
        Self {
            options: TableOptions::parse(&options),
            merge_rules: OnceLock::new(),
            raw_options: options,
            ..self
        }
    }

    /// The options that planning and reading depend on.
    pub fn options(&self) -> &TableOptions {
        &self.options
    }

    /// All options as text, with the defaults of old format versions filled in.
    pub fn raw_options(&self) -> &RawOptions {
        &self.raw_options
    }

    /// How the records of one key merge. `None` for an append table.
    ///
    /// The rules are parsed at the first call. So a table with faulty merge options still opens, and the options in
    /// the schemas of old files are never looked at.
    pub fn merge_rules(&self) -> Result<Option<&Arc<Rules>>> {
        if self.primary_keys.is_empty() {
            return Ok(None);
        }
        if let Some(rules) = self.merge_rules.get() {
            return Ok(Some(rules));
        }
        let rules = Rules::new(&self.raw_options, &self.columns_for_merging(), &self.primary_keys)?;
        Ok(Some(self.merge_rules.get_or_init(|| Arc::new(rules))))
    }

    fn columns_for_merging(&self) -> ArrowSchema {
        let mut columns = Vec::with_capacity(self.fields.len());
        for field in &self.fields {
            let column = field.to_arrow(&DataType::Utf8View, &DataType::BinaryView);
            // A column of an unsupported type is refused when it is read, and not before.
            columns.push(column.unwrap_or_else(|_| ArrowField::new(&field.name, DataType::Null, true)));
        }
        ArrowSchema::new(columns)
    }

    /// Where the column with this name is in [`fields`](Self::fields).
    fn position(&self, name: &str) -> Option<usize> {
        self.positions.by_name.get(name).copied()
    }

    /// Where the column with this id is in [`fields`](Self::fields).
    pub fn position_by_id(&self, id: i32) -> Option<usize> {
        self.positions.by_id.get(&id).copied()
    }

    /// The column with this name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        Some(&self.fields[self.position(name)?])
    }

    /// The column with this id.
    pub fn field_by_id(&self, id: i32) -> Option<&Field> {
        Some(&self.fields[self.position_by_id(id)?])
    }

    /// The primary key without the partition columns: what files are sorted by.
    pub fn key_fields(&self) -> Vec<&Field> {
        self.fields_at(&self.positions.key)
    }

    /// The partition columns, in the order of partition rows and paths.
    pub fn partition_fields(&self) -> Vec<&Field> {
        self.fields_at(&self.positions.partition)
    }

    /// The columns that choose a row's bucket. Empty if the options name an unknown column.
    pub fn bucket_key_fields(&self) -> Vec<&Field> {
        let Some(names) = &self.options.bucket_key else {
            return self.key_fields();
        };
        let find = |name: &String| self.field(name).or_else(|| self.field(name.trim()));
        let fields: Option<Vec<_>> = names.iter().map(find).collect();
        fields.unwrap_or_default()
    }

    fn fields_at(&self, positions: &[usize]) -> Vec<&Field> {
        positions.iter().map(|&position| &self.fields[position]).collect()
    }
}

impl Positions {
    fn new(fields: &[Field], partition_keys: &[String], primary_keys: &[String]) -> Result<Self> {
        let by_name: HashMap<_, _> = fields.iter().map(|field| field.name.clone()).zip(0..).collect();
        let by_id = fields.iter().map(|field| field.id).zip(0..).collect();
        let find = |name: &String| match by_name.get(name) {
            Some(&position) => Ok(position),
            None => Err(Error::corrupt(format!("the schema's key `{name}` is not one of its columns"))),
        };

        let mut partition = Vec::new();
        let mut is_partition = vec![false; fields.len()];
        for name in partition_keys {
            let position = find(name)?;
            partition.push(position);
            is_partition[position] = true;
        }
        let mut key = Vec::new();
        for name in primary_keys {
            let position = find(name)?;
            if !is_partition[position] {
                key.push(position);
            }
        }
        Ok(Self { by_name, by_id, partition, key })
    }
}

fn bad_schema(cause: impl std::fmt::Display) -> Error {
    Error::corrupt(format!("bad schema: {cause}"))
}

#[cfg(test)]
mod tests {
    use pagehop_base::ErrorKind;

    use super::*;
    use crate::testing::raw_options;

    const OLD: &str = r#"{"id": 4, "options": {},
        "partitionKeys": ["day"], "primaryKeys": ["k", "day"], "fields": [
        {"id": 0, "name": "day", "type": "DATE NOT NULL"},
        {"id": 1, "name": "k", "type": "INT NOT NULL"},
        {"id": 2, "name": "m", "type": {"type": "MAP NOT NULL", "key": "STRING", "value":
            {"type": "ARRAY", "element": {"type": "ROW",
                "fields": [{"id": 3, "name": "x", "type": "BYTES"}]}}}}
    ]}"#;

    fn old_schema() -> TableSchema {
        TableSchema::parse(OLD.as_bytes()).unwrap()
    }

    #[test]
    fn an_old_schema_gets_old_defaults() {
        let schema = old_schema();
        assert_eq!(*schema.raw_options(), raw_options(&[("bucket", "1"), ("file.format", "orc")]));
        assert_eq!(schema.key_fields(), [&schema.fields[1]]);
        assert_eq!(schema.bucket_key_fields(), schema.key_fields());
        assert_eq!(schema.fields[2].ty.to_string(), "MAP<STRING, ARRAY<ROW<`x` BYTES>>> NOT NULL");
    }

    #[test]
    fn merge_rules_are_parsed_once_and_anew_for_other_options() {
        let schema = old_schema();
        let rules = schema.merge_rules().unwrap().unwrap().clone();
        assert!(Arc::ptr_eq(&rules, schema.merge_rules().unwrap().unwrap()));
        assert!(!rules.is_first_row());

        let schema = schema.with_options(raw_options(&[("merge-engine", "first-row"), ("bucket-key", "m")]));
        assert!(schema.merge_rules().unwrap().unwrap().is_first_row());
        assert_eq!(schema.bucket_key_fields(), [&schema.fields[2]]);
    }

    #[test]
    fn faulty_merge_options_are_refused_only_when_the_rules_are_needed() {
        let schema = old_schema().with_options(raw_options(&[("sequence.field", "gone")]));
        schema.options().check_supported().unwrap();
        assert!(schema.merge_rules().unwrap_err().to_string().contains("`gone`"));
    }

    #[test]
    fn bad_schemas_are_refused() {
        let error = |from, to: &str| TableSchema::parse(OLD.replacen(from, to, 1).as_bytes()).unwrap_err();
        assert_eq!(error("{", r#"{"version": 4,"#).kind(), ErrorKind::Unsupported);
        assert!(error(r#"["day"]"#, r#"["night"]"#).to_string().contains("night"));
        assert!(error(r#""id": 1"#, r#""id": 0"#).to_string().contains("`k`"));
        let deeply_nested = r#"{"type": "ARRAY", "element":"#.repeat(100_000);
        assert!(error(r#""STRING""#, &deeply_nested).to_string().contains("limit"));
    }
}
