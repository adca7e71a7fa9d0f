use std::io;

use pagehop_scan::task;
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
        let (storage, location, revision) = (storage.clone(), location.into(), revision.clone());
        task(async move {
            let table =
                || async { Table::open_in(&storage, &location, &revision).inline().await.map(Self::Table) };
            let is_local = Files::new(&storage, Default::default()).is_local(&location);
            if !is_local && location.as_str().ends_with('/') {
                return table().await;
            }
            match ParquetFile::open_in(&storage, &location).inline().await {
                Ok(file) if revision == Revision::latest() => Ok(Self::File(file)),
                Ok(_) => {
                    let cause = "snapshots, tags and branches are for a table, and this is a single file";
                    Err(Error::new(ErrorKind::InvalidArgument, cause).in_file(&location.to_string()))
                }
                Err(error) if error.io_kind() == Some(io::ErrorKind::IsADirectory) => table().await,
                // An object store has no folders, only names that others begin with.
                Err(error)
                    if error.io_kind() == Some(io::ErrorKind::NotFound)
                        && !is_local
                        && !location.as_str().ends_with(".parquet") =>
                {
                    match storage.list(location.join("schema")).await {
                        Ok(schemas) if !schemas.is_empty() => table().await,
                        _ => Err(error),
                    }
                }
                Err(error) => Err(error),
            }
        })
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
