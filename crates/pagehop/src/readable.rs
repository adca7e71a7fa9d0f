//! Opening whatever a user names: a file, a table or a dataset.

use std::io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
use std::sync::Arc;

use pagehop_dataset::task;
use pagehop_storage::Files;

use crate::arrow_schema::SchemaRef;
use crate::system_name::SystemName;
use crate::{
    Batches, Changes, Dataset, DatasetOptions, Error, Input, Location, ParquetFile, Result, Revision,
    ScanOptions, Storage, SystemTable, Table, Task,
};

/// Whatever some paths, URLs or globs hold.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Readable {
    /// A single Parquet file. Folders named `key=value` on its path give no columns.
    File(ParquetFile),
    /// A Paimon table's folder, `TABLE$ro` or `TABLE$row_tracking`.
    Table(Table),
    /// Any other folder, a glob, or several locations.
    Dataset(Dataset),
    /// A table's metadata, such as `TABLE$files`.
    System(SystemTable),
    /// `TABLE$audit_log` or `TABLE$binlog`.
    Changes(Changes),
}

impl Readable {
    /// Opens a single location as [`Input::open_in`] does, and anything else as a dataset.
    ///
    /// `TABLE$name` is one of a table's system tables, unless a file or folder has that very name.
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

    /// Opens the system table with this name, such as `files` or `audit_log`, of the table in a folder.
    pub fn open_system_table(
        storage: &Storage,
        location: impl Into<Location>,
        revision: &Revision,
        name: &str,
    ) -> Task<Self> {
        let files = Files::new(storage, Arc::default());
        let location = location.into();
        let revision = revision.clone();
        let name = name.to_owned();
        task(async move {
            match SystemName::open(&files, &location, &revision, &name).await {
                Err(error) if error.io_kind() == Some(NotADirectory) => {
                    let cause = "system tables are for a Paimon table, and this is a file";
                    Err(Error::invalid(cause).in_file(&location.to_string()))
                }
                outcome => outcome,
            }
        })
    }

    /// The same for a table that is open.
    pub fn system_table(table: &Table, name: &str) -> Result<Self> {
        SystemName::parse(name)?.of(table)
    }

    async fn open_one(
        files: &Files,
        location: &Location,
        revision: &Revision,
        options: &DatasetOptions,
    ) -> Result<Self> {
        let absent = match Self::open_as_named(files, location, revision, options).await {
            Err(error) if error.io_kind() == Some(NotFound) => error,
            outcome => return outcome,
        };
        let Some((table, name)) = SystemName::split(location.as_str()) else { return Err(absent) };
        let table = Location::from(table);
        match SystemName::open(files, &table, revision, name).await {
            Err(error) if is_no_table(&error, &table) => Err(absent),
            outcome => outcome,
        }
    }

    async fn open_as_named(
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
        if !is_no_table(&input_error, location) || !files.may_list(location) {
            return Err(input_error);
        }
        let is_glob = location.to_string().contains(['*', '?', '[', '{']);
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
            Self::System(table) => table.schema(options),
            Self::Changes(changes) => changes.schema(options),
        }
    }

    /// Starts a scan. For a dataset it blocks to [`prepare`](Dataset::prepare), as [`schema`](Self::schema) does.
    pub fn scan(&self, options: &ScanOptions) -> Result<Batches> {
        match self {
            Self::File(file) => file.scan(options),
            Self::Table(table) => table.scan(options),
            Self::Dataset(dataset) => dataset.scan(options),
            Self::System(table) => table.scan(options),
            Self::Changes(changes) => changes.scan(options),
        }
    }
}

/// Whether opening `location` has failed because no table is there.
fn is_no_table(error: &Error, location: &Location) -> bool {
    match error.io_kind() {
        // A table that lacks one of its files names that file.
        Some(NotFound) => error.file() == Some(&location.to_string()),
        Some(NotADirectory | InvalidFilename) => true,
        _ => false,
    }
}
