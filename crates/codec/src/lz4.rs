//! LZ4, in the three framings that writers have used. It always expands a whole page.

use pagehop_base::BufferMut;

use super::{CodecResult, expect_len, read_stream, wrong_len};

/// One byte of LZ4 stands for at most this many.
const MAX_EXPANSION: usize = 255;
const FRAME_MAGIC: [u8; 4] = [0x04, 0x22, 0x4D, 0x18];

pub(super) fn expand_block(stored: &[u8], len: usize, out: &mut BufferMut) -> CodecResult<()> {
    let out = reserve(stored, len, out)?;
    expect_len(block(stored, out)?, len)
}

/// Nothing marks which framing a writer used, so each is tried, the commonest first.
pub(super) fn expand_legacy(stored: &[u8], len: usize, out: &mut BufferMut) -> CodecResult<()> {
    let out = reserve(stored, len, out)?;
    if hadoop_frames(stored, out).is_some() {
        Ok(())
    } else if stored.starts_with(&FRAME_MAGIC) {
        read_stream(lz4_flex::frame::FrameDecoder::new(stored), out, len)
    } else {
        expect_len(block(stored, out)?, len)
    }
}

/// Room for `len` bytes, unless `stored` cannot possibly hold so many.
fn reserve<'a>(stored: &[u8], len: usize, out: &'a mut BufferMut) -> CodecResult<&'a mut [u8]> {
    if len > stored.len().saturating_mul(MAX_EXPANSION) {
        return Err(wrong_len(len));
    }
    Ok(out.append(len))
}

/// Expands one block, and returns how many bytes it wrote.
fn block(stored: &[u8], out: &mut [u8]) -> CodecResult<usize> {
    lz4_flex::block::decompress_into(stored, out).map_err(|error| error.to_string())
}

/// Each frame is its expanded length, then blocks that each follow their stored length.
fn hadoop_frames(mut stored: &[u8], mut out: &mut [u8]) -> Option<()> {
    while !stored.is_empty() {
        let frame_len = take_length(&mut stored)?;
        let mut frame = out.split_off_mut(..frame_len)?;
        while !frame.is_empty() {
            let block_len = take_length(&mut stored)?;
            let written = block(stored.split_off(..block_len)?, frame).ok()?;
            frame.split_off_mut(..written)?;
        }
    }
    out.is_empty().then_some(())
}

fn take_length(stored: &mut &[u8]) -> Option<usize> {
    let (length, rest) = stored.split_first_chunk()?;
    *stored = rest;
    Some(u32::from_be_bytes(*length) as usize)
}
