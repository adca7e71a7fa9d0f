//! One page: its checksum, and its body decompressed on demand.

use std::sync::{Arc, OnceLock};

use pagehop_base::{Error, Result, SharedBytes};
use pagehop_codec::{Codec, Paused};

use crate::{PageHeader, PageKind};

/// A page whose checksum is verified. Nothing is decompressed until asked for.
#[derive(Clone, Debug)]
pub struct Page {
    header: PageHeader,
    codec: Codec,
    plain_levels: SharedBytes,
    /// The body in `codec`.
    stored: SharedBytes,
    /// The whole body, if clones of the page are to decompress it once between them.
    /// It holds `None` once that has failed.
    shared_body: Option<Arc<OnceLock<Option<SharedBytes>>>>,
}

/// What follows a page's header, in the clear but still compressed.
pub(crate) struct StoredBody {
    pub(crate) plain_levels: SharedBytes,
    pub(crate) rest: SharedBytes,
}

impl StoredBody {
    /// `bytes` must have at least `levels_len`.
    pub(crate) fn split(bytes: &SharedBytes, levels_len: usize) -> Self {
        let plain_levels = match levels_len {
            0 => SharedBytes::default(),
            len => bytes.slice(0..len),
        };
        Self { plain_levels, rest: bytes.slice_from(levels_len) }
    }
}

impl Page {
    /// The page that `header` describes. `bytes` must be that header and the page's body.
    pub fn new(header: PageHeader, bytes: &SharedBytes, codec: Codec) -> Result<Self> {
        let stored = Self::checked_bytes(&header, bytes)?;
        let body = StoredBody::split(&stored, header.plain_levels_len());
        Ok(Self::from_body(header, body, codec))
    }

    /// The page's bytes after its header, if they pass its checksum.
    pub(crate) fn checked_bytes(header: &PageHeader, bytes: &SharedBytes) -> Result<SharedBytes> {
        let stored = bytes.slice(header.header_len..header.total_len());
        if let Some(claimed) = header.checksum {
            verify_checksum(&stored, claimed)?;
        }
        Ok(stored)
    }

    pub(crate) fn from_body(header: PageHeader, body: StoredBody, codec: Codec) -> Self {
        let codec = match header.kind {
            PageKind::DataV2 { is_compressed: false, .. } => Codec::Uncompressed,
            _ => codec,
        };
        Self { header, codec, plain_levels: body.plain_levels, stored: body.rest, shared_body: None }
    }

    /// The same page with its whole body decompressed. The header still describes it as it is in the file.
    pub fn decompressed(&self) -> Result<Self> {
        Ok(Self {
            header: self.header,
            codec: Codec::Uncompressed,
            plain_levels: self.plain_levels.clone(),
            stored: self.body(usize::MAX)?,
            shared_body: None,
        })
    }

    /// The same page in memory of its own, so that it does not keep its neighbours alive.
    #[must_use]
    pub fn detached(self) -> Self {
        Self { plain_levels: self.plain_levels.detached(), stored: self.stored.detached(), ..self }
    }

    /// How much memory it keeps alive, once it is [detached](Self::detached).
    pub fn memory_len(&self) -> usize {
        size_of::<Self>() + self.plain_levels.memory_len() + self.stored.memory_len()
    }

    /// Whether its [`body`](Self::body) has yet to be decompressed.
    pub fn is_compressed(&self) -> bool {
        self.codec != Codec::Uncompressed
    }

    /// Makes this page and its clones share one decompressed body.
    pub fn shared(self) -> Self {
        Self { shared_body: Some(Arc::default()), ..self }
    }

    /// The page's header.
    pub fn header(&self) -> &PageHeader {
        &self.header
    }

    /// The levels that a V2 page keeps uncompressed before its body. Empty for other pages.
    pub fn plain_levels(&self) -> SharedBytes {
        self.plain_levels.clone()
    }

    /// The length of the whole [`body`](Self::body).
    pub fn body_len(&self) -> usize {
        match self.codec {
            Codec::Uncompressed => self.stored.len(),
            _ => self.header.uncompressed_len - self.plain_levels.len(),
        }
    }

    /// The start of the decompressed body: `at_least` bytes or more, or all if there are fewer.
    pub fn body(&self, at_least: usize) -> Result<SharedBytes> {
        self.resume_body(at_least, &mut Paused::default())
    }

    /// The same, going on from where an earlier call on this page has `paused`.
    pub fn resume_body(&self, at_least: usize, paused: &mut Paused) -> Result<SharedBytes> {
        if let Some(shared) = &self.shared_body
            && at_least >= self.body_len()
            && let Some(body) = shared.get_or_init(|| self.decompress(at_least, paused).ok())
        {
            return Ok(body.clone());
        }
        // An error cannot be shared, so each reader of a damaged page meets it for itself.
        self.decompress(at_least, paused)
    }

    fn decompress(&self, at_least: usize, paused: &mut Paused) -> Result<SharedBytes> {
        self.codec.resume(&self.stored, self.body_len(), at_least, paused)
    }
}

fn verify_checksum(stored: &[u8], claimed: u32) -> Result<()> {
    let actual = crc32fast::hash(stored);
    if actual != claimed {
        let cause = format!("checksum mismatch: the header says {claimed:08x}, the page gives {actual:08x}");
        return Err(Error::corrupt(cause));
    }
    Ok(())
}
