//! Format 2 of a table's split: its [`frozen`] types, and the conversions to and from today's.

mod frozen;
mod read;
mod write;

pub(super) use self::read::read_split;
pub(super) use self::write::write_split;
