//! What a scan would read, page by page, and why it would skip the rest.

use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use pagehop_base::{Fetched, Result, SkipReason};
use pagehop_read_plan::{Need, PageEntry};
use pagehop_row_ranges::GroupRow;

use crate::plan::{ChunkPlan, GroupPlan};
use crate::{Planner, Scan};

/// What a scan plans to read of one row group. Its filter can only make that less.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RowGroupExplanation {
    /// The row group's rows in the file.
    pub rows: Range<u64>,
    /// How many of them are left to be tested or returned.
    pub candidate_rows: u64,
    /// Why none is, if so.
    pub skipped: Option<SkipReason>,
    /// One for each leaf column in use.
    pub chunks: Vec<ChunkExplanation>,
}

/// What a scan plans to read of one column chunk.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChunkExplanation {
    /// The leaf's path.
    pub column: String,
    /// Whether the filter tests it.
    pub is_tested: bool,
    /// Whether it is read to merge a table's keys. A column that is also read for its values has a second entry.
    pub is_for_merge: bool,
    /// Why none of it is read, if all the row group's rows are ruled out.
    pub skipped: Option<SkipReason>,
    /// The size of the whole chunk.
    pub bytes: u64,
    /// How much of that is planned.
    pub planned_bytes: u64,
    /// How much of what is planned is the dictionary.
    pub planned_dictionary_bytes: u64,
    /// Its data pages. Empty if the chunk is skipped or has no usable offset index.
    pub pages: Vec<PageExplanation>,
}

/// Whether a scan plans to read one data page.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PageExplanation {
    /// The page's rows in the file.
    pub rows: Range<u64>,
    /// The page's bytes in the file.
    pub bytes: Range<u64>,
    /// Why it is not read, if so.
    pub skipped: Option<SkipReason>,
}

/// Plans a scan without reading any page.
pub struct Explainer(Planner);

impl Explainer {
    /// Starts at the file's first row group.
    pub fn new(scan: Arc<Scan>) -> Self {
        Self(Planner::new(scan).with_every_index())
    }

    /// The next row group, or `None` after the last.
    pub fn next_row_group(&mut self, fetched: &mut Fetched) -> Poll<Result<Option<RowGroupExplanation>>> {
        self.0.next_group(fetched).map_ok(|plan| plan.as_ref().map(explain_group))
    }
}

fn explain_group(plan: &GroupPlan) -> RowGroupExplanation {
    let group = plan.selection.group();
    let skipped = plan.selection.skip_reason(group.clone());
    RowGroupExplanation {
        rows: in_file(plan, &group),
        candidate_rows: plan.selection.live_rows_in(group),
        skipped,
        chunks: (0..plan.scan.binding.columns.len())
            .map(|column| explain_chunk(plan, column, skipped))
            .collect(),
    }
}

fn in_file(plan: &GroupPlan, rows: &Range<GroupRow>) -> Range<u64> {
    plan.selection.file_row(rows.start).0..plan.selection.file_row(rows.end).0
}

fn explain_chunk(plan: &GroupPlan, column: usize, skipped: Option<SkipReason>) -> ChunkExplanation {
    let scan_column = &plan.scan.binding.columns[column];
    let mut explanation = ChunkExplanation {
        column: scan_column.stored.path.clone(),
        is_tested: scan_column.is_tested(),
        is_for_merge: false,
        skipped,
        bytes: plan.scan.file.chunk(plan.index, scan_column.stored.index).stored_len,
        planned_bytes: 0,
        planned_dictionary_bytes: 0,
        pages: Vec::new(),
    };
    if skipped.is_some() {
        return explanation;
    }
    let ChunkPlan { locations: Some(locations), pages: Some(pages), .. } = &plan.chunks[column] else {
        explanation.planned_bytes = explanation.bytes;
        return explanation;
    };

    let skip_reason = |page: &PageEntry| plan.skip_reason(column, page.rows.clone());
    for need in pages.needs(plan.selection.group(), |page| skip_reason(page).is_none()) {
        match need {
            Need::Dictionary(bytes) => explanation.planned_dictionary_bytes = bytes.end - bytes.start,
            Need::Page(bytes) => explanation.planned_bytes += bytes.end - bytes.start,
        }
    }
    explanation.planned_bytes += explanation.planned_dictionary_bytes;
    for page in locations.pages() {
        explanation.pages.push(PageExplanation {
            rows: in_file(plan, &page.rows),
            bytes: pages.file_range(page),
            skipped: skip_reason(page),
        });
    }
    explanation
}
