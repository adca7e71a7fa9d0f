//! Sets of rows: ranges to plan pages with, masks to decode with, and deletion bitmaps.
//!
//! Statistics and callers speak in [`RowRanges`]. Scattered [`Deletes`] never become ranges: a
//! plan only asks whether a page has a live row, and a window of rows takes them as a [`Mask`].
//!
//! A [`RowSelection`] is what a scan wants of a file. A [`Selection`] is its part in one row group,
//! narrowed further by statistics, and remembers why each other row was left out. Rows counted from
//! the start of the file ([`FileRow`]) and of the row group ([`GroupRow`]) are different types.
//!
//! ```
//! use pagehop_base::SkipReason;
//! use pagehop_row_ranges::{FileRow, GroupRow, Mask, RowSelection, Selection};
//! use roaring::RoaringBitmap;
//!
//! let mut wanted = RowSelection::default();
//! wanted.exclude(RoaringBitmap::from_iter([1011, 1013]).into(), SkipReason::Deletes);
//!
//! // In the row group at rows 1000..1100, the page index rules out all but five rows.
//! let mut selection = Selection::of(FileRow(1000)..FileRow(1100), &wanted);
//! selection.narrow(&(GroupRow(10)..GroupRow(15)).into(), SkipReason::PageIndex);
//! assert_eq!(selection.skip_reason(GroupRow(50)..GroupRow(100)), Some(SkipReason::PageIndex));
//!
//! let mut mask = Mask::default();
//! selection.write_mask(GroupRow(0)..GroupRow(50), &mut mask);
//! assert_eq!(Vec::from_iter(mask.ones()), [10, 12, 14]);
//! ```
//!
//! That the pages without a selected row are never read is proved in
//! `format-tests/tests/format/skipping.rs`, and for deletion vectors in `paimon/skipping.rs` beside it.
#![forbid(unsafe_code)]

mod deletes;
mod mask;
mod ranges;
mod row;
mod row_selection;
mod selection;
mod verdicts;

pub use deletes::Deletes;
pub use mask::{Mask, low_bits, ones};
pub use ranges::RowRanges;
pub use row::{FileRow, GroupRow, Row};
pub use row_selection::RowSelection;
pub use selection::Selection;
pub use verdicts::Matches;
