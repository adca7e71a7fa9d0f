//! One blob file: its index, and the bytes of its entries.

use std::ops::Range;
use std::sync::Arc;

use pagehop_base::{Budget, Error, Result, SharedBytes};
use pagehop_paimon_format::blob::{self, Slot};
use pagehop_storage::{Files, Location};

use super::fetch;
use crate::data_file::StoredFile;
use crate::error::{ErrorLocation, or_expired};

/// A blob file whose index has been read.
pub(super) struct BlobFile {
    pub(super) location: Location,
    pub(super) slots: Vec<Slot>,
}

/// Where a row's value is.
pub(super) struct Entry {
    pub(super) file: Arc<BlobFile>,
    pub(super) bytes: Range<u64>,
}

impl Entry {
    /// Adds the entry's file and position to `error`.
    pub(super) fn locate(&self, error: Error) -> Error {
        error.within(format_args!("byte {}", self.bytes.start)).in_file(&self.file.location.to_string())
    }
}

impl BlobFile {
    pub(super) async fn open(file: &StoredFile, files: &Files) -> Result<Self> {
        if !file.name.ends_with(".blob") {
            return Err(Error::unsupported("a file of video frames")).at(&file.location());
        }
        let open = |location: Location| async move {
            let slots = Self::read_index(&location, file, files).await.at(&location)?;
            Ok(Self { location, slots })
        };
        file.read(files, open).await.map_err(or_expired)
    }

    async fn read_index(location: &Location, file: &StoredFile, files: &Files) -> Result<Vec<Slot>> {
        if files.keys().requires_authentication() {
            return Err(Error::invalid("authentication is required, and a blob file is not encrypted"));
        }
        let object = files.open_unread(location).await?;
        let trailer = file.size.saturating_sub(blob::TRAILER_LEN)..file.size;
        let index = blob::index_range(&fetch(&object, &[trailer], files).await?[0], file.size)?;
        let slots =
            blob::read_index(&fetch(&object, std::slice::from_ref(&index), files).await?[0], index.start)?;
        if slots.len() as u64 != file.rows {
            return Err(Error::corrupt(format!(
                "it has {} rows where its manifest says {}",
                slots.len(),
                file.rows
            )));
        }
        Ok(slots)
    }

    pub(super) async fn fetch(&self, ranges: &[Range<u64>], files: &Files) -> Result<Vec<SharedBytes>> {
        let fetched = async { fetch(&files.open_unread(&self.location).await?, ranges, files).await };
        fetched.await.map_err(or_expired).at(&self.location)
    }
}

/// Checks the index of a blob file, and the checksum of each of its entries.
pub(crate) async fn verify_blob_file(stored: &StoredFile, files: &Files) -> Result<()> {
    let file = Arc::new(BlobFile::open(stored, files).await?);
    let mut entries = file
        .slots
        .iter()
        .filter_map(|slot| if let Slot::Entry(bytes) = slot { Some(bytes) } else { None })
        .peekable();
    while let Some(first) = entries.next() {
        let mut ranges = vec![first.clone()];
        while let Some(next) =
            entries.next_if(|next| next.end - first.start <= Budget::default().batch_bytes())
        {
            ranges.push(next.clone());
        }
        for (fetched, bytes) in file.fetch(&ranges, files).await?.iter().zip(ranges) {
            blob::payload(fetched).map_err(|error| Entry { file: file.clone(), bytes }.locate(error))?;
        }
    }
    Ok(())
}
