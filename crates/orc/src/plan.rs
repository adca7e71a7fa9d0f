//! Cutting a scan into windows, and requesting their bytes.
//!
//! A stripe is narrowed by the selection, by its own statistics and by those of its row groups. A window is a run of
//! the row groups that are left, and takes from each stream only the chunks that hold it.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use orc_rust::proto;
use pagehop_base::{Result, SkipReason};
use pagehop_blocks::{Pieces, Scan, Window};
use pagehop_dataset::LIKELY_EXPANSION;
use pagehop_predicate::{Test, Verdict};
use pagehop_row_ranges::{FileRow, GroupRow, RowRanges, RowSelection, Selection};
use pagehop_storage::Wanted;

use crate::OrcFile;
use crate::schema::ReadColumn;
use crate::statistics::StatisticsContext;
use crate::stream::{Coding, Extent};
use crate::stripe::Stripe;

/// A window ends with the row group that takes it to either of these. Threads decompress the chunks at its edges
/// twice, so it should be many chunks long.
const MAX_WINDOW_ROWS: u64 = 200_000;
const MAX_WINDOW_BYTES: u64 = 8 << 20;

/// The unit of work.
pub(crate) struct RowGroups {
    pub(crate) stripe: Arc<Stripe>,
    /// Of the whole stripe.
    pub(crate) selection: Arc<Selection>,
    pub(crate) rows: Range<GroupRow>,
    /// One for each of the stripe's streams.
    pub(crate) extents: Vec<Extent>,
    pub(crate) pieces: Pieces,
}

impl Window for RowGroups {
    fn stored_len(&self) -> u64 {
        self.extents.iter().map(|extent| extent.bytes.end - extent.bytes.start).sum()
    }
}

/// The row groups with the first `limit` of `rows`.
pub(crate) fn windows(
    scan: Arc<Scan<OrcFile>>,
    rows: RowSelection,
    limit: u64,
) -> BoxStream<'static, Result<RowGroups>> {
    let planner = Planner { scan, rows, limit, next_stripe: 0, current: None };
    let next = async |mut planner: Planner| Ok(planner.next_window().await?.map(|window| (window, planner)));
    stream::try_unfold(planner, next).boxed()
}

struct Planner {
    scan: Arc<Scan<OrcFile>>,
    rows: RowSelection,
    /// How many more rows are wanted.
    limit: u64,
    next_stripe: usize,
    current: Option<StripePlan>,
}

struct StripePlan {
    stripe: Arc<Stripe>,
    selection: Arc<Selection>,
    /// The rows in a row group.
    stride: u64,
    /// The row groups of each window that is still to be requested.
    windows: VecDeque<Range<usize>>,
    /// Those of the last window, some of which the next needs too.
    last_pieces: Pieces,
}

impl Planner {
    async fn next_window(&mut self) -> Result<Option<RowGroups>> {
        loop {
            if let Some(plan) = &mut self.current
                && let Some(groups) = plan.windows.pop_front()
            {
                return plan.request(groups, &self.scan).map(Some);
            }
            self.current = None;
            let number = self.next_stripe;
            if number == self.scan.contents.footer.stripes.len() {
                return Ok(None);
            }
            self.next_stripe += 1;
            self.current = self.plan_stripe(number).await.map_err(|error| error.in_row_group(number))?;
        }
    }

    /// `None` if nothing is wanted of it.
    async fn plan_stripe(&mut self, number: usize) -> Result<Option<StripePlan>> {
        let footer = self.scan.contents.footer.clone();
        let rows = &footer.stripes[number].rows;
        let row_count = rows.end - rows.start;
        let mut selection = Selection::of(FileRow(rows.start)..FileRow(rows.end), &self.rows);
        if self.limit < row_count {
            selection.truncate(self.limit);
        }
        self.limit = self.limit.saturating_sub(selection.live_rows_in(selection.group()));

        // The stripe's own footer names its zone, which may leave the bounds of timestamps less in doubt.
        self.narrow_by_statistics(&mut selection, number, false);
        if !selection.wants_any(selection.group()) {
            self.scan.count(&selection);
            return Ok(None);
        }
        let mut stripe = Stripe::read(&self.scan, number).await?;
        let is_utc = self.scan.contents.format.zone_of(&stripe).is_ok_and(|zone| zone.is_utc());
        self.narrow_by_statistics(&mut selection, number, is_utc);

        let mut stride = row_count;
        if let Some(group_rows) = footer.stride.filter(|&stride| stride < row_count)
            && self.is_index_useful(&stripe, &selection)
            && let Some(indexes) = stripe.read_indexes(&self.scan, row_count.div_ceil(group_rows)).await?
        {
            stride = group_rows;
            let mut kept = Vec::new();
            for group in 0..row_count.div_ceil(stride) as usize {
                let rows = rows_of(group..group + 1, stride, &selection);
                let statistics = |column: u32| indexes.get(&column)?[group].statistics.as_ref();
                if self.may_pass(rows.end - rows.start, is_utc, statistics) {
                    kept.push(rows);
                }
            }
            selection.narrow(&RowRanges::from_iter(kept), SkipReason::PageIndex);
        }
        self.scan.count(&selection);
        Ok(Some(StripePlan {
            windows: self.cut(&stripe, &selection, stride),
            stripe: Arc::new(stripe),
            selection: Arc::new(selection),
            stride,
            last_pieces: Pieces::default(),
        }))
    }

    fn narrow_by_statistics(&self, selection: &mut Selection, stripe: usize, is_utc: bool) {
        let footer = &self.scan.contents.footer;
        let rows = selection.group();
        if self.scan.bound().use_indexes
            && selection.wants_any(rows.clone())
            && !self.may_pass(rows.end.0, is_utc, |column| footer.statistics(stripe, column))
        {
            selection.narrow(&RowRanges::default(), SkipReason::Statistics);
        }
    }

    /// Whether any of so many `rows` may pass the filter, given the statistics of each column in them.
    fn may_pass<'a>(
        &self,
        rows: u64,
        is_utc: bool,
        statistics: impl Fn(u32) -> Option<&'a proto::ColumnStatistics>,
    ) -> bool {
        let OrcFile { footer, format, .. } = &*self.scan.contents;
        let changes_calendar = footer.is_proleptic != format.is_proleptic;
        let context = StatisticsContext { writer: footer.writer, is_utc, changes_calendar };
        let verdict = |test: &Test<ReadColumn>| {
            test.verdict(&context.bounds(&test.column, statistics(test.column.id), rows))
        };
        self.scan.bound().filter.verdict(&verdict) != Verdict::Never
    }

    /// Whether it may let some rows be skipped, or is needed to cut the stripe into windows.
    fn is_index_useful(&self, stripe: &Stripe, selection: &Selection) -> bool {
        let projection = self.scan.bound();
        let rows = selection.group();
        if !projection.use_indexes || stripe.streams.is_empty() || !selection.wants_any(rows.clone()) {
            return false;
        }
        let mut has_tests = false;
        projection.filter.for_each_leaf(&mut |_| has_tests = true);
        has_tests
            || selection.live_rows_in(rows.clone()) < rows.end.0
            || self.is_full(stripe, 0..usize::MAX, rows.end.0)
    }

    /// Whether a window of these row groups, which have so many `rows`, has no room for another.
    fn is_full(&self, stripe: &Stripe, groups: Range<usize>, rows: u64) -> bool {
        let streams = stripe.streams.iter().filter(|stream| stream.coding != Coding::Dictionary);
        let stored_len: u64 =
            streams.map(|stream| stream.stored_before(groups.end) - stream.stored_before(groups.start)).sum();
        // The library makes two copies of a decompressed stream.
        let budget = &self.scan.budget;
        let fitting_len = budget.memory() / budget.threads as u64 / (2 * LIKELY_EXPANSION);
        rows >= MAX_WINDOW_ROWS || stored_len >= fitting_len.min(MAX_WINDOW_BYTES)
    }

    fn cut(&self, stripe: &Stripe, selection: &Selection, stride: u64) -> VecDeque<Range<usize>> {
        let mut windows = VecDeque::<Range<usize>>::new();
        for group in 0..selection.group().end.0.div_ceil(stride) as usize {
            if !selection.wants_any(rows_of(group..group + 1, stride, selection)) {
                continue;
            }
            match windows.back_mut() {
                Some(last)
                    if last.end == group
                        && !self.is_full(stripe, last.clone(), last.len() as u64 * stride) =>
                {
                    last.end += 1;
                }
                _ => windows.push_back(group..group + 1),
            }
        }
        windows
    }
}

impl StripePlan {
    fn request(&mut self, groups: Range<usize>, scan: &Scan<OrcFile>) -> Result<RowGroups> {
        let mut wanted = Wanted::default();
        let mut extents = Vec::with_capacity(self.stripe.streams.len());
        for stream in &self.stripe.streams {
            let extent = stream.extent(groups.clone(), scan.contents.footer.compression);
            let ranges =
                if stream.coding == Coding::Dictionary { &mut wanted.reusable } else { &mut wanted.once };
            ranges.push(extent.bytes.clone());
            extents.push(extent);
        }
        self.last_pieces = scan.bytes.request(wanted, &self.last_pieces)?;
        Ok(RowGroups {
            stripe: self.stripe.clone(),
            selection: self.selection.clone(),
            rows: rows_of(groups, self.stride, &self.selection),
            extents,
            pieces: self.last_pieces.clone(),
        })
    }
}

/// The rows of some row groups in the stripe of `selection`.
fn rows_of(groups: Range<usize>, stride: u64, selection: &Selection) -> Range<GroupRow> {
    let start_of = |group| GroupRow(group as u64 * stride).min(selection.group().end);
    start_of(groups.start)..start_of(groups.end)
}
