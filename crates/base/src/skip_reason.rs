/// Why some rows need not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum SkipReason {
    /// They are outside the ranges that the caller asked for.
    Ranges,
    /// The row group's statistics show that none matches.
    Statistics,
    /// A bloom filter shows that none matches.
    BloomFilter,
    /// The page index shows that none matches.
    PageIndex,
    /// All are deleted.
    Deletes,
    /// The filter, once evaluated, kept none, or had no need of the column there.
    Filter,
    /// The limit is reached before them.
    Limit,
    /// A table's index of the file shows that none matches.
    FileIndex,
    /// A merge found a newer record of the same key.
    Merge,
}

impl SkipReason {
    /// Every reason.
    pub const ALL: &[Self] = &[
        Self::Ranges,
        Self::Statistics,
        Self::BloomFilter,
        Self::PageIndex,
        Self::Deletes,
        Self::Filter,
        Self::Limit,
        Self::FileIndex,
        Self::Merge,
    ];

    /// A name for reports, in snake case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ranges => "ranges",
            Self::Statistics => "statistics",
            Self::BloomFilter => "bloom_filter",
            Self::PageIndex => "page_index",
            Self::Deletes => "deletes",
            Self::Filter => "filter",
            Self::Limit => "limit",
            Self::FileIndex => "file_index",
            Self::Merge => "merge",
        }
    }
}
