//! Sets of rows: ranges to plan pages with, masks to decode with, and deletion bitmaps.
//!
//! Statistics and callers speak in [`RowRanges`]. Scattered [`Deletes`] never become ranges: a
//! plan only asks whether a page has a live row, and a window of rows takes them as a [`Mask`].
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
