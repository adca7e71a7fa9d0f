//! A footer that an engine keeps, apart from any open file.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use pagehop_base::{Error, Fetched, Result};
use pagehop_reader::{FileMetadata, Opener};
use pagehop_storage::{Object, Stat};

use crate::open_file::OpenFile;

/// A Parquet file's footer, for an engine's own cache. It holds no descriptor or connection, and clones are cheap.
///
/// It knows its file's size and version. A file that has another is opened by the footer that it has now.
#[derive(Clone)]
pub struct Footer(Arc<Shared>);

/// The version of a file that was too new for its own to be known. As part of the `Stat`, it is stored with the bytes.
const UNSETTLED: &str = "unsettled";

struct Shared {
    content: Content,
    stat: Stat,
}

enum Content {
    Decoded(Arc<FileMetadata>),
    /// The file's last bytes.
    Tail(Bytes),
}

impl Footer {
    /// Takes the last bytes of a file: the footer, its length and the closing magic. `stat` describes that file.
    ///
    /// The bytes may begin earlier, and any page indexes in them are then not read either. They are decoded at each
    /// opening, so keep the opened file's [`footer`](crate::ParquetFile::footer) if you can.
    pub fn from_bytes(tail: Bytes, stat: Stat) -> Result<Self> {
        if !FileMetadata::is_within(&tail, stat.size) {
            return Err(Error::invalid(
                "the bytes are not the end of a Parquet file of that size, with its whole footer",
            ));
        }
        Ok(Self(Arc::new(Shared { content: Content::Tail(tail), stat })))
    }

    /// The bytes that [`from_bytes`](Self::from_bytes) takes. They are as in the file, so encrypted ones stay so.
    pub fn to_bytes(&self) -> Bytes {
        match &self.0.content {
            Content::Decoded(metadata) => metadata.tail().into(),
            Content::Tail(tail) => tail.clone(),
        }
    }

    /// The size and version of its file.
    pub fn stat(&self) -> &Stat {
        &self.0.stat
    }

    /// About how many bytes of memory it keeps.
    pub fn memory_size(&self) -> usize {
        let content_len = match &self.0.content {
            Content::Decoded(metadata) => metadata.memory_len(),
            Content::Tail(tail) => tail.len(),
        };
        size_of::<Shared>() + content_len
    }

    pub(crate) fn of(file: &OpenFile) -> Self {
        // The footer of a file in memory is a slice of it, which would keep the whole file alive.
        let metadata = if file.object.is_in_memory() {
            Arc::new(file.metadata.detached())
        } else {
            file.metadata.clone()
        };
        let mut stat = file.object.stat().clone();
        if file.object.is_unsettled() {
            stat.version = Some(UNSETTLED.to_owned());
        }
        Self(Arc::new(Shared { content: Content::Decoded(metadata), stat }))
    }

    /// Whether it belongs to the content that `object` has, as far as sizes and versions tell.
    pub(crate) fn describes(&self, object: &Object) -> bool {
        if self.0.stat.version.as_deref() == Some(UNSETTLED) || self.0.stat.size != object.size() {
            return false;
        }
        match (&self.0.stat.version, &object.stat().version) {
            (Some(then), Some(now)) => then == now,
            (Some(_), None) => !object.is_unsettled(),
            (None, _) => true,
        }
    }

    /// The decoded footer, unless it has not been decoded or was decrypted for someone else.
    pub(crate) fn decoded_for(&self, opener: Opener) -> Option<Arc<FileMetadata>> {
        match &self.0.content {
            Content::Decoded(metadata) if metadata.is_open_to(opener) => Some(metadata.clone()),
            _ => None,
        }
    }

    /// Its bytes, at their place in the file.
    pub(crate) fn tail(&self) -> Tail {
        let bytes = self.to_bytes();
        let len = bytes.len() as u64;
        let mut fetched = Fetched::default();
        fetched.supply(self.0.stat.size - len, bytes.into());
        Tail { fetched, len }
    }
}

/// The end of a file, from which to decode its footer.
pub(crate) struct Tail {
    /// What there is of it already.
    pub(crate) fetched: Fetched,
    /// How much of it to look at first.
    pub(crate) len: u64,
}

impl fmt::Debug for Footer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Footer").field("stat", self.stat()).finish_non_exhaustive()
    }
}
