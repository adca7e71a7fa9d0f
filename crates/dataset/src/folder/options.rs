//! How a dataset treats its locations.

use std::collections::BTreeMap;

use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, SchemaRef, TimeUnit};
use pagehop_base::{Error, Result};

/// How a dataset finds its files, its partitions and its schema.
#[derive(Clone, Debug)]
#[must_use]
pub struct DatasetOptions {
    pub(super) partitions: bool,
    pub(super) partition_types: BTreeMap<String, DataType>,
    pub(super) schema: Option<SchemaRef>,
    pub(super) globs: bool,
    pub(super) refuse_tables: bool,
}

impl Default for DatasetOptions {
    fn default() -> Self {
        Self {
            partitions: true,
            partition_types: BTreeMap::new(),
            schema: None,
            globs: true,
            refuse_tables: true,
        }
    }
}

impl DatasetOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether folders named `key=value` give columns. They do by default.
    pub fn partitions(mut self, partitions: bool) -> Self {
        self.partitions = partitions;
        self
    }

    /// Sets the type of a partition column. Otherwise it is `Int64` or `Date32` if all its values are such, or text.
    pub fn partition_type(mut self, key: impl Into<String>, data_type: DataType) -> Self {
        self.partition_types.insert(key.into(), data_type);
        self
    }

    /// As [`partition_type`](Self::partition_type), with the type in words: `string`, `bool`, `int8` to `int64`,
    /// `uint8` to `uint64`, `float`, `double`, `date`, `timestamp`, `timestamptz` or `decimal(9,2)`.
    pub fn partition_type_named(self, key: impl Into<String>, type_name: &str) -> Result<Self> {
        let Some(data_type) = parse_type(&type_name.trim().to_ascii_lowercase()) else {
            return Err(Error::invalid(format!(
                "{type_name:?} is no type for a partition; use string, bool, int8 to int64, uint8 to uint64, \
                 float, double, date, timestamp, timestamptz or decimal(p,s)"
            )));
        };
        Ok(self.partition_type(key, data_type))
    }

    /// Fixes the columns and their types, partition columns among them, so that planning needs no footer.
    ///
    /// A column that a file lacks is null, and one whose type does not widen to the given one is an error.
    pub fn schema(mut self, schema: SchemaRef) -> Self {
        self.schema = Some(schema);
        self
    }

    /// Whether a location that does not exist is tried as a glob. It is by default.
    pub fn globs(mut self, globs: bool) -> Self {
        self.globs = globs;
        self
    }

    /// Whether the folder of a Paimon, Delta Lake, Iceberg or Hudi table is an error. It is by default, since
    /// such a folder also holds files that are no longer or not yet part of the table.
    pub fn refuse_tables(mut self, refuse_tables: bool) -> Self {
        self.refuse_tables = refuse_tables;
        self
    }

    /// The types that are set for whichever of these names turn out to be partition keys.
    pub(super) fn given_types(&self) -> BTreeMap<String, DataType> {
        let mut types = self.partition_types.clone();
        if let Some(schema) = &self.schema {
            for field in schema.fields() {
                types.insert(field.name().clone(), field.data_type().clone());
            }
        }
        types
    }
}

fn parse_type(name: &str) -> Option<DataType> {
    Some(match name {
        "string" | "text" | "varchar" => DataType::Utf8,
        "bool" | "boolean" => DataType::Boolean,
        "int8" | "tinyint" => DataType::Int8,
        "int16" | "smallint" => DataType::Int16,
        "int32" | "int" | "integer" => DataType::Int32,
        "int64" | "bigint" => DataType::Int64,
        "uint8" => DataType::UInt8,
        "uint16" => DataType::UInt16,
        "uint32" => DataType::UInt32,
        "uint64" => DataType::UInt64,
        "float" | "float32" => DataType::Float32,
        "double" | "float64" => DataType::Float64,
        "date" | "date32" => DataType::Date32,
        "timestamp" => DataType::Timestamp(TimeUnit::Microsecond, None),
        "timestamptz" => DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
        _ => return parse_decimal(name),
    })
}

fn parse_decimal(name: &str) -> Option<DataType> {
    let (precision, scale) = name.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
    let precision: u8 = precision.trim().parse().ok()?;
    let scale: u8 = scale.trim().parse().ok()?;
    let is_valid = (1..=DECIMAL128_MAX_PRECISION).contains(&precision) && scale <= precision;
    is_valid.then_some(DataType::Decimal128(precision, scale as i8))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_are_named_in_words() {
        let named =
            |name| DatasetOptions::new().partition_type_named("k", name).map(|options| options.given_types());
        assert_eq!(named("Int16").unwrap()["k"], DataType::Int16);
        assert_eq!(named("decimal(9, 2)").unwrap()["k"], DataType::Decimal128(9, 2));
        assert!(named("decimal(2,9)").is_err());
        assert!(named("list").is_err());
    }
}
