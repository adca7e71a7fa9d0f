//! The wanted rows of one row group. A *live* row is one that is selected and not deleted.

use std::ops::Range;

use pagehop_base::SkipReason;

use crate::{Deletes, FileRow, GroupRow, Mask, RowRanges, RowSelection};

/// The rows of one row group that may be wanted, and why the others are not.
#[derive(Clone, Debug)]
pub struct Selection {
    first_row: FileRow,
    group_rows: u64,
    /// What is left after each narrowing, in the order applied.
    narrowings: Vec<(SkipReason, RowRanges)>,
    ranges: RowRanges,
    /// The bitmaps that have rows in this row group. Each includes those before it.
    excluded: Vec<(SkipReason, Deletes)>,
}

impl Selection {
    /// Those of a file's selected `rows` that lie in the row group `group`.
    pub fn of(group: Range<FileRow>, rows: &RowSelection) -> Self {
        let group_rows = group.end - group.start;
        let excluded = rows.excluded.iter().filter(|(_, bitmap)| bitmap.count_in(group.clone()) > 0);
        let mut selection = Self {
            first_row: group.start,
            group_rows,
            narrowings: Vec::new(),
            ranges: (GroupRow(0)..GroupRow(group_rows)).into(),
            excluded: excluded.cloned().collect(),
        };
        for (reason, ranges) in &rows.ranges {
            selection.narrow(&ranges.in_group(group.clone()), *reason);
        }
        selection
    }

    /// Every row of the row group.
    pub fn group(&self) -> Range<GroupRow> {
        GroupRow(0)..GroupRow(self.group_rows)
    }

    /// How many rows the row group has, selected or not.
    pub fn group_row_count(&self) -> u64 {
        self.group_rows
    }

    /// The same row, counted from the start of the file.
    pub fn file_row(&self, row: GroupRow) -> FileRow {
        self.first_row + row.0
    }

    /// The ranges that are left. They still include deleted rows.
    pub fn ranges(&self) -> &RowRanges {
        &self.ranges
    }

    /// Drops the rows outside `keep`.
    pub fn narrow(&mut self, keep: &RowRanges, reason: SkipReason) {
        self.ranges = self.ranges.intersection(keep);
        // One entry serves a run of narrowings for one reason, however many stages a filter has.
        self.narrowings.pop_if(|(last, _)| *last == reason);
        self.narrowings.push((reason, self.ranges.clone()));
    }

    /// Drops all but the first `limit` live rows.
    pub fn truncate(&mut self, limit: u64) {
        // A binary search for the shortest start of the row group that has so many.
        let mut low = 0;
        let mut high = self.group_rows;
        while low < high {
            let middle = low + (high - low) / 2;
            if self.live_rows_in(GroupRow(0)..GroupRow(middle)) < limit {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        self.narrow(&(GroupRow(0)..GroupRow(low)).into(), SkipReason::Limit);
    }

    /// How many of `rows` are selected and not deleted.
    pub fn live_rows_in(&self, rows: Range<GroupRow>) -> u64 {
        let ranges = self.ranges.within(rows.clone());
        let selected: u64 = ranges.map(|range| range.end - range.start).sum();
        selected - self.all_excluded().map_or(0, |bitmap| self.count_selected(bitmap, rows))
    }

    /// Whether any of `rows` is selected and not deleted.
    pub fn wants_any(&self, rows: Range<GroupRow>) -> bool {
        match self.all_excluded() {
            Some(bitmap) => !self.covers_selected(bitmap, rows),
            None => self.ranges.overlaps(rows),
        }
    }

    /// What ruled out the last of `rows`, or `None` if one is still wanted.
    pub fn skip_reason(&self, rows: Range<GroupRow>) -> Option<SkipReason> {
        if rows.is_empty() {
            return Some(SkipReason::Ranges);
        }
        if let Some((reason, _)) = self.narrowings.iter().find(|(_, left)| !left.overlaps(rows.clone())) {
            return Some(*reason);
        }
        let covering = self.excluded.iter().find(|(_, bitmap)| self.covers_selected(bitmap, rows.clone()));
        covering.map(|(reason, _)| *reason)
    }

    /// How much each narrowing took away, by a `measure` of ranges such as the pages that they touch.
    pub fn narrowed_by(
        &self,
        measure: impl Fn(&RowRanges) -> u64,
    ) -> impl Iterator<Item = (SkipReason, u64)> {
        let mut before = measure(&self.group().into());
        self.narrowings.iter().map(move |(reason, left)| {
            let after = measure(left);
            let taken = before - after;
            before = after;
            (*reason, taken)
        })
    }

    /// How many rows of the row group each reason rules out.
    pub fn skipped_rows(&self) -> impl Iterator<Item = (SkipReason, u64)> {
        let mut counts: Vec<_> = self.narrowed_by(RowRanges::row_count).collect();
        let mut counted = 0;
        for (reason, bitmap) in &self.excluded {
            let so_far = self.count_selected(bitmap, self.group());
            counts.push((*reason, so_far - counted));
            counted = so_far;
        }
        counts.into_iter()
    }

    /// Writes one bit for each of `rows` to `mask`: set if it is selected and not deleted.
    pub fn write_mask(&self, rows: Range<GroupRow>, mask: &mut Mask) {
        mask.overwrite((rows.end - rows.start) as usize, |_| ());
        for range in self.ranges.within(rows.clone()) {
            mask.fill((range.start - rows.start) as usize..(range.end - rows.start) as usize, true);
        }
        if let Some(bitmap) = self.all_excluded() {
            bitmap.clear_in(self.file_row(rows.start), mask);
        }
    }

    fn all_excluded(&self) -> Option<&Deletes> {
        self.excluded.last().map(|(_, bitmap)| bitmap)
    }

    /// How many of the selected rows among `rows` are in `bitmap`.
    fn count_selected(&self, bitmap: &Deletes, rows: Range<GroupRow>) -> u64 {
        self.ranges.within(rows).map(|range| bitmap.count_in(self.in_file(range))).sum()
    }

    /// Whether all the selected rows among `rows` are in `bitmap`.
    fn covers_selected(&self, bitmap: &Deletes, rows: Range<GroupRow>) -> bool {
        self.ranges.within(rows).all(|range| bitmap.covers(self.in_file(range)))
    }

    fn in_file(&self, rows: Range<GroupRow>) -> Range<FileRow> {
        self.file_row(rows.start)..self.file_row(rows.end)
    }
}

#[cfg(test)]
mod tests {
    use roaring::RoaringBitmap;

    use super::*;

    fn rows(start: u64, end: u64) -> Range<GroupRow> {
        GroupRow(start)..GroupRow(end)
    }

    fn without(group: Range<FileRow>, deletes: Deletes) -> Selection {
        let mut wanted = RowSelection::default();
        wanted.exclude(deletes, SkipReason::Deletes);
        Selection::of(group, &wanted)
    }

    #[test]
    fn scattered_deletes_add_no_ranges() {
        let deletes = RoaringBitmap::from_sorted_iter((0..2_000_000).step_by(2)).unwrap().into();
        let selection = without(FileRow(1)..FileRow(2_000_000), deletes);
        assert_eq!(selection.ranges().ranges().len(), 1);
        assert_eq!(selection.live_rows_in(selection.group()), 1_000_000);
        assert!(selection.wants_any(rows(0, 1)) && !selection.wants_any(rows(1, 2)));
    }

    #[test]
    fn each_skip_names_its_reason() {
        let deletes = RoaringBitmap::from_iter(120..135).into();
        let mut selection = without(FileRow(100)..FileRow(200), deletes);
        selection.narrow(&rows(10, 100).into(), SkipReason::Ranges);
        selection.narrow(&rows(20, 100).into(), SkipReason::PageIndex);
        selection.truncate(5);
        let reasons = [0, 10, 20, 30, 40].map(|start| selection.skip_reason(rows(start, start + 10)));
        use SkipReason::*;
        assert_eq!(reasons, [Some(Ranges), Some(PageIndex), Some(Deletes), None, Some(Limit)]);
        let skipped: Vec<_> = selection.skipped_rows().collect();
        assert_eq!(skipped, [(Ranges, 10), (PageIndex, 10), (Limit, 60), (Deletes, 15)]);
    }
}
