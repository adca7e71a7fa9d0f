//! libzstd, which can stop at the end of a block.

use std::cell::RefCell;

use pagehop_base::BufferMut;
use zstd_safe::{DCtx, InBuffer, OutBuffer, ResetDirective};

use super::BLOCK_LEN;
use crate::{CodecResult, expect_len, wrong_len};

thread_local! {
    static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

pub(crate) fn expand(stored: &[u8], len: usize, wanted: usize, out: &mut BufferMut) -> CodecResult<()> {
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
