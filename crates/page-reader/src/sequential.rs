use std::ops::Range;
use std::task::{Poll, ready};

use pagehop_base::{BufferMut, Error, Fetched, Result, SharedBytes};
use pagehop_codec::Codec;

use crate::{Page, PageHeader};

/// Enough for a header with statistics on short values.
const HEADER_GUESS: usize = 256;
/// Pages shorter than this are not worth a read each.
const SMALL_PAGE: usize = 4 << 10;
/// How much is read at once among small pages.
const READ_AHEAD: usize = 64 << 10;

/// Reads a chunk without an index, where only a page's header tells where the next one starts.
#[derive(Debug)]
pub struct SequentialPages {
    chunk: Range<u64>,
    codec: Codec,
    /// Where the next page starts in the file.
    position: u64,
    /// The bytes from `position` on that are already here.
    ahead: SharedBytes,
    header: Option<PageHeader>,
    among_small_pages: bool,
}

impl SequentialPages {
    /// Starts at the first of the chunk's bytes in the file.
    pub fn new(chunk: Range<u64>, codec: Codec) -> Self {
        let among_small_pages = chunk.end - chunk.start <= READ_AHEAD as u64;
        Self {
            position: chunk.start,
            chunk,
            codec,
            ahead: SharedBytes::default(),
            header: None,
            among_small_pages,
        }
    }

    /// Where the next page starts in the file.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The next page's header, or `None` at the chunk's end.
    pub fn peek(&mut self, fetched: &mut Fetched) -> Poll<Result<Option<PageHeader>>> {
        let left = self.left();
        while self.header.is_none() && left > 0 {
            match PageHeader::peek(&self.ahead)? {
                Some(header) if header.total_len() <= left => self.header = Some(header),
                None if self.ahead.len() < left => ready!(self.fill(self.ahead.len() * 4, fetched)),
                _ => {
                    return Poll::Ready(Err(Error::corrupt(
                        "the page runs past the end of its column chunk",
                    )));
                }
            }
        }
        Poll::Ready(Ok(self.header))
    }

    /// The next page, or `None` at the chunk's end.
    pub fn read(&mut self, fetched: &mut Fetched) -> Poll<Result<Option<Page>>> {
        let Some(header) = ready!(self.peek(fetched))? else { return Poll::Ready(Ok(None)) };
        if self.ahead.len() < header.total_len() {
            ready!(self.fill(header.total_len(), fetched));
        }
        let page = Page::new(header, &self.ahead, self.codec)?;
        self.skip();
        Poll::Ready(Ok(Some(page)))
    }

    /// Passes over the page last peeked at, without fetching its body.
    pub fn skip(&mut self) {
        let Some(header) = self.header.take() else { return };
        let len = header.total_len();
        self.position += len as u64;
        self.ahead = if len < self.ahead.len() { self.ahead.slice_from(len) } else { SharedBytes::default() };
        if header.is_data() {
            self.among_small_pages = len < SMALL_PAGE;
        }
    }

    fn left(&self) -> usize {
        usize::try_from(self.chunk.end - self.position).unwrap_or(usize::MAX)
    }

    /// Extends `ahead` to `len` bytes and on into the following header.
    fn fill(&mut self, len: usize, fetched: &mut Fetched) -> Poll<()> {
        let len =
            (len + HEADER_GUESS).max(if self.among_small_pages { READ_AHEAD } else { 0 }).min(self.left());
        // Reading a header's worth again is cheaper than copying a page to join the two.
        let kept = if self.ahead.len() <= HEADER_GUESS { 0 } else { self.ahead.len() };
        let end = self.position + len as u64;
        let more = ready!(fetched.get(self.position + kept as u64..end));
        fetched.release(self.chunk.start..end);
        self.ahead = if kept == 0 {
            more
        } else {
            let mut joined = BufferMut::default();
            joined.spare(len);
            joined.extend(&self.ahead);
            joined.extend(&more);
            joined.freeze()
        };
        Poll::Ready(())
    }
}
