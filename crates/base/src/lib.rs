//! What all of pagehop's crates share. Nothing here knows of any file format.
//!
//! - [`Error`] is the one error type. Each layer adds the part of the place that it knows.
//! - [`Metrics`] count the work that a scan has done, and for each [`SkipReason`] the work that it avoided.
//! - A [`Budget`] is what a scan may use: memory, threads and open files.
//! - A [`Ledger`] counts what a scan holds against an engine's [`MemoryPool`].
//! - [`BufferMut`] and [`SharedBytes`] are pooled memory, and [`Fetched`] is where a reader finds its bytes.
//! - A [`Cache`] keeps what scans have made of files, as far as each one's [`CacheAccount`] admits.
#![forbid(unsafe_code)]

mod annotations;
mod arrow_types;
mod budget;
mod buffer;
mod cache;
mod cache_account;
mod error;
mod fetched;
mod memory;
mod metrics;
mod names;
mod pool;
mod ranges;
mod skip_reason;
mod yielding;

pub use annotations::{Annotation, Annotations};
pub use arrow_types::{ArrowTypes, Strings};
pub use budget::Budget;
pub use buffer::{BufferMut, SharedBytes};
pub use cache::{Cache, FileCache, FileId, Slot, WHOLE_FILE};
pub use cache_account::CacheAccount;
pub use error::{Error, ErrorKind, Result};
pub use fetched::Fetched;
pub use memory::{Charge, Ledger, MemoryPool};
pub use metrics::{Metrics, SharedMetrics, Skipped};
pub use names::unknown_column;
pub use ranges::merge_sorted_ranges;
pub use skip_reason::SkipReason;
pub use yielding::yield_once;
