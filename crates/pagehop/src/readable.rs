//! Opening whatever a user names: a file, a table or a dataset.

use std::io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
use std::sync::Arc;

use pagehop_dataset::task;
use pagehop_storage::Files;

use crate::arrow_schema::SchemaRef;
use crate::{
    Batches, Dataset, DatasetOptions, Error, Input, Location, ParquetFile, Result, Revision, ScanOptions,
    Storage, Table, Task,
};

/// Whatever some paths, URLs or globs hold.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Readable {
    /// A single Parquet file. Folders named `key=value` on its path give no columns.
    File(ParquetFile),
    /// A Paimon table's folder.
    Table(Table),
    /// Any other folder, a glob, or several locations.
    Dataset(Dataset),
}

impl Readable {
    /// Opens a single location as [`Input::open_in`] does, and anything else as a dataset.
    ///
    /// Only a table has other revisions than the latest, and `options` apply only to a dataset.
    pub fn open_in(
        storage: &Storage,
        locations: impl IntoIterator<Item: Into<Location>>,
        revision: &Revision,
        options: &DatasetOptions,
    ) -> Task<Self> {
        Self::open_all(storage, locations.into_iter().map(Into::into).collect(), revision, options)
    }

    /// Not generic, so that it is compiled once.
    fn open_all(
        storage: &Storage,
        locations: Vec<Location>,
        revision: &Revision,
        options: &DatasetOptions,
    ) -> Task<Self> {
        let files = Files::new(storage, Arc::default());
        let revision = revision.clone();
        let options = options.clone();
        task(async move {
            let readable = match &locations[..] {
                [only] => Self::open_one(&files, only, &revision, &options).await?,
                several => Self::Dataset(Dataset::open_with(&files, several, true, &options).await?),
            };
            if matches!(readable, Self::Dataset(_)) && revision != Revision::latest() {
                return Err(Error::invalid(
                    "snapshots, tags and branches are for a table, and these are loose files",
                ));
            }
            Ok(readable)
        })
    }

    async fn open_one(
        files: &Files,
        location: &Location,
        revision: &Revision,
        options: &DatasetOptions,
    ) -> Result<Self> {
        let input_error = match Input::open_with(files, location, revision).await {
            Ok(Input::File(file)) => return Ok(Self::File(file)),
            Ok(Input::Table(table)) => return Ok(Self::Table(table)),
            Err(error) => error,
        };
        let name = location.to_string();
        let is_neither = match input_error.io_kind() {
            // A table that lacks one of its files names that file.
            Some(NotFound) => input_error.file() == Some(&name),
            Some(NotADirectory | InvalidFilename) => true,
            _ => false,
        };
        if !is_neither || !files.may_list(location) {
            return Err(input_error);
        }
        let is_glob = name.contains(['*', '?', '[', '{']);
        match Dataset::open_with(files, std::slice::from_ref(location), false, options).await {
            Ok(dataset) => Ok(Self::Dataset(dataset)),
            Err(error) if error.io_kind() == Some(NotFound) && !is_glob => Err(input_error),
            Err(error) => Err(error),
        }
    }

    /// The schema of the batches that a scan with these options gives.
    pub fn schema(&self, options: &ScanOptions) -> Result<SchemaRef> {
        match self {
            Self::File(file) => file.schema(options),
            Self::Table(table) => table.schema(options),
            Self::Dataset(dataset) => dataset.schema(options),
        }
    }

    /// Starts a scan. For a dataset it blocks to [`prepare`](Dataset::prepare), as [`schema`](Self::schema) does.
    pub fn scan(&self, options: &ScanOptions) -> Result<Batches> {
        match self {
            Self::File(file) => file.scan(options),
            Self::Table(table) => table.scan(options),
            Self::Dataset(dataset) => dataset.scan(options),
        }
    }
}
