//! Guessing what a driver saves by running the filter before it fetches the other columns.

use std::sync::atomic::Ordering::Relaxed;

use pagehop_predicate::Filter;
use pagehop_read_plan::PageEntry;

use super::{ChunkPlan, Columns, Window};
use crate::Scan;

/// Before any row is tested: the share of pages that a filter is taken to empty, if it lists its values and if not.
const EMPTIED_BY_LIST: f64 = 0.9;
const EMPTIED_BY_OTHER: f64 = 0.2;
/// A longer list is not taken to be that selective. Each separate value has two edges.
const MAX_LIST_EDGES: usize = 64;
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
        let chance = EmptyPageChance::of(&group.scan);
        let mut saving = 0;
        for (column, chunk) in group.chunks.iter().enumerate() {
            if !group.is_among(column, Columns::Tested) {
                saving += self.likely_saving_in(chunk, &chance);
            }
        }
        saving
    }

    fn likely_saving_in(&self, chunk: &ChunkPlan, chance: &EmptyPageChance) -> u64 {
        let selection = &self.group.selection;
        let group_end = selection.group().end;
        let Some(plan) = &chunk.pages else {
            // Without an index, a chunk is saved whole or not at all.
            return chance.saving(chunk.layout.bytes.end - chunk.layout.bytes.start, group_end.0);
        };
        let mut saving = chance.saving_of_pages(plan.entries_in(self.rows.start..group_end));
        // Where the index has led to a few pages, the filter is likely to find its rows there.
        if !chunk.has_dictionary() && !self.group.is_lookup() {
            saving += chance.saving(plan.first_data_page(), selection.ranges().row_count());
        }
        saving
    }

    /// Whether [`likely_saving`](Self::likely_saving) rests on rows that were tested, and not on a guess.
    pub fn has_evidence(&self) -> bool {
        self.group.scan.tested_rows.load(Relaxed) > 0
    }
}

/// How likely a filter is to leave no row in a page.
enum EmptyPageChance {
    /// The same for every page.
    Guessed(f64),
    /// From the share of rows that have passed.
    Observed(f64),
}

impl EmptyPageChance {
    fn of(scan: &Scan) -> Self {
        let lists_values = |filter: &Filter<usize>| {
            let Filter::Leaf(test) = *filter else { return false };
            let values = &scan.binding.tests[test].test.values;
            !values.starts_inside() && values.edges().len() <= MAX_LIST_EDGES && values.exceptions().is_some()
        };
        match scan.tested_rows.load(Relaxed) {
            0 if scan.binding.stages.iter().any(|stage| lists_values(&stage.filter)) => {
                Self::Guessed(EMPTIED_BY_LIST)
            }
            0 => Self::Guessed(EMPTIED_BY_OTHER),
            tested => Self::Observed(scan.passed_rows.load(Relaxed) as f64 / tested as f64),
        }
    }

    /// The expected saving on `bytes`, which are needless if none of `rows` passes.
    fn saving(&self, bytes: u64, rows: u64) -> u64 {
        let emptied = match *self {
            Self::Guessed(emptied) => emptied,
            // As if rows passed independently. Where they cluster, more pages are empty than this says.
            Self::Observed(passing) => (-passing * rows as f64).exp(),
        };
        if emptied < NEGLIGIBLE { 0 } else { (bytes as f64 * emptied) as u64 }
    }

    fn saving_of_pages(&self, pages: &[PageEntry]) -> u64 {
        let run_len = pages.len().div_ceil(SAMPLED_PAGES).max(1);
        let mut saving = 0;
        for run in pages.chunks(run_len) {
            let sample = &run[0];
            saving += run.len() as u64 * self.saving(sample.size, sample.rows.end - sample.rows.start);
        }
        saving
    }
}
