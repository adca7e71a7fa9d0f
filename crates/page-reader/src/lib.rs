//! Parquet pages by plan or in sequence: headers, checksums and codecs.
//!
//! [`PlannedPages`] jumps from one planned page to the next. [`SequentialPages`] walks a chunk that
//! has no usable index. Neither does I/O: they look in [`Fetched`] and note there what is missing.

mod buffer;
mod codec;
mod fault;
mod fetched;
mod header;
mod page;
mod planned;
mod pool;
mod sequential;
pub mod thrift;

pub use buffer::{BufferMut, SharedBytes};
pub use codec::Codec;
pub use fault::{Fault, FaultKind, Result};
pub use fetched::Fetched;
pub use header::{Encoding, MAX_HEADER_LEN, PageHeader, PageKind};
pub use page::Page;
pub use planned::{PlannedPages, read_dictionary_prefix};
pub use sequential::SequentialPages;
