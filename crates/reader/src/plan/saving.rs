//! Guessing what a driver saves by running the filter before it fetches the other columns.

use std::sync::atomic::Ordering::Relaxed;

use pagehop_predicate::Filter;
use pagehop_read_plan::PageEntry;

use super::{ChunkPlan, Columns, Window};
use crate::Scan;

/// Before any row is tested: the share of pages that a filter is taken to empty, if it lists its values and if not.
const EMPTIED_BY_LIST: f64 = 0.9;
const EMPTIED_BY_OTHER: f64 = 0.2;
/// So few empty pages lie too far apart to save a request, or many bytes.
const NEGLIGIBLE: f64 = 0.1;
/// Every window asks anew, so a long chunk is judged by this many of its pages.
const SAMPLED_PAGES: usize = 64;

impl Window {
    /// How many bytes of returned columns, from here to the end of the row group, the filter is likely to make needless.
    pub fn likely_saving(&self) -> u64 {
        let group = &self.group;
        if group.is_decided() {
            return 0;
        }
        let odds = Odds::of(&group.scan);
        let saving = |chunk: &ChunkPlan| {
            let (bytes, group_end) = (&chunk.layout.bytes, group.selection.group().end);
            let Some(plan) = &chunk.pages else { return odds.saving(bytes.end - bytes.start, group_end.0) };
            // Where the index has led to a few pages, the filter is likely to find its rows there.
            let is_at_stake = chunk.dictionary.get().is_none() && !group.is_lookup();
            let dictionary_len = if is_at_stake { plan.first_data_page() } else { 0 };
            odds.saving(dictionary_len, group.selection.ranges().row_count())
                + odds.saving_of_pages(plan.entries_in(self.rows.start..group_end))
        };
        let untested = (0..group.chunks.len()).filter(|&column| !group.is_among(column, Columns::Tested));
        untested.map(|column| saving(&group.chunks[column])).sum()
    }

    /// Whether [`likely_saving`](Self::likely_saving) rests on rows that were tested, and not on a guess.
    pub fn has_evidence(&self) -> bool {
        self.group.scan.tested_rows.load(Relaxed) > 0
    }
}

/// How likely a filter is to leave no row in a page.
enum Odds {
    /// The same for every page.
    Guessed(f64),
    /// From the share of rows that have passed.
    Observed(f64),
}

impl Odds {
    fn of(scan: &Scan) -> Self {
        let lists_values = |filter: &Filter<usize>| {
            let Filter::Leaf(test) = *filter else { return false };
            let values = &scan.binding.tests[test].test.values;
            !values.starts_inside() && values.edges().len() <= 64 && values.exceptions().is_some()
        };
        match scan.tested_rows.load(Relaxed) {
            0 if scan.binding.stages.iter().any(|stage| lists_values(&stage.filter)) => {
                Self::Guessed(EMPTIED_BY_LIST)
            }
            0 => Self::Guessed(EMPTIED_BY_OTHER),
            tested => Self::Observed(scan.passed_rows.load(Relaxed) as f64 / tested as f64),
        }
    }

    /// Of `bytes` that are needless if none of `rows` passes.
    fn saving(&self, bytes: u64, rows: u64) -> u64 {
        let emptied = match *self {
            Self::Guessed(emptied) => emptied,
            // As if rows passed independently. Where they cluster, more pages are empty than this says.
            Self::Observed(passing) => (-passing * rows as f64).exp(),
        };
        if emptied < NEGLIGIBLE { 0 } else { (bytes as f64 * emptied) as u64 }
    }

    fn saving_of_pages(&self, pages: &[PageEntry]) -> u64 {
        let runs = pages.chunks(pages.len().div_ceil(SAMPLED_PAGES).max(1));
        runs.map(|run| run.len() as u64 * self.saving(run[0].size, run[0].rows.end - run[0].rows.start)).sum()
    }
}
