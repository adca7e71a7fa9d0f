//! Statistics, bloom filters and page indexes: what of them can be believed, in format-neutral terms.

mod bloom;
mod file_bounds;
mod keys;
mod page_index;
mod statistics;

pub(crate) use bloom::BloomFilter;
pub(crate) use keys::{bloom_probes, key_of};
pub(crate) use page_index::{ColumnIndexError, page_bounds, page_locations};
pub(crate) use statistics::{BoundsReader, bounds_of_ancestor};
