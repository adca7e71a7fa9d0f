/// The Arrow types that text and binary columns are read as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
