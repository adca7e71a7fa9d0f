//! Which bytes of a column chunk some wanted rows need.
//!
//! ```text
//!  column chunk:  | dictionary | page 0 | page 1 | page 2 | page 3 |
//!  wanted rows:                            ^^^               ^
//!  needed:        |------------|        |--------|        |--------|
//! ```
//!
//! [`PageLocations`] is an offset index that has passed its checks. A [`PagePlan`] lists those of its
//! pages that hold a wanted row, and [`PagePlan::needs`] is the one rule that turns them into byte
//! ranges: local reads, remote prefetching and `explain` all ask it. Nothing here does I/O or knows
//! what is inside a page.
//!
//! ```
//! use pagehop_base::SkipReason;
//! use pagehop_read_plan::{Need, PageLocation, PageLocations, PagePlan};
//! use pagehop_row_ranges::{FileRow, GroupRow, RowSelection, Selection};
//!
//! // A dictionary at bytes 0..100, then four pages of 50 bytes and ten rows.
//! let index = [0, 1, 2, 3].map(|page| PageLocation { offset: 100 + 50 * page, size: 50, first_row: 10 * page });
//! let locations = PageLocations::check(&index, 0..300, 40)?;
//!
//! let mut selection = Selection::of(FileRow(0)..FileRow(40), &RowSelection::default());
//! selection.narrow(&(GroupRow(12)..GroupRow(15)).into(), SkipReason::Ranges);
//!
//! // The footer says that all four pages use the dictionary.
//! let plan = PagePlan::new(&locations, &selection, Some(4)).expect("some rows are wanted");
//! let needs: Vec<Need> = plan.needs(selection.group(), |_| true).collect();
//! assert_eq!(needs, [Need::Dictionary(0..100), Need::Page(150..200)]);
//! # Ok::<(), pagehop_read_plan::OffsetIndexError>(())
//! ```
//!
//! That whole scans read these bytes and no others is proved in `format-tests/tests/format`:
//! `skipping.rs` counts the bytes of local reads, and `remote.rs` those of a store.
#![forbid(unsafe_code)]

mod locations;
mod plan;

pub use locations::{OffsetIndexError, PageEntry, PageLocation, PageLocations};
pub use plan::{Need, PagePlan};
