use std::sync::Arc;
use std::task::{Poll, ready};

use pagehop_base::{Error, Fetched, Result, SharedBytes};
use pagehop_codec::Codec;
use pagehop_read_plan::{PageEntry, PagePlan};

use crate::{Page, PageHeader, PageKind};

/// Reads the pages of a plan, and no byte of any other.
#[derive(Debug)]
pub struct PlannedPages {
    plan: Arc<PagePlan>,
    codec: Codec,
    next: usize,
}

impl PlannedPages {
    /// Starts before the plan's first page.
    pub fn new(plan: Arc<PagePlan>, codec: Codec) -> Self {
        Self { plan, codec, next: 0 }
    }

    /// The plan being followed.
    pub fn plan(&self) -> &PagePlan {
        &self.plan
    }

    /// The planned pages not yet read or skipped.
    pub fn remaining(&self) -> &[PageEntry] {
        &self.plan.entries()[self.next..]
    }

    /// Passes over planned pages that turned out not to be needed.
    pub fn skip(&mut self, pages: usize) {
        self.next += pages.min(self.remaining().len());
    }

    /// The next planned page, checked against its entry, or `None` when the plan has ended.
    pub fn read(&mut self, fetched: &mut Fetched) -> Poll<Result<Option<Page>>> {
        let Some(entry) = self.remaining().first() else { return Poll::Ready(Ok(None)) };
        let bytes = ready!(fetched.get(self.plan.file_range(entry)));
        let header = PageHeader::peek(&bytes)?.filter(PageHeader::is_data);
        let header =
            header.ok_or_else(|| Error::corrupt("the offset index does not point at a data page"))?;
        if header.total_len() != bytes.len() {
            let (claimed, actual) = (bytes.len(), header.total_len());
            let cause = format!("the offset index gives the page {claimed} bytes, its header {actual}");
            return Poll::Ready(Err(Error::corrupt(cause)));
        }
        let page = Page::new(header, &bytes, self.codec)?;
        self.next += 1;
        Poll::Ready(Ok(Some(page)))
    }
}

/// Walks the bytes before a chunk's first data page and returns the dictionary among them.
pub fn read_dictionary_prefix(mut prefix: SharedBytes, codec: Codec) -> Result<Page> {
    while !prefix.is_empty() {
        let header = PageHeader::peek(&prefix)?.filter(|header| header.total_len() <= prefix.len());
        let header = header.ok_or_else(|| Error::corrupt("the dictionary runs into the first data page"))?;
        match header.kind {
            PageKind::Dictionary => return Page::new(header, &prefix, codec),
            PageKind::Index => prefix = prefix.slice_from(header.total_len()),
            _ => return Err(Error::corrupt("the offset index leaves out the chunk's first data page")),
        }
    }
    Err(Error::corrupt("the page is dictionary-encoded, but its chunk has no dictionary"))
}
