//! The I/O-free Parquet reader: state machines that ask for byte ranges.
//!
//! ```text
//!  FileMetadata::read   the footer
//!  Binding              the wanted columns and the filter, as leaves of the file's schema
//!  Planner              statistics, bloom filters and page indexes, into windows of rows
//!  WindowReader         a window's pages, into batches; one for each thread
//! ```
//!
//! Each is polled with a [`Fetched`](pagehop_base::Fetched). When it answers `Pending`, the driver takes the missing ranges
//! from there, supplies them in any order, and polls again. A poll notes every range that its next
//! step is known to need, not only the first. A driver that must fetch ahead asks each [`Window`] for
//! its [`Forecast`].
#![forbid(unsafe_code)]

mod binding;
mod claims;
mod file;
mod plan;
mod read;
mod report;
mod scan;
mod schema;

pub use binding::{Binding, Request};
pub use file::FileMetadata;
pub use plan::{Columns, Forecast, Planner, Walk, Window};
pub use read::WindowReader;
pub use report::{
    ChunkExplanation, ColumnLayout, Explainer, Inspector, PageExplanation, RowGroupExplanation, Verifier,
};
pub use scan::Scan;
