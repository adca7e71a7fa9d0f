//! The pages that hold a wanted row, and the bytes that reading them needs.

use std::ops::Range;

use pagehop_row_ranges::{GroupRow, Selection};

use crate::{PageEntry, PageLocations};

/// The pages of one column chunk that hold a wanted row.
#[derive(Clone, Debug)]
pub struct PagePlan {
    chunk_start: u64,
    first_data_page: u64,
    /// How many of the chunk's first data pages are expected to use its dictionary.
    coded_pages: usize,
    entries: Vec<PageEntry>,
}

/// A range of the file that some planned pages need.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// All that comes before the chunk's first data page.
    Dictionary(Range<u64>),
    /// One data page, with its header.
    Page(Range<u64>),
}

impl PagePlan {
    /// Plans the pages that hold a live row of `selection`. With none there is no plan, and nothing to read.
    ///
    /// `coded_pages` is how many data pages use the dictionary, by the footer's encoding statistics.
    /// Without those, all are taken to. A chunk that has a dictionary nearly always does use it
    /// throughout, so the other guess would cost most reads a second round trip. This one costs a
    /// needless fetch only where a writer both outgrew its dictionary and did not record it, and even
    /// then the dictionary is never decompressed.
    pub fn new(locations: &PageLocations, selection: &Selection, coded_pages: Option<usize>) -> Option<Self> {
        let pages = locations.overlapping(selection.ranges());
        let entries: Vec<_> = pages.filter(|page| selection.wants_any(page.rows.clone())).cloned().collect();
        if entries.is_empty() {
            return None;
        }
        Some(Self {
            chunk_start: locations.chunk_start(),
            first_data_page: locations.pages()[0].offset,
            coded_pages: coded_pages.unwrap_or(usize::MAX),
            entries,
        })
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

    /// Where the chunk's first data page, planned or not, starts within the chunk.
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

    /// The bytes to fetch for the planned pages in `rows` that `is_wanted` accepts, in file order.
    ///
    /// A writer codes a chunk's first pages and never returns to a dictionary that it has given up.
    /// So the dictionary is needed if the first of these pages is coded. That is a forecast: each
    /// page's own header decides, and a reader that finds it wrong asks for the dictionary then.
    pub fn needs(
        &self,
        rows: Range<GroupRow>,
        is_wanted: impl Fn(&PageEntry) -> bool,
    ) -> impl Iterator<Item = Need> {
        let mut pages = self.entries_in(rows).iter().filter(move |entry| is_wanted(entry)).peekable();
        let has_dictionary = self.first_data_page > 0;
        let dictionary = match pages.peek() {
            Some(first) if has_dictionary && first.ordinal < self.coded_pages => {
                Some(Need::Dictionary(self.dictionary_prefix()))
            }
            _ => None,
        };
        dictionary.into_iter().chain(pages.map(|entry| Need::Page(self.file_range(entry))))
    }
}

#[cfg(test)]
mod tests {
    use pagehop_base::SkipReason;
    use pagehop_row_ranges::{FileRow, RowSelection};

    use super::Need::{Dictionary, Page};
    use super::*;
    use crate::PageLocation;

    const ALL_ROWS: Range<GroupRow> = GroupRow(0)..GroupRow(100);

    /// Ten pages of ten rows and 50 bytes from offset 1200 on, in a chunk that starts at `chunk_start`.
    fn plan_in(chunk_start: u64, wanted: &[u64], coded_pages: Option<usize>) -> Option<PagePlan> {
        let claims: Vec<_> = (0..10)
            .map(|page| PageLocation { offset: 1200 + 50 * page, size: 50, first_row: 10 * page })
            .collect();
        let locations = PageLocations::check(&claims, chunk_start..1700, 100).unwrap();
        let wanted = wanted.iter().map(|&row| GroupRow(row)..GroupRow(row + 1)).collect();
        let mut selection = Selection::of(FileRow(0)..FileRow(100), &RowSelection::default());
        selection.narrow(&wanted, SkipReason::Ranges);
        PagePlan::new(&locations, &selection, coded_pages)
    }

    /// The same behind a dictionary at 1000..1200.
    fn plan(wanted: &[u64], coded_pages: Option<usize>) -> PagePlan {
        plan_in(1000, wanted, coded_pages).unwrap()
    }

    fn all_needs(plan: &PagePlan) -> Vec<Need> {
        plan.needs(ALL_ROWS, |_| true).collect()
    }

    #[test]
    fn entries_are_relative_to_the_chunk_and_ranges_to_the_file() {
        let plan = plan(&[19, 80, 90], Some(10));
        let entries: Vec<_> =
            plan.entries().iter().map(|entry| (entry.ordinal, entry.offset, entry.size)).collect();
        assert_eq!(entries, [(1, 250, 50), (8, 600, 50), (9, 650, 50)]);
        assert_eq!(plan.first_data_page(), 200);
        assert_eq!(
            all_needs(&plan),
            [Dictionary(1000..1200), Page(1250..1300), Page(1600..1650), Page(1650..1700)]
        );
    }

    #[test]
    fn the_dictionary_is_left_out_when_no_planned_page_is_coded() {
        assert_eq!(all_needs(&plan(&[30, 50], Some(3))), [Page(1350..1400), Page(1450..1500)]);
        assert_eq!(all_needs(&plan(&[29], Some(3))), [Dictionary(1000..1200), Page(1300..1350)]);
    }

    #[test]
    fn without_statistics_a_dictionary_is_needed_if_there_is_one() {
        assert_eq!(all_needs(&plan(&[99], None)), [Dictionary(1000..1200), Page(1650..1700)]);
        assert_eq!(all_needs(&plan_in(1200, &[99], None).unwrap()), [Page(1650..1700)]);
    }

    #[test]
    fn pages_outside_the_rows_or_no_longer_wanted_need_no_dictionary() {
        let plan = plan(&[5, 25, 55], Some(3));
        let later = GroupRow(10)..GroupRow(100);
        assert_eq!(Vec::from_iter(plan.needs(later, |page| page.ordinal != 2)), [Page(1450..1500)]);
        assert_eq!(plan.needs(ALL_ROWS, |_| false).next(), None);
    }

    #[test]
    fn an_empty_selection_has_no_plan() {
        assert!(plan_in(1000, &[], None).is_none());
    }
}
