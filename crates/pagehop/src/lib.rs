//! A reader of Parquet files and Paimon tables that fetches only the pages that hold wanted rows, and
//! decodes only those rows.
//!
//! Open a [`ParquetFile`], say what you want in [`ScanOptions`], and iterate over [`Batches`]:
//!
//! ```no_run
//! use pagehop::{ParquetFile, ScanOptions, col, roaring::RoaringBitmap};
//!
//! let file = ParquetFile::open("lineitem.parquet")?;
//! let options = ScanOptions::new()
//!     .columns(["l_orderkey", "l_extendedprice"])
//!     .filter(col("l_shipmode").eq("AIR").and(col("l_quantity").lt(24)))
//!     .deletes(RoaringBitmap::from_iter([7, 8, 9]));
//! for batch in file.scan(&options)? {
//!     println!("{} rows", batch?.num_rows());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Dataset`] of many files and a `Table` are scanned in the same way, and a [`Storage`] reaches object
//! stores. With the `sql` feature, a [`Predicate`] also parses from SQL text. The features `paimon`, `s3` and
//! `sql` are on by default.
#![forbid(unsafe_code)]

mod dataset;
mod dataset_split;
#[cfg(feature = "paimon")]
mod input;
#[cfg(feature = "paimon")]
mod readable;
#[cfg(feature = "paimon")]
mod system_name;

pub use dataset::{Dataset, DatasetScan};
pub use dataset_split::DatasetSplit;
#[cfg(feature = "paimon")]
pub use input::Input;
pub use pagehop_base::{Error, ErrorKind, MemoryPool, Metrics, Result, SkipReason, Skipped, Strings};
#[cfg(feature = "paimon")]
pub use pagehop_catalog::{Catalog, CatalogOptions, Missing, Relation, TableEntry};
pub use pagehop_crypto::{KeyRequest, Keys};
pub use pagehop_dataset::folder::{DatasetFile, DatasetOptions};
pub use pagehop_dataset::{
    BatchStream, Batches, Blobs, CancelToken, LiveFilter, RequiredSchema, ScanOptions, Task,
};
#[cfg(feature = "paimon")]
pub use pagehop_paimon::{
    ChangeLayout, ChangeMode, Changes, DataFile, Follower, Found, KeyLookup, Retractions, Revision, Split,
    SystemTable, SystemTableKind, Table,
};
pub use pagehop_predicate::{Column, Comparison, Literal, Number, Predicate, PredicateError, RowFilter, col};
pub use pagehop_row_ranges::Deletes;
pub use pagehop_scan::{Footer, ParquetFile, bloom_filter};
#[cfg(feature = "opendal")]
pub use pagehop_storage::opendal;
pub use pagehop_storage::{Location, Source, Storage, StorageOptions};
#[cfg(feature = "paimon")]
pub use readable::Readable;
pub use {arrow_array, arrow_schema, roaring};

/// What planning and reading a compaction take and give.
#[cfg(feature = "paimon")]
pub mod compaction {
    pub use pagehop_paimon::{
        ColumnStatistics, Compaction, CompactionBatch, CompactionBatches, CompactionOptions, CompactionPart,
        CompactionStream, FileIdentity, Reusable,
    };
}

/// What an engine implements to bring its own object store.
pub mod store {
    pub use pagehop_storage::{Entry, Reply, Stat, Store};
}

/// What explaining and inspecting return.
pub mod report {
    #[doc(hidden)]
    pub use pagehop_base::{Annotation, Annotations};
    #[cfg(feature = "paimon")]
    #[doc(hidden)]
    pub use pagehop_paimon::{ColumnReport, TableReport};
    #[cfg(feature = "paimon")]
    pub use pagehop_paimon::{FileExplanation, Pruned, SnapshotSummary, TableExplanation};
    pub use pagehop_reader::{ChunkExplanation, ColumnLayout, PageExplanation, RowGroupExplanation};
    #[cfg(feature = "paimon")]
    #[doc(hidden)]
    pub use pagehop_variant::{is_variant, to_json as variants_to_json};

    pub use crate::dataset::{DatasetExplanation, DatasetFileExplanation};
}

/// Compiles the examples in the manual.
#[cfg(all(doctest, feature = "sql", feature = "paimon"))]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/library.md")]
#[doc = include_str!("../../../docs/engines.md")]
#[doc = include_str!("../../../docs/datasets.md")]
#[doc = include_str!("../../../docs/storage.md")]
#[doc = include_str!("../../../docs/encryption.md")]
#[doc = include_str!("../../../docs/paimon.md")]
#[doc = include_str!("../../../docs/data-evolution.md")]
#[doc = include_str!("../../../docs/variants.md")]
#[doc = include_str!("../../../docs/catalogs.md")]
#[doc = include_str!("../../../docs/system-tables.md")]
#[doc = include_str!("../../../docs/changes.md")]
#[doc = include_str!("../../../docs/compaction.md")]
struct Manual;
