//! A scan by pagehop, described so that it can be sent to another process.

use std::error::Error;

use arrow_array::RecordBatch;
use pagehop::roaring::RoaringBitmap;
use pagehop::{Batches, ParquetFile, Retractions, ScanOptions, Storage, StorageOptions, Table};
use serde::{Deserialize, Serialize};

/// The rows in a batch, for pagehop and for `parquet`.
pub const BATCH_ROWS: usize = 8192;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// What is read, and how.
#[derive(Clone, Serialize, Deserialize)]
pub enum ScanKind {
    /// A local file.
    File,
    /// A file on the S3 server at `endpoint`, without a cache. Connections stay open between runs.
    RemoteFile {
        /// The server's URL.
        endpoint: String,
    },
    /// A local Paimon table.
    Table,
    /// All files of a local table of one bucket, as a compaction reads them.
    Compaction,
    /// A local folder of files.
    Dataset,
}

/// All that differs from pagehop's defaults.
#[derive(Clone, Serialize, Deserialize)]
pub struct Scan {
    /// What the location is.
    pub kind: ScanKind,
    /// A path or URL.
    pub location: String,
    /// Empty for all.
    pub columns: Vec<String>,
    /// In SQL.
    pub filter: Option<String>,
    /// The positions of the wanted rows.
    pub rows: Option<Vec<u64>>,
    /// A serialised Roaring bitmap.
    pub deletes: Option<Vec<u8>>,
    /// How many threads decode.
    pub threads: usize,
}

impl Scan {
    /// Does what needs no data, and so is not timed.
    pub fn prepare(self) -> Result<PreparedScan> {
        let mut options = ScanOptions::new().threads(self.threads).batch_size(BATCH_ROWS);
        if !self.columns.is_empty() {
            options = options.columns(self.columns);
        }
        if let Some(filter) = self.filter {
            options = options.filter(filter.parse()?);
        }
        if let Some(rows) = self.rows {
            options = options.rows(rows.into_iter().map(|row| row..row + 1));
        }
        if let Some(deletes) = self.deletes {
            options = options.deletes(RoaringBitmap::deserialize_from(&deletes[..])?);
        }

        let mut storage = StorageOptions::new().cache_size(0);
        if let ScanKind::RemoteFile { endpoint } = &self.kind {
            storage = storage.set("endpoint", endpoint);
        }
        Ok(PreparedScan { kind: self.kind, location: self.location, options, remote: Storage::new(storage) })
    }
}

/// A scan that is ready to run. Every run opens its input anew.
pub struct PreparedScan {
    kind: ScanKind,
    location: String,
    options: ScanOptions,
    /// Only for [`ScanKind::RemoteFile`].
    remote: Storage,
}

impl PreparedScan {
    /// The path or URL that it reads.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// The options that it scans with.
    pub fn options(&self) -> &ScanOptions {
        &self.options
    }

    /// Runs it once, and hands over each batch as it comes.
    pub fn read(&self, consume: &mut dyn FnMut(RecordBatch)) -> Result<()> {
        for batch in self.open()? {
            consume(batch?);
        }
        Ok(())
    }

    fn open(&self) -> Result<Batches> {
        let location = self.location.as_str();
        let batches = match self.kind {
            ScanKind::File => ParquetFile::open(location)?.scan(&self.options)?,
            ScanKind::RemoteFile { .. } => {
                ParquetFile::open_in(&self.remote, location).wait()?.scan(&self.options)?
            }
            ScanKind::Table => Table::open(location)?.scan(&self.options)?,
            ScanKind::Compaction => {
                let table = Table::open(location)?;
                table.compact(&table.files().wait()?, Retractions::Drop, &self.options)?
            }
            #[cfg(feature = "dataset")]
            ScanKind::Dataset => pagehop::Dataset::open(location)?.scan(&self.options)?,
            #[cfg(not(feature = "dataset"))]
            ScanKind::Dataset => return Err("this worker was built without the feature `dataset`".into()),
        };
        Ok(batches)
    }
}
