//! Comparing a whole offset index with its chunk's pages, once a page has not been what the index says.
//!
//! Only the pages' own headers can tell a false index from a damaged page.

use std::task::{Poll, ready};

use pagehop_base::{Fetched, Result};
use pagehop_decode::{Leaf, Scratch};
use pagehop_read_plan::{PageEntry, PageLocations};
use pagehop_row_ranges::Mask;

use super::sequence::Sequence;

/// A walk over a chunk's pages, and what it has found so far.
pub(super) struct IndexCheck {
    sequence: Sequence,
    /// For each page that has been passed, whether the index has its place, its size and its rows right.
    pub(super) right_pages: Mask,
    /// Whether the index has the rows of every page right, whatever it says of their bytes.
    pub(super) has_right_rows: bool,
}

impl IndexCheck {
    /// `sequence` is at the start of the chunk.
    pub(super) fn new(sequence: Sequence) -> Self {
        Self { sequence, right_pages: Mask::default(), has_right_rows: true }
    }

    /// Walks to the chunk's end. Fails if the pages themselves are damaged.
    pub(super) fn run(
        &mut self,
        index: &PageLocations,
        leaf: &Leaf,
        fetched: &mut Fetched,
        scratch: &mut Scratch,
    ) -> Poll<Result<()>> {
        while let Some(header) = ready!(self.sequence.peek(fetched))? {
            if !header.is_data() {
                self.sequence.skip(&header);
                continue;
            }
            let ordinal = self.sequence.ordinal();
            let offset = self.sequence.position() - index.chunk_start();
            let next_row = self.sequence.next_row();
            let rows = match self.sequence.rows_of(&header, leaf) {
                Some(rows) => {
                    self.sequence.skip(&header);
                    rows
                }
                None => ready!(self.sequence.read_data(leaf, fetched, scratch))?.rows_touched(),
            };
            if rows.start < next_row {
                // This page goes on with a row, so the one before does not hold all of its rows.
                self.right_pages.fill(ordinal - 1..ordinal, false);
                self.has_right_rows = false;
            }
            let actual = PageEntry { ordinal, offset, size: header.total_len() as u64, rows };
            let claimed = index.pages().get(ordinal);
            self.has_right_rows &= claimed.is_some_and(|claimed| claimed.rows == actual.rows);
            self.right_pages.push_repeated(claimed == Some(&actual), 1);
        }
        Poll::Ready(Ok(()))
    }

    /// Whether the walk, which has ended, has found nothing false in the index.
    pub(super) fn confirms_index(&self) -> bool {
        self.right_pages.count() == self.right_pages.len()
    }
}
