//! The codecs that the blocks of an Avro file are compressed with.

use std::io::{self, Read};

use bytes::Bytes;
use zstd_safe::{DCtx, InBuffer, OutBuffer};

use crate::{Error, Result};

/// Java closes a block at the first record past 64,000 bytes, so this mostly avoids regrowing.
const USUAL_BLOCK_LEN: usize = 72 << 10;

/// Snappy's densest element turns 3 bytes into 64.
const SNAPPY_RATIO_MAX: usize = 22;

/// Twice the dictionary of the highest preset.
const XZ_MEMORY_KIB_MAX: u32 = 128 << 10;

/// A codec, with what it keeps from block to block.
#[expect(missing_docs, reason = "these are the format's own names")]
pub enum Codec {
    Null,
    Deflate,
    Snappy,
    Zstandard(DCtx<'static>),
    Bzip2,
    Xz,
}

impl Codec {
    /// The codec that a file's header names.
    pub fn named(name: &[u8]) -> Result<Self> {
        Ok(match name {
            b"null" => Self::Null,
            b"deflate" => Self::Deflate,
            b"snappy" => Self::Snappy,
            b"zstandard" => Self::Zstandard(DCtx::create()),
            b"bzip2" => Self::Bzip2,
            b"xz" => Self::Xz,
            _ => return Err(Error::unsupported(format_args!("the codec `{}`", name.escape_ascii()))),
        })
    }

    /// `None` if the output has more than `limit` bytes.
    pub fn decompress(&mut self, block: Bytes, limit: usize) -> Result<Option<Bytes>> {
        let input: &[u8] = &block;
        let output = match self {
            Self::Null => Ok(block),
            Self::Deflate => read_limited(limit, flate2::bufread::DeflateDecoder::new(input)),
            Self::Snappy => snappy(input),
            Self::Zstandard(context) => zstandard(context, input, limit),
            Self::Bzip2 => read_limited(limit, bzip2::bufread::BzDecoder::new(input)),
            Self::Xz => {
                read_limited(limit, lzma_rust2::XzReader::new_mem_limit(input, false, XZ_MEMORY_KIB_MAX))
            }
        };
        match output {
            Ok(output) if output.len() <= limit => Ok(Some(output)),
            Ok(_) => Ok(None),
            Err(error) => Err(Error::corrupt(format!("cannot decompress: {error}"))),
        }
    }
}

/// Reads to the end, or until the output is known to exceed `limit`.
fn read_limited(limit: usize, reader: impl Read) -> io::Result<Bytes> {
    let mut output = Vec::new();
    reader.take(limit as u64 + 1).read_to_end(&mut output)?;
    Ok(into_exact_bytes(output))
}

/// A block of raw Snappy, followed by the CRC-32 of its output.
fn snappy(input: &[u8]) -> io::Result<Bytes> {
    let (compressed, checksum) = input.split_last_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
    if snap::raw::decompress_len(compressed)? / SNAPPY_RATIO_MAX > compressed.len() {
        return Err(io::Error::other("the stated length is impossible"));
    }
    let output = snap::raw::Decoder::new().decompress_vec(compressed)?;
    if crc32fast::hash(&output) != u32::from_be_bytes(*checksum) {
        return Err(io::Error::other("the checksum does not match"));
    }
    Ok(output.into())
}

/// Decompresses to the end, or until the output is known to exceed `limit`.
fn zstandard(context: &mut DCtx, compressed: &[u8], limit: usize) -> io::Result<Bytes> {
    let mut input = InBuffer::around(compressed);
    let mut output = Vec::new();
    while output.len() <= limit {
        let filled = output.len();
        if filled == output.capacity() {
            let growth = filled.max(USUAL_BLOCK_LEN);
            output.reserve_exact(growth.min(limit + 1 - filled));
        }
        let pending = context
            .decompress_stream(&mut OutBuffer::around_pos(&mut output, filled), &mut input)
            .map_err(|code| io::Error::other(zstd_safe::get_error_name(code)))?;
        if input.pos() == compressed.len() {
            if pending == 0 {
                break;
            }
            // The frame is unfinished although the decoder had room to write, so it lacks input.
            if output.len() < output.capacity() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }
    Ok(into_exact_bytes(output))
}

/// Entries keep their block alive, so spare capacity would stay as long as they do.
fn into_exact_bytes(output: Vec<u8>) -> Bytes {
    output.into_boxed_slice().into()
}
