//! The options of a scan, as callers build them.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::TimeUnit;
use pagehop_base::{Budget, Error, MemoryPool, Result, SkipReason, Strings};
use pagehop_predicate::{Column, Predicate, RowFilter};
use pagehop_row_ranges::{Deletes, FileRow, RowRanges, RowSelection};

use crate::{Blobs, CancelToken, Host, LiveFilter, Projection, Query, RequiredSchema, Steering};

/// What to read from a file, dataset or table, and how. By default: everything, on the calling thread.
///
/// A row is returned if it is among [`rows`](Self::rows), is not among
/// [`deletes`](Self::deletes), and passes the [`filter`](Self::filter). A file's rows come in file order.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ScanOptions {
    query: Query,
    rows: Option<RowRanges<FileRow>>,
    byte_range: Option<Range<u64>>,
    deletes: Vec<Deletes>,
    required_schema: Option<RequiredSchema>,
    budget: Budget,
    host: Host,
    steering: Steering,
    is_ordered: bool,
}

/// For pagehop's own crates. These are no part of the public API.
#[doc(hidden)]
impl ScanOptions {
    /// What is asked.
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// What the engine has lent.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// How the engine steers the scan.
    pub fn steering(&self) -> &Steering {
        &self.steering
    }

    /// Whether a table's rows have to come in a repeatable order.
    pub fn is_ordered(&self) -> bool {
        self.is_ordered
    }

    /// The columns that a single file is to be read as, if not its own.
    pub fn file_schema(&self) -> Option<&RequiredSchema> {
        self.required_schema.as_ref()
    }

    /// Which rows of a single file, of which `rows_in_bytes` tells the rows that belong to a range of bytes.
    pub fn row_selection(&self, rows_in_bytes: impl FnOnce(&Range<u64>) -> Vec<Range<u64>>) -> RowSelection {
        let mut selection = RowSelection::default();
        if let Some(ranges) = &self.rows {
            selection.keep(ranges.clone(), SkipReason::Ranges);
        }
        if let Some(bytes) = &self.byte_range {
            selection.keep(file_rows(rows_in_bytes(bytes)), SkipReason::Ranges);
        }
        for deletes in &self.deletes {
            selection.exclude(deletes.clone(), SkipReason::Deletes);
        }
        selection
    }

    /// The same options for only those of their rows that are at these positions, with no limit, in file order.
    pub fn within_rows(&self, positions: impl Iterator<Item = u64>) -> Self {
        let mut rows = file_rows(positions.map(|position| position..position + 1));
        if let Some(given) = &self.rows {
            rows = rows.intersection(given);
        }
        let mut options = self.clone();
        options.rows = Some(rows);
        options.query.limit = None;
        options.steering.is_reversed = false;
        options
    }

    /// Refuses what means nothing among many files. `input` is "table" or "dataset".
    pub fn refuse_positions(&self, input: &str) -> Result<()> {
        let refused = if self.rows.is_some() || !self.deletes.is_empty() {
            "rows and deletes by position are"
        } else if self.byte_range.is_some() {
            "a byte range is"
        } else if self.required_schema.is_some() {
            "a required schema is"
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("{refused} for a single file, not for a {input}")))
    }

    /// The resources, unless nothing can be read with them.
    pub fn budget(&self) -> Result<Budget> {
        if self.budget.batch_rows == 0 || self.budget.threads == 0 {
            return Err(Error::invalid("the batch size and the number of threads must be at least 1"));
        }
        if self.budget.open_files == 0 {
            return Err(Error::invalid("the limit on open files must be at least 1"));
        }
        Ok(self.budget)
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
    ///
    /// A dot is taken as part of a column's name if there is such a column. In a list that has a name in
    /// double quotes, as in SQL, the other dots separate names: `"a.b"` is that column, and `a.b` the field.
    pub fn columns(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.query.columns = Some(Projection::Names(columns.into_iter().map(Into::into).collect()));
        self
    }

    /// As [`columns`](Self::columns), with every name taken exactly: `col("a.b")` is a column with a dot
    /// in its name, and `col("a").field("b")` a field. A path passes through lists.
    pub fn column_paths(mut self, columns: impl IntoIterator<Item = Column>) -> Self {
        self.query.columns = Some(Projection::Paths(columns.into_iter().collect()));
        self
    }

    /// Returns only the rows for which `predicate` is true, along with any given before.
    pub fn filter(mut self, predicate: Predicate) -> Self {
        self.query.add_filter(predicate);
        self
    }

    /// Returns only the rows for which the engine's own function is true, along with any filter given before.
    ///
    /// It sees only rows that are still wanted when its turn comes, and the other columns are read only for the
    /// rows that it passes. A split that is planned with one cannot be serialised; give it when reading instead.
    pub fn row_filter(self, filter: RowFilter) -> Self {
        self.filter(filter.into())
    }

    /// Lets `filter` tighten the scan while it runs. Lookups, compactions and changes do not heed it.
    pub fn live_filter(mut self, filter: &LiveFilter) -> Self {
        self.steering.live_filter = Some(filter.clone());
        self
    }

    /// Returns only rows at these positions in the file. Ranges may overlap, come in any order, and
    /// reach past the end.
    pub fn rows(mut self, ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        self.rows = Some(file_rows(ranges));
        self
    }

    /// For a single file: returns only the row groups whose middle lies within these bytes, as Spark and Hive
    /// divide a file. Ranges that cover the file without overlap give each row once.
    pub fn byte_range(mut self, bytes: Range<u64>) -> Self {
        self.byte_range = Some(bytes);
        self
    }

    /// Leaves out the rows at these positions in the file: a `RoaringBitmap` or `RoaringTreemap`.
    ///
    /// It replaces any deletes that were given before. [`add_deletes`](Self::add_deletes) keeps them.
    pub fn deletes(mut self, deletes: impl Into<Deletes>) -> Self {
        self.deletes = vec![deletes.into()];
        self
    }

    /// Leaves out these rows, along with any given before.
    pub fn add_deletes(mut self, deletes: impl Into<Deletes>) -> Self {
        self.deletes.push(deletes.into());
        self
    }

    /// For a single file: reads it as if it had this schema. Columns and filters then go by its names and types.
    pub fn required_schema(mut self, schema: RequiredSchema) -> Self {
        self.required_schema = Some(schema);
        self
    }

    /// Returns the rows of a file or a dataset last to first, so that a limit takes the last ones.
    ///
    /// A table's rows have no order. Its newer files and rows tend to come first, where they need no merge.
    pub fn reverse(mut self) -> Self {
        self.steering.is_reversed = true;
        self
    }

    /// For a table's scan: gives a snapshot's rows under one filter in the same order every time, whatever the columns
    /// and the limit. That is no sort order. Files and datasets always have one.
    ///
    /// A merge is then not divided among threads, and threads that are ahead may have to wait.
    pub fn ordered(mut self) -> Self {
        self.is_ordered = true;
        self
    }

    /// Stops after this many rows.
    pub fn limit(mut self, rows: u64) -> Self {
        self.query.limit = Some(rows);
        self
    }

    /// The most rows in a batch; 8,192 by default. Batches may be smaller, but are never empty.
    pub fn batch_size(mut self, rows: usize) -> Self {
        self.budget.batch_rows = rows;
        self
    }

    /// How many threads decode. With one, the default, all work happens on the calling thread.
    pub fn threads(mut self, threads: usize) -> Self {
        self.budget.threads = threads;
        self
    }

    /// Runs the work of the other [`threads`](Self::threads) as jobs that `spawn` hands to the engine's own.
    ///
    /// A job keeps its thread until the scan ends. The thread that takes the batches works too, so the scan goes on
    /// even if no job is ever started.
    pub fn spawn_with(mut self, spawn: impl Fn(Box<dyn FnOnce() + Send>) + Send + Sync + 'static) -> Self {
        self.host.spawn = Some(Arc::new(spawn));
        self
    }

    /// Lets `token` end the scan from another thread.
    pub fn cancel_token(mut self, token: &CancelToken) -> Self {
        self.host.cancel_token = Some(token.clone());
        self
    }

    /// Counts the memory that the scan holds against the engine's `pool`, and gives it all back at the end.
    ///
    /// If the pool refuses, the scan fails with [`ErrorKind::Limit`](pagehop_base::ErrorKind::Limit). How much it
    /// aims to use is still set by [`memory`](Self::memory).
    pub fn memory_pool(mut self, pool: Arc<dyn MemoryPool>) -> Self {
        self.host.pool = Some(pool);
        self
    }

    /// Adds a last column of this name with each row's position in the file, as `Int64`.
    pub fn row_numbers(mut self, name: impl Into<String>) -> Self {
        self.query.row_numbers = Some(name.into());
        self
    }

    /// For tables and datasets: adds a column of this name, before any row numbers, with the name of each row's data file.
    pub fn file_names(mut self, name: impl Into<String>) -> Self {
        self.query.file_names = Some(name.into());
        self
    }

    /// For tables and datasets: about how many stored bytes make a split; 128 MiB by default.
    pub fn split_size(mut self, bytes: u64) -> Self {
        self.query.split_size = bytes;
        self
    }

    /// The memory for bytes fetched ahead and rows not yet handed out; 256 MiB by default. Batches and
    /// the steps of a merge shrink to fit. Each column being decoded needs its dictionary and a page,
    /// whatever this says.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.budget = self.budget.with_memory(bytes);
        self
    }

    /// For tables and datasets: the most data files that the scan has open at once, on all its threads
    /// together; 256 by default. A merge needs two, whatever this says.
    pub fn open_files(mut self, count: usize) -> Self {
        self.budget.open_files = count;
        self
    }

    /// The types for text and binary columns. Those that the file's Arrow schema makes dictionaries
    /// stay dictionaries.
    pub fn strings(mut self, strings: Strings) -> Self {
        self.query.types.strings = strings;
        self
    }

    /// For tables: what `BLOB` columns give.
    pub fn blobs(mut self, blobs: Blobs) -> Self {
        self.query.blobs = blobs;
        self
    }

    /// The unit for INT96 timestamps, which are rounded down to it. The default is the one in the
    /// file's Arrow schema, or else nanoseconds, which reach from 1677 to 2262. Overflow is an error.
    pub fn int96_unit(mut self, unit: TimeUnit) -> Self {
        self.query.types.int96_unit = Some(unit);
        self
    }

    /// With `false`, believes no statistics, bloom filter or page index, and walks each column chunk
    /// page by page.
    pub fn use_indexes(mut self, use_indexes: bool) -> Self {
        self.query.use_indexes = use_indexes;
        self
    }
}

fn file_rows(ranges: impl IntoIterator<Item = Range<u64>>) -> RowRanges<FileRow> {
    ranges.into_iter().map(|range| FileRow(range.start)..FileRow(range.end)).collect()
}
