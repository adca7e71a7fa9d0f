//! From a scan to windows of rows, with a page plan for each column.
//!
//! Each row group goes through three states in a [`Planner`]:
//!
//! 1. *Pruning.* The footer has had its say, and the bloom filters and page indexes are awaited. A
//!    planner that looks ahead has many row groups in this state, so that they wait together.
//! 2. *Cutting.* It has a [`GroupPlan`], and is handed out one [`Window`] at a time.
//! 3. *Done.* Only its windows keep the plan alive. The last to go counts what was skipped.

mod chunk;
mod forecast;
mod group;
mod metrics;
mod pruning;
mod saving;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, ready};

use pagehop_base::{Fetched, Result, SkipReason};
use pagehop_row_ranges::{GroupRow, Mask};

pub(crate) use self::chunk::{ChunkPlan, Rejection};
pub use self::forecast::{Columns, Forecast, SequentialChunk};
pub(crate) use self::group::GroupPlan;
use self::metrics::claimed_pages;
use self::pruning::Pruning;
use crate::Scan;

/// About how much memory the indexes of row groups that are planned ahead may take.
const LOOKAHEAD_BYTES: u64 = 4 << 20;

/// Consecutive rows of one row group: the unit of work. Windows may be read on different threads.
pub struct Window {
    pub(crate) group: Arc<GroupPlan>,
    pub(crate) rows: Range<GroupRow>,
    /// Which of the rows pass the filter, if it has been run.
    pub(crate) passed: Option<Mask>,
}

/// Plans one row group after another, and cuts what is left of each into windows.
pub struct Planner {
    scan: Arc<Scan>,
    next_group: usize,
    /// That row group and some after it.
    prunings: VecDeque<Pruning>,
    /// How many bytes of later row groups' indexes to ask for together with this one's.
    lookahead: u64,
    /// The row group being cut, and the row at which to go on.
    cutting: Option<(Arc<GroupPlan>, GroupRow)>,
    /// What is left of the limit after the rows that are certain to be returned.
    limit: u64,
    /// Whether to load offset indexes even where every page is read.
    wants_every_index: bool,
}

impl Planner {
    /// Starts at the file's first row group.
    pub fn new(scan: Arc<Scan>) -> Self {
        Self {
            limit: scan.limit(),
            wants_every_index: scan.threads() > 1,
            scan,
            next_group: 0,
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

    /// The next window in file order, or `None` after the last.
    pub fn next_window(&mut self, fetched: &mut Fetched) -> Poll<Result<Option<Window>>> {
        loop {
            if let Some((group, next_row)) = self.cutting.take()
                && let Some(rows) = group.window_from(next_row)
            {
                self.cutting = Some((group.clone(), rows.end));
                let first_row = group.selection.file_row(rows.start);
                self.scan.metrics().with(|metrics| metrics.rows_passed = first_row.0);
                return Poll::Ready(Ok(Some(Window { group, rows, passed: None })));
            }
            let Some(group) = ready!(self.next_group(fetched))? else { return Poll::Ready(Ok(None)) };
            self.cutting = Some((Arc::new(group), GroupRow(0)));
        }
    }

    /// The plan of the next row group, even if nothing in it is wanted.
    pub(crate) fn next_group(&mut self, fetched: &mut Fetched) -> Poll<Result<Option<GroupPlan>>> {
        let index = self.next_group;
        if index == self.scan.file.group_count() {
            return Poll::Ready(Ok(None));
        }
        let _span = tracing::debug_span!("plan_row_group", row_group = index).entered();
        if self.prunings.is_empty() {
            self.scan.file.reset_to_tail(fetched);
            let first = Pruning::new(self.scan.clone(), index, self.limit)
                .map_err(|error| error.in_row_group(index))?;
            self.prunings.push_back(first);
        }
        if self.prunings[0].apply_indexes(self.wants_every_index, fetched).is_pending() {
            self.look_ahead(fetched);
            return Poll::Pending;
        }
        let pruning = self.prunings.pop_front().expect("the queue was filled above");
        self.next_group += 1;
        Poll::Ready(Ok(Some(pruning.into_plan(&mut self.limit))))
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
        for group in self.next_group + 1..self.scan.file.group_count() {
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
        let group_count = self.scan.file.group_count();
        self.scan.metrics().with(|metrics| {
            for group in self.next_group..group_count {
                metrics.row_groups_skipped.add(SkipReason::Limit, 1);
                metrics.pages_skipped.add(SkipReason::Limit, claimed_pages(&self.scan, group));
            }
        });
        self.next_group = group_count;
        self.prunings.clear();
        self.cutting = None;
    }
}
