//! From a scan to windows of rows, with a page plan for each column.
//!
//! Each row group goes through three states in a [`Planner`]:
//!
//! 1. *Pruning.* The footer's statistics are applied, and the bloom filters and page indexes are awaited. A
//!    planner that looks ahead has many row groups in this state, so that they wait together.
//! 2. *Cutting.* It has a [`GroupPlan`], and is handed out one [`Window`] at a time.
//! 3. *Done.* Only its windows keep the plan alive. The last to go counts what was skipped.

mod chunk;
mod forecast;
mod group;
mod metrics;
mod pruning;
mod saving;
mod window_cutter;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, ready};

use pagehop_base::{Fetched, Result, SkipReason};
use pagehop_row_ranges::{GroupRow, Mask, RowRanges};

pub(crate) use self::chunk::{ChunkPlan, Rejection};
pub use self::forecast::{Columns, Forecast, SequentialChunk};
pub(crate) use self::group::GroupPlan;
use self::metrics::claimed_pages;
use self::pruning::Pruning;
use self::window_cutter::WindowCutter;
use crate::Scan;

/// About how much memory the indexes of row groups that are planned ahead may take.
const LOOKAHEAD_BYTES: u64 = 4 << 20;
/// A scan that may be tightened or goes backwards starts with a window of about so many rows, since its consumer
/// may want no more. Each window is twice as long as the last, up to the usual length. The `engine` benchmark
/// counts the pages that a top-k then reads.
const FIRST_STEERED_WINDOW_ROWS: u64 = 4096;

/// Consecutive rows of one row group: the unit of work. Windows may be read on different threads.
pub struct Window {
    pub(crate) group: Arc<GroupPlan>,
    pub(crate) rows: Range<GroupRow>,
    /// The rows of the row group that may pass a tightened filter.
    pub(crate) possible: Option<Arc<RowRanges>>,
    /// Which of the rows pass the filter, if it has been run.
    pub(crate) passed: Option<Mask>,
}

impl Window {
    /// How many of the file's rows the scan has passed when it comes to this window.
    fn rows_before(&self) -> u64 {
        let GroupPlan { scan, selection, .. } = &*self.group;
        if scan.is_reversed {
            return scan.file.row_count() - selection.file_row(self.rows.end).0;
        }
        selection.file_row(self.rows.start).0
    }

    /// Writes one bit for each of its rows to `mask`: set if the plan wants it.
    pub(crate) fn write_mask(&self, mask: &mut Mask) {
        self.group.selection.write_mask(self.rows.clone(), mask);
        let Some(possible) = &self.possible else { return };
        let bit = |row: GroupRow| (row - self.rows.start) as usize;
        let mut gap_start = 0;
        for rows in possible.within(self.rows.clone()) {
            mask.fill(gap_start..bit(rows.start), false);
            gap_start = bit(rows.end);
        }
        mask.fill(gap_start..mask.len(), false);
    }
}

/// Plans one row group after another, and cuts what is left of each into windows.
pub struct Planner {
    scan: Arc<Scan>,
    /// How many row groups have been planned.
    groups_done: usize,
    /// The next row group and some after it.
    prunings: VecDeque<Pruning>,
    /// How many bytes of later row groups' indexes to ask for together with this one's.
    lookahead: u64,
    cutting: Option<WindowCutter>,
    max_window_rows: u64,
    /// What is left of the limit after the rows that are certain to be returned.
    limit: u64,
    /// Whether to load offset indexes even where every page is read.
    wants_every_index: bool,
}

impl Planner {
    /// Starts at the file's first row group or, for a scan in reverse, at its last.
    pub fn new(scan: Arc<Scan>) -> Self {
        let is_steered = scan.is_steered();
        Self {
            // Which rows a steered scan returns cannot be told from the plan.
            limit: if is_steered && scan.limit() > 0 { u64::MAX } else { scan.limit() },
            max_window_rows: if is_steered { FIRST_STEERED_WINDOW_ROWS } else { u64::MAX },
            wants_every_index: scan.threads() > 1 || is_steered,
            scan,
            groups_done: 0,
            prunings: VecDeque::new(),
            lookahead: 0,
            cutting: None,
        }
    }

    /// Asks for the indexes of many row groups together, which saves round trips.
    pub fn looking_ahead(self) -> Self {
        Self { lookahead: LOOKAHEAD_BYTES, ..self }
    }

    pub(crate) fn with_every_index(self) -> Self {
        Self { wants_every_index: true, ..self }
    }

    /// The next window in the scan's order, or `None` after the last.
    pub fn next_window(&mut self, fetched: &mut Fetched) -> Poll<Result<Option<Window>>> {
        loop {
            if let Some(cutting) = &mut self.cutting
                && let Some(window) = ready!(cutting.next_window(self.max_window_rows, fetched))?
            {
                self.max_window_rows = self.max_window_rows.saturating_mul(2);
                self.scan.metrics().with(|metrics| metrics.rows_passed = window.rows_before());
                return Poll::Ready(Ok(Some(window)));
            }
            self.cutting = None;
            let Some(group) = ready!(self.next_group(fetched))? else { return Poll::Ready(Ok(None)) };
            self.cutting = Some(WindowCutter::new(group));
        }
    }

    /// The row groups that have not been planned, in the scan's order.
    fn groups_left(&self) -> impl Iterator<Item = usize> + use<> {
        let count = self.scan.file.group_count();
        let is_reversed = self.scan.is_reversed;
        (self.groups_done..count).map(move |turn| if is_reversed { count - 1 - turn } else { turn })
    }

    /// The plan of the next row group, even if nothing in it is wanted.
    pub(crate) fn next_group(&mut self, fetched: &mut Fetched) -> Poll<Result<Option<GroupPlan>>> {
        let Some(index) = self.groups_left().next() else { return Poll::Ready(Ok(None)) };
        let _span = tracing::debug_span!("plan_row_group", row_group = index).entered();
        if self.prunings.is_empty() {
            self.scan.file.reset_to_tail(fetched);
            let first = Pruning::new(self.scan.clone(), index, self.limit)
                .map_err(|error| error.in_row_group(index))?;
            self.prunings.push_back(first);
        }
        if !self.prunings[0].is_ruled_out() && self.is_tightened_away(index)? {
            self.prunings[0].rule_out();
        }
        if self.prunings[0].apply_indexes(self.wants_every_index, fetched).is_pending() {
            self.look_ahead(fetched);
            return Poll::Pending;
        }
        let pruning = self.prunings.pop_front().expect("the queue was filled above");
        self.groups_done += 1;
        Poll::Ready(Ok(Some(pruning.into_plan(&mut self.limit))))
    }

    /// Whether a row group's statistics show that none of its rows passes the latest tightened filter.
    fn is_tightened_away(&self, group: usize) -> Result<bool> {
        let Some(binding) = self.scan.tightened()? else { return Ok(false) };
        let pruning = Pruning::new(Arc::new(self.scan.with_binding(binding)), group, u64::MAX);
        Ok(pruning.map_err(|error| error.in_row_group(group))?.is_ruled_out())
    }

    /// Lets later row groups use the wait that the next one needs anyway.
    fn look_ahead(&mut self, fetched: &mut Fetched) {
        // Only an empty queue lets go of `fetched`, so one that has started to drain is not topped up.
        if self.prunings.len() == 1 && self.lookahead > 0 {
            self.queue_later_groups();
        }
        for pruning in self.prunings.iter_mut().skip(1) {
            // Each is asked again when its turn comes.
            let _ = pruning.apply_indexes(self.wants_every_index, fetched);
        }
    }

    fn queue_later_groups(&mut self) {
        let mut limit = self.limit;
        let mut queued_bytes = 0;
        for group in self.groups_left().skip(1) {
            let Some(last) = self.prunings.back() else { return };
            limit = limit.saturating_sub(last.certain_rows());
            queued_bytes += last.index_len();
            if limit == 0 || queued_bytes >= self.lookahead {
                return;
            }
            // An error in a later row group is met again when its turn comes.
            let Ok(pruning) = Pruning::new(self.scan.clone(), group, limit) else { return };
            self.prunings.push_back(pruning);
        }
    }

    /// Ends the scan early, counting what was never planned as beyond the limit.
    pub fn stop(&mut self) {
        self.scan.metrics().with(|metrics| {
            for group in self.groups_left() {
                metrics.row_groups_skipped.add(SkipReason::Limit, 1);
                metrics.pages_skipped.add(SkipReason::Limit, claimed_pages(&self.scan, group));
            }
        });
        self.groups_done = self.scan.file.group_count();
        self.prunings.clear();
        self.cutting = None;
    }
}
