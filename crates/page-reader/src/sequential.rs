//! Reading a chunk from front to back, without fetching the bodies of large pages that are skipped.

use std::ops::Range;
use std::task::{Poll, ready};

use pagehop_base::{Error, Fetched, Result, SharedBytes};

use crate::{Page, PageFormat, PageHeader};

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
    format: PageFormat,
    /// How many data pages have been passed, which an encrypted page cannot be read without.
    ordinal: usize,
    /// Where the next page starts in the file.
    position: u64,
    /// The bytes from `position` on that are already here.
    ahead: SharedBytes,
    /// The next page's header, once it has been peeked at.
    header: Option<PageHeader>,
    /// Whether the pages seem so small that it pays to read many at once.
    among_small_pages: bool,
}

impl SequentialPages {
    /// Starts at the first of the chunk's bytes in the file.
    pub fn new(chunk: Range<u64>, format: impl Into<PageFormat>) -> Self {
        let among_small_pages = chunk.end - chunk.start <= READ_AHEAD as u64;
        Self {
            position: chunk.start,
            chunk,
            format: format.into(),
            ordinal: 0,
            ahead: SharedBytes::default(),
            header: None,
            among_small_pages,
        }
    }

    /// For a reader that starts within its chunk, after so many data pages.
    #[must_use]
    pub fn after_pages(self, count: usize) -> Self {
        Self { ordinal: count, ..self }
    }

    /// Where the next page starts in the file.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The next page's header, or `None` at the chunk's end.
    pub fn peek(&mut self, fetched: &mut Fetched) -> Poll<Result<Option<PageHeader>>> {
        let left = self.left();
        while self.header.is_none() && left > 0 {
            match self.format.peek(&self.ahead, self.ordinal)? {
                Some(header) if header.total_len() <= left => self.header = Some(header),
                // The header is longer than the bytes in hand.
                None if self.ahead.len() < left => ready!(self.fill(self.ahead.len() * 4, fetched)),
                _ => {
                    let error = Error::corrupt("the page runs past the end of its column chunk");
                    return Poll::Ready(Err(error));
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
        let page = self.format.page(header, &self.ahead, self.ordinal)?;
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
            self.ordinal += 1;
            self.among_small_pages = len < SMALL_PAGE;
        }
    }

    /// How many of the chunk's bytes lie from `position` on.
    fn left(&self) -> usize {
        usize::try_from(self.chunk.end - self.position).unwrap_or(usize::MAX)
    }

    /// Extends `ahead` to `len` bytes and on into the following header.
    fn fill(&mut self, len: usize, fetched: &mut Fetched) -> Poll<()> {
        let at_least = if self.among_small_pages { READ_AHEAD } else { 0 };
        let len = (len + HEADER_GUESS).max(at_least).min(self.left());
        // Reading a header's worth again is cheaper than copying a page to join the two.
        let kept = if self.ahead.len() <= HEADER_GUESS { 0 } else { self.ahead.len() };
        let end = self.position + len as u64;
        let more = ready!(fetched.get(self.position + kept as u64..end));
        fetched.release(self.chunk.start..end);
        self.ahead = if kept == 0 { more } else { SharedBytes::joined(&[self.ahead.clone(), more]) };
        Poll::Ready(())
    }
}

#[cfg(test)]
mod tests {
    use pagehop_codec::Codec;

    use super::*;
    use crate::PageKind;
    use crate::testing::{File, data_page, data_page_with_statistics, dictionary_page};

    fn read_all(file: &mut File, chunk: Range<u64>) -> Result<Vec<Page>> {
        let mut reader = SequentialPages::new(chunk, Codec::Uncompressed);
        let mut pages = Vec::new();
        while let Some(page) = file.drive(|fetched| reader.read(fetched))? {
            pages.push(page);
        }
        Ok(pages)
    }

    fn bytes_requested_in(file: &File, range: &Range<u64>) -> usize {
        let overlap =
            |request: &Range<u64>| request.end.min(range.end).saturating_sub(request.start.max(range.start));
        file.requests.iter().map(overlap).sum::<u64>() as usize
    }

    #[test]
    fn pages_of_any_size_come_in_order_and_no_byte_outside_the_chunk_is_asked_for() {
        let bodies = [vec![1; 5], vec![2; 100_000], vec![], vec![3; 9000], vec![4; 70_000]];
        let mut file = File::new(&[
            dictionary_page(&bodies[0]),
            data_page(&bodies[1]),
            data_page(&bodies[2]),
            data_page_with_statistics(&bodies[3], 200_000),
            data_page(&bodies[4]),
        ]);
        let chunk = file.chunk();
        let pages = read_all(&mut file, chunk.clone()).unwrap();
        assert_eq!(pages[0].header().kind, PageKind::Dictionary);
        let found: Vec<_> = pages.iter().map(|page| page.body(usize::MAX).unwrap().to_vec()).collect();
        assert!(found == bodies);
        for request in &file.requests {
            assert!(chunk.start <= request.start && request.end <= chunk.end, "{request:?}");
        }
    }

    #[test]
    fn a_large_page_that_is_skipped_costs_only_a_look_at_its_header() {
        let mut file = File::new(&[0, 1, 2].map(|ordinal| data_page(&[ordinal; 50_000])));
        let mut reader = SequentialPages::new(file.chunk(), Codec::Uncompressed);
        for _ in 0..2 {
            file.drive(|fetched| reader.peek(fetched)).unwrap();
            reader.skip();
        }
        assert_eq!(reader.position(), file.pages[2].start);
        let last = file.drive(|fetched| reader.read(fetched)).unwrap().unwrap();
        assert_eq!(last.body(1).unwrap()[0], 2);
        assert_eq!(bytes_requested_in(&file, &file.pages[0]), HEADER_GUESS);
        assert_eq!(bytes_requested_in(&file, &file.pages[1]), HEADER_GUESS);
    }

    #[test]
    fn small_pages_share_their_reads() {
        let mut file = File::new(&vec![data_page(&[0; 100]); 1000]);
        let chunk = file.chunk();
        assert_eq!(read_all(&mut file, chunk).unwrap().len(), 1000);
        assert!(file.requests.len() <= 4, "{:?}", file.requests);
    }

    #[test]
    fn a_chunk_that_ends_within_a_header_or_a_body_is_an_error_although_the_file_goes_on() {
        let page = data_page(&[0; 20]);
        for cut in 1..page.len() as u64 {
            let mut file = File::new(&[page.clone(), page.clone()]);
            let chunk = file.chunk().start..file.chunk().end - cut;
            let error = read_all(&mut file, chunk.clone()).unwrap_err();
            assert_eq!(error.to_string(), "the page runs past the end of its column chunk");
            assert_eq!(file.requests, [chunk]);
        }
    }

    #[test]
    fn a_checksum_is_verified_only_if_its_page_is_read() {
        let mut file = File::new(&[data_page(b"damaged"), data_page(b"sound")]);
        file.bytes[file.pages[0].end as usize - 1] ^= 1;
        let mut reader = SequentialPages::new(file.chunk(), Codec::Uncompressed);
        let error = file.drive(|fetched| reader.read(fetched)).unwrap_err();
        assert!(error.to_string().starts_with("checksum mismatch"), "{error}");

        reader.skip();
        let page = file.drive(|fetched| reader.read(fetched)).unwrap().unwrap();
        assert_eq!(*page.body(usize::MAX).unwrap(), *b"sound");
    }
}
