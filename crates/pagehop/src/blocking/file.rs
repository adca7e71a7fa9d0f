use std::fmt;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::{SchemaRef, TimeUnit};
use pagehop_reader::{Explainer, FileMetadata, Inspector, Scan, SharedMetrics, Verifier};

use super::Batches;
use super::driver::Driver;
use crate::report::{ColumnLayout, RowGroupExplanation};
use crate::{Error, Result, ScanOptions, Source};

/// An open Parquet file with its footer decoded. Clones share both, and scans may run at once.
#[derive(Clone)]
pub struct ParquetFile {
    name: Arc<str>,
    source: Arc<dyn Source>,
    metadata: Arc<FileMetadata>,
    /// What opening cost, until a scan takes it over.
    opening: SharedMetrics,
}

impl ParquetFile {
    /// Opens a local file and reads its footer.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().to_string_lossy();
        Self::from_source(&name, File::open(&path).map_err(|error| Error::from(error).in_file(&name))?)
    }

    /// Reads the footer of any source, such as `bytes::Bytes`. Errors call the file `name`.
    pub fn from_source(name: &str, source: impl Source) -> Result<Self> {
        let _span = tracing::debug_span!("open", file = name).entered();
        let (source, opening) = (Arc::new(source), SharedMetrics::default());
        let metadata = source.size().map_err(Error::from).and_then(|len| {
            // A second local read costs less than guessing the footer's size.
            Driver::new(source.clone(), opening.clone()).run(|fetched| FileMetadata::read(len, 0, fetched))
        });
        Ok(Self {
            name: name.into(),
            source,
            metadata: Arc::new(metadata.map_err(|error| error.in_file(name))?),
            opening,
        })
    }

    /// The schema of the batches that a scan with these options gives.
    pub fn schema(&self, options: &ScanOptions) -> Result<SchemaRef> {
        self.bind(options).map(|scan| scan.schema().clone())
    }

    /// How many rows the file has.
    pub fn row_count(&self) -> u64 {
        self.metadata.row_count()
    }

    /// The positions of each row group's rows, at which work divides best.
    pub fn row_groups(&self) -> impl ExactSizeIterator<Item = Range<u64>> {
        self.metadata.row_groups()
    }

    /// The writer's name for itself.
    pub fn created_by(&self) -> Option<&str> {
        self.metadata.created_by()
    }

    /// Starts a scan. The options are checked now; faults in the data come with the batches.
    pub fn scan(&self, options: &ScanOptions) -> Result<Batches> {
        let scan = self.bind(options)?;
        scan.metrics().with(|metrics| *metrics = self.opening.with(std::mem::take));
        Batches::new(self.name.clone(), self.source.clone(), scan).map_err(|error| self.name_in(error))
    }

    /// Plans a scan, reading indexes but no page, and tells what it would read and why not the rest.
    pub fn explain(&self, options: &ScanOptions) -> Result<Vec<RowGroupExplanation>> {
        let mut explainer = Explainer::new(self.bind(options)?);
        self.driver()
            .collect(|fetched| explainer.next_row_group(fetched))
            .map_err(|error| self.name_in(error))
    }

    /// Tells how each leaf column is stored and indexed.
    pub fn inspect(&self) -> Result<Vec<ColumnLayout>> {
        let mut inspector = Inspector::new(self.metadata.clone());
        self.driver().collect(|fetched| inspector.next_column(fetched)).map_err(|error| self.name_in(error))
    }

    /// Reads everything, and compares checksums, statistics, page indexes and bloom filters with the
    /// data. Returns the faults found: none if every scan of this file can be trusted.
    pub fn verify(&self) -> Result<Vec<Error>> {
        let mut verifier = Verifier::new(self.metadata.clone())?;
        let chunks = self.driver().collect(|fetched| verifier.next_chunk(fetched).map(Ok));
        let chunks = chunks.map_err(|error| self.name_in(error))?;
        let mut faults: Vec<_> = chunks.into_iter().flatten().map(|fault| self.name_in(fault)).collect();
        if faults.is_empty() {
            // What only shows in Arrow's types: invalid text, or leaves that disagree on their nesting.
            let mut batches =
                self.scan(&ScanOptions::new().use_indexes(false).int96_unit(TimeUnit::Second))?;
            faults.extend(std::iter::from_fn(|| batches.next_batch().transpose()).find_map(Result::err));
        }
        Ok(faults)
    }

    fn bind(&self, options: &ScanOptions) -> Result<Arc<Scan>> {
        Scan::new(self.metadata.clone(), options).map(Arc::new).map_err(|error| self.name_in(error))
    }

    fn driver(&self) -> Driver {
        Driver::new(self.source.clone(), SharedMetrics::default())
    }

    fn name_in(&self, error: Error) -> Error {
        error.in_file(&self.name)
    }
}

impl fmt::Debug for ParquetFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ParquetFile")
            .field("name", &self.name)
            .field("rows", &self.row_count())
            .finish_non_exhaustive()
    }
}
