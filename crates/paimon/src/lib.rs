//! Apache Paimon tables: from a folder to splits, and from a split to batches.
//!
//! ```text
//!  Table       a schema and a snapshot, found by a Revision
//!  query       columns and filter, bound to that schema
//!  plan        manifests, pruned into parts: a file to read plainly, or runs to merge
//!  Split       some parts, with all that a worker needs to read them
//!  read        parts into batches
//!  lookup      rows by their primary keys
//!  take        rows by their positions
//!  changes     what differs between two snapshots, or what the commits between them stored
//!  compaction  some files of a bucket, as the content of those that replace them
//!  system      the metadata as rows
//!  verify      the metadata's claims against the data
//! ```
#![forbid(unsafe_code)]

mod bounds;
mod branches;
mod changes;
mod compaction;
mod data_file;
mod error;
mod explain;
mod folders;
mod history;
mod lookup;
mod names;
mod plan;
mod query;
mod read;
mod report;
mod split;
mod state;
mod system;
mod table;
mod take;
mod verify;

pub use bounds::ColumnBounds;
pub use changes::{ChangeLayout, ChangeMode, Changes, Follower};
pub use compaction::{
    Compaction, CompactionBatch, CompactionBatches, CompactionOptions, CompactionPart, CompactionStream,
    Retractions, Reusable,
};
pub use data_file::{ColumnStatistics, DataFile, FileIdentity};
pub use explain::{FileExplanation, TableExplanation};
pub use history::{Latest, Registry, Revision, SnapshotSummary, refuse_query_authorization, with_registry};
pub use lookup::{Found, KeyLookup};
pub use plan::Pruned;
#[doc(hidden)]
pub use report::{ColumnReport, TableReport};
pub use split::Split;
pub use state::open_table;
pub use system::{SystemTable, SystemTableKind, SystemView, open_system_table};
pub use table::Table;
