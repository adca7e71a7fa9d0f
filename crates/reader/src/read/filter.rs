//! Evaluating a filter on a window, cheapest and most selective stage first.

use std::task::{Poll, ready};

use pagehop_base::{Fetched, Result};
use pagehop_decode::{Scratch, Tester, WantedRows};
use pagehop_predicate::Filter;
use pagehop_row_ranges::{GroupRow, Mask, RowRanges};

use super::chunk::{ChunkCursor, Load};
use super::{GroupReader, all_ready};
use crate::Scan;
use crate::plan::GroupPlan;

/// What testing a row costs beyond its bytes, in bytes.
const ROW_COST: f64 = 0.5;
/// The weight of the latest window in a stage's share of dropped rows.
const RECENCY: f64 = 0.3;

pub(super) struct FilterRun {
    /// For each of the scan's tests.
    testers: Vec<Tester>,
    /// In the order in which to run them.
    stages: Vec<StageRecord>,
    stages_done: usize,
    /// The rows that the current stage has to look at, and those of them that pass.
    uncertain: Mask,
    passed: Mask,
}

/// How a stage has fared. Cost is counted in bytes, not time, so that a scan's reads are repeatable.
struct StageRecord {
    stage: usize,
    cost_per_row: f64,
    dropped_share: f64,
}

impl FilterRun {
    pub(super) fn new(scan: &Scan) -> Self {
        let stages = (0..scan.binding.stages.len()).map(|stage| StageRecord {
            stage,
            cost_per_row: 1.0,
            dropped_share: 0.5,
        });
        let (testers, stages_done, uncertain, passed) = Default::default();
        Self { testers, stages: stages.collect(), stages_done, uncertain, passed }
    }

    pub(super) fn start_group(&mut self, plan: &GroupPlan) {
        let scan = &plan.scan;
        self.testers = scan
            .binding
            .tests
            .iter()
            .map(|test| Tester::new(scan.binding.cpu, test.matcher.clone()))
            .collect();
        for record in &mut self.stages {
            let bytes = scan.binding.stages[record.stage]
                .columns
                .iter()
                .map(|&column| plan.chunks[column].layout.uncompressed_len as f64);
            record.cost_per_row = ROW_COST + bytes.sum::<f64>() / plan.selection.group().end.0 as f64;
        }
    }

    pub(super) fn start_window(&mut self, is_filtered: bool) {
        let yield_for_cost = |record: &StageRecord| record.dropped_share / record.cost_per_row;
        self.stages.sort_by(|a, b| yield_for_cost(b).total_cmp(&yield_for_cost(a)));
        self.stages_done = if is_filtered { self.stages.len() } else { 0 };
    }

    pub(super) fn is_done(&self) -> bool {
        self.stages_done == self.stages.len()
    }

    /// Narrows `wanted` by one stage and says how many rows that dropped, or `None` if none is left to run.
    pub(super) fn run_next_stage(
        &mut self,
        group: &mut GroupReader,
        first: GroupRow,
        wanted: &mut Mask,
        fetched: &mut Fetched,
        scratch: &mut Scratch,
    ) -> Poll<Result<Option<usize>>> {
        let Some(record) = self.stages.get(self.stages_done).filter(|_| wanted.any()) else {
            return Poll::Ready(Ok(None));
        };
        let (stage, window, cpu) =
            (record.stage, WantedRows { first, mask: wanted }, group.plan.scan.binding.cpu);
        let rows =
            WantedRows { first, mask: without(&group.plan.certain[stage], window, &mut self.uncertain) };
        let before = cpu.count(wanted);
        if rows.mask.any() {
            let mut evaluation = Evaluation {
                plan: &group.plan,
                cursors: &mut group.cursors,
                testers: &mut self.testers,
                scratch,
            };
            ready!(evaluation.run_stage(stage, Load { rows, window }, &mut self.passed, fetched))?;
            if std::ptr::eq(rows.mask, wanted) {
                std::mem::swap(wanted, &mut self.passed);
            } else {
                self.passed.combine(&self.uncertain, |passed, uncertain| passed | !uncertain);
                wanted.combine(&self.passed, |wanted, passed| wanted & passed);
            }
        }
        let dropped = before - cpu.count(wanted);
        let share = &mut self.stages[self.stages_done].dropped_share;
        *share += RECENCY * (dropped as f64 / before as f64 - *share);
        self.stages_done += 1;
        Poll::Ready(Ok(Some(dropped)))
    }
}

/// The window's wanted rows that are not `certain`, copied to `spare` only if that leaves any out.
fn without<'a>(certain: &RowRanges, window: WantedRows<'a>, spare: &'a mut Mask) -> &'a Mask {
    if !certain.overlaps(window.span()) {
        return window.mask;
    }
    spare.clone_from(window.mask);
    for rows in certain.within(window.span()) {
        spare.fill((rows.start - window.first) as usize..(rows.end - window.first) as usize, false);
    }
    spare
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
        let (scan, stage) = (&self.plan.scan, &self.plan.scan.binding.stages[stage]);
        if let Filter::Leaf(test) = stage.filter
            && ready!(self.misses_dictionary(test, fetched))?
        {
            passed.overwrite(load.rows.mask.len(), |_| ());
            return Poll::Ready(Ok(()));
        }
        ready!(all_ready(stage.columns.iter().map(|&column| {
            // A later reader of the column may want the rows that are certain here.
            let rows = if scan.binding.columns[column].readers > 1 { load.window } else { load.rows };
            self.cursors[column].load(Load { rows, ..load }, fetched, self.scratch)
        })))?;
        fetched.release_all();
        Poll::Ready(self.run(&stage.filter, load.rows, passed))
    }

    /// Whether the dictionary alone shows that no row of the chunk passes `test`.
    fn misses_dictionary(&mut self, test: usize, fetched: &mut Fetched) -> Poll<Result<bool>> {
        let GroupPlan { scan, chunks, selection, .. } = self.plan;
        let (column, matcher) =
            (scan.binding.tests[test].test.column.column, &scan.binding.tests[test].matcher);
        if !scan.binding.use_indexes || !chunks[column].layout.is_all_coded() || !matcher.reads_values() {
            return Poll::Ready(Ok(false));
        }
        let is_worth_testing = |entries| entries as u64 / 4 <= selection.ranges().row_count();
        let dictionary = ready!(self.cursors[column].load_dictionary(fetched))?;
        let dictionary = dictionary.filter(|dictionary| is_worth_testing(dictionary.entry_count()));
        let misses =
            dictionary.map_or(Ok(false), |dictionary| self.testers[test].rejects_coded_pages(dictionary));
        Poll::Ready(misses.map_err(|error| self.cursors[column].place(error)))
    }

    /// Leaves in `passed` the wanted rows that pass. Each part sees only rows that are still undecided.
    fn run(&mut self, filter: &Filter<usize>, rows: WantedRows, passed: &mut Mask) -> Result<()> {
        passed.clone_from(rows.mask);
        let parts = match *filter {
            Filter::All(ref parts) | Filter::Any(ref parts) => parts,
            Filter::Leaf(test) => {
                let column = self.plan.scan.binding.tests[test].test.column.column;
                let (tester, is_only_reader) =
                    (&mut self.testers[test], self.plan.scan.binding.columns[column].readers == 1);
                return self.cursors[column].visit(rows, is_only_reader, |page, dictionary| {
                    tester.test(page, dictionary, rows, passed, self.scratch)
                });
            }
        };
        let needs_all = matches!(filter, Filter::All(_));
        let mut undecided = rows.mask.clone();
        for part in parts {
            if !undecided.any() {
                break;
            }
            self.run(part, WantedRows { mask: &undecided, ..rows }, passed)?;
            undecided
                .combine(passed, |undecided, passed| if needs_all { passed } else { undecided & !passed });
        }
        passed.clone_from(rows.mask);
        passed
            .combine(&undecided, |wanted, undecided| if needs_all { undecided } else { wanted & !undecided });
        Ok(())
    }
}
