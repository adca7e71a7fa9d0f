//! One reader's pages of one column chunk.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, ready};

use pagehop_base::{Error, Fetched, Result};
use pagehop_decode::{DataPage, Dictionary, Scratch, WantedRows};
use pagehop_page_reader::{Page, PlannedPages, read_dictionary_prefix};
use pagehop_read_plan::PageEntry;
use pagehop_row_ranges::GroupRow;

use super::Sequence;
use crate::plan::{ChunkPlan, GroupPlan};
use crate::schema::LeafColumn;

/// Holds the pages of the rows in hand. It only moves forward, so each load must want no row
/// before the end of the previous load that this did not want.
pub(super) struct ChunkCursor {
    chunk: Chunk,
    source: Source,
    pages: VecDeque<DataPage>,
}

enum Source {
    Planned(PlannedPages),
    Sequential(Sequence),
}

/// One column's part in a row group's plan.
struct Chunk {
    group: Arc<GroupPlan>,
    column: usize,
}

/// The rows whose pages to load.
#[derive(Clone, Copy)]
pub(super) struct Load<'a> {
    pub(super) rows: WantedRows<'a>,
    /// All that is still wanted of the window that they are in.
    pub(super) window: WantedRows<'a>,
}

impl ChunkCursor {
    pub(super) fn new(group: Arc<GroupPlan>, column: usize) -> Self {
        let ChunkPlan { layout, pages, .. } = &group.chunks[column];
        let source = match pages {
            Some(plan) => Source::Planned(PlannedPages::new(plan.clone(), layout.codec)),
            None => Source::Sequential(Sequence::new(layout, group.selection.group().end)),
        };
        Self { chunk: Chunk { group, column }, source, pages: VecDeque::with_capacity(1) }
    }

    pub(super) fn place(&self, error: Error) -> Error {
        error.in_column(&self.chunk.stored().path)
    }

    /// Gathers the pages that hold the wanted rows, and the dictionary if one of them uses it.
    pub(super) fn load(
        &mut self,
        load: Load,
        fetched: &mut Fetched,
        scratch: &mut Scratch,
    ) -> Poll<Result<()>> {
        let Self { chunk, source, pages } = self;
        let progress = match source {
            Source::Planned(planned) => chunk.load_planned(planned, load, pages, fetched, scratch),
            Source::Sequential(sequence) => {
                let progress = chunk.load_in_sequence(sequence, load, pages, fetched, scratch);
                progress.map_err(|error| error.in_page(sequence.ordinal))
            }
        };
        ready!(progress).map_err(|error| self.place(error))?;
        if self.pages.iter().any(DataPage::is_coded) {
            ready!(self.load_dictionary(fetched))?;
        }
        Poll::Ready(Ok(()))
    }

    /// The chunk's dictionary, if it has one.
    pub(super) fn load_dictionary(&mut self, fetched: &mut Fetched) -> Poll<Result<Option<&Dictionary>>> {
        let Self { chunk, source, .. } = self;
        if chunk.plan().dictionary.get().is_none() {
            ready!(chunk.load_dictionary(source, fetched))
                .map_err(|error| error.in_column(&chunk.stored().path))?;
        }
        Poll::Ready(Ok(chunk.plan().dictionary.get()))
    }

    /// Shows `read` each loaded page that touches `rows`. With `is_last_reader`, the pages that
    /// end within them are released one by one, so that the next is decompressed into warm memory.
    pub(super) fn visit(
        &mut self,
        rows: WantedRows,
        is_last_reader: bool,
        mut read: impl FnMut(&mut DataPage, Option<&Dictionary>) -> Result<()>,
    ) -> Result<()> {
        let (span, dictionary) = (rows.span(), self.chunk.plan().dictionary.get());
        let mut index = 0;
        while let Some(page) = self.pages.get_mut(index).filter(|page| page.rows_touched().start < span.end) {
            let (ordinal, is_finished) = (page.ordinal(), page.rows().end <= span.end);
            read(page, dictionary).map_err(|error| self.place(error.in_page(ordinal)))?;
            if is_last_reader && is_finished {
                self.pages.pop_front();
            } else {
                index += 1;
            }
        }
        Ok(())
    }

    /// Decompresses the first page in hand, if `rows` are going to need it.
    pub(super) fn decompress_first(&mut self, rows: WantedRows) -> Result<()> {
        let Some(page) = self.pages.front_mut().filter(|page| rows.wants_any(page.rows())) else {
            return Ok(());
        };
        let (ordinal, outcome) = (page.ordinal(), page.prepare(&self.chunk.stored().leaf));
        outcome.map_err(|error| self.place(error.in_page(ordinal)))
    }

    pub(super) fn release_before(&mut self, row: GroupRow) {
        while self.pages.pop_front_if(|page| page.rows().end <= row).is_some() {}
    }
}

impl Chunk {
    fn plan(&self) -> &ChunkPlan {
        &self.group.chunks[self.column]
    }

    fn stored(&self) -> &LeafColumn {
        &self.group.scan.binding.columns[self.column].stored
    }

    fn load_planned(
        &self,
        planned: &mut PlannedPages,
        load: Load,
        pages: &mut VecDeque<DataPage>,
        fetched: &mut Fetched,
        scratch: &mut Scratch,
    ) -> Poll<Result<()>> {
        let span = load.rows.span();
        planned.skip(planned.remaining().partition_point(|entry| entry.rows.end <= span.start));
        if !self.require_planned(planned, load, fetched) {
            return Poll::Pending;
        }
        while let Some(entry) =
            planned.remaining().first().filter(|entry| entry.rows.start < span.end).cloned()
        {
            if load.rows.wants_any(entry.rows.clone()) {
                let page = ready!(self.read_planned(planned, &entry, load, fetched, scratch));
                pages.push_back(self.admit(page.map_err(|error| error.in_page(entry.ordinal))?, load.window));
            } else if entry.rows.end <= span.end {
                planned.skip(1);
            } else {
                break;
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Whether all the bytes that the load is expected to need are here. It notes those that are not.
    fn require_planned(&self, planned: &PlannedPages, load: Load, fetched: &mut Fetched) -> bool {
        let entries = planned.remaining().iter().take_while(|entry| entry.rows.start < load.rows.span().end);
        let mut wanted = entries.filter(|entry| load.rows.wants_any(entry.rows.clone())).peekable();
        // A forecast, which saves a second wait. Each page's own header has the last word.
        let coded_pages = self.plan().layout.page_counts.map_or(0, |counts| counts.coded);
        let needs_dictionary = wanted.peek().is_some_and(|first| first.ordinal < coded_pages)
            && self.plan().dictionary.get().is_none();
        let dictionary = needs_dictionary.then(|| planned.plan().dictionary_prefix());
        let ranges = wanted
            .filter(|entry| self.shared(entry, load).is_none())
            .map(|entry| planned.plan().file_range(entry));
        ranges.chain(dictionary).filter(|range| !fetched.require(range.clone())).count() == 0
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
        let mut page = match self.shared(entry, load).inspect(|_| planned.skip(1)) {
            Some(page) => page,
            None => ready!(planned.read(fetched))?.expect("the plan has this entry left"),
        };
        if self.straddles(entry, load) {
            page = self.plan().share(entry.ordinal, page, self.group.scan.threads() + 1);
        }
        let page = DataPage::new(page, entry.ordinal, entry.rows.start, &self.stored().leaf, scratch)?;
        Poll::Ready(check_rows(&page, &entry.rows).map(|()| page))
    }

    /// Whether a page reaches into a window that another thread may have.
    fn straddles(&self, entry: &PageEntry, load: Load) -> bool {
        let window = load.window.span();
        self.group.scan.threads() > 1 && (entry.rows.start < window.start || entry.rows.end > window.end)
    }

    fn shared(&self, entry: &PageEntry, load: Load) -> Option<Page> {
        self.straddles(entry, load).then(|| self.plan().shared(entry.ordinal)).flatten()
    }

    fn load_in_sequence(
        &self,
        sequence: &mut Sequence,
        load: Load,
        pages: &mut VecDeque<DataPage>,
        fetched: &mut Fetched,
        scratch: &mut Scratch,
    ) -> Poll<Result<()>> {
        let leaf = &self.stored().leaf;
        let Some(end) = load.rows.trim(load.rows.span()).map(|rows| rows.end) else {
            return Poll::Ready(Ok(()));
        };
        // A row of lists is known to be whole only when the next has started or the chunk has ended.
        while sequence.next_row < end + u64::from(leaf.max_repetition > 0) {
            ready!(self.pass_dictionary(sequence, fetched))?;
            let Some(header) = ready!(sequence.peek(fetched))? else { break };
            if sequence.rows_of(&header, leaf).is_some_and(|rows| !load.rows.wants_any(rows)) {
                self.plan().visit(sequence.ordinal, false);
                sequence.skip(&header);
                continue;
            }
            let page = self.admit(ready!(sequence.read_data(leaf, fetched, scratch))?, load.window);
            if page.rows().end > end || load.rows.wants_any(page.rows_touched()) {
                pages.push_back(page);
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Counts a page as read, and tells it where its last wanted row is.
    fn admit(&self, mut page: DataPage, window: WantedRows) -> DataPage {
        if self.plan().visit(page.ordinal(), true) {
            self.group.scan.metrics().with(|metrics| metrics.pages_read += 1);
        }
        let after_window =
            self.group.selection.ranges().within(window.span().end..page.rows().end).next_back();
        if let Some(last) = after_window.or_else(|| window.trim(page.rows())) {
            page.expect_no_rows_from(last.end);
        }
        page
    }

    fn load_dictionary(&self, source: &mut Source, fetched: &mut Fetched) -> Poll<Result<()>> {
        let prefix = match source {
            Source::Sequential(sequence) => return self.pass_dictionary(sequence, fetched),
            Source::Planned(planned) => planned.plan().dictionary_prefix(),
        };
        if !prefix.is_empty() {
            self.share_dictionary(read_dictionary_prefix(
                ready!(fetched.get(prefix)),
                self.plan().layout.codec,
            )?)?;
        }
        Poll::Ready(Ok(()))
    }

    /// Moves past the dictionary if it comes next, reading it unless another reader has.
    fn pass_dictionary(&self, sequence: &mut Sequence, fetched: &mut Fetched) -> Poll<Result<()>> {
        match ready!(sequence.peek(fetched))?.filter(|header| !header.is_data()) {
            Some(header) if self.plan().dictionary.get().is_some() => sequence.skip(&header),
            Some(_) => self.share_dictionary(ready!(sequence.read_dictionary(fetched))?)?,
            None => {}
        }
        Poll::Ready(Ok(()))
    }

    fn share_dictionary(&self, page: Page) -> Result<()> {
        let dictionary = Dictionary::new(page, self.stored().leaf.physical, self.group.is_lookup())?;
        if self.plan().dictionary.set(dictionary).is_ok() {
            self.group.scan.metrics().with(|metrics| metrics.dictionaries_read += 1);
        }
        Ok(())
    }
}

fn check_rows(page: &DataPage, claimed: &Range<GroupRow>) -> Result<()> {
    if page.rows_touched().start != claimed.start {
        return Err(Error::corrupt(
            "the page begins in the middle of a row, which its offset index rules out",
        ));
    }
    let (actual, claimed) = (page.rows().end - claimed.start, claimed.end - claimed.start);
    if actual != claimed {
        return Err(Error::corrupt(format!(
            "the offset index gives the page {claimed} rows, but it holds {actual}"
        )));
    }
    Ok(())
}
