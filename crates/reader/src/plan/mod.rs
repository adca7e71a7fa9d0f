//! From a scan to windows of rows, with a page plan for each column.

mod chunk;
mod forecast;
mod group;
mod pruning;
mod saving;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, ready};

use pagehop_base::{Fetched, Result, SkipReason};
use pagehop_row_ranges::{GroupRow, Mask};

pub(crate) use self::chunk::ChunkPlan;
pub use self::forecast::{Columns, Forecast, Walk};
pub(crate) use self::group::GroupPlan;
use self::pruning::Pruning;
use crate::Scan;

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
    /// That row group and some after it, each with whether it has all its indexes.
    prunings: VecDeque<(Pruning, bool)>,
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
        Self { lookahead: 4 << 20, ..self }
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
                self.scan
                    .metrics()
                    .with(|metrics| metrics.rows_passed = group.selection.file_row(rows.start).0);
                return Poll::Ready(Ok(Some(Window { group, rows, passed: None })));
            }
            let Some(group) = ready!(self.next_group(fetched))? else { return Poll::Ready(Ok(None)) };
            self.cutting = Some((Arc::new(group), GroupRow(0)));
        }
    }

    /// The plan of the next row group, even if nothing in it is wanted.
    pub(crate) fn next_group(&mut self, fetched: &mut Fetched) -> Poll<Result<Option<GroupPlan>>> {
        let (scan, index) = (&self.scan, self.next_group);
        if index == scan.file.group_count() {
            return Poll::Ready(Ok(None));
        }
        let _span = tracing::debug_span!("plan_row_group", row_group = index).entered();
        if self.prunings.is_empty() {
            scan.file.reset_to_tail(fetched);
            let first = Pruning::new(scan.clone(), index, self.limit);
            self.prunings.push_back((first.map_err(|error| error.in_row_group(index))?, false));
        }
        let wants_every_index = self.wants_every_index;
        let advance = |(pruning, is_ready): &mut (Pruning, bool), fetched: &mut Fetched| {
            *is_ready = *is_ready || pruning.apply_indexes(wants_every_index, fetched).is_ready();
            *is_ready
        };
        if !advance(&mut self.prunings[0], fetched) {
            // Only an empty queue lets go of `fetched`, so one that has started to drain is not topped up.
            if self.prunings.len() == 1 && self.lookahead > 0 {
                self.queue_later_groups();
            }
            self.prunings.iter_mut().skip(1).for_each(|entry| _ = advance(entry, fetched));
            return Poll::Pending;
        }
        self.next_group += 1;
        Poll::Ready(Ok(self.prunings.pop_front().map(|(pruning, _)| pruning.into_plan(&mut self.limit))))
    }

    fn queue_later_groups(&mut self) {
        let (mut limit, mut len) = (self.limit, 0);
        for group in self.next_group + 1..self.scan.file.group_count() {
            let Some((last, _)) = self.prunings.back() else { return };
            (limit, len) = (limit.saturating_sub(last.certain_rows()), len + last.index_len());
            // A fault in a later row group is met again when its turn comes.
            match (limit > 0 && len < self.lookahead).then(|| Pruning::new(self.scan.clone(), group, limit)) {
                Some(Ok(pruning)) => self.prunings.push_back((pruning, false)),
                _ => return,
            }
        }
    }

    /// Ends the scan early, counting what was never planned as beyond the limit.
    pub fn stop(&mut self) {
        let (file, columns) = (&self.scan.file, &self.scan.binding.columns);
        self.scan.metrics().with(|metrics| {
            for group in self.next_group..file.group_count() {
                metrics.row_groups_skipped.add(SkipReason::Limit, 1);

                metrics.pages_skipped.add(SkipReason::Limit, group::claimed_pages(file, group, columns));
            }
        });
        (self.next_group, self.prunings, self.cutting) = (file.group_count(), VecDeque::new(), None);
    }
}
