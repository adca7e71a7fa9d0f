//! Zstd, which can stop at the end of a block.

use std::cell::RefCell;

use pagehop_base::BufferMut;
use zstd_safe::{DCtx, InBuffer, OutBuffer, ResetDirective};

use super::{CodecResult, expect_len, wrong_len};

/// Zstd decodes whole blocks, of at most this many bytes.
const BLOCK_LEN: usize = 128 << 10;
const MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

thread_local! {
    static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

pub(super) fn expand(stored: &[u8], len: usize, wanted: usize, out: &mut BufferMut) -> CodecResult<()> {
    // Given room for all of a block, the stream decodes the next one too before it finds itself full.
    // So it gets one byte less than the blocks that hold what is wanted.
    let blocks_end = (wanted + 1).next_multiple_of(BLOCK_LEN);
    let out = out.append(if blocks_end < len { blocks_end - 1 } else { len });
    CONTEXT.with_borrow_mut(|context| {
        context.reset(ResetDirective::SessionOnly).map_err(error_name)?;
        if out.len() < len {
            return expand_start(context, stored, len, out);
        }
        let written = context.decompress(out, stored).map_err(error_name)?;
        expect_len(written, len)
    })
}

/// Fills `out`, which is shorter than the `len` bytes of content.
fn expand_start(context: &mut DCtx, stored: &[u8], len: usize, out: &mut [u8]) -> CodecResult<()> {
    let mut input = InBuffer::around(stored);
    let mut output = OutBuffer::around(out);
    while output.pos() < output.capacity() {
        let before = (input.pos(), output.pos());
        context.decompress_stream(&mut output, &mut input).map_err(error_name)?;
        if before == (input.pos(), output.pos()) {
            return Err(wrong_len(len));
        }
    }
    Ok(())
}

fn error_name(code: usize) -> String {
    zstd_safe::get_error_name(code).to_owned()
}

/// Whether `stored` is a frame that ends in its `len` bytes of content, as they are.
pub(super) fn is_one_raw_block(stored: &[u8], len: usize) -> bool {
    let Some([descriptor, rest @ ..]) = stored.strip_prefix(&MAGIC) else { return false };
    // The low bits announce a checksum or a dictionary.
    if descriptor & 0b1_1111 != 0 || len > BLOCK_LEN {
        return false;
    }
    // The descriptor gives the lengths of the two header fields that follow it.
    let is_single_segment = usize::from(descriptor >> 5 & 1);
    let window_len = 1 - is_single_segment;
    let size_len = [is_single_segment, 2, 4, 8][usize::from(descriptor >> 6)];
    let Some(block) = rest.get(window_len + size_len..) else { return false };
    // A block's header is three bytes: its length, its type (0 is raw), and a bit that marks the last.
    let last_raw_block = (len << 3 | 1).to_le_bytes();
    block.strip_prefix(&last_raw_block[..3]).is_some_and(|content| content.len() == len)
}
