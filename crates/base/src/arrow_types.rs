//! The choices that a caller has among Arrow's types.

use arrow_schema::TimeUnit;

/// The Arrow types to read values as, where the stored type allows several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ArrowTypes {
    /// For text and binary columns.
    pub strings: Strings,
    /// For INT96 timestamps. By default it is the file's own choice, or else nanoseconds.
    pub int96_unit: Option<TimeUnit>,
    /// Whether to take dates and timestamps as stored even if Spark marks them as being in its legacy
    /// calendar. Paimon does so.
    pub keeps_stored_calendar: bool,
}

/// The Arrow types that text and binary columns are read as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Strings {
    /// `Utf8View` and `BinaryView`, which are the quickest.
    #[default]
    View,
    /// `Utf8` and `Binary`, or their large forms where the file's Arrow schema has those.
    Utf8,
    /// Dictionaries of `Utf8` and `Binary`, with `Int32` keys.
    Dictionary,
}
