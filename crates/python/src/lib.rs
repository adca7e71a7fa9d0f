//! `pagehop._native`, the compiled half of the Python package. The other half checks arguments.
//!
//! All reading happens on threads that never enter Python, so it needs no GIL and can be walked away from.
#![forbid(unsafe_code)]

mod background;
mod c_stream;
mod error;
mod input;
mod query;
mod scan;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::error::CorruptDataError;
    #[pymodule_export]
    use crate::input::{Input, read_split};
    #[pymodule_export]
    use crate::scan::{Batch, Scan};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
