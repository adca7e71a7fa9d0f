//! Decodes the metadata, indexes and deletion vectors of Apache Paimon tables.
//!
//! Everything here goes from bytes to values: nothing is fetched, and data files are left to other crates.
//!
//! A [`Snapshot`] names manifest lists, whose [`ManifestMeta`]s name manifests, whose [`ManifestEntry`]s name data
//! files. An entry holds its partition, keys and [`Stats`] as [`BinaryRow`]s, and a [`TableSchema`] says what the
//! bytes in those mean. The schema also holds the [`TableOptions`].
//!
//! Beside a data file there may be a [`FileIndex`] and a [deletion vector](read_deletion_vector). A file that was
//! written under an older schema has its columns converted by [`evolve()`].
//!
//! A [`JavaSplit`] is some of those entries, as Java's planner hands them to a worker.
//!
//! Java Paimon defines the format. Where its result depends on the JVM's time zone, UTC is used.
#![forbid(unsafe_code)]

mod avro;
mod binary_row;
pub mod blob;
mod bucket;
mod column;
mod cursor;
mod deletion_vector;
mod evolve;
mod file_index;
mod flat_schema;
mod java_split;
mod manifest;
mod options;
mod partition;
mod schema;
mod snapshot;
mod stats;
#[cfg(test)]
mod testing;
mod text;
mod types;
mod value;

use pagehop_base::{Error, Result};

pub use avro::{AvroCodec, Transcoded};
pub use binary_row::BinaryRow;
pub use bucket::{BucketFunction, BucketHash};
pub use column::{array_of, repeat, values_of};
pub use deletion_vector::read_deletion_vector;
pub use evolve::evolve;
pub use file_index::{FileIndex, IndexCheck};
pub use flat_schema::flat_schema;
pub use java_split::{JavaFile, JavaSplit, JavaVector};
pub use manifest::{
    DeletionEntry, ManifestEntry, ManifestFile, ManifestMeta, read_index_manifest, read_listed_manifest,
    read_manifest, read_manifest_list,
};
pub use options::{ChangelogProducer, OtherBranch, RawOptions, RecordExpiry, TableOptions, is_side_branch};
pub use partition::{PartitionFolders, partition_name, partition_path};
pub use schema::TableSchema;
pub use snapshot::Snapshot;
pub use stats::{NullCounts, Stats};
pub use types::{FIELD_ID, Field, Type, TypeKind};
pub use value::Value;
