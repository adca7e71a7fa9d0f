//! Accounts of a file and of a scan, for people.

mod annotations;
mod explain;
mod inspect;
mod verify;

pub use explain::{ChunkExplanation, Explainer, PageExplanation, RowGroupExplanation};
pub use inspect::{ColumnLayout, Inspector};
pub use verify::Verifier;
