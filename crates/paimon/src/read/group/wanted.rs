//! The rows of a group that are still wanted, by their positions in it.

use std::ops::Range;

use pagehop_base::{Error, Result, SkipReason};
use pagehop_dataset::ScanContext;
use pagehop_row_ranges::{FileRow, RowSelection};
use roaring::{RoaringBitmap, RoaringTreemap};

use crate::data_file::StoredFile;
use crate::read::deleted_rows;

/// Up to this many runs of rows are given to a file's reader as ranges. More are quicker as a bitmap.
const MAX_RANGES: usize = 1 << 12;

#[derive(Clone)]
pub(super) struct Wanted {
    rows: RoaringBitmap,
    /// The same rows, with the reasons why the others are not wanted, for the metrics of pages.
    selection: RowSelection,
    group_rows: u32,
}

/// The rows that have passed a stage of the filter so far.
pub(super) struct Passing {
    rows: RoaringBitmap,
    /// The last of them, which are not in `rows` yet.
    run: Range<u32>,
    count: u64,
    /// So many are enough.
    limit: Option<u64>,
}

impl Wanted {
    /// The rows that are asked of `anchor` and not deleted.
    pub(super) async fn live_in(anchor: &StoredFile, context: &ScanContext) -> Result<Self> {
        let Ok(group_rows) = u32::try_from(anchor.rows) else {
            return Err(Error::limit("files that share their rows have more than four billion of them"));
        };
        let mut wanted =
            Self { rows: low_rows(&anchor.wanted()), selection: RowSelection::default(), group_rows };
        anchor.select(&mut wanted.selection);
        let deleted = low_rows(&*deleted_rows(anchor, &context.files).await?);
        if !deleted.is_empty() {
            count_skipped(SkipReason::Deletes, wanted.rows.intersection_len(&deleted), context);
            wanted.rows -= &deleted;
            wanted.selection.exclude(deleted.into(), SkipReason::Deletes);
        }
        Ok(wanted)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(super) fn len(&self) -> u64 {
        self.rows.len()
    }

    pub(super) fn into_positions(self) -> roaring::bitmap::IntoIter {
        self.rows.into_iter()
    }

    pub(super) fn keep(&mut self, mut passing: Passing, context: &ScanContext) {
        // The filter stopped at the limit, so the rows after that count as skipped by the limit and not by the filter.
        if passing.is_full() {
            self.truncate(self.rows.range_cardinality(..passing.run.end), context);
        }
        passing.rows.insert_range(passing.run);
        self.narrow(passing.rows, SkipReason::Filter, context);
    }

    /// Keeps only the first `count` rows.
    pub(super) fn truncate(&mut self, count: u64, context: &ScanContext) {
        let mut first = self.rows.clone();
        first.remove_biggest(self.len().saturating_sub(count));
        self.narrow(first, SkipReason::Limit, context);
    }

    /// Those among some positions. Nothing is counted.
    pub(super) fn within(&self, positions: Range<u32>) -> Self {
        let mut within = self.clone();
        within.rows.remove_range(..positions.start);
        within.rows.remove_range(positions.end..);
        let rows = FileRow(positions.start.into())..FileRow(positions.end.into());
        within.selection.keep(rows.into(), SkipReason::Ranges);
        within
    }

    /// Consecutive parts of at most `count` rows each.
    pub(super) fn into_windows(self, count: usize) -> impl Iterator<Item = Self> {
        let mut starts = self.clone().into_positions().step_by(count).peekable();
        std::iter::from_fn(move || {
            Some(self.within(starts.next()?..starts.peek().copied().unwrap_or(self.group_rows)))
        })
    }

    fn narrow(&mut self, rows: RoaringBitmap, reason: SkipReason, context: &ScanContext) {
        if rows.len() < self.len() {
            count_skipped(reason, self.len() - rows.len(), context);
            select(&mut self.selection, &rows, self.group_rows, reason);
            self.rows = rows;
        }
    }

    /// For a file of `file_rows` rows, the first of which has this position. It may lie before the group.
    pub(super) fn selection(&self, first_position: i64, file_rows: u64) -> RowSelection {
        if first_position == 0 && file_rows == u64::from(self.group_rows) {
            return self.selection.clone();
        }
        let in_file = |position: u32| i64::from(position).saturating_sub(first_position).max(0) as u64;
        let ranges = runs(&self.rows).map(|run| FileRow(in_file(run.start))..FileRow(in_file(run.end)));
        let mut selection = RowSelection::default();
        selection.keep(ranges.collect(), SkipReason::Filter);
        selection
    }
}

impl Passing {
    pub(super) fn up_to(limit: Option<u64>) -> Self {
        Self { rows: RoaringBitmap::new(), run: 0..0, count: 0, limit }
    }

    pub(super) fn is_full(&self) -> bool {
        self.limit.is_some_and(|limit| self.count >= limit)
    }

    /// Adds a row, which lies after all that have been added.
    #[inline]
    pub(super) fn push(&mut self, row: u32) {
        if row != self.run.end {
            self.rows.insert_range(self.run.clone());
            self.run.start = row;
        }
        self.run.end = row + 1;
        self.count += 1;
    }
}

fn select(selection: &mut RowSelection, rows: &RoaringBitmap, group_rows: u32, reason: SkipReason) {
    let ranges = runs(rows).map(|run| FileRow(run.start.into())..FileRow(run.end.into()));
    let ranges: Vec<_> = ranges.take(MAX_RANGES + 1).collect();
    if ranges.len() <= MAX_RANGES {
        selection.keep(ranges.into_iter().collect(), reason);
        return;
    }
    let mut others = RoaringBitmap::new();
    others.insert_range(..group_rows);
    selection.exclude((others - rows).into(), reason);
}

fn runs(rows: &RoaringBitmap) -> impl Iterator<Item = Range<u32>> {
    let mut rows = rows.iter();
    std::iter::from_fn(move || rows.next_range()).map(|run| *run.start()..run.end() + 1)
}

/// The rows below 2^32, which are all that a group can have.
fn low_rows(rows: &RoaringTreemap) -> RoaringBitmap {
    rows.bitmaps().find(|(high, _)| *high == 0).map(|(_, low)| low.clone()).unwrap_or_default()
}

fn count_skipped(reason: SkipReason, rows: u64, context: &ScanContext) {
    context.metrics.with(|metrics| metrics.rows_skipped.add(reason, rows));
}
