//! Serves the byte ranges that a reader asks for.
#![forbid(unsafe_code)]

mod source;

pub use source::{Source, read_range};
