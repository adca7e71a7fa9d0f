//! What the ORC and Avro formats share. Both store rows in blocks that are decoded from their start, and both leave
//! the filter to the caller.
//!
//! ```text
//!  Contents      what a format has learnt of a file in opening it
//!  OpenFile      those contents as a FormatFile
//!  FileBytes     the file's bytes, and Pieces of them that have been requested
//!  Scan          what all parts of one scan share
//!  Window        some blocks with wanted rows, whose bytes have been requested
//!  WindowReader  one thread's decoder of windows
//! ```
#![forbid(unsafe_code)]

mod bytes;
mod driver;
mod file;
mod panics;
mod scan;
mod types;

pub use bytes::{FileBytes, Pieces};
pub use file::{Contents, OpenFile};
pub use panics::catching_panics;
pub use scan::{Scan, Window, WindowReader};
pub use types::{MAX_DEPTH, list_of, map_of, nested_rows, row_width, string_type};
