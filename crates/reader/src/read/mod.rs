//! Reading a window: the filter stage by stage, then the output batch by batch.
//!
//! | Module | Job |
//! |---|---|
//! | `window` | The state machine that a driver polls |
//! | `filter`, `evaluation` | Narrow a window's rows, stage by stage |
//! | `callback`, `decoded` | Run a row filter, and keep its arrays for the batches |
//! | `sizing` | Says how many rows fit in the next batch |
//! | `group` | Decodes a batch from the chunks of a row group |
//! | `chunk`, `held` | Hold one column's pages for all of the above |
//! | `loader`, `index_check` | Follow the offset index for as long as the pages bear it out |
//! | `pages`, `sequence` | Take the pages out of fetched bytes, with an index or without |
//! | `learned` | Notes where the pages of a chunk without an index are |

mod callback;
mod chunk;
mod decoded;
mod evaluation;
mod filter;
mod group;
mod held;
mod index_check;
mod learned;
mod loader;
mod pages;
mod sequence;
mod sizing;
mod window;

pub(crate) use self::group::{assemble, collector};
pub(crate) use self::learned::{LearnedPages, UnlearnedPages};
pub(crate) use self::sequence::Sequence;
pub use self::window::WindowReader;
