//! The rows of a whole file that a scan wants before its filter, and why not the others.

use pagehop_base::SkipReason;

use crate::{Deletes, FileRow, RowRanges};

/// Which rows of a file to read. By default, all.
///
/// Rows are left out in two ways: by ranges, which suit few long stretches, and by bitmaps, which suit
/// scattered rows. Each comes with its reason, which the metrics report.
#[derive(Clone, Debug, Default)]
pub struct RowSelection {
    /// Only rows that are in all of these are wanted.
    pub(crate) ranges: Vec<(SkipReason, RowRanges<FileRow>)>,
    /// Each bitmap includes those before it, so the last has every excluded row.
    pub(crate) excluded: Vec<(SkipReason, Deletes)>,
}

impl RowSelection {
    /// Leaves out the rows that are not in `ranges`.
    pub fn keep(&mut self, ranges: RowRanges<FileRow>, reason: SkipReason) {
        self.ranges.push((reason, ranges));
    }

    /// Leaves out `rows`. Those that an earlier bitmap has keep its reason.
    pub fn exclude(&mut self, rows: Deletes, reason: SkipReason) {
        let all = match self.excluded.last() {
            Some((_, earlier)) => earlier.union(&rows),
            None => rows,
        };
        self.excluded.push((reason, all));
    }

    /// Whether nothing has been left out.
    pub fn is_all(&self) -> bool {
        self.ranges.is_empty() && self.excluded.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use roaring::RoaringBitmap;

    use super::*;
    use crate::{GroupRow, Selection};

    #[test]
    fn each_excluded_row_keeps_the_first_reason_given_for_it() {
        let mut rows = RowSelection::default();
        rows.keep((FileRow(0)..FileRow(90)).into(), SkipReason::Ranges);
        rows.exclude(RoaringBitmap::from_iter(0..10).into(), SkipReason::Deletes);
        rows.exclude(RoaringBitmap::from_iter(5..40).into(), SkipReason::FileIndex);
        let selection = Selection::of(FileRow(0)..FileRow(100), &rows);

        let expected = [(SkipReason::Ranges, 10), (SkipReason::Deletes, 10), (SkipReason::FileIndex, 30)];
        assert_eq!(selection.skipped_rows().collect::<Vec<_>>(), expected);
        assert_eq!(selection.skip_reason(GroupRow(0)..GroupRow(10)), Some(SkipReason::Deletes));
        assert_eq!(selection.skip_reason(GroupRow(0)..GroupRow(20)), Some(SkipReason::FileIndex));
        assert_eq!(selection.skip_reason(GroupRow(0)..GroupRow(41)), None);
    }
}
