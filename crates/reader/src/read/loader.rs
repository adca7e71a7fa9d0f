//! One reader's way through a column chunk: by its offset index for as long as the pages bear that out.
//!
//! ```text
//!  planned --a page is not as listed--> checking --the index is false--> sequential
//!                                           `--the page is damaged--> error
//! ```
//!
//! A chunk without a usable index is sequential from the start, unless the cache knows where its first pages
//! are. It is then planned as far as those reach, and sequential from there.

use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, ready};

use pagehop_base::{Error, ErrorKind, Fetched, Result};
use pagehop_decode::{Dictionary, Scratch};
use pagehop_page_reader::{PlannedPages, read_dictionary_prefix};

use super::held::HeldPages;
use super::index_check::IndexCheck;
use super::pages::{ChunkPages, Load};
use super::sequence::Sequence;
use crate::plan::{ChunkPlan, GroupPlan, Rejection};
use crate::schema::LeafColumn;

/// One reader's position among a chunk's pages.
pub(super) struct PageLoader {
    chunk: ChunkPages,
    position: Position,
    /// The ordinal after the last page that a finished load has taken by the plan.
    planned_end: usize,
}

enum Position {
    /// The offset index tells where the wanted pages are.
    Planned(PlannedPages),
    /// With the error that raised the doubt, until that is returned.
    Checking(Box<IndexCheck>, Option<Error>),
    /// Each page's header tells where the next one starts.
    Sequential(Box<Sequence>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DictionaryIs {
    /// A loaded page uses it.
    Required,
    /// Only the footer says that there is one.
    Optional,
}

impl PageLoader {
    pub(super) fn new(group: Arc<GroupPlan>, column: usize) -> Self {
        let chunk = ChunkPages { group, column };
        let ChunkPlan { layout, pages, .. } = chunk.plan();
        let position = match pages {
            Some(plan) => Position::Planned(PlannedPages::new(plan.clone(), layout.format.clone())),
            None => Position::Sequential(Box::new(chunk.sequence_after_learned())),
        };
        Self { chunk, position, planned_end: 0 }
    }

    pub(super) fn stored(&self) -> &LeafColumn {
        self.chunk.stored()
    }

    /// The chunk's dictionary, if this reader or another has loaded it.
    pub(super) fn dictionary(&self) -> Option<&Dictionary> {
        self.chunk.plan().dictionary.get()
    }

    /// Adds to `held` each page of the load's rows that has not been added before.
    pub(super) fn load_pages(
        &mut self,
        load: Load,
        held: &mut HeldPages,
        fetched: &mut Fetched,
        scratch: &mut Scratch,
    ) -> Poll<Result<()>> {
        loop {
            match &mut self.position {
                Position::Planned(planned) => {
                    match ready!(self.chunk.load_planned(planned, load, held, fetched, scratch)) {
                        Ok(()) if !self.rely_on_new_pages(held) => self.leave_plan(held),
                        Ok(()) if self.reaches_past_learned(load) => {
                            self.position =
                                Position::Sequential(Box::new(self.chunk.sequence_after_learned()));
                        }
                        Ok(()) => return Poll::Ready(Ok(())),
                        Err(error) => self.doubt_index(error, held)?,
                    }
                }
                Position::Checking(..) => ready!(self.check_index(held, fetched, scratch))?,
                Position::Sequential(sequence) => {
                    let progress =
                        self.chunk.load_in_sequence(sequence, self.planned_end, load, held, fetched, scratch);
                    return progress.map_err(|error| error.in_page(sequence.ordinal()));
                }
            }
        }
    }

    /// Loads the chunk's dictionary, unless it has none or that has been done.
    pub(super) fn load_dictionary(
        &mut self,
        need: DictionaryIs,
        held: &mut HeldPages,
        fetched: &mut Fetched,
        scratch: &mut Scratch,
    ) -> Poll<Result<()>> {
        while self.dictionary().is_none() {
            let prefix = match &mut self.position {
                Position::Planned(planned) => planned.plan().dictionary_prefix(),
                Position::Checking(..) => {
                    ready!(self.check_index(held, fetched, scratch))?;
                    continue;
                }
                Position::Sequential(sequence) => match learned_prefix(self.chunk.plan()) {
                    Some(prefix) => prefix,
                    None => return self.chunk.pass_dictionary(sequence, fetched),
                },
            };
            if prefix.is_empty() && need == DictionaryIs::Optional {
                break;
            }
            let end = prefix.end;
            if self.chunk.take_cached_dictionary(end) {
                break;
            }
            let bytes = ready!(fetched.get(prefix));
            match read_dictionary_prefix(bytes, self.chunk.plan().layout.format.clone()) {
                Ok(page) => self.chunk.open_dictionary(page, end)?,
                Err(error) => self.doubt_index(error, held)?,
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Whether a load wants rows of pages whose locations are not known.
    fn reaches_past_learned(&self, load: Load) -> bool {
        let Some(rest) = self.chunk.plan().unlearned() else { return false };
        load.rows.wants_any(rest.first_row..self.chunk.group.selection.group().end)
    }

    /// Records that the rows of the pages just loaded are going to be used. False if another reader has
    /// meanwhile found the index false.
    fn rely_on_new_pages(&mut self, held: &HeldPages) -> bool {
        let Some(last) = held.ordinals_from(self.planned_end).next() else {
            return true;
        };
        if !self.chunk.plan().rely_on_index(held.ordinals_from(self.planned_end)) {
            return false;
        }
        self.planned_end = last + 1;
        true
    }

    /// Starts to find out whether `error` is the index's fault.
    fn doubt_index(&mut self, error: Error, held: &mut HeldPages) -> Result<()> {
        if error.kind() != ErrorKind::Corrupt || self.chunk.plan().learned.is_some() {
            return Err(error);
        }
        if self.chunk.plan().is_index_rejected() {
            self.leave_plan(held);
        } else {
            self.position = Position::Checking(Box::new(IndexCheck::new(self.chunk.sequence())), Some(error));
        }
        Ok(())
    }

    fn check_index(
        &mut self,
        held: &mut HeldPages,
        fetched: &mut Fetched,
        scratch: &mut Scratch,
    ) -> Poll<Result<()>> {
        let Position::Checking(check, error) = &mut self.position else {
            unreachable!("only called while checking");
        };
        let plan = self.chunk.plan();
        let index = plan.locations.as_ref().expect("a planned chunk has an index");
        let walked = ready!(check.run(index, &self.chunk.stored().leaf, fetched, scratch));
        let error = error.take().unwrap_or_else(|| Error::corrupt("the column chunk has failed before"));
        if walked.is_err() || check.confirms_index() {
            return Poll::Ready(Err(error));
        }
        match plan.reject_index(&check.right_pages, check.has_right_rows) {
            Rejection::TooLate => {
                let note = "rows have been chosen by this false index; read the file without indexes";
                return Poll::Ready(Err(error.noting(note)));
            }
            Rejection::First => {
                let group = &self.chunk.group;
                let column = &self.chunk.stored().path;
                tracing::warn!(row_group = group.index, column, cause = %error, "reading in sequence");
                group.scan.metrics().with(|metrics| metrics.indexes_rejected += 1);
            }
            Rejection::Repeated => {}
        }
        self.leave_plan(held);
        Poll::Ready(Ok(()))
    }

    /// Starts again at the chunk's first page. What an unfinished load has taken by the plan is loaded anew.
    fn leave_plan(&mut self, held: &mut HeldPages) {
        held.drop_from(self.planned_end);
        self.position = Position::Sequential(Box::new(self.chunk.sequence()));
    }
}

/// The bytes before the first data page, if its location has been learned.
fn learned_prefix(plan: &ChunkPlan) -> Option<Range<u64>> {
    let locations = &plan.learned.as_ref()?.locations;
    Some(locations.chunk_start()..locations.first_page_start())
}
