use pagehop_base::BufferMut;

use super::{Outcome, expect_len, read_stream};

/// One byte of LZ4 stands for at most this many.
const MAX_EXPANSION: usize = 255;
const FRAME_MAGIC: [u8; 4] = [0x04, 0x22, 0x4D, 0x18];

pub(super) fn expand_block(stored: &[u8], len: usize, out: &mut BufferMut) -> Outcome<()> {
    expect_len(block(stored, reserve(stored, len, out)?)?, len)
}

/// Nothing marks which framing a writer used, so each is tried, the commonest first.
pub(super) fn expand_legacy(stored: &[u8], len: usize, out: &mut BufferMut) -> Outcome<()> {
    let out = reserve(stored, len, out)?;
    if hadoop_frames(stored, out).is_some() {
        Ok(())
    } else if stored.starts_with(&FRAME_MAGIC) {
        read_stream(lz4_flex::frame::FrameDecoder::new(stored), out, len)
    } else {
        expect_len(block(stored, out)?, len)
    }
}

fn reserve<'a>(stored: &[u8], len: usize, out: &'a mut BufferMut) -> Outcome<&'a mut [u8]> {
    expect_len(len.min(stored.len().saturating_mul(MAX_EXPANSION)), len)?;
    Ok(out.append(len))
}

fn block(stored: &[u8], out: &mut [u8]) -> Outcome<usize> {
    lz4_flex::block::decompress_into(stored, out).map_err(|error| error.to_string())
}

/// Each frame is its expanded length, then blocks that each follow their stored length.
fn hadoop_frames(mut stored: &[u8], mut out: &mut [u8]) -> Option<()> {
    let length =
        |stored: &mut &[u8]| Some(u32::from_be_bytes(stored.split_off(..4)?.try_into().ok()?) as usize);
    while !stored.is_empty() {
        let mut frame = out.split_off_mut(..length(&mut stored)?)?;
        while !frame.is_empty() {
            let block_len = length(&mut stored)?;
            let written = block(stored.split_off(..block_len)?, frame).ok()?;
            frame.split_off_mut(..written)?;
        }
    }
    out.is_empty().then_some(())
}
