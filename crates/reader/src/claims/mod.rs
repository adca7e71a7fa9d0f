//! Statistics, bloom filters and page indexes: what of them can be believed, in format-neutral terms.

mod bloom;
mod file_bounds;
mod keys;
mod page_index;
mod statistics;

pub(crate) use bloom::BloomFilter;
pub(crate) use keys::{key_of, stored_forms};
pub(crate) use page_index::{ColumnIndexFault, page_bounds, page_locations};
pub(crate) use statistics::{Believer, bounds_of_ancestor};
