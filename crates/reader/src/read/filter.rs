//! Evaluating a filter on a window, cheapest and most selective stage first.
//!
//! A stage is one part of the filter's top-level `AND`. Each sees only the rows that those before it left.

use std::task::{Poll, ready};

use pagehop_base::{Error, Fetched, Result};
use pagehop_decode::{Scratch, Tester, WantedRows};
use pagehop_predicate::Filter;
use pagehop_row_ranges::{GroupRow, Mask, RowRanges};

use super::chunk::{AfterVisit, ChunkCursor};
use super::group::GroupReader;
use super::loader::DictionaryIs;
use super::pages::Load;
use crate::plan::GroupPlan;
use crate::scan::Scan;

/// What testing a row costs beyond its bytes, in bytes.
const ROW_COST: f64 = 0.5;
/// The weight of the latest window in a stage's share of dropped rows.
const RECENCY: f64 = 0.3;
/// A longer dictionary costs more to test than the rows that it might rule out.
const MAX_TESTED_ENTRIES_PER_ROW: u64 = 4;

/// One reader's progress through the filter's stages, and what it has learnt about them.
pub(super) struct FilterRun {
    /// For each of the scan's tests.
    testers: Vec<Tester>,
    /// In the order in which to run them.
    stages: Vec<StageRecord>,
    stages_done: usize,
    /// The rows that the current stage has to look at, if statistics settle some others.
    uncertain: Mask,
    /// The rows that the current stage has looked at and let pass.
    passed: Mask,
}

/// How a stage has fared. Cost is counted in bytes, not time, so that a scan's reads are repeatable.
struct StageRecord {
    stage: usize,
    cost_per_row: f64,
    dropped_share: f64,
}

impl StageRecord {
    fn dropped_per_cost(&self) -> f64 {
        self.dropped_share / self.cost_per_row
    }
}

impl FilterRun {
    pub(super) fn new(scan: &Scan) -> Self {
        let untried = |stage| StageRecord { stage, cost_per_row: 1.0, dropped_share: 0.5 };
        Self {
            testers: Vec::new(),
            stages: (0..scan.binding.stages.len()).map(untried).collect(),
            stages_done: 0,
            uncertain: Mask::default(),
            passed: Mask::default(),
        }
    }

    pub(super) fn start_group(&mut self, plan: &GroupPlan) {
        let scan = &plan.scan;
        self.testers = scan
            .binding
            .tests
            .iter()
            .map(|test| Tester::new(scan.binding.cpu, test.matcher.clone()))
            .collect();
        let row_count = plan.selection.group().end.0;
        for record in &mut self.stages {
            let columns = &scan.binding.stages[record.stage].columns;
            let bytes: f64 =
                columns.iter().map(|&column| plan.chunks[column].layout.uncompressed_len as f64).sum();
            record.cost_per_row = ROW_COST + bytes / row_count as f64;
        }
    }

    /// With `is_filtered`, another reader has run all stages on the window.
    pub(super) fn start_window(&mut self, is_filtered: bool) {
        self.stages.sort_by(|a, b| b.dropped_per_cost().total_cmp(&a.dropped_per_cost()));
        self.stages_done = if is_filtered { self.stages.len() } else { 0 };
    }

    pub(super) fn is_done(&self) -> bool {
        self.stages_done == self.stages.len()
    }

    /// Narrows `wanted`, a mask of the rows from `first` on, by the next stage. Gives how many rows that dropped.
    pub(super) fn run_next_stage(
        &mut self,
        group: &mut GroupReader,
        first: GroupRow,
        wanted: &mut Mask,
        fetched: &mut Fetched,
        scratch: &mut Scratch,
    ) -> Poll<Result<usize>> {
        debug_assert!(!self.is_done() && wanted.any());
        let stage = self.stages[self.stages_done].stage;
        let cpu = group.plan.scan.binding.cpu;
        let count_before = cpu.count(wanted);

        let window = WantedRows { first, mask: wanted };
        let certain = &group.plan.certain.by_stage[stage];
        let has_certain_rows = certain.overlaps(window.span());
        let mut rows = window;
        if has_certain_rows {
            write_uncertain(window, certain, &mut self.uncertain);
            rows.mask = &self.uncertain;
        }
        if rows.mask.any() {
            let mut evaluation = Evaluation {
                plan: &group.plan,
                cursors: &mut group.cursors,
                testers: &mut self.testers,
                scratch,
            };
            ready!(evaluation.run_stage(stage, Load { rows, window }, &mut self.passed, fetched))?;
            if has_certain_rows {
                self.passed.combine(&self.uncertain, |passed, uncertain| passed | !uncertain);
                wanted.combine(&self.passed, |wanted, passed| wanted & passed);
            } else {
                std::mem::swap(wanted, &mut self.passed);
            }
        }

        let dropped = count_before - cpu.count(wanted);
        let share = &mut self.stages[self.stages_done].dropped_share;
        *share += RECENCY * (dropped as f64 / count_before as f64 - *share);
        self.stages_done += 1;
        Poll::Ready(Ok(dropped))
    }

    /// Tests the loaded `rows` of a batch wherever statistics have let them pass and the batch has the columns anyway.
    ///
    /// A row that fails is an error and is not just dropped, since the same statistics may have hidden others.
    pub(super) fn check_certain_rows(
        &mut self,
        group: &mut GroupReader,
        rows: WantedRows,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let plan = &group.plan;
        let mut evaluation =
            Evaluation { plan, cursors: &mut group.cursors, testers: &mut self.testers, scratch };
        for (test, certain) in &plan.certain.to_check {
            if !certain.overlaps(rows.span()) {
                continue;
            }
            evaluation.run_test(*test, rows, &mut self.passed)?;
            write_uncertain(rows, certain, &mut self.uncertain);
            let failed = &mut self.passed;
            failed.combine(&self.uncertain, |passed, uncertain| passed | uncertain);
            failed.combine(rows.mask, |excused, wanted| wanted & !excused);
            if let Some(bit) = failed.first_in(0..failed.len()) {
                let row = plan.selection.file_row(rows.first + bit as u64).0;
                let error = Error::corrupt(format!(
                    "the statistics are wrong: by them row {row} passes a test, but it does not; \
                     read the file without indexes"
                ));
                return Err(evaluation.cursors[evaluation.column_of(*test)].in_column(error));
            }
        }
        Ok(())
    }
}

/// Replaces `out` with the window's wanted rows that are not `certain` to pass.
fn write_uncertain(window: WantedRows, certain: &RowRanges, out: &mut Mask) {
    out.clone_from(window.mask);
    for rows in certain.within(window.span()) {
        out.fill((rows.start - window.first) as usize..(rows.end - window.first) as usize, false);
    }
}

/// What evaluating a stage works with.
struct Evaluation<'a> {
    plan: &'a GroupPlan,
    cursors: &'a mut [ChunkCursor],
    testers: &'a mut [Tester],
    scratch: &'a mut Scratch,
}

impl Evaluation<'_> {
    /// Loads the stage's pages, and leaves in `passed` those of `load.rows` that pass it.
    fn run_stage(
        &mut self,
        stage: usize,
        load: Load,
        passed: &mut Mask,
        fetched: &mut Fetched,
    ) -> Poll<Result<()>> {
        let scan = &self.plan.scan;
        let stage = &scan.binding.stages[stage];
        if let Filter::Leaf(test) = stage.filter
            && ready!(self.misses_dictionary(test, fetched))?
        {
            passed.clear();
            passed.push_repeated(false, load.rows.mask.len());
            return Poll::Ready(Ok(()));
        }
        // All are polled, so that every missing range is noted before anyone waits.
        let mut is_waiting = false;
        for &column in &stage.columns {
            // A later reader of the column may want the rows that are certain here.
            let rows = if scan.binding.columns[column].readers > 1 { load.window } else { load.rows };
            is_waiting |=
                self.cursors[column].load(Load { rows, ..load }, fetched, self.scratch)?.is_pending();
        }
        if is_waiting {
            return Poll::Pending;
        }
        fetched.release_all();
        Poll::Ready(self.run(&stage.filter, load.rows, passed))
    }

    /// Which of the scan's columns a test reads.
    fn column_of(&self, test: usize) -> usize {
        self.plan.scan.binding.tests[test].test.column.column
    }

    /// Whether the dictionary alone shows that no row of the chunk passes `test`.
    fn misses_dictionary(&mut self, test: usize, fetched: &mut Fetched) -> Poll<Result<bool>> {
        let GroupPlan { scan, chunks, selection, .. } = self.plan;
        let column = self.column_of(test);
        let reads_values = scan.binding.tests[test].matcher.reads_values();
        if !scan.binding.use_indexes || !chunks[column].layout.is_all_coded() || !reads_values {
            return Poll::Ready(Ok(false));
        }
        let cursor = &mut self.cursors[column];
        ready!(cursor.load_dictionary(DictionaryIs::Optional, fetched, self.scratch))?;
        let Some(dictionary) = cursor.dictionary() else {
            return Poll::Ready(Ok(false));
        };
        if dictionary.entry_count() as u64 / MAX_TESTED_ENTRIES_PER_ROW > selection.ranges().row_count() {
            return Poll::Ready(Ok(false));
        }
        let tester = &mut self.testers[test];
        tester.set_dictionary(dictionary)?;
        Poll::Ready(tester.rejects_coded_pages().map_err(|error| cursor.in_column(error)))
    }

    /// Leaves in `passed` the wanted rows that pass.
    fn run(&mut self, filter: &Filter<usize>, rows: WantedRows, passed: &mut Mask) -> Result<()> {
        match filter {
            Filter::Leaf(test) => self.run_test(*test, rows, passed),
            Filter::All(parts) => self.run_all(parts, rows, passed),
            Filter::Any(parts) => self.run_any(parts, rows, passed),
        }
    }

    fn run_test(&mut self, test: usize, rows: WantedRows, passed: &mut Mask) -> Result<()> {
        let column = self.column_of(test);
        let cursor = &mut self.cursors[column];
        let tester = &mut self.testers[test];
        if let Some(dictionary) = cursor.dictionary() {
            tester.set_dictionary(dictionary)?;
        }
        let is_only_reader = self.plan.scan.binding.columns[column].readers == 1;
        let after = if is_only_reader { AfterVisit::Release } else { AfterVisit::Keep };
        passed.clone_from(rows.mask);
        cursor.visit(rows, after, |page| tester.test(page, rows, passed, self.scratch))
    }

    /// Each part sees only the rows that have passed all before it.
    fn run_all(&mut self, parts: &[Filter<usize>], rows: WantedRows, passed: &mut Mask) -> Result<()> {
        let mut passing = rows.mask.clone();
        for part in parts {
            if !passing.any() {
                break;
            }
            self.run(part, WantedRows { mask: &passing, ..rows }, passed)?;
            passing.clone_from(passed);
        }
        passed.clone_from(&passing);
        Ok(())
    }

    /// Each part sees only the rows that have failed all before it.
    fn run_any(&mut self, parts: &[Filter<usize>], rows: WantedRows, passed: &mut Mask) -> Result<()> {
        let mut failing = rows.mask.clone();
        for part in parts {
            if !failing.any() {
                break;
            }
            self.run(part, WantedRows { mask: &failing, ..rows }, passed)?;
            failing.combine(passed, |failing, passed| failing & !passed);
        }
        passed.clone_from(rows.mask);
        passed.combine(&failing, |wanted, failing| wanted & !failing);
        Ok(())
    }
}
