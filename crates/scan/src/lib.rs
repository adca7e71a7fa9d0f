//! Drives the I/O-free reader over storage.
//!
//! There is one driver, written as a future that decodes as it is polled and is pending only between
//! windows and while it waits for a store. Blocking callers poll it on their own thread; async callers
//! have it polled on tokio's blocking pool.
#![forbid(unsafe_code)]

mod batches;
mod driver;
mod file;
mod file_scan;
mod offload;
mod open_file;
mod parallel;
mod prefetch;
mod task;
mod threads;
mod windows;

pub use batches::{BatchStream, Batches, Meter, batches};
pub use file::{ParquetFile, open_file};
pub use file_scan::FileScan;
pub use open_file::OpenFile;
pub use task::{Task, task};
pub use threads::Threads;
