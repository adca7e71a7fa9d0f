//! Finding a folder's files, and noting what their footers say.

use std::io::ErrorKind;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{exec_err, plan_err};
use datafusion::error::Result;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop::{Location, ParquetFile, ScanOptions, Storage, col};

use crate::external;

const CONCURRENT_OPENS: usize = 32;
/// For a file named directly, whose size no listing gives. It only sways how finely the file is divided.
const GUESSED_ROW_BYTES: u64 = 32;

/// What planning needs of a file. It is not kept open, since a folder may have more files than a process.
#[derive(Debug)]
pub(super) struct ListedFile {
    pub(super) location: Location,
    pub(super) size: u64,
    pub(super) schema: SchemaRef,
    pub(super) row_groups: Vec<Range<u64>>,
    pub(super) is_indexed: bool,
    /// For each column of the schema.
    pub(super) bounds: Vec<Option<RangeInclusive<i128>>>,
}

pub(super) async fn list(storage: &Storage, root: &Location) -> Result<Vec<Arc<ListedFile>>> {
    let (mut folders, mut files) = (vec![root.clone()], Vec::new());
    while let Some(folder) = folders.pop() {
        let entries = match storage.list(&folder).await {
            Err(error) if error.kind() == ErrorKind::NotADirectory => Vec::new(),
            entries => entries?,
        };
        for entry in entries.into_iter().filter(|entry| !entry.name.starts_with(['.', '_'])) {
            let location = folder.join(&entry.name);
            match entry.size {
                Some(size) => files.push((location.with_size(size), size)),
                None => folders.push(location),
            }
        }
    }
    if files.is_empty() {
        return Ok(vec![single_file(storage, root).await?]);
    }
    let note = |(location, size): (Location, u64)| async move {
        let file = ParquetFile::open_in(storage, &location).inline().await.map_err(external)?;
        ListedFile::new(location, size, &file)
    };
    stream::iter(files).map(note).buffered(CONCURRENT_OPENS).try_collect().await
}

async fn single_file(storage: &Storage, location: &Location) -> Result<Arc<ListedFile>> {
    match ParquetFile::open_in(storage, location).inline().await {
        Ok(file) => {
            ListedFile::new(location.clone(), file.row_count().saturating_mul(GUESSED_ROW_BYTES), &file)
        }
        Err(error) if matches!(error.io_kind(), Some(ErrorKind::NotFound | ErrorKind::IsADirectory)) => {
            plan_err!("there is no Parquet file at or below {location}")
        }
        Err(error) => Err(external(error)),
    }
}

impl ListedFile {
    fn new(location: Location, size: u64, file: &ParquetFile) -> Result<Arc<Self>> {
        let schema = file.schema(&ScanOptions::new()).map_err(external)?;
        let bounds = schema.fields().iter().map(|field| file.integer_bounds(&col(field.name()))).collect();
        let (row_groups, is_indexed) = (file.row_groups().collect(), file.is_indexed());
        Ok(Arc::new(Self { location, size, schema, row_groups, is_indexed, bounds }))
    }

    pub(super) fn row_count(&self) -> u64 {
        self.row_groups.last().map_or(0, |group| group.end)
    }

    pub(super) fn has_column(&self, name: &str) -> bool {
        self.schema.fields().find(name).is_some()
    }

    /// Refuses a file with other rows than were noted, of which the planned shares could miss some.
    pub(super) async fn reopen(&self, storage: &Storage) -> Result<ParquetFile> {
        let file = ParquetFile::open_in(storage, &self.location).inline().await.map_err(external)?;
        if !file.row_groups().eq(self.row_groups.iter().cloned()) {
            return exec_err!("{} has changed since its folder was opened", self.location);
        }
        Ok(file)
    }
}
