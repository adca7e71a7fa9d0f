use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use arrow_schema::{SchemaRef, TimeUnit};
use pagehop_base::{Error, Fetched, Result};
use pagehop_predicate::Column;
use pagehop_reader::{ColumnLayout, Inspector, Query, RowGroupExplanation, ScanOptions, Verifier};
use pagehop_storage::{Account, Files, Location, Object, Source, Storage};
use pollster::block_on;

use crate::driver::Driver;
use crate::{Batches, FileScan, Meter, OpenFile, Task, batches, task};

/// An open Parquet file with its footer decoded. Clones share both, and scans may run at once.
#[derive(Clone)]
pub struct ParquetFile {
    file: OpenFile,
    /// What opening cost, until a scan takes it over.
    opening: Arc<Account>,
}

/// Opens a file on an account that its first scan takes over.
pub async fn open_file(files: &Files, location: &Location) -> Result<ParquetFile> {
    Ok(ParquetFile { file: OpenFile::open(files, location).await?, opening: files.account().clone() })
}

impl ParquetFile {
    /// Opens a local file and reads its footer.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_object(&path.as_ref().to_string_lossy(), Object::from_path(path.as_ref()))
    }

    /// Opens a path or URL, and reads its footer unless `storage` has it cached.
    pub fn open_in(storage: &Storage, location: impl Into<Location>) -> Task<Self> {
        let (files, location) = (Files::new(storage, Arc::default()), location.into());
        task(async move { open_file(&files, &location).await })
    }

    /// Reads the footer of any source, such as `bytes::Bytes`. Errors call the file `name`.
    pub fn from_source(name: &str, source: impl Source) -> Result<Self> {
        Self::from_object(name, Object::from_source(name, source))
    }

    fn from_object(name: &str, object: io::Result<Object>) -> Result<Self> {
        let (object, opening) = (object.map_err(|error| Error::from(error).in_file(name))?, Arc::default());
        Ok(Self { file: block_on(OpenFile::with_footer(object, Fetched::default(), &opening))?, opening })
    }

    /// The schema of the batches that a scan with these options gives.
    pub fn schema(&self, options: &ScanOptions) -> Result<SchemaRef> {
        self.file.bind(Query::of(options)?).map(|scan| scan.schema().clone())
    }

    /// How many rows the file has.
    pub fn row_count(&self) -> u64 {
        self.file.metadata.row_count()
    }

    /// The positions of each row group's rows, at which work divides best.
    pub fn row_groups(&self) -> impl ExactSizeIterator<Item = Range<u64>> {
        self.file.metadata.row_groups()
    }

    /// Whether it has offset indexes, with which a scan goes straight to any row within a row group.
    pub fn is_indexed(&self) -> bool {
        self.file.metadata.is_indexed()
    }

    /// What the footer claims of an integer, decimal, date, time or timestamp column: that its values,
    /// unscaled or in stored ticks, lie in this range. The ends need not occur.
    pub fn integer_bounds(&self, column: &Column) -> Option<RangeInclusive<i128>> {
        self.file.metadata.integer_bounds(column)
    }

    /// The writer's name for itself.
    pub fn created_by(&self) -> Option<&str> {
        self.file.metadata.created_by()
    }

    /// A hash of the footer, by which a worker can tell that the file was replaced after planning.
    pub fn fingerprint(&self) -> u64 {
        self.file.metadata.fingerprint()
    }

    /// Starts a scan. The options are checked now; faults in the data come with the batches.
    pub fn scan(&self, options: &ScanOptions) -> Result<Batches> {
        let scan = self.file.bind(Query::of(options)?)?;
        let meter = Meter { metrics: scan.metrics().clone(), account: Arc::new(self.opening.hand_over()) };
        let scan = FileScan::new(scan, Driver::new(&self.file.object, &meter.account), None);
        let scan = scan.map_err(|error| self.file.name_in(error))?;
        Ok(batches(scan.schema().clone(), meter, scan.into_stream()))
    }

    /// Plans a scan, reading indexes but no page, and tells what it would read and why not the rest.
    pub fn explain(&self, options: &ScanOptions) -> Result<Vec<RowGroupExplanation>> {
        block_on(self.file.explain(self.file.bind(Query::of(options)?)?))
    }

    /// Tells how each leaf column is stored and indexed.
    pub fn inspect(&self) -> Result<Vec<ColumnLayout>> {
        let mut inspector = Inspector::new(self.file.metadata.clone());
        block_on(self.file.driver().in_blocks(1 << 20).collect(|fetched| inspector.next_column(fetched)))
            .map_err(|error| self.file.name_in(error))
    }

    /// Reads everything, and compares checksums, statistics, page indexes and bloom filters with the
    /// data. Returns the faults found: none if every scan of this file can be trusted.
    pub fn verify(&self) -> Result<Vec<Error>> {
        let mut verifier = Verifier::new(self.file.metadata.clone())?;
        let chunks = block_on(
            self.file.driver().in_blocks(8 << 20).collect(|fetched| verifier.next_chunk(fetched).map(Ok)),
        );
        let chunks = chunks.map_err(|error| self.file.name_in(error))?;
        let mut faults: Vec<_> = chunks.into_iter().flatten().map(|fault| self.file.name_in(fault)).collect();
        if faults.is_empty() {
            // What only shows in Arrow's types: invalid text, or leaves that disagree on their nesting.
            let mut batches =
                self.scan(&ScanOptions::new().use_indexes(false).int96_unit(TimeUnit::Second))?;
            faults.extend(std::iter::from_fn(|| batches.next_batch().transpose()).find_map(Result::err));
        }
        Ok(faults)
    }
}

impl fmt::Debug for ParquetFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ParquetFile")
            .field("name", self.file.object.name())
            .field("rows", &self.row_count())
            .finish_non_exhaustive()
    }
}
