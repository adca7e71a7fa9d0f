use std::ops::Range;

use arrow_schema::TimeUnit;
use pagehop_predicate::Predicate;
use pagehop_row_ranges::{Deletes, FileRow, RowRanges};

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

/// What to read from a file, and how. By default: everything, on the calling thread.
///
/// A row is returned if it is among [`rows`](Self::rows), is not among
/// [`deletes`](Self::deletes), and passes the [`filter`](Self::filter). Rows come in file order.
#[derive(Clone, Debug)]
#[must_use]
pub struct ScanOptions {
    pub(crate) columns: Option<Vec<String>>,
    pub(crate) filter: Option<Predicate>,
    pub(crate) rows: Option<RowRanges<FileRow>>,
    pub(crate) deletes: Option<Deletes>,
    pub(crate) limit: Option<u64>,
    pub(crate) batch_size: usize,
    pub(crate) threads: usize,
    pub(crate) row_numbers: Option<String>,
    pub(crate) strings: Strings,
    pub(crate) int96_unit: Option<TimeUnit>,
    pub(crate) use_indexes: bool,
}

impl Default for ScanOptions {
    fn default() -> Self {
        Self {
            columns: None,
            filter: None,
            rows: None,
            deletes: None,
            limit: None,
            batch_size: 8192,
            threads: 1,
            row_numbers: None,
            strings: Strings::View,
            int96_unit: None,
            use_indexes: true,
        }
    }
}

impl ScanOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns these columns, in this order.
    ///
    /// A path such as `a.b.c` returns the column `a` with only that part inside it; paths into one
    /// column are returned together. With no columns, batches carry only a row count.
    pub fn columns(self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { columns: Some(columns.into_iter().map(Into::into).collect()), ..self }
    }

    /// Returns only the rows for which `predicate` is true, along with any given before.
    pub fn filter(self, predicate: Predicate) -> Self {
        let filter = match self.filter {
            Some(earlier) => earlier.and(predicate),
            None => predicate,
        };
        Self { filter: Some(filter), ..self }
    }

    /// Returns only rows at these positions in the file. Ranges may overlap, come in any order, and
    /// reach past the end.
    pub fn rows(self, ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        let ranges = ranges.into_iter().map(|range| FileRow(range.start)..FileRow(range.end));
        Self { rows: Some(ranges.collect()), ..self }
    }

    /// Leaves out the rows at these positions in the file: a `RoaringBitmap` or `RoaringTreemap`.
    pub fn deletes(self, deletes: impl Into<Deletes>) -> Self {
        Self { deletes: Some(deletes.into()), ..self }
    }

    /// Stops after this many rows.
    pub fn limit(self, rows: u64) -> Self {
        Self { limit: Some(rows), ..self }
    }

    /// The most rows in a batch; 8,192 by default. Batches may be smaller, but are never empty.
    pub fn batch_size(self, rows: usize) -> Self {
        Self { batch_size: rows, ..self }
    }

    /// How many threads decode. With one, the default, all work happens on the calling thread.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Adds a last column of this name with each row's position in the file, as `Int64`.
    pub fn row_numbers(self, name: impl Into<String>) -> Self {
        Self { row_numbers: Some(name.into()), ..self }
    }

    /// The types for text and binary columns. Those that the file's Arrow schema makes dictionaries
    /// stay dictionaries.
    pub fn strings(self, strings: Strings) -> Self {
        Self { strings, ..self }
    }

    /// The unit for INT96 timestamps, which are rounded down to it. The default is the one in the
    /// file's Arrow schema, or else nanoseconds, which reach from 1677 to 2262. Overflow is an error.
    pub fn int96_unit(self, unit: TimeUnit) -> Self {
        Self { int96_unit: Some(unit), ..self }
    }

    /// With `false`, believes no statistics, bloom filter or page index, and walks each column chunk
    /// page by page.
    pub fn use_indexes(self, use_indexes: bool) -> Self {
        Self { use_indexes, ..self }
    }
}
