//! Parquet pages by plan or in sequence: headers, checksums and decryption.
//!
//! [`PlannedPages`] jumps from one planned page to the next. [`SequentialPages`] reads a chunk that
//! has no usable index from front to back. Both give [`Page`]s, which stay compressed until asked for
//! their body. What a body means is left to `pagehop-decode`.
//!
//! Neither reader does I/O. They look in [`Fetched`](pagehop_base::Fetched), and if bytes are missing
//! they note them there and return `Poll::Pending`. The caller supplies those and calls again:
//!
//! ```
//! use std::task::Poll;
//!
//! use pagehop_base::Fetched;
//! use pagehop_codec::Codec;
//! use pagehop_page_reader::SequentialPages;
//!
//! // A column chunk of one page: a header in Thrift, then the 32-bit integer 7.
//! let header = [0x15, 0, 0x15, 8, 0x15, 8, 0x2C, 0x15, 2, 0x15, 0, 0x15, 6, 0x15, 6, 0, 0];
//! let file = [&header[..], &[7, 0, 0, 0]].concat();
//!
//! let mut pages = SequentialPages::new(0..file.len() as u64, Codec::Uncompressed);
//! let mut fetched = Fetched::default();
//! let page = loop {
//!     if let Poll::Ready(page) = pages.read(&mut fetched) {
//!         break page?.expect("the chunk has a page");
//!     }
//!     for range in fetched.take_missing_as_noted() {
//!         fetched.supply(range.start, file[range.start as usize..range.end as usize].to_vec().into());
//!     }
//! };
//! assert_eq!(page.header().entries, 1);
//! assert_eq!(*page.body(usize::MAX)?, [7, 0, 0, 0]);
//! # Ok::<(), pagehop_base::Error>(())
//! ```
//!
//! That whole scans touch only the planned pages is proved in `format-tests/tests/format/skipping.rs`.
//! `indexes.rs` beside it has the pages that contradict their index.
#![forbid(unsafe_code)]

mod format;
mod header;
mod page;
mod planned;
mod sequential;
#[cfg(test)]
mod testing;
pub mod thrift;

pub use pagehop_codec::Paused;

pub use format::PageFormat;
pub use header::{Encoding, PageHeader, PageKind};
pub use page::Page;
pub use planned::{PlannedPages, read_dictionary_prefix};
pub use sequential::SequentialPages;
