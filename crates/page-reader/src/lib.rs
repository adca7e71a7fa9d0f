//! Parquet pages by plan or in sequence: headers and checksums.
//!
//! [`PlannedPages`] jumps from one planned page to the next. [`SequentialPages`] walks a chunk that
//! has no usable index. Neither does I/O: they look in [`Fetched`](pagehop_base::Fetched) and note there what is missing.

mod header;
mod page;
mod planned;
mod sequential;
pub mod thrift;

pub use header::{Encoding, MAX_HEADER_LEN, PageHeader, PageKind};
pub use page::Page;
pub use planned::{PlannedPages, read_dictionary_prefix};
pub use sequential::SequentialPages;
