//! Reading a column chunk that has no usable index from front to back, and counting its rows on the way.
//!
//! A caller peeks at the next page's header, and then either skips that page or reads it. With a cache, what has been
//! learned of the pages' locations is left there when the sequence is dropped.

use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, ready};

use pagehop_base::{Error, Fetched, Result};
use pagehop_decode::{DataPage, Leaf, Scratch};
use pagehop_page_reader::{Page, PageHeader, PageKind, SequentialPages};
use pagehop_row_ranges::GroupRow;

use super::learned::{LearnedPages, Learner, UnlearnedPages};
use crate::cache::PageCache;
use crate::file::ChunkLayout;

/// A position among a chunk's pages, which are checked against the counts in the footer.
pub(crate) struct Sequence {
    pages: SequentialPages,
    group_end: GroupRow,
    entries_left: u64,
    next_row: GroupRow,
    ordinal: usize,
    has_passed_dictionary: bool,
    caching: Option<Caching>,
}

/// What a sequence needs in order to use the cache and to add to it.
struct Caching {
    cache: Arc<PageCache>,
    learner: Learner,
    chunk: Range<u64>,
    /// Whether each entry is a row, so that a sequence can start at any page.
    is_flat: bool,
}

impl Sequence {
    pub(crate) fn new(layout: &ChunkLayout, group_end: GroupRow) -> Self {
        let pages = SequentialPages::new(layout.bytes.clone(), layout.format.clone());
        Self {
            pages,
            group_end,
            entries_left: layout.entries,
            next_row: GroupRow(0),
            ordinal: 0,
            has_passed_dictionary: false,
            caching: None,
        }
    }

    /// Takes data pages from `cache` as far as it has them. `layout` is the one that it was made with.
    pub(super) fn with_cache(mut self, cache: Arc<PageCache>, layout: &ChunkLayout) -> Self {
        let is_flat = layout.entries == self.group_end.0;
        self.caching =
            Some(Caching { cache, learner: Learner::default(), chunk: layout.bytes.clone(), is_flat });
        self
    }

    /// Moves from the chunk's start to the `rest` after its `learned` pages.
    pub(super) fn pass_learned(
        &mut self,
        learned: &LearnedPages,
        rest: UnlearnedPages,
        layout: &ChunkLayout,
    ) {
        self.entries_left -= rest.first_row.0;
        self.next_row = rest.first_row;
        self.ordinal = learned.locations.pages().len();
        let bytes = rest.offset..layout.bytes.end;
        self.pages = SequentialPages::new(bytes, layout.format.clone()).after_pages(self.ordinal);
        self.has_passed_dictionary = true;
        if let Some(caching) = &mut self.caching {
            caching.learner = Learner::after(&learned.locations);
        }
    }

    /// The next row to start.
    pub(crate) fn next_row(&self) -> GroupRow {
        self.next_row
    }

    /// How many data pages have been passed, which is the ordinal of the next.
    pub(crate) fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// Where the page last peeked at starts in the file.
    pub(crate) fn position(&self) -> u64 {
        self.pages.position()
    }

    /// The header of the next dictionary or data page, or `None` once the chunk's entries have all come.
    pub(crate) fn peek(&mut self, fetched: &mut Fetched) -> Poll<Result<Option<PageHeader>>> {
        while self.entries_left > 0 {
            let Some(header) = ready!(self.pages.peek(fetched))? else { break };
            if header.kind == PageKind::Index {
                self.pages.skip();
                continue;
            }
            self.check_next(&header)?;
            return Poll::Ready(Ok(Some(header)));
        }
        self.check_end()?;
        Poll::Ready(Ok(None))
    }

    fn check_next(&self, header: &PageHeader) -> Result<()> {
        if !header.is_data() && (self.has_passed_dictionary || self.next_row > GroupRow(0)) {
            return Err(Error::corrupt("a dictionary page follows other pages"));
        }
        if header.is_data() && header.entries as u64 > self.entries_left {
            return Err(Error::corrupt("the pages hold more values than the column chunk claims"));
        }
        Ok(())
    }

    fn is_at_end(&self) -> bool {
        self.next_row == self.group_end && self.entries_left == 0
    }

    fn check_end(&self) -> Result<()> {
        if self.is_at_end() {
            return Ok(());
        }
        Err(Error::corrupt(format!(
            "the column chunk ends after {} of {} rows, with {} values missing",
            self.next_row.0, self.group_end.0, self.entries_left
        )))
    }

    /// The rows of the data page with this header, unless only its levels can tell.
    pub(crate) fn rows_of(&self, header: &PageHeader, leaf: &Leaf) -> Option<Range<GroupRow>> {
        if leaf.max_repetition > 0 {
            return None;
        }
        Some(self.next_row..self.next_row + header.entries as u64)
    }

    /// Passes over the page last peeked at: the dictionary, or a data page whose rows are known.
    pub(crate) fn skip(&mut self, header: &PageHeader) {
        self.pages.skip();
        self.count(header, self.next_row + header.entries as u64);
    }

    /// Reads the dictionary page last peeked at.
    pub(crate) fn read_dictionary(&mut self, fetched: &mut Fetched) -> Poll<Result<Page>> {
        let page = ready!(self.read(fetched))?;
        self.count(page.header(), self.next_row);
        Poll::Ready(Ok(page))
    }

    /// Reads the data page last peeked at.
    pub(crate) fn read_data(
        &mut self,
        leaf: &Leaf,
        fetched: &mut Fetched,
        scratch: &mut Scratch,
    ) -> Poll<Result<DataPage>> {
        let page = ready!(self.read_through_cache(fetched))?;
        let page = DataPage::new(page, self.ordinal, self.next_row, leaf, scratch)?;
        if page.rows().end > self.group_end {
            return Poll::Ready(Err(Error::corrupt("the pages hold more rows than the row group claims")));
        }
        if let Some(caching) = &mut self.caching
            && page.rows_touched() != page.rows()
        {
            caching.learner.give_up();
        }
        self.count(page.header(), page.rows().end);
        Poll::Ready(Ok(page))
    }

    fn read_through_cache(&mut self, fetched: &mut Fetched) -> Poll<Result<Page>> {
        let Some(Caching { cache, .. }) = &self.caching else {
            return self.read(fetched);
        };
        let offset = self.pages.position();
        let header = ready!(self.pages.peek(fetched))?.expect("a page was peeked at");
        if let Some(page) = cache.page(offset, header.total_len() as u64) {
            self.pages.skip();
            return Poll::Ready(Ok(page));
        }
        let page = ready!(self.pages.read(fetched))?.expect("a page was peeked at");
        Poll::Ready(Ok(cache.offer_page(offset, page)))
    }

    fn read(&mut self, fetched: &mut Fetched) -> Poll<Result<Page>> {
        self.pages.read(fetched).map_ok(|page| page.expect("a page was peeked at"))
    }

    /// Accounts for a page that has been passed, after which `next_row` is the next to start.
    fn count(&mut self, header: &PageHeader, next_row: GroupRow) {
        if !header.is_data() {
            self.has_passed_dictionary = true;
            return;
        }
        if let Some(caching) = &mut self.caching {
            let size = header.total_len() as u64;
            let offset = self.pages.position() - size;
            // Whatever comes before the first data page would be taken for a dictionary.
            if self.ordinal == 0 && offset > caching.chunk.start && !self.has_passed_dictionary {
                caching.learner.give_up();
            }
            caching.learner.add(offset, size, self.next_row);
        }
        self.next_row = next_row;
        self.ordinal += 1;
        self.entries_left -= header.entries as u64;
    }
}

impl Drop for Sequence {
    fn drop(&mut self) {
        let Some(Caching { cache, learner, chunk, is_flat }) = self.caching.take() else {
            return;
        };
        let is_whole = self.is_at_end();
        if !is_whole && !is_flat {
            return;
        }
        if let Some(learned) = learner.finish(chunk, self.next_row, is_whole) {
            cache.keep_learned_pages(learned);
        }
    }
}
