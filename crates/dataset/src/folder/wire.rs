//! A dataset's split as bytes, in [format 2](crate::wire).
//!
//! The stored types here are frozen: they grow only by that format's rules.

use std::sync::Arc;

use arrow_ipc::convert::{IpcSchemaEncoder, try_fb_to_schema};
use arrow_ipc::writer::DictionaryTracker;
use arrow_schema::Schema;
use pagehop_base::{Error, Result};
use serde::{Deserialize, Serialize};

use super::part::{Content, Extent, Part, PlannedFile};
use super::partition::Partition;
use super::split::{FolderSplit, SplitPlan};
use super::unite::DatasetSchema;
use crate::wire::{self, Kind};

#[derive(Serialize, Deserialize)]
struct StoredSplit {
    query: wire::Query,
    /// The dataset's columns, as the `Schema` table of Arrow's IPC format.
    schema: wire::Bytes,
    partition_keys: Vec<String>,
    /// The paths of the columns that hold UUIDs.
    uuids: Vec<Vec<String>>,
    parts: Vec<StoredPart>,
}

#[derive(Serialize, Deserialize)]
struct StoredPart {
    location: String,
    size: u64,
    /// Each key on the path with its value, without escapes and not yet typed.
    partitions: Vec<(String, Option<String>)>,
    /// Whether every row passes the query's filter.
    passes_whole: bool,
    content: Option<StoredContent>,
    extent: StoredExtent,
}

#[derive(Serialize, Deserialize)]
struct StoredContent {
    rows: u64,
    /// The XXH64 of the footer, with a seed of 0.
    fingerprint: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredExtent {
    Whole,
    Rows { start: u64, end: u64 },
    Share(wire::Share),
}

impl FolderSplit {
    /// The split as bytes, for another process.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let schema = &self.plan.schema;
        let stored = StoredSplit {
            query: wire::Query::new(&self.plan.query)?,
            schema: write_schema(schema),
            partition_keys: schema.partition_keys.clone(),
            uuids: schema.uuids.iter().map(|column| column.path().to_vec()).collect(),
            parts: self.parts.iter().map(write_part).collect(),
        };
        wire::encode(Kind::Dataset, &stored.query.required(), &stored)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote, in this release or an earlier one.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        read_split(wire::decode(Kind::Dataset, wire::Query::UNDERSTOOD, bytes)?).map_err(wire::damaged)
    }
}

fn write_schema(schema: &DatasetSchema) -> wire::Bytes {
    let arrow = Schema::new(schema.fields.clone()).with_metadata(schema.metadata.clone());
    let mut dictionaries = DictionaryTracker::new(false);
    let encoded = IpcSchemaEncoder::new().with_dictionary_tracker(&mut dictionaries).schema_to_fb(&arrow);
    wire::Bytes(encoded.finished_data().to_vec())
}

fn write_part(part: &Part) -> StoredPart {
    let file = &part.file;
    let write_partition =
        |partition: &Partition| (partition.key.to_string(), partition.value.as_deref().map(str::to_owned));
    StoredPart {
        location: file.location.as_str().to_owned(),
        size: file.size,
        partitions: file.partitions.iter().map(write_partition).collect(),
        passes_whole: file.passes_whole,
        content: file.content.map(|Content { rows, fingerprint }| StoredContent { rows, fingerprint }),
        extent: match &part.extent {
            Extent::Whole => StoredExtent::Whole,
            Extent::Rows(rows) => StoredExtent::Rows { start: rows.start, end: rows.end },
            Extent::Share(share) => StoredExtent::Share(wire::Share::new(*share)),
        },
    }
}

fn read_split(stored: StoredSplit) -> Result<FolderSplit> {
    let encoded = arrow_ipc::root_as_schema(&stored.schema.0).map_err(Error::corrupt)?;
    let arrow = try_fb_to_schema(encoded).map_err(Error::corrupt)?;
    let schema = DatasetSchema {
        fields: arrow.fields().clone(),
        metadata: arrow.metadata().clone(),
        partition_keys: stored.partition_keys,
        uuids: stored.uuids.into_iter().map(wire::column_from_path).collect::<Result<_>>()?,
    };
    let plan = SplitPlan { schema: Arc::new(schema), query: stored.query.into_query()? };
    let parts = stored.parts.into_iter().map(read_part).collect::<Result<_>>()?;
    Ok(FolderSplit { plan: Arc::new(plan), parts })
}

fn read_part(stored: StoredPart) -> Result<Part> {
    let extent = match stored.extent {
        StoredExtent::Whole => Extent::Whole,
        StoredExtent::Rows { start, end } if start <= end => Extent::Rows(start..end),
        StoredExtent::Rows { .. } => return Err(Error::corrupt("a range of rows ends before it starts")),
        StoredExtent::Share(share) => Extent::Share(share.into_share()?),
    };
    let read_partition =
        |(key, value): (String, Option<String>)| Partition { key: key.into(), value: value.map(Arc::from) };
    let file = PlannedFile {
        location: stored.location.into(),
        size: stored.size,
        partitions: stored.partitions.into_iter().map(read_partition).collect(),
        passes_whole: stored.passes_whole,
        content: stored.content.map(|StoredContent { rows, fingerprint }| Content { rows, fingerprint }),
        footer: None,
    };
    Ok(Part { file: Arc::new(file), extent })
}
