//! Parquet as a [`FileFormat`](pagehop_dataset::FileFormat): drives the I/O-free reader over storage.
//!
//! There is one driver, written as a future that decodes as it is polled and is pending only between
//! windows and while it waits for a store. Blocking callers poll it on their own thread; async callers
//! have it polled on tokio's blocking pool.
//!
//! ```text
//!  ParquetFile, Parquet   a single file for users, and the format for scans of many
//!  FileScan               one scan, on the calling thread or on an executor
//!  Jobs                   its windows: planned when needed, or for a remote file requested ahead by a Prefetcher
//!  WindowWorker           one thread's readers, each with a Driver that gets its bytes
//! ```
#![forbid(unsafe_code)]

mod binding;
mod bloom;
mod driver;
mod file;
mod file_scan;
mod footer;
mod format;
mod job;
mod jobs;
mod open_file;
mod opening;
mod prefetch;
mod take;
mod worker;

pub use bloom::bloom_filter;
pub use file::ParquetFile;
pub use footer::Footer;
pub use format::{Parquet, explain};
pub use opening::open_file;
