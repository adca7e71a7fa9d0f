//! Reading a column chunk that has no usable index from front to back, and counting its rows on the way.
//!
//! A caller peeks at the next page's header, and then either skips that page or reads it.

use std::ops::Range;
use std::task::{Poll, ready};

use pagehop_base::{Error, Fetched, Result};
use pagehop_decode::{DataPage, Leaf, Scratch};
use pagehop_page_reader::{Page, PageHeader, PageKind, SequentialPages};
use pagehop_row_ranges::GroupRow;

use crate::file::ChunkLayout;

/// A position among a chunk's pages, which are checked against the counts in the footer.
pub(crate) struct Sequence {
    pages: SequentialPages,
    group_end: GroupRow,
    entries_left: u64,
    next_row: GroupRow,
    ordinal: usize,
    has_passed_dictionary: bool,
}

impl Sequence {
    pub(crate) fn new(layout: &ChunkLayout, group_end: GroupRow) -> Self {
        let pages = SequentialPages::new(layout.bytes.clone(), layout.codec);
        Self {
            pages,
            group_end,
            entries_left: layout.entries,
            next_row: GroupRow(0),
            ordinal: 0,
            has_passed_dictionary: false,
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

    fn check_end(&self) -> Result<()> {
        if self.next_row == self.group_end && self.entries_left == 0 {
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
        let page = ready!(self.read(fetched))?;
        let page = DataPage::new(page, self.ordinal, self.next_row, leaf, scratch)?;
        if page.rows().end > self.group_end {
            return Poll::Ready(Err(Error::corrupt("the pages hold more rows than the row group claims")));
        }
        self.count(page.header(), page.rows().end);
        Poll::Ready(Ok(page))
    }

    fn read(&mut self, fetched: &mut Fetched) -> Poll<Result<Page>> {
        self.pages.read(fetched).map_ok(|page| page.expect("a page was peeked at"))
    }

    /// Accounts for a page that has been passed, after which `next_row` is the next to start.
    fn count(&mut self, header: &PageHeader, next_row: GroupRow) {
        if header.is_data() {
            self.next_row = next_row;
            self.ordinal += 1;
            self.entries_left -= header.entries as u64;
        } else {
            self.has_passed_dictionary = true;
        }
    }
}
