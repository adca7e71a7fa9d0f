//! The plan of one column chunk, and what its readers share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use pagehop_decode::Dictionary;
use pagehop_page_reader::Page;
use pagehop_predicate::Bounds;
use pagehop_read_plan::{PageEntry, PageLocations, PagePlan};
use pagehop_row_ranges::{Mask, Selection};

use crate::cache::PageCache;
use crate::file::ChunkLayout;
use crate::read::{LearnedPages, UnlearnedPages};

pub(crate) struct ChunkPlan {
    pub(crate) layout: ChunkLayout,
    /// `None` if the chunk has no usable offset index, or it was not worth loading.
    pub(crate) locations: Option<Arc<PageLocations>>,
    /// In place of `locations`: what earlier scans have found by reading in sequence.
    pub(crate) learned: Option<Arc<LearnedPages>>,
    pub(crate) cache: Option<Arc<PageCache>>,
    /// `None` if the chunk is read in sequence, or not at all.
    pub(crate) pages: Option<Arc<PagePlan>>,
    /// Set by the first reader to need it.
    pub(crate) dictionary: OnceLock<Dictionary>,
    /// For each data page that any reader has come to, whether it was fetched.
    fetched: Mutex<Mask>,
    /// By ordinal, the latest pages that reach into a window that another thread may have.
    straddling: Mutex<BTreeMap<usize, Page>>,
    /// Whether the column index has been applied, to the rows that the offset index gives each page.
    pub(super) has_used_page_bounds: bool,
    index_use: Mutex<IndexUse>,
}

/// What pruning has learnt of a chunk.
pub(super) struct PrunedChunk {
    pub(super) layout: ChunkLayout,
    pub(super) locations: Option<Arc<PageLocations>>,
    /// One for each of `locations`.
    pub(super) page_bounds: Option<Arc<[Bounds]>>,
}

/// Where the readers have relied on the offset index.
#[derive(Default)]
struct IndexUse {
    /// The ordinals of the pages whose rows they have numbered by it.
    pages: Vec<usize>,
    is_rejected: bool,
}

/// The outcome of finding an offset index false.
pub(crate) enum Rejection {
    /// All readers go on without it.
    First,
    /// Another reader had found the same.
    Repeated,
    /// Rows have been skipped or returned by the false index already.
    TooLate,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ChunkPlan {
    pub(super) fn new(pruned: PrunedChunk, selection: &Selection, cache: Option<PageCache>) -> Self {
        let PrunedChunk { layout, locations, page_bounds } = pruned;
        let coded_pages = layout.page_counts.map(|counts| counts.coded);
        let learned = match (&locations, &cache) {
            (None, Some(cache)) => cache.learned_pages(),
            _ => None,
        };
        let known = locations.as_deref().or(learned.as_ref().map(|learned| &learned.locations));
        let pages = known.and_then(|known| PagePlan::new(known, selection, coded_pages));
        Self {
            layout,
            locations,
            learned,
            cache: cache.map(Arc::new),
            pages: pages.map(Arc::new),
            dictionary: OnceLock::new(),
            fetched: Mutex::default(),
            straddling: Mutex::default(),
            has_used_page_bounds: page_bounds.is_some(),
            index_use: Mutex::default(),
        }
    }

    /// The pages after the learned ones, if some are learned and some are not.
    pub(crate) fn unlearned(&self) -> Option<UnlearnedPages> {
        self.learned.as_ref()?.rest
    }

    /// Whether a planned page is in the cache just now.
    pub(crate) fn is_cached(&self, page: &PageEntry) -> bool {
        self.cache.as_ref().is_some_and(|cache| cache.has_page(self.layout.bytes.start + page.offset))
    }

    /// Whether the dictionary is loaded, or in the cache just now.
    pub(crate) fn has_dictionary(&self) -> bool {
        if self.dictionary.get().is_some() {
            return true;
        }
        match (&self.cache, &self.pages) {
            (Some(cache), Some(plan)) => cache.has_dictionary(plan.dictionary_prefix().end),
            _ => false,
        }
    }

    /// Records that a reader takes these pages to hold the rows that the offset index says. False if it must not.
    pub(crate) fn rely_on_index(&self, ordinals: impl Iterator<Item = usize>) -> bool {
        let mut index_use = lock(&self.index_use);
        if !index_use.is_rejected {
            index_use.pages.extend(ordinals);
        }
        !index_use.is_rejected
    }

    pub(crate) fn is_index_rejected(&self) -> bool {
        lock(&self.index_use).is_rejected
    }

    /// Gives up the offset index, which is right only about `right_pages`, unless it has done harm already.
    pub(crate) fn reject_index(&self, right_pages: &Mask, has_right_rows: bool) -> Rejection {
        let mut index_use = lock(&self.index_use);
        if index_use.is_rejected {
            return Rejection::Repeated;
        }
        let is_right = |&ordinal: &usize| ordinal < right_pages.len() && right_pages.get(ordinal);
        if !index_use.pages.iter().all(is_right) || (self.has_used_page_bounds && !has_right_rows) {
            return Rejection::TooLate;
        }
        index_use.is_rejected = true;
        Rejection::First
    }

    /// Records that a reader has come to a data page. True if it is the first to fetch it.
    pub(crate) fn visit(&self, ordinal: usize, is_fetched: bool) -> bool {
        let mut fetched = self.fetched_pages();
        let unseen = (ordinal + 1).saturating_sub(fetched.len());
        fetched.push_repeated(false, unseen);
        let is_first = is_fetched && !fetched.get(ordinal);
        if is_first {
            fetched.fill(ordinal..ordinal + 1, true);
        }
        is_first
    }

    pub(super) fn fetched_pages(&self) -> MutexGuard<'_, Mask> {
        lock(&self.fetched)
    }

    /// The page, if another reader has [shared](Self::share) it.
    pub(crate) fn shared(&self, ordinal: usize) -> Option<Page> {
        lock(&self.straddling).get(&ordinal).cloned()
    }

    /// Lets other readers use a page without fetching and decompressing it again, until `keep` later ones are shared.
    pub(crate) fn share(&self, ordinal: usize, page: Page, keep: usize) -> Page {
        let mut pages = lock(&self.straddling);
        let page = pages.entry(ordinal).or_insert_with(|| page.shared()).clone();
        if pages.len() > keep {
            pages.pop_first();
        }
        page
    }
}
