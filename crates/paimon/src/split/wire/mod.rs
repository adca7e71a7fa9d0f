//! A table's split as bytes.
//!
//! [`pagehop_dataset::wire`] describes both formats, and has the frame and the query. What only a table's split
//! has is here: its schemas and its files.
//!
//! - [`version1`] is bincode, by position. It is only read.
//! - [`version2`] is JSON, by name, and can grow. It is what is written.
//!
//! Each has frozen types of its own, so that the live ones are free to change. `format-tests/splits` holds stored
//! splits with every variant of both.

mod version1;
mod version2;

use std::collections::BTreeMap;
use std::sync::Arc;

use pagehop_base::Result;
use pagehop_dataset::Query;
use pagehop_dataset::wire::{self, Kind};
use pagehop_paimon_format::TableSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{PlannedScan, Split};
use crate::query::FileSchemas;

impl Split {
    /// The split as bytes, for another process. Every later release reads them. The limit is 64 MiB.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let stored = version2::write_split(self)?;
        wire::encode(Kind::Table, &stored.required(), &stored)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote, in this release or an earlier one.
    ///
    /// A split names the files to read, so take one only from a planner that you trust.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let split = match wire::version1_payload(bytes)? {
            Some(payload) => version1::decode(payload),
            None => version2::read_split(wire::decode(Kind::Table, &version2::understood(), bytes)?),
        };
        split.map_err(wire::damaged)
    }
}

/// Both formats store schemas as the JSON of their files, and the options in force beside them.
fn read_scan(
    schema: &str,
    options: BTreeMap<String, String>,
    other_schemas: &[String],
    query: Query,
) -> Result<Arc<PlannedScan>> {
    let schema = Arc::new(TableSchema::parse(schema.as_bytes())?.with_options(options));
    let mut file_schemas = FileSchemas::new();
    for json in other_schemas {
        let other = TableSchema::parse(json.as_bytes())?;
        file_schemas.insert(other.id, Arc::new(other));
    }
    file_schemas.insert(schema.id, schema.clone());
    Ok(Arc::new(PlannedScan { schema, file_schemas: Arc::new(file_schemas), query }))
}

impl Serialize for Split {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_bytes().map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Split {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_bytes(&Vec::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
