//! Drives the I/O-free reader with blocking reads.

mod batches;
mod driver;
mod file;
mod parallel;

pub use batches::Batches;
pub use file::ParquetFile;
