//! Opening a location that holds either a file or a table.

use std::io::ErrorKind::{IsADirectory, NotFound, Unsupported};
use std::sync::Arc;

use pagehop_dataset::task;
use pagehop_paimon::open_table;
use pagehop_scan::open_file;
use pagehop_storage::Files;

use crate::arrow_schema::SchemaRef;
use crate::{
    Batches, Error, ErrorKind, Location, ParquetFile, Result, Revision, ScanOptions, Storage, Table, Task,
};

/// Whatever a path or URL holds.
#[derive(Clone, Debug)]
pub enum Input {
    /// A Parquet file.
    File(ParquetFile),
    /// A Paimon table's folder.
    Table(Table),
}

impl Input {
    /// Opens a file if there is one, and otherwise a table. Only a table has other revisions than the latest.
    pub fn open_in(storage: &Storage, location: impl Into<Location>, revision: &Revision) -> Task<Self> {
        let files = Files::new(storage, Arc::default());
        let location = location.into();
        let revision = revision.clone();
        task(async move { Self::open_with(&files, &location, &revision).await })
    }

    pub(crate) async fn open_with(files: &Files, location: &Location, revision: &Revision) -> Result<Self> {
        let table = || open_table(files.clone(), location, revision);
        let is_remote = !files.is_local(location);
        let name = location.to_string();
        if is_remote && name.ends_with('/') {
            return table().await.map(Self::Table);
        }
        let error = match open_file(files, location).await {
            Ok(file) if *revision == Revision::latest() => return Ok(Self::File(file)),
            Ok(_) => {
                let cause = "snapshots, tags and branches are for a table, and this is a single file";
                return Err(Error::new(ErrorKind::InvalidArgument, cause).in_file(&name));
            }
            Err(error) => error,
        };
        match error.io_kind() {
            Some(IsADirectory) => table().await.map(Self::Table),
            // An object store has no folders, only names that others begin with.
            Some(NotFound) if is_remote && !name.ends_with(".parquet") => match table().await {
                Err(no_table) if matches!(no_table.io_kind(), Some(NotFound | Unsupported)) => Err(error),
                table => table.map(Self::Table),
            },
            _ => Err(error),
        }
    }

    /// The schema of the batches that a scan with these options gives.
    pub fn schema(&self, options: &ScanOptions) -> Result<SchemaRef> {
        match self {
            Self::File(file) => file.schema(options),
            Self::Table(table) => table.schema(options),
        }
    }

    /// Starts a scan.
    pub fn scan(&self, options: &ScanOptions) -> Result<Batches> {
        match self {
            Self::File(file) => file.scan(options),
            Self::Table(table) => table.scan(options),
        }
    }
}
