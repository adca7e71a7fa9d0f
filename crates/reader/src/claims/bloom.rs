//! Split-block bloom filters. A value's bits all lie in one block, so only that is fetched.
//!
//! An encrypted filter has one tag for all of its blocks, and is fetched whole.

use std::ops::Range;
use std::task::{Poll, ready};

use pagehop_base::{Fetched, SharedBytes};
use pagehop_crypto::{ChunkCipher, LENGTH_LEN, Module, module_len};
use pagehop_page_reader::thrift::{Reader, ThriftError};
use parquet::bloom_filter::Sbbf;
use twox_hash::XxHash64;

use crate::FileMetadata;
use crate::file::{ChunkClaims, ClaimedRange};

const BLOCK_LEN: u64 = 32;
/// Headers take 15 to 18 bytes, and are followed by at least one block.
const HEADER_PEEK: i64 = 32;
/// With a probe for every so many bytes, one read of the whole filter is cheaper.
const BYTES_PER_READ: u64 = 8 << 10;

/// A chunk's bloom filter.
pub(crate) enum BloomFilter {
    /// Where its blocks are in the file.
    Stored(Range<u64>),
    /// The blocks of an encrypted one.
    Decrypted(SharedBytes),
}

impl BloomFilter {
    /// `None` if the chunk has none, or one that is damaged or of an unknown kind.
    pub(crate) fn find(
        file: &FileMetadata,
        chunk: &ChunkClaims,
        fetched: &mut Fetched,
    ) -> Poll<Option<Self>> {
        if let Some(cipher) = chunk.cipher() {
            let blocks = ready!(read_encrypted(file, chunk, cipher, fetched));
            return Poll::Ready(blocks.map(Self::Decrypted));
        }
        let Some(peek) = file.checked_range(ClaimedRange { len: Some(HEADER_PEEK), ..chunk.bloom_filter })
        else {
            return Poll::Ready(None);
        };
        let header = ready!(fetched.get(peek.clone()));
        let blocks = locate_blocks(file, chunk, peek.start, &header);
        Poll::Ready(blocks.map(Self::Stored))
    }

    /// All of its blocks.
    pub(crate) fn whole(&self, fetched: &mut Fetched) -> Poll<Sbbf> {
        match self {
            Self::Stored(blocks) => fetched.get(blocks.clone()).map(|bytes| Sbbf::new(&bytes)),
            Self::Decrypted(bytes) => Poll::Ready(Sbbf::new(bytes)),
        }
    }

    /// Whether the chunk may hold any of these values, each in its stored form.
    pub(crate) fn may_hold_any(&self, values: &[Vec<u8>], fetched: &mut Fetched) -> Poll<bool> {
        if let Self::Stored(blocks) = self
            && values.len() as u64 * BYTES_PER_READ < blocks.end - blocks.start
        {
            return probe_blocks(blocks, values, fetched);
        }
        let filter = ready!(self.whole(fetched));
        Poll::Ready(values.iter().any(|value| filter.check(&value[..])))
    }
}

/// Every value's block is asked for before any is waited for.
fn probe_blocks(blocks: &Range<u64>, values: &[Vec<u8>], fetched: &mut Fetched) -> Poll<bool> {
    let mut is_complete = true;
    let mut may_hold = false;
    for value in values {
        match fetched.get(block_of(blocks, value)) {
            Poll::Ready(block) => may_hold |= Sbbf::new(&block).check(&value[..]),
            Poll::Pending => is_complete = false,
        }
    }
    if is_complete { Poll::Ready(may_hold) } else { Poll::Pending }
}

/// The format scales the upper half of a value's hash to the number of blocks.
fn block_of(blocks: &Range<u64>, value: &[u8]) -> Range<u64> {
    let block_count = (blocks.end - blocks.start) / BLOCK_LEN;
    let index = ((XxHash64::oneshot(0, value) >> 32) * block_count) >> 32;
    let start = blocks.start + index * BLOCK_LEN;
    start..start + BLOCK_LEN
}

/// The blocks of an encrypted filter, which is two modules: its header, and then its blocks.
fn read_encrypted(
    file: &FileMetadata,
    chunk: &ChunkClaims,
    cipher: &ChunkCipher,
    fetched: &mut Fetched,
) -> Poll<Option<SharedBytes>> {
    let Some(start) = chunk.bloom_filter.offset else { return Poll::Ready(None) };
    // If the footer gives the length, one read brings both.
    if let Some(both) = file.checked_range(chunk.bloom_filter)
        && !fetched.require(both)
    {
        return Poll::Pending;
    }
    let Some(header) = ready!(module_at(file, start, fetched)) else { return Poll::Ready(None) };
    let Some(claimed_len) = decrypt_header(cipher, &header) else { return Poll::Ready(None) };
    let Some(module) = ready!(module_at(file, start + header.len() as i64, fetched)) else {
        return Poll::Ready(None);
    };
    let blocks = cipher.decrypt(Module::BloomFilterBitset, &module);
    Poll::Ready(blocks.filter(|blocks| blocks.len() as u64 == claimed_len))
}

/// The length of the blocks, if the header is sound.
fn decrypt_header(cipher: &ChunkCipher, module: &[u8]) -> Option<u64> {
    let header = cipher.decrypt(Module::BloomFilterHeader, module)?;
    let len = u64::try_from(read_header(&mut Reader::new(&header)).ok()?).ok()?;
    if len > 0 && len.is_multiple_of(BLOCK_LEN) { Some(len) } else { None }
}

/// The module that starts at `offset`, if it lies before the footer.
fn module_at(file: &FileMetadata, offset: i64, fetched: &mut Fetched) -> Poll<Option<SharedBytes>> {
    let range_of =
        |len: u64| file.checked_range(ClaimedRange { offset: Some(offset), len: Some(len as i64) });
    let Some(length) = range_of(LENGTH_LEN as u64) else { return Poll::Ready(None) };
    let length = ready!(fetched.get(length));
    match module_len(&length).and_then(range_of) {
        Some(module) => fetched.get(module).map(Some),
        None => Poll::Ready(None),
    }
}

/// Where the blocks are, if the `header` at `start` is sound and agrees with the footer.
fn locate_blocks(file: &FileMetadata, chunk: &ChunkClaims, start: u64, header: &[u8]) -> Option<Range<u64>> {
    let mut reader = Reader::new(header);
    let blocks_len = i64::from(read_header(&mut reader).ok()?);
    let header_len = reader.position() as i64;
    if blocks_len % BLOCK_LEN as i64 != 0 {
        return None;
    }
    if chunk.bloom_filter.len.is_some_and(|claimed| claimed != header_len + blocks_len) {
        return None;
    }
    file.checked_range(ClaimedRange { offset: Some(start as i64 + header_len), len: Some(blocks_len) })
}

/// The length of the blocks, if algorithm, hash and compression are the known ones.
fn read_header(reader: &mut Reader) -> Result<i32, ThriftError> {
    let mut len = 0;
    reader.read_struct(Reader::ROOT, |reader, field| {
        if field.id == 1 {
            len = reader.read_i32(field)?;
            return Ok(());
        }
        // The other fields are unions, and of each only the first choice has been defined.
        reader.read_struct(field, |reader, choice| {
            if choice.id == 1 { reader.skip(choice) } else { Err(ThriftError::Malformed) }
        })
    })?;
    Ok(len)
}
