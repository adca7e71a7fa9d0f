//! What a window is going to read, for a driver that has to fetch it beforehand.

use std::ops::Range;

use pagehop_decode::WantedRows;
use pagehop_read_plan::{Need, PageEntry};

use super::{GroupPlan, Window};

/// Which of a scan's columns to consider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Columns {
    /// Those that the filter reads.
    Tested,
    /// Those in the batches.
    Returned,
    /// Both.
    All,
}

/// The bytes that a window is expected to need. Its reader may yet ask for fewer or for others.
#[derive(Debug, Default)]
pub struct Forecast {
    /// Data pages.
    pub pages: Vec<Range<u64>>,
    /// The dictionaries that those use, unless they are loaded already.
    pub dictionaries: Vec<Range<u64>>,
}

/// A column chunk that is read from front to back, since no index tells where its pages are.
#[derive(Debug)]
pub struct SequentialChunk {
    /// The whole chunk, or what follows the pages that an earlier scan has located.
    pub bytes: Range<u64>,
    /// About where the last wanted row is.
    pub likely_end: u64,
    /// Whether the filter reads it.
    pub is_tested: bool,
}

impl Window {
    /// Which row group it is in.
    pub fn row_group(&self) -> usize {
        self.group.index
    }

    /// What it needs of those of `columns` that have a page plan.
    pub fn forecast(&self, columns: Columns) -> Forecast {
        let mut forecast = Forecast::default();
        for (column, chunk) in self.group.chunks.iter().enumerate() {
            let Some(plan) = &chunk.pages else { continue };
            if !self.group.is_among(column, columns) {
                continue;
            }
            let is_needed = |page: &PageEntry| self.wants_page(column, page) && !chunk.is_cached(page);
            for need in plan.needs(self.rows.clone(), is_needed) {
                match need {
                    Need::Dictionary(_) if chunk.has_dictionary() => {}
                    Need::Dictionary(bytes) => forecast.dictionaries.push(bytes),
                    Need::Page(bytes) => forecast.pages.push(bytes),
                }
            }
        }
        forecast
    }

    fn wants_page(&self, column: usize, page: &PageEntry) -> bool {
        let rows = page.rows.start.max(self.rows.start)..page.rows.end.min(self.rows.end);
        if self.possible.as_ref().is_some_and(|possible| !possible.overlaps(rows.clone())) {
            return false;
        }
        match &self.passed {
            Some(mask) => WantedRows { first: self.rows.start, mask }.wants_any(rows),
            None => self.group.skip_reason(column, rows).is_none(),
        }
    }

    /// The chunks of its row group that are needed and have no page plan, or one for only their first pages.
    pub fn sequential_chunks(&self) -> Vec<SequentialChunk> {
        let GroupPlan { chunks, selection, .. } = &*self.group;
        let wanted_end = selection.ranges().ranges().last().map_or(0, |rows| rows.end.0);
        let group_rows = selection.group_row_count();
        let mut sequential = Vec::new();
        for (column, chunk) in chunks.iter().enumerate() {
            if chunk.locations.is_some() || self.group.skip_reason(column, selection.group()).is_some() {
                continue;
            }
            let mut bytes = chunk.layout.bytes.clone();
            let mut first_row = 0;
            if chunk.learned.is_some() {
                let Some(rest) = chunk.unlearned().filter(|rest| rest.first_row.0 < wanted_end) else {
                    continue;
                };
                bytes.start = rest.offset;
                first_row = rest.first_row.0;
            }
            // As if all rows were of one size.
            let likely_len = u128::from(bytes.end - bytes.start) * u128::from(wanted_end - first_row)
                / u128::from(group_rows - first_row);
            sequential.push(SequentialChunk {
                likely_end: bytes.start + likely_len as u64,
                bytes,
                is_tested: self.group.is_among(column, Columns::Tested),
            });
        }
        sequential
    }
}

impl GroupPlan {
    pub(super) fn is_among(&self, column: usize, columns: Columns) -> bool {
        let binding = &self.scan.binding;
        match columns {
            Columns::Tested => binding.columns[column].is_tested(),
            Columns::Returned => column < binding.output_columns,
            Columns::All => true,
        }
    }
}
