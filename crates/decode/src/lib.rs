//! Parquet levels and values decoded under a selection, with SIMD kernels.
//!
//! This crate knows one page at a time, and nothing of files or I/O. A [`DataPage`] and a mask of
//! [`WantedRows`] go to one of three readers, each of which serves one column chunk:
//!
//! ```text
//!                                                              +--> Tester:    which rows pass a filter
//!  DataPage --> levels --> which values are wanted --> piece --+--> Measurer:  how many bytes they take
//!                                                              +--> Collector: an Arrow array
//! ```
//!
//! Work goes in pieces that fit the L1 cache. Every encoding turns into the same few kinds of
//! piece, so no reader knows about encodings and no decoder about nulls or Arrow.
//!
//! # Example
//!
//! Testing a page of six numbers, and then decoding only the rows that passed:
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow_array::{cast::AsArray, types::Int32Type};
//! use arrow_schema::DataType;
//! use pagehop_codec::Codec;
//! use pagehop_decode::{
//!     Calendar, Collector, Cpu, DataPage, Leaf, Matcher, Physical, Scratch, Tester, WantedRows,
//! };
//! use pagehop_page_reader::{Encoding, Page, PageHeader, PageKind};
//! use pagehop_predicate::{Key, ValueSet};
//! use pagehop_row_ranges::{GroupRow, Mask};
//!
//! // A required INT32 column, and a page of it as `pagehop_page_reader` would give it.
//! let leaf = Leaf {
//!     physical: Physical::Int32,
//!     data_type: DataType::Int32,
//!     max_definition: 0,
//!     max_repetition: 0,
//!     slot_definition: 0,
//!     signed_intervals: false,
//!     calendar: Calendar::Gregorian,
//! };
//! let body = [5, 40, 7, 90, 12, 1].map(i32::to_le_bytes).concat();
//! let header = PageHeader {
//!     kind: PageKind::DataV1 { repetition: Encoding::Rle, definition: Encoding::Rle },
//!     encoding: Encoding::Plain,
//!     entries: 6,
//!     header_len: 0,
//!     stored_len: body.len(),
//!     uncompressed_len: body.len(),
//!     checksum: None,
//! };
//! let stored = Page::new(header, &body.into(), Codec::Uncompressed)?;
//!
//! let cpu = Cpu::from_environment()?;
//! let mut scratch = Scratch::new(cpu);
//! let first = GroupRow(0);
//! let mut page = DataPage::new(stored, 0, first, &leaf, &mut scratch)?;
//!
//! let at_least_ten = Matcher::new(leaf.clone(), 0, &ValueSet::at_least(Key::int(10)), false)?;
//! let mut tester = Tester::new(cpu, Arc::new(at_least_ten));
//! let all = Mask::filled(true, 6);
//! let mut passed = all.clone();
//! tester.test(&mut page, WantedRows { first, mask: &all }, &mut passed, &mut scratch)?;
//!
//! let mut collector = Collector::new(cpu, leaf)?;
//! collector.collect(&mut page, WantedRows { first, mask: &passed }, &mut scratch)?;
//! let (array, _levels) = collector.finish()?;
//! assert_eq!(array.as_primitive::<Int32Type>().values(), &[40, 90, 12]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Safety
//!
//! Nothing aliases: a decoder reads an immutable page and writes a scratch buffer that it borrows
//! mutably, and an array takes its buffers with it. No order of calls leads to undefined behaviour:
//! each reader owns its [`Dictionary`] and refuses a second one, a position is used only in the page
//! that it was made for, and a [`Collector`] that has failed gives no array.
//!
//! # Tests
//!
//! The unit tests compare each kernel with the obvious way, and call the readers in every order.
//! The end-to-end tests are in `format-tests/tests/format`: `differential.rs` compares selections with
//! reading everything, `skipping.rs` counts the pages and dictionaries that are never opened,
//! `buffer_reuse.rs` mixes encodings, and `batch_bytes.rs` measures batches. `format-tests/fuzz` has a
//! target for each encoding.

#[cfg(target_endian = "big")]
compile_error!("values are moved as little-endian bytes");

/// Runs a closure compiled for `$cpu`. Only what is inlined into it benefits.
///
/// The closure is compiled once for each SIMD level, so keep it to the hot loop.
macro_rules! vectorised {
    ($cpu:expr, $($move:ident)? || $body:expr $(,)?) => {
        $cpu.vectorise(#[inline(always)] $($move)? || $body)
    };
}

mod bits;
mod calendar;
mod collect;
mod convert;
mod cpu;
mod cursor;
mod dictionary;
mod encodings;
mod filter;
mod kernels;
mod leaf;
mod levels;
mod limits;
mod measure;
mod packed;
mod page;
mod piece;
mod scratch;
mod seek;
#[cfg(test)]
mod tests;
mod validity;
mod wanted;
mod zone;

pub use bits::{compress, expand};
pub use calendar::Calendar;
pub use collect::collector::Collector;
pub use collect::interleave::interleave_views;
pub use collect::leaf_levels::LeafLevels;
pub use cpu::{Cpu, SimdLevel};
pub use dictionary::Dictionary;
pub use filter::matcher::Matcher;
pub use filter::tester::Tester;
pub use leaf::{Leaf, Physical};
pub use measure::{Measurer, SizeBound};
pub use page::DataPage;
pub use scratch::Scratch;
pub use seek::SeekTable;
pub use wanted::WantedRows;
pub use zone::Zone;
