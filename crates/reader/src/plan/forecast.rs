//! What a window is going to read, for a driver that has to fetch it beforehand.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use pagehop_decode::WantedRows;
use pagehop_predicate::Filter;
use pagehop_read_plan::PageEntry;
use pagehop_row_ranges::RowRanges;

use super::{GroupPlan, Window};

/// Before any row is tested: the share of pages that a filter is taken to empty, if it lists its values and if not.
const EMPTIED_BY_LIST: f64 = 0.9;
const EMPTIED_BY_OTHER: f64 = 0.2;
/// So few empty pages lie too far apart to save a request, or many bytes.
const NEGLIGIBLE: f64 = 0.1;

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
pub struct Walk {
    /// The whole chunk.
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
            let Some(plan) = chunk.pages.as_ref().filter(|_| self.group.is_among(column, columns)) else {
                continue;
            };
            let is_needed = |entry: &&PageEntry| {
                let rows = entry.rows.start.max(self.rows.start)..entry.rows.end.min(self.rows.end);
                match &self.passed {
                    Some(mask) => WantedRows { first: self.rows.start, mask }.wants_any(rows),
                    None => self.group.skip_reason(column, rows).is_none(),
                }
            };
            let mut pages = plan.entries_in(self.rows.clone()).iter().filter(is_needed).peekable();
            if pages.peek().is_some_and(|first| first.ordinal < chunk.layout.likely_coded_pages())
                && chunk.dictionary.get().is_none()
            {
                forecast.dictionaries.push(plan.dictionary_prefix());
            }
            forecast.pages.extend(pages.map(|entry| plan.file_range(entry)));
        }
        forecast
    }

    /// The chunks of its row group that are needed and have no page plan.
    pub fn walks(&self) -> Vec<Walk> {
        let GroupPlan { chunks, selection, .. } = &*self.group;
        let last_row = selection.ranges().ranges().last().map_or(0, |rows| rows.end.0);
        let walked = chunks.iter().enumerate().filter(|(column, chunk)| {
            chunk.locations.is_none() && self.group.skip_reason(*column, selection.group()).is_none()
        });
        let walk = |(column, bytes): (usize, Range<u64>)| {
            let len = u128::from(bytes.end - bytes.start) * u128::from(last_row)
                / u128::from(selection.group().end.0);
            Walk {
                likely_end: bytes.start + len as u64,
                bytes,
                is_tested: self.group.is_among(column, Columns::Tested),
            }
        };
        walked.map(|(column, chunk)| walk((column, chunk.layout.bytes.clone()))).collect()
    }

    /// How many bytes of returned columns, from here to the end of the row group, the filter is likely to make needless.
    pub fn likely_saving(&self) -> u64 {
        let GroupPlan { scan, chunks, selection, certain, .. } = &*self.group;
        let rest = self.rows.start..selection.group().end;
        let is_certain = |rows: &RowRanges| rows.intersection(selection.ranges()) == *selection.ranges();
        if certain.iter().all(is_certain) {
            return 0;
        }
        let lists_values = scan.stages.iter().any(|stage| match stage.filter {
            Filter::Leaf(test) => {
                let values = &scan.tests[test].test.values;
                !values.starts_inside() && values.edges().len() <= 64 && values.exceptions().is_some()
            }
            _ => false,
        });
        let (tested, passed) = (scan.tested_rows.load(Relaxed), scan.passed_rows.load(Relaxed));
        // As if rows passed independently. Where they cluster, more pages are empty than this says.
        let saving = |bytes: u64, rows: u64| {
            let emptied = match tested {
                0 if lists_values => EMPTIED_BY_LIST,
                0 => EMPTIED_BY_OTHER,
                _ => (-(passed as f64) / tested as f64 * rows as f64).exp(),
            };
            if emptied < NEGLIGIBLE { 0 } else { (bytes as f64 * emptied) as u64 }
        };
        let untested =
            chunks.iter().enumerate().filter(|(column, _)| !self.group.is_among(*column, Columns::Tested));
        let savings = untested.map(|(_, chunk)| match &chunk.pages {
            Some(plan) => {
                let pages = plan.entries_in(rest.clone()).iter();
                let pages: u64 = pages.map(|page| saving(page.size, page.rows.end - page.rows.start)).sum();
                // Where the index has led to a few pages, the filter is likely to find its rows there.
                let is_at_stake = chunk.dictionary.get().is_none() && !self.group.is_lookup();
                pages
                    + if is_at_stake {
                        saving(plan.first_data_page(), selection.ranges().row_count())
                    } else {
                        0
                    }
            }
            None => saving(chunk.layout.bytes.end - chunk.layout.bytes.start, selection.group().end.0),
        });
        savings.sum()
    }

    /// Whether [`likely_saving`](Self::likely_saving) rests on rows that were tested, and not on a guess.
    pub fn has_evidence(&self) -> bool {
        self.group.scan.tested_rows.load(Relaxed) > 0
    }
}

impl GroupPlan {
    fn is_among(&self, column: usize, columns: Columns) -> bool {
        let is_returned = column < self.scan.output_columns;
        match columns {
            Columns::Tested => self.scan.columns[column].readers > usize::from(is_returned),
            Columns::Returned => is_returned,
            Columns::All => true,
        }
    }
}
