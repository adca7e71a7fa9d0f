use std::cell::RefCell;

use pagehop_base::BufferMut;
use zstd_safe::{DCtx, InBuffer, OutBuffer, ResetDirective};

use super::{Outcome, expect_len};

/// Zstd decodes whole blocks, of at most this many bytes.
const BLOCK_LEN: usize = 128 << 10;
const MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

thread_local! {
    static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

pub(super) fn expand(stored: &[u8], len: usize, wanted: usize, out: &mut BufferMut) -> Outcome<()> {
    let name = |code| zstd_safe::get_error_name(code).to_owned();
    // Given room for all of a block, the stream decodes the next one too before it finds itself full.
    let blocks_end = (wanted + 1).next_multiple_of(BLOCK_LEN);
    let out = out.append(if blocks_end < len { blocks_end - 1 } else { len });
    CONTEXT.with_borrow_mut(|context| {
        context.reset(ResetDirective::SessionOnly).map_err(name)?;
        if out.len() == len {
            return expect_len(context.decompress(out, stored).map_err(name)?, len);
        }
        let (mut input, mut output) = (InBuffer::around(stored), OutBuffer::around(out));
        while output.pos() < output.capacity() {
            let before = (input.pos(), output.pos());
            context.decompress_stream(&mut output, &mut input).map_err(name)?;
            if before == (input.pos(), output.pos()) {
                return expect_len(output.pos(), len);
            }
        }
        Ok(())
    })
}

/// Whether `stored` is a frame that ends in its `len` bytes of content, as they are.
pub(super) fn is_one_raw_block(stored: &[u8], len: usize) -> bool {
    let Some([descriptor, rest @ ..]) = stored.strip_prefix(&MAGIC) else { return false };
    // The low bits announce a checksum or a dictionary.
    if descriptor & 0b1_1111 != 0 || len > BLOCK_LEN {
        return false;
    }
    let is_single_segment = usize::from(descriptor >> 5 & 1);
    let window_len = 1 - is_single_segment;
    let size_len = [is_single_segment, 2, 4, 8][usize::from(descriptor >> 6)];
    let last_raw_block = (len << 3 | 1).to_le_bytes();
    let block = rest.get(window_len + size_len..).and_then(|block| block.strip_prefix(&last_raw_block[..3]));
    block.is_some_and(|content| content.len() == len)
}
