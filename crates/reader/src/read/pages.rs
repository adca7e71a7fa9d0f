//! Taking one column chunk's wanted pages, and its dictionary, out of fetched bytes: by plan or in sequence.

use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, ready};

use pagehop_base::{Error, Fetched, Result};
use pagehop_decode::{DataPage, Dictionary, Scratch, WantedRows};
use pagehop_page_reader::{Page, PlannedPages};
use pagehop_read_plan::PageEntry;
use pagehop_row_ranges::GroupRow;

use super::held::HeldPages;
use super::sequence::Sequence;
use crate::plan::{ChunkPlan, GroupPlan};
use crate::schema::LeafColumn;

/// The rows whose pages to load.
#[derive(Clone, Copy)]
pub(super) struct Load<'a> {
    pub(super) rows: WantedRows<'a>,
    /// All that is still wanted of the window that they are in.
    pub(super) window: WantedRows<'a>,
}

/// One column's part in a row group's plan.
pub(super) struct ChunkPages {
    pub(super) group: Arc<GroupPlan>,
    pub(super) column: usize,
}

impl ChunkPages {
    pub(super) fn plan(&self) -> &ChunkPlan {
        &self.group.chunks[self.column]
    }

    pub(super) fn stored(&self) -> &LeafColumn {
        &self.group.scan.binding.columns[self.column].stored
    }

    /// A position before the chunk's first page.
    pub(super) fn sequence(&self) -> Sequence {
        let ChunkPlan { layout, cache, .. } = self.plan();
        let sequence = Sequence::new(layout, self.group.selection.group().end);
        match cache {
            Some(cache) => sequence.with_cache(cache.clone(), layout),
            None => sequence,
        }
    }

    /// A position before the first page whose location no scan has learned.
    pub(super) fn sequence_after_learned(&self) -> Sequence {
        let mut sequence = self.sequence();
        if let Some(learned) = &self.plan().learned
            && let Some(rest) = learned.rest
        {
            sequence.pass_learned(learned, rest, &self.plan().layout);
        }
        sequence
    }

    pub(super) fn load_planned(
        &self,
        planned: &mut PlannedPages,
        load: Load,
        held: &mut HeldPages,
        fetched: &mut Fetched,
        scratch: &mut Scratch,
    ) -> Poll<Result<()>> {
        let span = load.rows.span();
        planned.skip(planned.remaining().partition_point(|entry| entry.rows.end <= span.start));
        let is_needed = |entry: &PageEntry| {
            load.rows.wants_any(entry.rows.clone())
                && self.shared_page(entry, load).is_none()
                && !self.plan().is_cached(entry)
        };
        if !planned.require(span.clone(), is_needed, self.plan().has_dictionary(), fetched) {
            return Poll::Pending;
        }
        while let Some(entry) = planned.remaining().first().cloned()
            && entry.rows.start < span.end
        {
            if load.rows.wants_any(entry.rows.clone()) {
                let page = ready!(self.read_planned(planned, &entry, load, fetched, scratch));
                let page = page.map_err(|error| error.in_page(entry.ordinal))?;
                held.push(self.note_read(page, load.window));
            } else if entry.rows.end <= span.end {
                planned.skip(1);
            } else {
                // A later load may want the rest of this page.
                break;
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Takes `entry`, the next in the plan, and checks the page against it.
    fn read_planned(
        &self,
        planned: &mut PlannedPages,
        entry: &PageEntry,
        load: Load,
        fetched: &mut Fetched,
        scratch: &mut Scratch,
    ) -> Poll<Result<DataPage>> {
        let mut page = match self.shared_page(entry, load) {
            Some(page) => {
                planned.skip(1);
                page
            }
            None => ready!(self.read_through_cache(planned, entry, fetched))?,
        };
        if self.straddles(entry, load) {
            page = self.plan().share(entry.ordinal, page, self.group.scan.threads() + 1);
        }
        let page = DataPage::new(page, entry.ordinal, entry.rows.start, &self.stored().leaf, scratch)?;
        check_rows(&page, &entry.rows)?;
        Poll::Ready(Ok(page))
    }

    fn read_through_cache(
        &self,
        planned: &mut PlannedPages,
        entry: &PageEntry,
        fetched: &mut Fetched,
    ) -> Poll<Result<Page>> {
        let cache = self.plan().cache.as_deref();
        let offset = planned.plan().file_range(entry).start;
        if let Some(page) = cache.and_then(|cache| cache.page(offset, entry.size)) {
            planned.skip(1);
            return Poll::Ready(Ok(page));
        }
        let mut page = ready!(planned.read(fetched))?.expect("the plan has this entry left");
        if let Some(cache) = cache {
            page = cache.offer_page(offset, page);
        }
        Poll::Ready(Ok(page))
    }

    /// Whether a page reaches into a window that another thread may have.
    fn straddles(&self, entry: &PageEntry, load: Load) -> bool {
        let window = load.window.span();
        self.group.scan.threads() > 1 && (entry.rows.start < window.start || entry.rows.end > window.end)
    }

    /// The page, if another thread has read it for its own window.
    fn shared_page(&self, entry: &PageEntry, load: Load) -> Option<Page> {
        if self.straddles(entry, load) { self.plan().shared(entry.ordinal) } else { None }
    }

    /// The pages before the ordinal `first_new` have been loaded by the plan already.
    pub(super) fn load_in_sequence(
        &self,
        sequence: &mut Sequence,
        first_new: usize,
        load: Load,
        held: &mut HeldPages,
        fetched: &mut Fetched,
        scratch: &mut Scratch,
    ) -> Poll<Result<()>> {
        let leaf = &self.stored().leaf;
        let Some(wanted) = load.rows.trim(load.rows.span()) else {
            return Poll::Ready(Ok(()));
        };
        // A row of lists is known to be whole only when the next has started or the chunk has ended.
        let read_until = if leaf.max_repetition > 0 { wanted.end + 1 } else { wanted.end };
        while sequence.next_row() < read_until {
            ready!(self.pass_dictionary(sequence, fetched))?;
            let Some(header) = ready!(sequence.peek(fetched))? else { break };
            let is_new = sequence.ordinal() >= first_new;
            if let Some(rows) = sequence.rows_of(&header, leaf)
                && !(is_new && load.rows.wants_any(rows))
            {
                self.plan().visit(sequence.ordinal(), false);
                sequence.skip(&header);
                continue;
            }
            let page = ready!(sequence.read_data(leaf, fetched, scratch))?;
            let page = self.note_read(page, load.window);
            // There is no going back, so a page that a later load may want is held too.
            if is_new && (page.rows().end > wanted.end || load.rows.wants_any(page.rows_touched())) {
                held.push(page);
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Counts a page as read, and tells it its last wanted row, after which decompression may stop.
    fn note_read(&self, mut page: DataPage, window: WantedRows) -> DataPage {
        let is_first_read = self.plan().visit(page.ordinal(), true);
        if is_first_read {
            self.group.scan.metrics().with(|metrics| metrics.pages_read += 1);
        }
        let after_window = window.span().end..page.rows().end;
        let last_after_window = self.group.selection.ranges().within(after_window).next_back();
        if let Some(last) = last_after_window.or_else(|| window.trim(page.rows())) {
            page.expect_no_rows_from(last.end);
        }
        page
    }

    /// Moves past the dictionary if it comes next, reading it unless another reader has.
    pub(super) fn pass_dictionary(&self, sequence: &mut Sequence, fetched: &mut Fetched) -> Poll<Result<()>> {
        let next = ready!(sequence.peek(fetched))?;
        let Some(header) = next.filter(|header| !header.is_data()) else {
            return Poll::Ready(Ok(()));
        };
        let end = sequence.position() + header.total_len() as u64;
        if self.plan().dictionary.get().is_some() || self.take_cached_dictionary(end) {
            sequence.skip(&header);
        } else {
            let page = ready!(sequence.read_dictionary(fetched))?;
            self.open_dictionary(page, end)?;
        }
        Poll::Ready(Ok(()))
    }

    /// Makes the cache's dictionary that of the chunk. False if it has none that reaches to `end` in the file.
    pub(super) fn take_cached_dictionary(&self, end: u64) -> bool {
        let Some(dictionary) = self.plan().cache.as_ref().and_then(|cache| cache.dictionary(end)) else {
            return false;
        };
        self.share_dictionary(dictionary);
        true
    }

    /// Makes a page that has been read from the file the chunk's dictionary.
    pub(super) fn open_dictionary(&self, page: Page, end: u64) -> Result<()> {
        let open = |page| Dictionary::new(page, self.stored().leaf.physical, self.group.is_lookup());
        let dictionary = match &self.plan().cache {
            Some(cache) => cache.offer_dictionary(page, end, open)?,
            None => open(page)?,
        };
        self.share_dictionary(dictionary);
        Ok(())
    }

    /// If two threads have both read the dictionary, the first one's is kept.
    fn share_dictionary(&self, dictionary: Dictionary) {
        if self.plan().dictionary.set(dictionary).is_ok() {
            self.group.scan.metrics().with(|metrics| metrics.dictionaries_read += 1);
        }
    }
}

/// Checks a page against the rows that the offset index gives it.
fn check_rows(page: &DataPage, claimed: &Range<GroupRow>) -> Result<()> {
    if page.rows_touched().start != claimed.start {
        let cause = "the page begins in the middle of a row, which its offset index rules out";
        return Err(Error::corrupt(cause));
    }
    let actual_count = page.rows().end - claimed.start;
    let claimed_count = claimed.end - claimed.start;
    if actual_count != claimed_count {
        let cause =
            format!("the offset index gives the page {claimed_count} rows, but it holds {actual_count}");
        return Err(Error::corrupt(cause));
    }
    Ok(())
}
