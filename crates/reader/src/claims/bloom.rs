//! Split-block bloom filters. A value's bits all lie in one block, so only that is fetched.

use std::ops::Range;
use std::task::{Poll, ready};

use pagehop_base::Fetched;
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

/// Where a chunk's bloom filter has its blocks.
pub(crate) struct BloomFilter {
    blocks: Range<u64>,
}

impl BloomFilter {
    /// `None` if the chunk has none, or one that is damaged or of an unknown kind.
    pub(crate) fn find(
        file: &FileMetadata,
        chunk: &ChunkClaims,
        fetched: &mut Fetched,
    ) -> Poll<Option<Self>> {
        let Some(peek) = file.checked_range(ClaimedRange { len: Some(HEADER_PEEK), ..chunk.bloom_filter })
        else {
            return Poll::Ready(None);
        };
        let header = ready!(fetched.get(peek.clone()));
        let blocks = locate_blocks(file, chunk, peek.start, &header);
        Poll::Ready(blocks.map(|blocks| Self { blocks }))
    }

    pub(crate) fn blocks(&self) -> Range<u64> {
        self.blocks.clone()
    }

    /// Whether the chunk may hold any of these values, each in its stored form.
    pub(crate) fn may_hold_any(&self, values: &[Vec<u8>], fetched: &mut Fetched) -> Poll<bool> {
        let len = self.blocks.end - self.blocks.start;
        if values.len() as u64 * BYTES_PER_READ >= len {
            let filter = Sbbf::new(&ready!(fetched.get(self.blocks())));
            return Poll::Ready(values.iter().any(|value| filter.check(&value[..])));
        }
        // Every block is asked for before any is waited for.
        let mut is_complete = true;
        let mut may_hold = false;
        for value in values {
            match fetched.get(self.block_of(value)) {
                Poll::Ready(block) => may_hold |= Sbbf::new(&block).check(&value[..]),
                Poll::Pending => is_complete = false,
            }
        }
        if is_complete { Poll::Ready(may_hold) } else { Poll::Pending }
    }

    /// The format scales the upper half of a value's hash to the number of blocks.
    fn block_of(&self, value: &[u8]) -> Range<u64> {
        let block_count = (self.blocks.end - self.blocks.start) / BLOCK_LEN;
        let index = ((XxHash64::oneshot(0, value) >> 32) * block_count) >> 32;
        let start = self.blocks.start + index * BLOCK_LEN;
        start..start + BLOCK_LEN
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
