//! Reading a chunk by its plan, with jumps over the pages that hold no wanted row.

use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, ready};

use pagehop_base::{Error, Fetched, Result, SharedBytes};
use pagehop_read_plan::{Need, PageEntry, PagePlan};
use pagehop_row_ranges::GroupRow;

use crate::{Page, PageFormat, PageHeader, PageKind};

/// Reads the pages of a plan, and no byte of any other.
#[derive(Debug)]
pub struct PlannedPages {
    plan: Arc<PagePlan>,
    format: PageFormat,
    /// The position among the plan's entries of the page to read next.
    next: usize,
}

impl PlannedPages {
    /// Starts before the plan's first page.
    pub fn new(plan: Arc<PagePlan>, format: impl Into<PageFormat>) -> Self {
        Self { plan, format: format.into(), next: 0 }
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

    /// Whether all that the remaining pages in `rows` [need](PagePlan::needs) is here, counting only
    /// those that `is_wanted` accepts. What is missing is noted together, so that one wait brings it all.
    pub fn require(
        &self,
        rows: Range<GroupRow>,
        is_wanted: impl Fn(&PageEntry) -> bool,
        has_dictionary: bool,
        fetched: &mut Fetched,
    ) -> bool {
        let Some(next) = self.remaining().first() else { return true };
        let rows = rows.start.max(next.rows.start)..rows.end;
        let mut is_complete = true;
        for need in self.plan.needs(rows, is_wanted) {
            match need {
                Need::Dictionary(_) if has_dictionary => {}
                Need::Dictionary(bytes) | Need::Page(bytes) => is_complete &= fetched.require(bytes),
            }
        }
        is_complete
    }

    /// The next planned page, checked against its entry, or `None` when the plan has ended.
    pub fn read(&mut self, fetched: &mut Fetched) -> Poll<Result<Option<Page>>> {
        let Some(entry) = self.remaining().first() else { return Poll::Ready(Ok(None)) };
        let bytes = ready!(fetched.get(self.plan.file_range(entry)));
        let page = read_data_page(&bytes, &self.format, entry.ordinal)?;
        self.next += 1;
        Poll::Ready(Ok(Some(page)))
    }
}

/// The page that the offset index says `bytes` are.
fn read_data_page(bytes: &SharedBytes, format: &PageFormat, ordinal: usize) -> Result<Page> {
    let Some(header) = format.peek(bytes, ordinal)?.filter(PageHeader::is_data) else {
        return Err(Error::corrupt("the offset index does not point at a data page"));
    };
    let claimed = bytes.len();
    let actual = header.total_len();
    if actual != claimed {
        let cause = format!("the offset index gives the page {claimed} bytes, its header {actual}");
        return Err(Error::corrupt(cause));
    }
    format.page(header, bytes, ordinal)
}

/// Finds the dictionary among the bytes before a chunk's first data page.
pub fn read_dictionary_prefix(mut prefix: SharedBytes, format: impl Into<PageFormat>) -> Result<Page> {
    let format = format.into();
    let mut dictionary = None;
    while !prefix.is_empty() {
        let header = match format.peek(&prefix, 0) {
            Ok(Some(header)) if header.total_len() <= prefix.len() => header,
            // A writer may pad its pages.
            _ if dictionary.is_some() => break,
            Ok(_) => return Err(Error::corrupt("the dictionary runs into the first data page")),
            Err(error) => return Err(error),
        };
        let rest = prefix.slice_from(header.total_len());
        if header.is_data() {
            return Err(Error::corrupt("the offset index leaves out the chunk's first data page"));
        }
        if matches!(header.kind, PageKind::Dictionary) && dictionary.is_none() {
            dictionary = Some(format.page(header, &prefix, 0)?);
        }
        prefix = rest;
    }
    dictionary
        .ok_or_else(|| Error::corrupt("the page is dictionary-encoded, but its chunk has no dictionary"))
}

#[cfg(test)]
mod tests {
    use pagehop_base::SkipReason;
    use pagehop_codec::Codec;
    use pagehop_read_plan::{PageLocation, PageLocations};
    use pagehop_row_ranges::{FileRow, RowSelection, Selection};

    use super::*;
    use crate::testing::{File, data_page, dictionary_page, index_page};

    /// A dictionary and five data pages of ten rows, whose bodies repeat their ordinals.
    fn chunk() -> File {
        let mut pages = vec![dictionary_page(b"words")];
        pages.extend((0..5).map(|ordinal| data_page(&[ordinal; 30])));
        File::new(&pages)
    }

    fn index(file: &File) -> Vec<PageLocation> {
        let mut index = Vec::new();
        for (ordinal, page) in file.pages[1..].iter().enumerate() {
            let size = (page.end - page.start) as i32;
            index.push(PageLocation { offset: page.start as i64, size, first_row: 10 * ordinal as i64 });
        }
        index
    }

    fn reader(file: &File, index: &[PageLocation], wanted: &[u64]) -> PlannedPages {
        let locations = PageLocations::check(index, file.chunk(), 50).unwrap();
        let wanted = wanted.iter().map(|&row| GroupRow(row)..GroupRow(row + 1)).collect();
        let mut selection = Selection::of(FileRow(0)..FileRow(50), &RowSelection::default());
        selection.narrow(&wanted, SkipReason::Ranges);
        let plan = PagePlan::new(&locations, &selection, Some(5)).unwrap();
        PlannedPages::new(Arc::new(plan), Codec::Uncompressed)
    }

    fn next_ordinal(file: &mut File, pages: &mut PlannedPages) -> Option<u8> {
        let page = file.drive(|fetched| pages.read(fetched)).unwrap()?;
        Some(page.body(1).unwrap()[0])
    }

    fn first_error(mut file: File, index: &[PageLocation]) -> String {
        let mut pages = reader(&file, index, &[0]);
        file.drive(|fetched| pages.read(fetched)).unwrap_err().to_string()
    }

    #[test]
    fn only_planned_pages_that_are_not_skipped_are_asked_for() {
        let mut file = chunk();
        let mut pages = reader(&file, &index(&file), &[10, 19, 35, 49]);
        assert_eq!(next_ordinal(&mut file, &mut pages), Some(1));
        pages.skip(1);
        assert_eq!(next_ordinal(&mut file, &mut pages), Some(4));
        pages.skip(7);
        assert_eq!(next_ordinal(&mut file, &mut pages), None);
        assert_eq!(file.requests, [file.pages[2].clone(), file.pages[5].clone()]);
    }

    #[test]
    fn the_dictionary_and_the_remaining_pages_are_required_together() {
        let mut file = chunk();
        let mut pages = reader(&file, &index(&file), &[0, 10, 20, 30, 40]);
        next_ordinal(&mut file, &mut pages);
        let missing = |has_dictionary| {
            let mut fetched = Fetched::default();
            let rows = GroupRow(0)..GroupRow(31);
            assert!(!pages.require(rows, |page| page.ordinal != 2, has_dictionary, &mut fetched));
            fetched.take_missing_as_noted()
        };
        assert_eq!(missing(false), [0, 2, 4].map(|page| file.pages[page].clone()));
        assert_eq!(missing(true), [2, 4].map(|page| file.pages[page].clone()));
        assert!(pages.require(GroupRow(0)..GroupRow(10), |_| true, false, &mut Fetched::default()));
    }

    #[test]
    fn a_page_must_be_what_the_index_says() {
        let mut too_short = index(&chunk());
        too_short[0].size -= 1;
        let size = too_short[0].size;
        let expected = format!("the offset index gives the page {size} bytes, its header {}", size + 1);
        assert_eq!(first_error(chunk(), &too_short), expected);

        // The rest of the header is in the file, but outside the planned bytes.
        too_short[0].size = 5;
        assert_eq!(first_error(chunk(), &too_short), "the offset index does not point at a data page");

        let mut at_dictionary = index(&chunk());
        at_dictionary[0].offset = chunk().chunk().start as i64;
        assert_eq!(first_error(chunk(), &at_dictionary), "the offset index does not point at a data page");
    }

    #[test]
    fn a_flipped_bit_fails_the_checksum() {
        let mut file = chunk();
        file.bytes[file.pages[1].end as usize - 1] ^= 1;
        let error = first_error(file, &index(&chunk()));
        assert!(error.starts_with("checksum mismatch"), "{error}");
    }

    #[test]
    fn the_dictionary_is_found_behind_index_pages_or_its_absence_is_explained() {
        let read = |prefix: &[u8]| read_dictionary_prefix(prefix.to_vec().into(), Codec::Uncompressed);
        let dictionary = dictionary_page(b"words");
        let page = read(&[index_page(b"unused"), dictionary.clone()].concat()).unwrap();
        assert_eq!(*page.body(usize::MAX).unwrap(), *b"words");

        let cause = |prefix: &[u8]| read(prefix).unwrap_err().to_string();
        for len in 1..dictionary.len() {
            assert_eq!(cause(&dictionary[..len]), "the dictionary runs into the first data page");
        }
        for prefix in [data_page(b"rows"), [dictionary, data_page(b"rows")].concat()] {
            assert_eq!(cause(&prefix), "the offset index leaves out the chunk's first data page");
        }
        assert_eq!(
            cause(&index_page(b"")),
            "the page is dictionary-encoded, but its chunk has no dictionary"
        );
    }
}
