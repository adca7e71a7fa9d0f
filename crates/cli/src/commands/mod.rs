//! One file for each command.

mod changes;
mod count;
mod demo;
mod explain;
mod inspect;
mod scan;
mod tables;
mod verify;

pub(crate) use changes::{ChangesArguments, changes};
pub(crate) use count::count;
pub(crate) use demo::demo;
pub(crate) use explain::explain;
pub(crate) use inspect::{InspectArguments, inspect};
pub(crate) use scan::scan;
pub(crate) use tables::{TablesArguments, tables};
pub(crate) use verify::verify;
