use std::sync::Arc;

use pagehop_base::{Error, Fetched, Result};
use pagehop_reader::{Explainer, FileMetadata, Query, RowGroupExplanation, Scan};
use pagehop_storage::{Account, Files, Location, Object};
use tracing::Instrument;

use crate::driver::Driver;
use crate::{FileScan, Meter};

/// A Parquet file and its footer, for pagehop's own crates.
#[derive(Clone)]
pub struct OpenFile {
    pub(crate) object: Object,
    pub(crate) metadata: Arc<FileMetadata>,
}

impl OpenFile {
    /// Opens the file, and takes its footer from the cache or reads it.
    pub async fn open(files: &Files, location: &Location) -> Result<Self> {
        let opened = files.open(location).await;
        let (object, tail) = opened.map_err(|error| Error::from(error).in_file(&location.to_string()))?;
        Self::with_footer(object, tail, files.account()).await
    }

    pub(crate) async fn with_footer(object: Object, tail: Fetched, account: &Arc<Account>) -> Result<Self> {
        if let Some(metadata) = object.kept() {
            return Ok(Self { object, metadata });
        }
        let mut driver = Driver::new(&object, account);
        driver.fetched = tail;

        let read = driver.run(|fetched| FileMetadata::read(object.size(), object.tail_len(), fetched));
        let metadata = read.instrument(tracing::debug_span!("open", file = &**object.name())).await;
        let metadata = Arc::new(metadata.map_err(|error| error.in_file(object.name()))?);
        object.keep(metadata.clone(), metadata.memory_len());
        Ok(Self { object, metadata })
    }

    /// The footer.
    pub fn metadata(&self) -> &FileMetadata {
        &self.metadata
    }

    /// Checks `query` against the file's schema.
    pub fn bind(&self, query: &Query) -> Result<Arc<Scan>> {
        // Without an index every thread walks every page, which is dear over a network.
        let is_serial = query.threads > 1
            && self.object.is_remote()
            && !(query.use_indexes && self.metadata.is_indexed());
        let serial = is_serial.then(|| Query { threads: 1, ..query.clone() });
        Scan::new(self.metadata.clone(), serial.as_ref().unwrap_or(query))
            .map(Arc::new)
            .map_err(|error| self.name_in(error))
    }

    /// Starts a [bound](Self::bind) scan that is one of several on `meter`.
    pub fn scan(&self, scan: Arc<Scan>, meter: &Meter) -> Result<FileScan> {
        FileScan::new(scan, Driver::new(&self.object, &meter.account), Some(meter.metrics.clone()))
    }

    /// Plans a [bound](Self::bind) scan, reading indexes but no page.
    pub async fn explain(&self, scan: Arc<Scan>) -> Result<Vec<RowGroupExplanation>> {
        let mut explainer = Explainer::new(scan);
        self.driver()
            .collect(|fetched| explainer.next_row_group(fetched))
            .await
            .map_err(|error| self.name_in(error))
    }

    /// Names this file in `error`.
    pub fn name_in(&self, error: Error) -> Error {
        error.in_file(self.object.name())
    }

    /// A driver whose traffic nobody counts.
    pub(crate) fn driver(&self) -> Driver {
        Driver::new(&self.object, &Arc::default())
    }
}
