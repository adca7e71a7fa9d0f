//! Finding the footer at the end of a file, and refusing one that cannot be read safely.

use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, ready};

use pagehop_base::{Error, Fetched, Result, SharedBytes};
use pagehop_crypto::FileDecryptor;

use super::outline::{Outline, RowGroup};
use super::{ChunkClaims, Opener, encryption};

/// A footer is held in memory whole, and positions in it are kept in 32 bits.
const MAX_FOOTER_LEN: u64 = 1 << 30;

const MAGIC: &[u8] = b"PAR1";
const ENCRYPTED_MAGIC: &[u8] = b"PARE";
/// The footer's length and the closing magic.
const TRAILER_LEN: u64 = 8;

#[derive(Clone, Debug)]
pub(super) struct Footer {
    /// As it is in the file.
    pub(super) stored: SharedBytes,
    /// Its plaintext, if it is encrypted.
    pub(super) decrypted: Option<SharedBytes>,
    /// `None` unless the file is encrypted, in whole or in part.
    pub(super) decryptor: Option<Arc<FileDecryptor>>,
    /// Where it starts in the file. Pages and indexes all lie before it.
    pub(super) start: u64,
    /// The bytes just before it that came with it, which often hold the page indexes.
    pub(super) spare_tail: SharedBytes,
    /// Where the schema is in its Thrift.
    pub(super) schema: Range<usize>,
    /// The rows that it claims for the whole file.
    pub(super) rows: Option<i64>,
    pub(super) groups: Vec<RowGroup>,
}

impl Footer {
    /// The footer, and the same [without its rows](Outline::without_rows).
    pub(super) fn read(
        file_len: u64,
        tail_len: u64,
        opener: Opener,
        fetched: &mut Fetched,
    ) -> Poll<Result<(Self, Vec<u8>)>> {
        check_file_len(file_len)?;
        let tail_start = file_len.saturating_sub(tail_len.max(TRAILER_LEN));
        let tail = ready!(fetched.get(tail_start..file_len));
        let range = locate(&tail, file_len)?;
        let stored = ready!(fetched.get(range.clone()));

        let mut decrypted = None;
        let mut decryptor = None;
        if tail.ends_with(ENCRYPTED_MAGIC) {
            let footer = encryption::decrypt_footer(&stored, opener)?;
            decrypted = Some(footer.bytes);
            decryptor = Some(Arc::new(footer.decryptor));
        }
        let outline = checked_outline(decrypted.as_ref().unwrap_or(&stored))?;
        if outline.is_encrypted && decryptor.is_none() {
            decryptor = Some(Arc::new(encryption::verify_footer(&stored, opener)?));
        }
        if decryptor.is_none() && opener.keys.requires_authentication() {
            return Poll::Ready(Err(Error::invalid(
                "authentication is required, but the file is not encrypted",
            )));
        }

        let Outline { schema, rows, groups, without_rows, .. } = outline;
        let spare_tail = tail.slice(0..range.start.saturating_sub(tail_start) as usize);
        let footer =
            Self { stored, decrypted, decryptor, start: range.start, spare_tail, schema, rows, groups };
        Poll::Ready(Ok((footer, without_rows)))
    }

    /// Whether `tail`, with which a file of `file_len` bytes ends, has all of a footer.
    pub(super) fn is_within(tail: &[u8], file_len: u64) -> bool {
        let tail_len = tail.len() as u64;
        (TRAILER_LEN..=file_len).contains(&tail_len)
            && locate(tail, file_len).is_ok_and(|range| file_len - range.start <= tail_len)
    }

    /// Its Thrift.
    pub(super) fn bytes(&self) -> &SharedBytes {
        self.decrypted.as_ref().unwrap_or(&self.stored)
    }

    /// Decodes what it says of a column chunk, apart from any metadata that the chunk's own key encrypts.
    pub(super) fn chunk(&self, group: usize, leaf: usize) -> ChunkClaims {
        ChunkClaims::read(&self.chunk_bytes(group, leaf))
    }

    /// Its Thrift, from where a column chunk is described to the end.
    pub(super) fn chunk_bytes(&self, group: usize, leaf: usize) -> SharedBytes {
        let position = self.groups[group].chunks[leaf].position;
        self.bytes().slice_from(position as usize)
    }

    /// The end of its file, from the first byte that was kept.
    pub(super) fn tail(&self) -> Vec<u8> {
        let len = (self.stored.len() as u32).to_le_bytes();
        let magic = if self.decrypted.is_some() { ENCRYPTED_MAGIC } else { MAGIC };
        [&self.spare_tail, &*self.stored, &len, magic].concat()
    }

    /// Whether a file of `file_len` bytes ends in this footer, and in the same bytes before it as were kept.
    pub(super) fn is_end_of(&self, file_len: u64, fetched: &mut Fetched) -> Poll<bool> {
        if file_len != self.start + self.stored.len() as u64 + TRAILER_LEN {
            return Poll::Ready(false);
        }
        let tail = ready!(fetched.get(self.start - self.spare_tail.len() as u64..file_len));
        let (before, rest) = tail.split_at(self.spare_tail.len());
        let (footer, trailer) = rest.split_at(self.stored.len());
        let has_same_start = locate(trailer, file_len).is_ok_and(|range| range.start == self.start);
        Poll::Ready(has_same_start && *footer == *self.stored && *before == *self.spare_tail)
    }
}

fn check_file_len(file_len: u64) -> Result<()> {
    if file_len == 0 {
        return Err(not_parquet("it is empty"));
    }
    if file_len < MAGIC.len() as u64 + TRAILER_LEN {
        return Err(not_parquet("it is too short"));
    }
    Ok(())
}

/// Where the footer is, going by the trailer with which `tail` ends.
fn locate(tail: &[u8], file_len: u64) -> Result<Range<u64>> {
    let (rest, magic) = tail.split_at(tail.len() - MAGIC.len());
    if magic != MAGIC && magic != ENCRYPTED_MAGIC {
        return Err(not_parquet("it does not end in PAR1, so it is of another format or was cut short"));
    }
    let len = u64::from(u32::from_le_bytes(*rest.last_chunk().expect("the tail holds the trailer")));
    let end = file_len - TRAILER_LEN;
    if len + MAGIC.len() as u64 > end {
        return Err(Error::corrupt(format!("the footer claims {len} bytes, more than the file has")));
    }
    if len > MAX_FOOTER_LEN {
        let limit = MAX_FOOTER_LEN >> 30;
        return Err(Error::limit(format!("the footer of {len} bytes exceeds the limit of {limit} GiB")));
    }
    Ok(end - len..end)
}

fn checked_outline(bytes: &[u8]) -> Result<Outline> {
    let Ok(outline) = Outline::read(bytes) else {
        return Err(Error::corrupt("the footer cannot be decoded: it is not valid Thrift"));
    };
    if !outline.has_group_list {
        return Err(Error::corrupt("the footer cannot be decoded: it has no list of row groups"));
    }
    Ok(outline)
}

fn not_parquet(why: &str) -> Error {
    Error::corrupt(format!("not a Parquet file: {why}"))
}
