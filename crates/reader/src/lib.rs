//! The I/O-free Parquet reader: state machines that ask for byte ranges.
//!
//! ```text
//!  FileMetadata::read   the footer
//!  Binding              the wanted columns and the filter, as leaves of the file's schema
//!  Planner              statistics, bloom filters and page indexes, into windows of rows
//!  WindowReader         a window's pages, into batches; one for each thread
//! ```
//!
//! Each is polled with a [`Fetched`](pagehop_base::Fetched). When it answers `Pending`, the driver takes
//! the missing ranges from there, supplies them in any order, and polls again. A poll notes every range
//! that its next step is known to need, not only the first. A driver that must fetch ahead asks each
//! [`Window`] for its [`Forecast`]. Files, stores and threads are left to `pagehop-scan`.
//!
//! A whole driver, for a file in memory:
//!
//! ```
//! use std::sync::Arc;
//! use std::task::Poll;
//!
//! use pagehop_base::{ArrowTypes, Budget, Fetched};
//! use pagehop_predicate::col;
//! use pagehop_reader::{Binding, FileMetadata, Planner, Request, Scan, WindowReader};
//! use pagehop_row_ranges::RowSelection;
//!
//! fn drive<T>(file: &[u8], fetched: &mut Fetched, mut step: impl FnMut(&mut Fetched) -> Poll<T>) -> T {
//!     loop {
//!         if let Poll::Ready(outcome) = step(fetched) {
//!             return outcome;
//!         }
//!         for range in fetched.take_missing_as_noted() {
//!             fetched.supply(range.start, file[range.start as usize..range.end as usize].to_vec().into());
//!         }
//!     }
//! }
//!
//! # use arrow_array::{ArrayRef, Int64Array, RecordBatch};
//! # let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..1000));
//! # let batch = RecordBatch::try_from_iter([("id", ids)])?;
//! # let properties = parquet::file::properties::WriterProperties::builder();
//! # let properties = properties.set_data_page_row_count_limit(100).set_write_batch_size(100).build();
//! # let mut writer = parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties))?;
//! # writer.write(&batch)?;
//! # let bytes = writer.into_inner()?;
//! // `bytes` are a file with the ids 0 to 999, in ten pages.
//! let mut indexes = Fetched::default();
//! let file = drive(&bytes, &mut indexes, |fetched| FileMetadata::read(bytes.len() as u64, 1024, fetched))?;
//!
//! let types = ArrowTypes::default();
//! let filter = col("id").between(420, 424);
//! let filter = filter.bind::<_, pagehop_base::Error>(&mut |column| Ok((column.clone(), file.domain(column, types)?)))?;
//! let request = Request { columns: None, filter: &filter, row_numbers: None, types, use_indexes: true };
//! let binding = Arc::new(Binding::new(&file, request)?);
//! let scan = Arc::new(Scan::new(Arc::new(file), binding, RowSelection::default(), None, Budget::default()));
//!
//! let mut planner = Planner::new(scan.clone());
//! let mut reader = WindowReader::new(scan.clone());
//! let mut pages = Fetched::default();
//! let mut rows = 0;
//! while let Some(window) = drive(&bytes, &mut indexes, |fetched| planner.next_window(fetched))? {
//!     reader.start(window)?;
//!     while let Some(batch) = drive(&bytes, &mut pages, |fetched| reader.next_batch(u64::MAX, fetched))? {
//!         rows += batch.num_rows();
//!     }
//! }
//! assert_eq!(rows, 5);
//! assert_eq!(scan.metrics().with(|metrics| metrics.pages_read), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The end-to-end tests are in `format-tests/tests/format`. `skipping.rs` counts the bytes that scans
//! read, `statistics.rs` and `indexes.rs` try misleading metadata, `driving.rs` supplies ranges in any
//! order, and `differential.rs` compares random scans with arrow-rs.
#![forbid(unsafe_code)]

mod binding;
mod cache;
mod cached_rows;
mod claims;
mod file;
mod plan;
mod read;
mod report;
mod scan;
mod schema;
#[cfg(test)]
mod tests;

pub use binding::{Binding, Request};
pub use cached_rows::CachedRows;
pub use file::{FileMetadata, Opener};
pub use plan::{Columns, Forecast, Planner, SequentialChunk, Window};
pub use read::WindowReader;
pub use report::{
    ChunkExplanation, ColumnLayout, Explainer, Inspector, PageExplanation, RowGroupExplanation, Verifier,
};
pub use scan::{Scan, Tightening};
