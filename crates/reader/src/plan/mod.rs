//! From a scan to windows of rows, with a page plan for each column.

mod chunk;
mod group;
mod pruning;

use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, ready};

use pagehop_page_reader::Fetched;
use pagehop_row_ranges::{GroupRow, SkipReason};

pub(crate) use self::chunk::ChunkPlan;
pub(crate) use self::group::GroupPlan;
use self::pruning::Pruning;
use crate::{Result, Scan};

/// Consecutive rows of one row group: the unit of work. Windows may be read on different threads.
pub struct Window {
    pub(crate) group: Arc<GroupPlan>,
    pub(crate) rows: Range<GroupRow>,
}

/// Plans one row group after another, and cuts what is left of each into windows.
pub struct Planner {
    scan: Arc<Scan>,
    next_group: usize,
    pruning: Option<Pruning>,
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
            pruning: None,
            cutting: None,
        }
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
                return Poll::Ready(Ok(Some(Window { group, rows })));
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
        let in_group = |error: crate::Error| error.in_row_group(index);
        let mut pruning = match self.pruning.take() {
            Some(pruning) => pruning,
            None => {
                scan.file.reset_to_tail(fetched);
                Pruning::new(scan.clone(), index, self.limit).map_err(in_group)?
            }
        };
        if pruning.apply_indexes(self.wants_every_index, fetched).is_pending() {
            self.pruning = Some(pruning);
            return Poll::Pending;
        }
        self.next_group += 1;
        Poll::Ready(Ok(Some(pruning.into_plan(&mut self.limit))))
    }

    /// Ends the scan early, counting what was never planned as beyond the limit.
    pub fn stop(&mut self) {
        let (file, columns) = (&self.scan.file, &self.scan.columns);
        self.scan.metrics().with(|metrics| {
            for group in self.next_group..file.group_count() {
                metrics.row_groups_skipped.add(SkipReason::Limit, 1);

                metrics.pages_skipped.add(SkipReason::Limit, group::claimed_pages(file, group, columns));
            }
        });
        (self.next_group, self.pruning, self.cutting) = (file.group_count(), None, None);
    }
}
