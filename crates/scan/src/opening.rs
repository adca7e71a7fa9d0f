//! The ways to open a single Parquet file.

use std::io;
use std::path::Path;
use std::sync::Arc;

use pagehop_base::{Error, Fetched, Result};
use pagehop_crypto::Keys;
use pagehop_dataset::{Task, task};
use pagehop_storage::{Files, Location, Object, Source, Storage};
use pollster::block_on;

use crate::open_file::OpenFile;
use crate::{Footer, ParquetFile};

/// Opens a file on an account that its first scan takes over.
pub async fn open_file(files: &Files, location: &Location) -> Result<ParquetFile> {
    Ok(ParquetFile { file: OpenFile::open(files, location).await?, opening: files.account().clone() })
}

impl ParquetFile {
    /// Opens a local file and reads its footer.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_object(&path.to_string_lossy(), Object::from_path(path), &Keys::new(), None)
    }

    /// Opens a path or URL, and reads its footer unless `storage` has it cached.
    pub fn open_in(storage: &Storage, location: impl Into<Location>) -> Task<Self> {
        let files = Files::new(storage, Arc::default());
        let location = location.into();
        task(async move { open_file(&files, &location).await })
    }

    /// Opens a path or URL whose footer the caller has kept, and reads no byte of it.
    ///
    /// If the file's size or version is not the footer's, its footer is read anew. A store is asked for those,
    /// unless the location is [immutable](Location::immutable) and [has its size](Location::with_size).
    pub fn open_with_footer(storage: &Storage, location: impl Into<Location>, footer: &Footer) -> Task<Self> {
        let files = Files::new(storage, Arc::default());
        let location = location.into();
        let footer = footer.clone();
        task(async move {
            let opened = files.open_unread(&location).await;
            let object = opened.map_err(|error| Error::from(error).in_file(&location.to_string()))?;
            let file = OpenFile::with_given_footer(object, &footer, files.keys(), files.account()).await?;
            Ok(Self { file, opening: files.account().clone() })
        })
    }

    /// Reads the footer of any source, such as `bytes::Bytes`. Errors call the file `name`.
    pub fn from_source(name: &str, source: impl Source) -> Result<Self> {
        Self::from_source_with(name, source, &Keys::new(), None)
    }

    /// The same, with the keys of an encrypted file, and with its footer if the caller has kept that.
    ///
    /// A source has no version, so `footer` is believed if the size is right. Otherwise the footer is read anew.
    pub fn from_source_with(
        name: &str,
        source: impl Source,
        keys: &Keys,
        footer: Option<&Footer>,
    ) -> Result<Self> {
        Self::from_object(name, Object::from_source(name, source), keys, footer)
    }

    /// Its footer, with which to open the file again after this is dropped.
    pub fn footer(&self) -> Footer {
        Footer::of(&self.file)
    }

    fn from_object(
        name: &str,
        object: io::Result<Object>,
        keys: &Keys,
        footer: Option<&Footer>,
    ) -> Result<Self> {
        let object = object.map_err(|error| Error::from(error).in_file(name))?;
        let opening = Arc::default();
        let file = match footer {
            Some(footer) => block_on(OpenFile::with_given_footer(object, footer, keys, &opening))?,
            None => block_on(OpenFile::with_footer(object, Fetched::default(), keys, &opening))?,
        };
        Ok(Self { file, opening })
    }
}
