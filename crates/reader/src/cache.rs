//! What one scan finds in the cache of one column chunk, and what it leaves there.
//!
//! Indexes and learned page locations are small, and always kept. Pages and dictionaries are kept as far as the
//! scan's [`CacheAccount`] admits them. They are kept decompressed, with one exception: the first scan of a chunk,
//! if it wants only a few rows, stops decompressing early as it would without a cache, and keeps the page as
//! stored. The next scan to find it there decompresses it.

use std::sync::Arc;

use pagehop_base::{CacheAccount, FileCache, Slot};
use pagehop_decode::{Dictionary, Leaf, SeekTable};
use pagehop_page_reader::Page;
use pagehop_predicate::{Bounds, Domain, Key};
use pagehop_read_plan::PageLocations;

use crate::read::LearnedPages;
use crate::schema::LeafColumn;

/// The cache of a file, with the account of the scan that uses it.
#[derive(Clone)]
pub(crate) struct ScanCache {
    pub(crate) file: FileCache,
    pub(crate) account: Arc<CacheAccount>,
}

/// A column chunk's name in the cache.
#[derive(Clone, Copy)]
pub(crate) struct ChunkId(u64);

impl ChunkId {
    pub(crate) fn new(group: usize, leaf: usize) -> Self {
        // Thrift's lists have fewer than 2^31 elements.
        Self((group as u64) << 32 | leaf as u64)
    }

    /// For what the chunk has only one of.
    pub(crate) fn slot(self) -> Slot {
        (self.0, 0)
    }

    /// For the data page at this position in the file. A dictionary has that of the first data page, so it is not
    /// found by an offset index that leaves that page out.
    pub(crate) fn page_slot(self, offset: u64) -> Slot {
        (self.0, offset)
    }
}

/// A data page in the cache.
pub(crate) struct CachedPage {
    pub(crate) page: Page,
    /// Empty until single rows are taken from the page.
    pub(crate) seek_table: SeekTable,
}

/// A column index, decoded for one way of reading its column.
struct CachedBounds {
    leaf: Leaf,
    domain: Domain,
    bounds: Arc<[Bounds]>,
}

/// The id of the first scan that has read a chunk.
struct FirstScan(u64);

impl ScanCache {
    pub(crate) fn offset_index(&self, chunk: ChunkId) -> Option<Arc<PageLocations>> {
        self.file.get(chunk.slot())
    }

    pub(crate) fn keep_offset_index(&self, chunk: ChunkId, locations: &Arc<PageLocations>) {
        self.file.put(chunk.slot(), locations.clone(), size_of_val(locations.pages()));
    }

    pub(crate) fn page_bounds(&self, chunk: ChunkId, column: &LeafColumn) -> Option<Arc<[Bounds]>> {
        let cached = self.file.get::<CachedBounds>(chunk.slot())?;
        let is_read_alike = cached.leaf == column.leaf && cached.domain == column.domain;
        is_read_alike.then(|| cached.bounds.clone())
    }

    pub(crate) fn keep_page_bounds(&self, chunk: ChunkId, column: &LeafColumn, bounds: &Arc<[Bounds]>) {
        let mut len = size_of_val(&**bounds);
        for key in bounds.iter().flat_map(|page| [&page.min, &page.max]) {
            if let Some(Key::Bytes(bytes)) = key {
                len += bytes.len();
            }
        }
        let cached =
            CachedBounds { leaf: column.leaf.clone(), domain: column.domain, bounds: bounds.clone() };
        self.file.put(chunk.slot(), Arc::new(cached), len);
    }

    /// The part for the pages of a chunk that is about to be read. `wants_few_rows` is true for a lookup.
    pub(crate) fn pages_of(&self, chunk: ChunkId, wants_few_rows: bool) -> PageCache {
        let is_repeated = self.account.expects_repeats() || self.was_read_by_another(chunk);
        PageCache { scan: self.clone(), chunk, is_repeated, decompresses: is_repeated || !wants_few_rows }
    }

    fn was_read_by_another(&self, chunk: ChunkId) -> bool {
        if let Some(first) = self.file.get::<FirstScan>(chunk.slot()) {
            return first.0 != self.account.id();
        }
        self.file.put(chunk.slot(), Arc::new(FirstScan(self.account.id())), 0);
        false
    }
}

/// One scan's access to the cached pages of one column chunk. Pages go by their position in the file.
pub(crate) struct PageCache {
    scan: ScanCache,
    chunk: ChunkId,
    /// Whether the chunk is known to be read again and again.
    is_repeated: bool,
    /// Whether pages are kept decompressed.
    decompresses: bool,
}

impl PageCache {
    pub(crate) fn has_page(&self, offset: u64) -> bool {
        self.scan.file.contains::<CachedPage>(self.chunk.page_slot(offset))
    }

    /// The page that takes these `len` bytes of the file.
    pub(crate) fn page(&self, offset: u64, len: u64) -> Option<Page> {
        let cached = self.scan.file.get::<CachedPage>(self.chunk.page_slot(offset))?;
        if cached.page.header().total_len() as u64 != len {
            return None;
        }
        self.scan.account.count_hits(1);
        let page = cached.page.clone();
        if self.decompresses && page.is_compressed() {
            Some(self.keep_page(offset, page))
        } else {
            Some(page)
        }
    }

    /// Takes a page that has been read from the file, and gives it back in the form that is now the quickest to use.
    pub(crate) fn offer_page(&self, offset: u64, page: Page) -> Page {
        self.scan.account.count_miss();
        self.keep_page(offset, page)
    }

    fn keep_page(&self, offset: u64, page: Page) -> Page {
        let Some(kept) = self.admit(&page) else { return page };
        let len = kept.memory_len() + SeekTable::max_memory_len(kept.header().entries);
        let cached = CachedPage { page: kept.clone(), seek_table: SeekTable::default() };
        self.scan.file.put(self.chunk.page_slot(offset), Arc::new(cached), len);
        kept
    }

    /// The page in the form in which to keep it. `None` if it is not to be kept.
    fn admit(&self, page: &Page) -> Option<Page> {
        let len = page.body_len().max(page.header().stored_len);
        if !self.scan.account.admits(len, self.is_repeated, self.scan.file.capacity()) {
            return None;
        }
        if !self.decompresses {
            return Some(page.clone().detached());
        }
        // Whoever reads a damaged page meets its error then, and can say where it is.
        Some(page.decompressed().ok()?.detached())
    }

    pub(crate) fn has_dictionary(&self, end: u64) -> bool {
        self.scan.file.contains::<Dictionary>(self.chunk.page_slot(end))
    }

    /// The dictionary that reaches to `end` in the file.
    pub(crate) fn dictionary(&self, end: u64) -> Option<Dictionary> {
        let cached = self.scan.file.get::<Dictionary>(self.chunk.page_slot(end))?;
        self.scan.account.count_hits(1);
        Some(Arc::unwrap_or_clone(cached))
    }

    /// Takes a dictionary page that has been read from the file, and has `open` make the dictionary.
    pub(crate) fn offer_dictionary<E>(
        &self,
        page: Page,
        end: u64,
        open: impl FnOnce(Page) -> Result<Dictionary, E>,
    ) -> Result<Dictionary, E> {
        self.scan.account.count_miss();
        let Some(kept) = self.admit(&page) else { return open(page) };
        let dictionary = open(kept)?;
        self.scan.file.put(
            self.chunk.page_slot(end),
            Arc::new(dictionary.clone()),
            dictionary.max_memory_len(),
        );
        Ok(dictionary)
    }

    pub(crate) fn learned_pages(&self) -> Option<Arc<LearnedPages>> {
        self.scan.file.get(self.chunk.slot())
    }

    /// Keeps what a reader has learned, unless more is known already.
    pub(crate) fn keep_learned_pages(&self, learned: LearnedPages) {
        let count = learned.locations.pages().len();
        if self.learned_pages().is_none_or(|known| known.locations.pages().len() < count) {
            let len = size_of_val(learned.locations.pages());
            self.scan.file.put(self.chunk.slot(), Arc::new(learned), len);
        }
    }
}
