use std::ops::Range;

use arrow_schema::TimeUnit;
use pagehop_base::{Error, Result, Strings};
use pagehop_predicate::Predicate;
use pagehop_row_ranges::{Deletes, FileRow, RowRanges};

/// What to read from a file or table, and how. By default: everything, on the calling thread.
///
/// A row is returned if it is among [`rows`](Self::rows), is not among
/// [`deletes`](Self::deletes), and passes the [`filter`](Self::filter). A file's rows come in file order.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ScanOptions(Query);

/// [`ScanOptions`] laid open, for pagehop's own crates.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each field is described at the method that sets it")]
pub struct Query {
    pub columns: Option<Vec<String>>,
    pub filter: Option<Predicate>,
    pub rows: Option<RowRanges<FileRow>>,
    pub deletes: Option<Deletes>,
    pub limit: Option<u64>,
    pub batch_size: usize,
    pub threads: usize,
    pub memory: u64,
    /// How many scans, this one among them, run at once within that memory.
    pub sharers: u64,
    pub row_numbers: Option<String>,
    pub file_names: Option<String>,
    pub split_size: u64,
    pub strings: Strings,
    pub int96_unit: Option<TimeUnit>,
    pub use_indexes: bool,
}

impl Query {
    /// What `options` ask for, unless it is nonsense whatever the data.
    pub fn of(options: &ScanOptions) -> Result<&Self> {
        match &options.0 {
            Self { batch_size: 0, .. } | Self { threads: 0, .. } => {
                Err(Error::invalid("the batch size and the number of threads must be at least 1"))
            }
            query => Ok(query),
        }
    }
}

impl Default for Query {
    fn default() -> Self {
        Self {
            columns: None,
            filter: None,
            rows: None,
            deletes: None,
            limit: None,
            batch_size: 8192,
            threads: 1,
            memory: 256 << 20,
            sharers: 1,
            row_numbers: None,
            file_names: None,
            split_size: 128 << 20,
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
        Self(Query { columns: Some(columns.into_iter().map(Into::into).collect()), ..self.0 })
    }

    /// Returns only the rows for which `predicate` is true, along with any given before.
    pub fn filter(self, predicate: Predicate) -> Self {
        let filter = match self.0.filter {
            Some(earlier) => earlier.and(predicate),
            None => predicate,
        };
        Self(Query { filter: Some(filter), ..self.0 })
    }

    /// Returns only rows at these positions in the file. Ranges may overlap, come in any order, and
    /// reach past the end.
    pub fn rows(self, ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        let ranges = ranges.into_iter().map(|range| FileRow(range.start)..FileRow(range.end));
        Self(Query { rows: Some(ranges.collect()), ..self.0 })
    }

    /// Leaves out the rows at these positions in the file: a `RoaringBitmap` or `RoaringTreemap`.
    pub fn deletes(self, deletes: impl Into<Deletes>) -> Self {
        Self(Query { deletes: Some(deletes.into()), ..self.0 })
    }

    /// Stops after this many rows.
    pub fn limit(self, rows: u64) -> Self {
        Self(Query { limit: Some(rows), ..self.0 })
    }

    /// The most rows in a batch; 8,192 by default. Batches may be smaller, but are never empty.
    pub fn batch_size(self, rows: usize) -> Self {
        Self(Query { batch_size: rows, ..self.0 })
    }

    /// How many threads decode. With one, the default, all work happens on the calling thread.
    pub fn threads(self, threads: usize) -> Self {
        Self(Query { threads, ..self.0 })
    }

    /// Adds a last column of this name with each row's position in the file, as `Int64`.
    pub fn row_numbers(self, name: impl Into<String>) -> Self {
        Self(Query { row_numbers: Some(name.into()), ..self.0 })
    }

    /// For tables: adds a column of this name, before any row numbers, with the name of each row's data file.
    pub fn file_names(self, name: impl Into<String>) -> Self {
        Self(Query { file_names: Some(name.into()), ..self.0 })
    }

    /// For tables: about how many stored bytes make a split; 128 MiB by default.
    pub fn split_size(self, bytes: u64) -> Self {
        Self(Query { split_size: bytes, ..self.0 })
    }

    /// The memory for bytes fetched ahead and rows not yet handed out; 256 MiB by default. Each column
    /// being decoded needs its dictionary and a page, whatever this says.
    pub fn memory(self, bytes: u64) -> Self {
        Self(Query { memory: bytes, ..self.0 })
    }

    /// The types for text and binary columns. Those that the file's Arrow schema makes dictionaries
    /// stay dictionaries.
    pub fn strings(self, strings: Strings) -> Self {
        Self(Query { strings, ..self.0 })
    }

    /// The unit for INT96 timestamps, which are rounded down to it. The default is the one in the
    /// file's Arrow schema, or else nanoseconds, which reach from 1677 to 2262. Overflow is an error.
    pub fn int96_unit(self, unit: TimeUnit) -> Self {
        Self(Query { int96_unit: Some(unit), ..self.0 })
    }

    /// With `false`, believes no statistics, bloom filter or page index, and walks each column chunk
    /// page by page.
    pub fn use_indexes(self, use_indexes: bool) -> Self {
        Self(Query { use_indexes, ..self.0 })
    }
}
