//! Reading a window: the filter stage by stage, then the output batch by batch.
//!
//! | Module | Job |
//! |---|---|
//! | `window` | The state machine that a driver polls |
//! | `filter` | Narrows a window's rows |
//! | `sizing` | Says how many rows fit in the next batch |
//! | `group` | Decodes a batch from the chunks of a row group |
//! | `chunk` | Holds one column's pages for all of the above |
//! | `loader`, `sequence` | Take those pages out of fetched bytes, with an index or without |

mod chunk;
mod filter;
mod group;
mod loader;
mod sequence;
mod sizing;
mod window;

pub(crate) use self::sequence::Sequence;
pub use self::window::WindowReader;
