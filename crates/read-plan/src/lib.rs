//! Page plans and prefetch ranges, from page locations and wanted rows.
//!
//! ```text
//!  column chunk:  | dictionary | page 0 | page 1 | page 2 | page 3 |
//!  wanted rows:                            ^^^               ^
//!  prefetch:      |------------|        |--------|        |--------|
//! ```
#![forbid(unsafe_code)]

mod locations;
mod plan;

pub use locations::{IndexFault, PageEntry, PageLocation, PageLocations};
pub use plan::{PagePlan, Prefetch};
