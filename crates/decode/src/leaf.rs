//! What a decoder must know about a column.

use arrow_schema::DataType;

use crate::calendar::{Calendar, END_OF_REBASED_SECONDS, FIRST_GREGORIAN_DAY};
use crate::validity::ticks_per_second;

/// How a column's values are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "these are the format's own names")]
pub enum Physical {
    Boolean,
    Int32,
    Int64,
    Int96,
    Float,
    Double,
    ByteArray,
    /// `FIXED_LEN_BYTE_ARRAY` of this many bytes, at least one.
    Fixed(usize),
}

impl Physical {
    /// The bytes that each value takes, if it takes a fixed and whole number.
    pub fn width(self) -> Option<usize> {
        match self {
            Self::Int32 | Self::Float => Some(4),
            Self::Int64 | Self::Double => Some(8),
            Self::Int96 => Some(12),
            Self::Fixed(width) => Some(width),
            Self::Boolean | Self::ByteArray => None,
        }
    }
}

/// A column that holds values, rather than other columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leaf {
    /// How the values are stored.
    pub physical: Physical,
    /// What they are decoded to. Not a dictionary type.
    pub data_type: DataType,
    /// The definition level of an entry that has a value.
    pub max_definition: u8,
    /// How many lists enclose the leaf.
    pub max_repetition: u8,
    /// The least definition level at which an entry is an element of the innermost list.
    pub slot_definition: u8,
    /// Whether an interval's milliseconds are signed, against the format, as arrow-rs writes them.
    pub signed_intervals: bool,
    /// The calendar of its dates or timestamps. They are decoded to the Gregorian one.
    pub calendar: Calendar,
}

impl Leaf {
    /// If the calendar changes any values: a limit below which they all are, both as stored and as decoded.
    pub fn rebased_below(&self) -> Option<i128> {
        match (self.calendar, &self.data_type) {
            (Calendar::Hybrid(_), DataType::Date32) => Some(FIRST_GREGORIAN_DAY.into()),
            (Calendar::Hybrid(_), DataType::Timestamp(unit, _)) => {
                Some(i128::from(END_OF_REBASED_SECONDS) * i128::from(ticks_per_second(*unit)))
            }
            _ => None,
        }
    }
}
