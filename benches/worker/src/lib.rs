//! pagehop's side of the benchmarks.
//!
//! The suite calls this as a library, and also runs it as a program, to time two builds of pagehop in
//! one run. So it uses only the public API of version 0.1.0, unless the `dataset` feature is on.

mod checksum;
mod scan;

use serde::{Deserialize, Serialize};

pub use self::checksum::Checksum;
pub use self::scan::{BATCH_ROWS, PreparedScan, Scan, ScanKind};

/// A line of JSON to the program, after the first, which is a [`Scan`]. Each runs that scan once.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Answered by the seconds that it took.
    Seconds,
    /// Answered by its [`Checksum`].
    Checksum,
}
