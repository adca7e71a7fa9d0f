//! Gathering the wanted rows of successive pages into an Arrow array.

pub(crate) mod collector;
mod column;
pub(crate) mod interleave;
pub(crate) mod leaf_levels;
mod slots;
mod strings;
