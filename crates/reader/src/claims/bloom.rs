//! Split-block bloom filters. A value's bits all lie in one block, so only that is fetched.

use std::ops::Range;
use std::task::{Poll, ready};

use pagehop_base::Fetched;
use pagehop_page_reader::thrift::{Reader, ThriftError};
use parquet::bloom_filter::Sbbf;
use twox_hash::XxHash64;

use crate::FileMetadata;
use crate::file::{ChunkClaims, Place};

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
        let Some(peek) = file.checked_range(Place { len: Some(HEADER_PEEK), ..chunk.bloom_filter }) else {
            return Poll::Ready(None);
        };
        let header = ready!(fetched.get(peek.clone()));
        let blocks = read_header(&header).ok().and_then(|(header_len, len)| {
            let total = i64::from(len) + header_len as i64;
            let is_sound =
                len % BLOCK_LEN as i32 == 0 && chunk.bloom_filter.len.is_none_or(|claimed| claimed == total);
            file.checked_range(Place {
                offset: Some(peek.start as i64 + header_len as i64),
                len: Some(len.into()),
            })
            .filter(|_| is_sound)
        });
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
        let probes = values.iter().map(|value| {
            let start = self.blocks.start
                + (((XxHash64::oneshot(0, value) >> 32) * (len / BLOCK_LEN)) >> 32) * BLOCK_LEN;
            fetched.get(start..start + BLOCK_LEN).map(|block| Sbbf::new(&block).check(&value[..]))
        });
        let probes: Vec<_> = probes.collect();
        if probes.contains(&Poll::Pending) {
            Poll::Pending
        } else {
            Poll::Ready(probes.contains(&Poll::Ready(true)))
        }
    }
}

/// The header's length and that of the blocks, if algorithm, hash and compression are the known ones.
fn read_header(bytes: &[u8]) -> Result<(usize, i32), ThriftError> {
    let (mut reader, mut len) = (Reader::new(bytes), 0);
    reader.read_struct(Reader::ROOT, |reader, field| match field.id {
        1 => reader.read_i32(field).map(|claimed| len = claimed),
        _ => reader.read_struct(field, |reader, choice| {
            if choice.id == 1 { reader.skip(choice) } else { Err(ThriftError::Malformed) }
        }),
    })?;
    Ok((reader.position(), len))
}
