//! One reader's pages of one column chunk, from when they are loaded until the last visit.

use std::sync::Arc;
use std::task::{Poll, ready};

use pagehop_base::{Error, Fetched, Result};
use pagehop_decode::{Collector, DataPage, Dictionary, Scratch, WantedRows};
use pagehop_row_ranges::GroupRow;

use super::held::HeldPages;
use super::loader::{DictionaryIs, PageLoader};
use super::pages::Load;
use crate::binding::ScanColumn;
use crate::plan::GroupPlan;
use crate::schema::LeafBatch;

/// Holds the pages of the rows in hand. It only moves forward: a row that one load has passed over
/// cannot be wanted by a later one.
pub(super) struct ChunkCursor {
    loader: PageLoader,
    held: HeldPages,
}

/// What becomes of the pages that end within the rows of a visit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AfterVisit {
    /// Another visit may follow.
    Keep,
    /// They are released one by one, so that the next is decompressed into warm memory.
    Release,
}

impl AfterVisit {
    /// For a visit by a stage of the filter.
    pub(super) fn for_filter(column: &ScanColumn) -> Self {
        if column.readers == 1 { Self::Release } else { Self::Keep }
    }
}

impl ChunkCursor {
    /// Pages that wait for a visit stay decompressed only while they take `max_decompressed` bytes.
    pub(super) fn new(group: Arc<GroupPlan>, column: usize, max_decompressed: u64) -> Self {
        Self { loader: PageLoader::new(group, column), held: HeldPages::new(max_decompressed) }
    }

    /// Names this column as the place of `error`.
    pub(super) fn in_column(&self, error: Error) -> Error {
        error.in_column(&self.loader.stored().path)
    }

    /// The chunk's dictionary, if it has been loaded.
    pub(super) fn dictionary(&self) -> Option<&Dictionary> {
        self.loader.dictionary()
    }

    /// Gathers the pages that hold the wanted rows, and the dictionary if one of them uses it.
    pub(super) fn load(
        &mut self,
        load: Load,
        fetched: &mut Fetched,
        scratch: &mut Scratch,
    ) -> Poll<Result<()>> {
        let outcome = ready!(self.loader.load_pages(load, &mut self.held, fetched, scratch));
        outcome.map_err(|error| self.in_column(error))?;
        if self.dictionary().is_none() && self.held.pages.iter().any(DataPage::is_coded) {
            return self.load_dictionary(DictionaryIs::Required, fetched, scratch);
        }
        Poll::Ready(Ok(()))
    }

    /// Loads the chunk's dictionary, if it has one.
    pub(super) fn load_dictionary(
        &mut self,
        need: DictionaryIs,
        fetched: &mut Fetched,
        scratch: &mut Scratch,
    ) -> Poll<Result<()>> {
        let progress = self.loader.load_dictionary(need, &mut self.held, fetched, scratch);
        progress.map_err(|error| self.in_column(error))
    }

    /// Shows `read` each loaded page that starts before the end of `rows`.
    pub(super) fn visit(
        &mut self,
        rows: WantedRows,
        after: AfterVisit,
        mut read: impl FnMut(&mut DataPage) -> Result<()>,
    ) -> Result<()> {
        let end = rows.span().end;
        let mut index = 0;
        let mut bytes_before = 0;
        while let Some(page) = self.held.pages.get_mut(index)
            && page.rows_touched().start < end
        {
            let ordinal = page.ordinal();
            if let Err(error) = read(page) {
                return Err(self.in_column(error.in_page(ordinal)));
            }
            let is_finished = page.rows().end <= end;
            if is_finished && after == AfterVisit::Release {
                self.held.pop();
                continue;
            }
            let bytes = page.decompressed_len() as u64;
            if is_finished {
                self.held.limit_decompressed(index, bytes_before);
            }
            index += 1;
            bytes_before += bytes;
        }
        Ok(())
    }

    /// Decodes the `count` wanted `rows`, which are loaded.
    pub(super) fn collect(
        &mut self,
        collector: &mut Collector,
        rows: WantedRows,
        count: usize,
        after: AfterVisit,
        scratch: &mut Scratch,
    ) -> Result<LeafBatch> {
        if let Some(dictionary) = self.dictionary() {
            collector.set_dictionary(dictionary)?;
        }
        collector.reserve(count);
        self.visit(rows, after, |page| collector.collect(page, rows, scratch))?;
        collector.finish().map_err(|error| self.in_column(error))
    }

    /// Decompresses the first page in hand, if `rows` are going to need it.
    pub(super) fn decompress_first(&mut self, rows: WantedRows) -> Result<()> {
        let Some(page) = self.held.pages.front_mut().filter(|page| rows.wants_any(page.rows())) else {
            return Ok(());
        };
        let ordinal = page.ordinal();
        page.prepare().map_err(|error| self.in_column(error.in_page(ordinal)))
    }

    /// Lets go of the pages that hold nothing from `row` on.
    pub(super) fn release_before(&mut self, row: GroupRow) {
        while self.held.pages.front().is_some_and(|page| page.rows().end <= row) {
            self.held.pop();
        }
    }
}
