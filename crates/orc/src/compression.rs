//! The chunks that streams and metadata are compressed in.
//!
//! ```text
//! | 3 bytes: twice the length, plus one if the bytes are stored as they are | bytes | ...
//! ```

use std::collections::{HashMap, VecDeque};
use std::io::{self, Read};

use orc_rust::proto::{CompressionKind, PostScript};
use pagehop_base::{BufferMut, Error, Result, SharedBytes};
use pagehop_blocks::catching_panics;
use prost::Message;
use zstd_safe::DCtx;

use crate::footer::MAX_METADATA_LEN;

pub(crate) const CHUNK_HEADER_LEN: u64 = 3;
/// The most that a chunk's header can state.
const MAX_CHUNK_LEN: u64 = 1 << 23;
/// ORC's default, for a postscript that states none.
const DEFAULT_CHUNK_LEN: u64 = 256 << 10;

/// Two bytes of a message can become hundreds in memory, so a small one may not expand without limit.
const MAX_METADATA_EXPANSION: u64 = 1024;

/// A window's last chunk is the next one's first, and a run may reach into one more.
const RECENT_CHUNKS_PER_STREAM: usize = 2;

#[derive(Clone, Copy)]
pub(crate) struct Compression {
    kind: CompressionKind,
    /// The most bytes that a chunk expands to.
    pub(crate) chunk_len: u64,
}

impl Compression {
    pub(crate) fn of(postscript: &PostScript) -> Result<Self> {
        let number = postscript.compression.unwrap_or_default();
        let kind = CompressionKind::try_from(number)
            .map_err(|_| Error::unsupported(format!("ORC's codec number {number}")))?;
        let chunk_len = postscript.compression_block_size.unwrap_or(DEFAULT_CHUNK_LEN);
        Ok(Self { kind, chunk_len: chunk_len.min(MAX_CHUNK_LEN) })
    }

    /// Whether streams are plain bytes, with no chunks.
    pub(crate) fn is_none(self) -> bool {
        self.kind == CompressionKind::None
    }

    /// Decompresses and decodes a piece of metadata.
    pub(crate) fn message<M: Message + Default>(self, stored: SharedBytes) -> Result<M> {
        let limit = MAX_METADATA_LEN.min(stored.len() as u64 * MAX_METADATA_EXPANSION);
        let plain = Chunks::whole(stored).read_to_end(&mut Decompressor::new(self), limit)?;
        M::decode(&plain[..]).map_err(Error::corrupt)
    }
}

/// One thread's means to decompress.
pub(crate) struct Decompressor {
    compression: Compression,
    zstd: Option<DCtx<'static>>,
    /// The last chunks of each stream with their offsets in it, by the stream's offset in the file.
    recent: HashMap<u64, VecDeque<(u64, SharedBytes)>>,
}

impl Decompressor {
    pub(crate) fn new(compression: Compression) -> Self {
        Self { compression, zstd: None, recent: HashMap::new() }
    }

    /// Lets go of the chunks of the stripe before.
    pub(crate) fn forget(&mut self) {
        self.recent.clear();
    }

    fn chunk(&mut self, stream: u64, offset: u64, compressed: &[u8]) -> Result<SharedBytes> {
        if let Some(recent) = self.recent.get(&stream)
            && let Some((_, plain)) = recent.iter().find(|(known_offset, _)| *known_offset == offset)
        {
            return Ok(plain.clone());
        }
        let plain = catching_panics(|| {
            let plain = self.expand(compressed);
            plain.map_err(|error| Error::corrupt(format!("a chunk cannot be decompressed: {error}")))
        })?;
        let recent = self.recent.entry(stream).or_default();
        if recent.len() == RECENT_CHUNKS_PER_STREAM {
            recent.pop_front();
        }
        recent.push_back((offset, plain.clone()));
        Ok(plain)
    }

    fn expand(&mut self, compressed: &[u8]) -> io::Result<SharedBytes> {
        let max_len = self.compression.chunk_len as usize;
        let mut buffer = BufferMut::default();
        let out = &mut buffer.spare(max_len)[..max_len];
        let len = match self.compression.kind {
            CompressionKind::Zstd => {
                let outcome = self.zstd.get_or_insert_with(DCtx::create).decompress(out, compressed);
                outcome.map_err(|code| io::Error::other(zstd_safe::get_error_name(code)))?
            }
            CompressionKind::Snappy => snap::raw::Decoder::new().decompress(compressed, out)?,
            CompressionKind::Lz4 => lz4_flex::decompress_into(compressed, out).map_err(io::Error::other)?,
            CompressionKind::Zlib => fill(out, flate2::bufread::DeflateDecoder::new(compressed))?,
            // It takes no limit, but cannot make more than 255 bytes of one.
            CompressionKind::Lzo => {
                fill(out, &lzokay_native::decompress_all(compressed, None).map_err(io::Error::other)?[..])?
            }
            CompressionKind::None => unreachable!("such a file has no chunks"),
        };
        buffer.advance(len);
        // A short stream must not keep a whole chunk's memory.
        let plain = buffer.freeze();
        Ok(if len < max_len / 2 { plain.detached() } else { plain })
    }
}

/// Reads all of `source` into `out`, and gives its length.
fn fill(out: &mut [u8], mut source: impl Read) -> io::Result<usize> {
    let mut len = 0;
    while let read @ 1.. = source.read(&mut out[len..])? {
        len += read;
    }
    if len == out.len() && source.read(&mut [0])? > 0 {
        return Err(io::Error::other("it is longer than the file's chunks may be"));
    }
    Ok(len)
}

/// An offset in a stream, as the row index states it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StreamOffset {
    /// The offset of a chunk, or without compression that of a byte.
    pub(crate) stored: u64,
    /// How many of the chunk's bytes come before.
    pub(crate) plain: u64,
}

/// Part of a stream, decompressed as it is read.
pub(crate) struct Chunks {
    /// The stream's offset in the file.
    stream: u64,
    /// From the start of the next chunk on. The last may be incomplete, if it lies beyond `end`.
    stored: SharedBytes,
    next: StreamOffset,
    end: StreamOffset,
    /// What is left of the last chunk.
    plain: SharedBytes,
}

impl Chunks {
    /// From `start` to `end` of the stream at the offset `stream`. `stored` begins with the chunk of `start`.
    pub(crate) fn new(stream: u64, stored: SharedBytes, start: StreamOffset, end: StreamOffset) -> Self {
        Self { stream, stored, next: start, end, plain: SharedBytes::default() }
    }

    fn whole(stored: SharedBytes) -> Self {
        let end = StreamOffset { stored: stored.len() as u64, plain: 0 };
        Self::new(0, stored, StreamOffset::default(), end)
    }

    /// All that is left, unless that is more than `limit` bytes.
    pub(crate) fn read_to_end(mut self, decompressor: &mut Decompressor, limit: u64) -> Result<SharedBytes> {
        let mut parts = Vec::new();
        let mut len = 0;
        while self.advance(decompressor)? {
            len += self.plain.len() as u64;
            if len > limit {
                return Err(Error::limit(format!("a stream expands beyond {limit} bytes")));
            }
            parts.push(self.plain.clone());
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { SharedBytes::joined(&parts) })
    }

    /// Shows `take` the next `len` bytes, in pieces.
    pub(crate) fn read(
        &mut self,
        decompressor: &mut Decompressor,
        mut len: u64,
        mut take: impl FnMut(&[u8]),
    ) -> Result<()> {
        while len > 0 {
            if self.plain.is_empty() && !self.advance(decompressor)? {
                return Err(Error::corrupt("a stream has fewer bytes than its lengths add up to"));
            }
            let piece_len = len.min(self.plain.len() as u64) as usize;
            take(&self.plain[..piece_len]);
            self.plain = self.plain.slice_from(piece_len);
            len -= piece_len as u64;
        }
        Ok(())
    }

    /// Moves on to the next chunk. False at the end.
    fn advance(&mut self, decompressor: &mut Decompressor) -> Result<bool> {
        if self.next >= self.end {
            return Ok(false);
        }
        if decompressor.compression.is_none() {
            self.plain = std::mem::take(&mut self.stored);
            self.next = self.end;
            return Ok(true);
        }
        let broken = || Error::corrupt("a chunk does not fit its stream or the row index");
        let &[low, middle, high] = self.stored.first_chunk().ok_or_else(broken)?;
        let header = u32::from_le_bytes([low, middle, high, 0]) as usize;
        let body = CHUNK_HEADER_LEN as usize..CHUNK_HEADER_LEN as usize + header / 2;
        let StreamOffset { stored: offset, plain: start } = self.next;
        let is_last = offset == self.end.stored;
        if body.end > self.stored.len() || (!is_last && offset + body.end as u64 > self.end.stored) {
            return Err(broken());
        }
        let mut plain = self.stored.slice(body.clone());
        if header.is_multiple_of(2) {
            plain = decompressor.chunk(self.stream, offset, &plain)?;
        }
        let end = if is_last { self.end.plain } else { plain.len() as u64 };
        if start > end || end > plain.len() as u64 {
            return Err(broken());
        }
        self.plain = plain.slice(start as usize..end as usize);
        self.stored = self.stored.slice_from(body.end);
        self.next = StreamOffset { stored: offset + body.end as u64, plain: 0 };
        Ok(true)
    }
}
