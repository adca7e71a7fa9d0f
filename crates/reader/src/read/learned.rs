//! The page locations that reading a chunk in sequence reveals. With them a later scan needs no offset index.

use std::ops::Range;

use pagehop_read_plan::{PageLocation, PageLocations};
use pagehop_row_ranges::GroupRow;

/// A chunk's first data pages, or all. Unlike an offset index, they cannot be false.
pub(crate) struct LearnedPages {
    pub(crate) locations: PageLocations,
    /// `None` if they are all.
    pub(crate) rest: Option<UnlearnedPages>,
}

/// The pages after those that have been learned.
#[derive(Clone, Copy)]
pub(crate) struct UnlearnedPages {
    /// Where they start in the file.
    pub(crate) offset: u64,
    pub(crate) first_row: GroupRow,
}

/// The data pages that a reader has passed so far.
#[derive(Default)]
pub(super) struct Learner {
    pages: Vec<PageLocation>,
    has_given_up: bool,
}

impl Learner {
    /// One that knows these pages already.
    pub(super) fn after(known: &PageLocations) -> Self {
        let mut learner = Self::default();
        for page in known.pages() {
            learner.add(known.chunk_start() + page.offset, page.size, page.rows.start);
        }
        learner
    }

    /// Notes the next data page.
    pub(super) fn add(&mut self, offset: u64, size: u64, first_row: GroupRow) {
        // A size that does not fit fails the check at the end.
        let size = size.try_into().unwrap_or(-1);
        self.pages.push(PageLocation { offset: offset as i64, size, first_row: first_row.0 as i64 });
    }

    /// For what locations cannot express, such as a row that goes on from one page to the next.
    pub(super) fn give_up(&mut self) {
        self.has_given_up = true;
    }

    /// The pages so far, which hold the rows before `end`, in a chunk of these bytes. `None` if they are of no use.
    pub(super) fn finish(self, chunk: Range<u64>, end: GroupRow, are_all: bool) -> Option<LearnedPages> {
        if self.has_given_up {
            return None;
        }
        let locations = PageLocations::check(&self.pages, chunk.clone(), end.0).ok()?;
        if are_all {
            return Some(LearnedPages { locations, rest: None });
        }
        let last = locations.pages().last()?;
        let offset = chunk.start + last.offset + last.size;
        if offset >= chunk.end {
            // The chunk ends before all of its rows, which a reader has to find out for itself.
            return None;
        }
        Some(LearnedPages { locations, rest: Some(UnlearnedPages { offset, first_row: end }) })
    }
}
