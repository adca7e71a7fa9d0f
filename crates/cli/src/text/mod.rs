//! Text for people: what they type, and what a terminal shows them.

mod file;
mod grid;
mod numbers;
mod printable;

pub(crate) use file::read_text;
pub(crate) use grid::Grid;
pub(crate) use numbers::{count, parse_size, percent, size};
pub(crate) use printable::{is_control, printable, printable_json};
