//! The sizes beyond which 32-bit offsets would overflow.

use pagehop_base::{Error, Result};
use pagehop_page_reader::Page;

/// The most that one leaf column may hold in one batch.
const MAX_ARRAY_BYTES: usize = i32::MAX as usize;
/// The format stores a page's size in a signed 32-bit number.
const MAX_PAGE_BYTES: usize = i32::MAX as usize;

/// Readers cut their batches far below the limit, so only a single row comes up against it.
pub(crate) fn check_array_bytes(len: usize) -> Result<()> {
    if len > MAX_ARRAY_BYTES {
        return Err(Error::limit("the column exceeds the limit of 2 GiB in one batch"));
    }
    Ok(())
}

/// No file has a larger page, but a caller can make one. Positions of strings would wrap around in it.
pub(crate) fn check_page_bytes(page: &Page) -> Result<()> {
    if page.body_len() > MAX_PAGE_BYTES {
        return Err(Error::limit("the page exceeds the limit of 2 GiB"));
    }
    Ok(())
}
