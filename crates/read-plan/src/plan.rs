use std::ops::Range;

use pagehop_row_ranges::{GroupRow, Selection};

use crate::{PageEntry, PageLocations};

/// The pages of one column chunk that hold a wanted row.
#[derive(Clone, Debug)]
pub struct PagePlan {
    chunk_start: u64,
    first_data_page: u64,
    entries: Vec<PageEntry>,
}

/// The ranges of the file that some planned pages need.
#[derive(Debug)]
pub struct Prefetch {
    /// The dictionary, if they are likely to use it.
    pub dictionary: Option<Range<u64>>,
    /// One for each page, in order.
    pub pages: Vec<Range<u64>>,
}

impl PagePlan {
    /// Plans the pages that hold a live row of `selection`. With none there is no plan, and nothing to read.
    pub fn new(locations: &PageLocations, selection: &Selection) -> Option<Self> {
        let pages = locations.overlapping(selection.ranges());
        let entries: Vec<_> = pages.filter(|page| selection.wants_any(page.rows.clone())).cloned().collect();
        let (chunk_start, first_data_page) = (locations.chunk_start(), locations.pages()[0].offset);
        (!entries.is_empty()).then_some(Self { chunk_start, first_data_page, entries })
    }

    /// The planned pages, in order. There is at least one.
    pub fn entries(&self) -> &[PageEntry] {
        &self.entries
    }

    /// The planned pages that hold any of `rows`.
    pub fn entries_in(&self, rows: Range<GroupRow>) -> &[PageEntry] {
        let later = &self.entries[self.entries.partition_point(|entry| entry.rows.end <= rows.start)..];
        &later[..later.partition_point(|entry| entry.rows.start < rows.end)]
    }

    /// Where the chunk's first data page, planned or not, starts in its stream.
    pub fn first_data_page(&self) -> u64 {
        self.first_data_page
    }

    /// A page's bytes in the file.
    pub fn file_range(&self, entry: &PageEntry) -> Range<u64> {
        let start = self.chunk_start + entry.offset;
        start..start + entry.size
    }

    /// The bytes in the file before the first data page: the dictionary, if there are any.
    pub fn dictionary_prefix(&self) -> Range<u64> {
        self.chunk_start..self.chunk_start + self.first_data_page
    }

    /// Exactly the bytes to fetch for the planned pages in `rows` that `keep` accepts.
    ///
    /// Writers code a chunk's first `coded_pages` with its dictionary, so that is left out if all
    /// these pages come later. This is a forecast: each page's own header decides.
    pub fn prefetch_ranges(
        &self,
        rows: Range<GroupRow>,
        coded_pages: usize,
        keep: impl Fn(&PageEntry) -> bool,
    ) -> Prefetch {
        let mut pages = self.entries_in(rows).iter().filter(|entry| keep(entry)).peekable();
        let uses_dictionary = pages.peek().is_some_and(|first| first.ordinal < coded_pages);
        Prefetch {
            dictionary: Some(self.dictionary_prefix()).filter(|prefix| uses_dictionary && !prefix.is_empty()),
            pages: pages.map(|entry| self.file_range(entry)).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use pagehop_base::SkipReason;
    use pagehop_row_ranges::FileRow;

    use super::*;
    use crate::PageLocation;

    const ALL: Range<GroupRow> = GroupRow(0)..GroupRow(100);

    /// Ten pages of ten rows and 50 bytes, behind a dictionary of 200 bytes at offset 1000.
    fn plan(wanted: &[u64]) -> Option<PagePlan> {
        let claims: Vec<_> = (0..10)
            .map(|page| PageLocation { offset: 1200 + 50 * page, size: 50, first_row: 10 * page })
            .collect();
        let locations = PageLocations::check(&claims, 1000..1700, 100).unwrap();
        let mut selection = Selection::new(FileRow(0)..FileRow(100), None);
        selection.narrow(
            &wanted.iter().map(|&row| GroupRow(row)..GroupRow(row + 1)).collect(),
            SkipReason::Ranges,
        );
        PagePlan::new(&locations, &selection)
    }

    fn ranges(plan: &PagePlan, coded_pages: usize) -> Vec<Range<u64>> {
        let Prefetch { dictionary, pages } = plan.prefetch_ranges(ALL, coded_pages, |_| true);
        dictionary.into_iter().chain(pages).collect()
    }

    #[test]
    fn entries_are_relative_to_the_stream_and_ranges_to_the_file() {
        let plan = plan(&[19, 80, 90]).unwrap();
        let entries: Vec<_> =
            plan.entries().iter().map(|entry| (entry.ordinal, entry.offset, entry.size)).collect();
        assert_eq!(entries, [(1, 250, 50), (8, 600, 50), (9, 650, 50)]);
        assert_eq!(plan.first_data_page(), 200);
        assert_eq!(ranges(&plan, 10), [1000..1200, 1250..1300, 1600..1650, 1650..1700]);
    }

    #[test]
    fn the_dictionary_is_left_out_when_no_planned_page_is_coded() {
        assert_eq!(ranges(&plan(&[30, 50]).unwrap(), 3), [1350..1400, 1450..1500]);
        assert_eq!(ranges(&plan(&[29]).unwrap(), 3), [1000..1200, 1300..1350]);
    }

    #[test]
    fn an_empty_selection_has_no_plan() {
        assert!(plan(&[]).is_none());
    }
}
