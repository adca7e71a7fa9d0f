//! The pages of one column chunk that a reader has loaded and not yet finished with.

use std::collections::VecDeque;

use pagehop_decode::DataPage;

/// So many pages stay decompressed whatever their size, since an ordinary batch straddles two.
const MIN_DECOMPRESSED_PAGES: usize = 2;

/// The loaded pages, in order.
pub(super) struct HeldPages {
    pub(super) pages: VecDeque<DataPage>,
    /// What they would take if all were decompressed.
    bytes: u64,
    max_decompressed: u64,
}

impl HeldPages {
    /// Pages that wait stay decompressed only while they take `max_decompressed` bytes.
    pub(super) fn new(max_decompressed: u64) -> Self {
        Self { pages: VecDeque::with_capacity(1), bytes: 0, max_decompressed }
    }

    pub(super) fn push(&mut self, page: DataPage) {
        let bytes_before = self.bytes;
        self.bytes += page.decompressed_len() as u64;
        self.pages.push_back(page);
        // A V1 page of lists has been decompressed already, to count its rows.
        self.limit_decompressed(self.pages.len() - 1, bytes_before);
    }

    /// Lets go of the first page.
    pub(super) fn pop(&mut self) {
        let page = self.pages.pop_front().expect("a page is held");
        self.bytes -= page.decompressed_len() as u64;
    }

    /// The ordinals of the pages from `first` on, last first.
    pub(super) fn ordinals_from(&self, first: usize) -> impl Iterator<Item = usize> {
        self.pages.iter().rev().map(DataPage::ordinal).take_while(move |&ordinal| ordinal >= first)
    }

    /// Lets go of the pages from the ordinal `first` on.
    pub(super) fn drop_from(&mut self, first: usize) {
        while let Some(page) = self.pages.pop_back_if(|page| page.ordinal() >= first) {
            self.bytes -= page.decompressed_len() as u64;
        }
    }

    /// Frees the decompressed body of the page at `index` if the `bytes_before` it exceed the limit.
    pub(super) fn limit_decompressed(&mut self, index: usize, bytes_before: u64) {
        if index >= MIN_DECOMPRESSED_PAGES && bytes_before > self.max_decompressed {
            self.pages[index].release_decompressed();
        }
    }
}
