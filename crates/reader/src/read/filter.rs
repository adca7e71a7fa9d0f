//! Evaluating a filter on a window, cheapest and most selective stage first.

use std::task::{Poll, ready};

use pagehop_decode::{Scratch, Tester, WantedRows};
use pagehop_page_reader::Fetched;
use pagehop_predicate::Filter;
use pagehop_row_ranges::{GroupRow, Mask};

use super::chunk::Load;
use super::{GroupReader, all_ready};
use crate::plan::GroupPlan;
use crate::{Result, Scan};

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
        let stages =
            (0..scan.stages.len()).map(|stage| StageRecord { stage, cost_per_row: 1.0, dropped_share: 0.5 });
        let (testers, stages_done, uncertain, passed) = Default::default();
        Self { testers, stages: stages.collect(), stages_done, uncertain, passed }
    }

    pub(super) fn start_group(&mut self, plan: &GroupPlan) {
        let scan = &plan.scan;
        self.testers = scan.tests.iter().map(|test| Tester::new(scan.cpu, test.matcher.clone())).collect();
        for record in &mut self.stages {
            let bytes = scan.stages[record.stage]
                .columns
                .iter()
                .map(|&column| plan.chunks[column].layout.uncompressed_len as f64);
            record.cost_per_row = ROW_COST + bytes.sum::<f64>() / plan.selection.group().end.0 as f64;
        }
    }

    pub(super) fn start_window(&mut self) {
        let yield_for_cost = |record: &StageRecord| record.dropped_share / record.cost_per_row;
        self.stages.sort_by(|a, b| yield_for_cost(b).total_cmp(&yield_for_cost(a)));
        self.stages_done = 0;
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
        let (stage, window, cpu) = (record.stage, WantedRows { first, mask: wanted }, group.plan.scan.cpu);
        self.uncertain.clone_from(wanted);
        for rows in group.plan.certain[stage].within(window.span()) {
            self.uncertain.fill((rows.start - first) as usize..(rows.end - first) as usize, false);
        }
        if self.uncertain.any() {
            ready!(self.evaluate(group, stage, window, fetched, scratch))?;
            self.uncertain.combine(&self.passed, |uncertain, passed| uncertain & !passed);
        }
        let (before, dropped) = (cpu.count(wanted), cpu.count(&self.uncertain));
        wanted.combine(&self.uncertain, |wanted, failed| wanted & !failed);
        let share = &mut self.stages[self.stages_done].dropped_share;
        *share += RECENCY * (dropped as f64 / before as f64 - *share);
        self.stages_done += 1;
        Poll::Ready(Ok(Some(dropped)))
    }

    /// Leaves in `passed` those of the uncertain rows that pass the stage.
    fn evaluate(
        &mut self,
        group: &mut GroupReader,
        stage: usize,
        window: WantedRows,
        fetched: &mut Fetched,
        scratch: &mut Scratch,
    ) -> Poll<Result<()>> {
        let scan = group.plan.scan.clone();
        let stage = &scan.stages[stage];
        if let Filter::Leaf(test) = stage.filter
            && ready!(self.misses_dictionary(group, test, fetched))?
        {
            self.passed.overwrite(window.mask.len(), |_| ());
            return Poll::Ready(Ok(()));
        }
        let rows = WantedRows { mask: &self.uncertain, ..window };
        ready!(all_ready(stage.columns.iter().map(|&column| {
            // A later reader of the column may want the rows that are certain here.
            let rows = if scan.columns[column].readers > 1 { window } else { rows };
            group.cursors[column].load(Load { rows, window }, fetched, scratch)
        })))?;
        fetched.release_all();
        Poll::Ready(Evaluation { scan: &scan, group, testers: &mut self.testers, scratch }.run(
            &stage.filter,
            rows,
            &mut self.passed,
        ))
    }

    /// Whether the dictionary alone shows that no row of the chunk passes `test`.
    fn misses_dictionary(
        &mut self,
        group: &mut GroupReader,
        test: usize,
        fetched: &mut Fetched,
    ) -> Poll<Result<bool>> {
        let GroupReader { plan, cursors, .. } = group;
        let (column, matcher) = (plan.scan.tests[test].test.column.column, &plan.scan.tests[test].matcher);
        if !plan.scan.options.use_indexes
            || !plan.chunks[column].layout.is_all_coded()
            || !matcher.reads_values()
        {
            return Poll::Ready(Ok(false));
        }
        let is_worth_testing = |entries| entries as u64 <= 4 * plan.selection.ranges().row_count();
        let dictionary = ready!(cursors[column].load_dictionary(fetched))?;
        let misses = dictionary.filter(|dictionary| is_worth_testing(dictionary.entry_count()));
        let misses =
            misses.map_or(Ok(false), |dictionary| self.testers[test].rejects_coded_pages(dictionary));
        Poll::Ready(misses.map_err(|fault| cursors[column].place(fault.into())))
    }
}

/// A stage's tree being evaluated on pages that are all loaded.
struct Evaluation<'a> {
    scan: &'a Scan,
    group: &'a mut GroupReader,
    testers: &'a mut [Tester],
    scratch: &'a mut Scratch,
}

impl Evaluation<'_> {
    /// Leaves in `passed` the wanted rows that pass. Each part sees only rows that are still undecided.
    fn run(&mut self, filter: &Filter<usize>, rows: WantedRows, passed: &mut Mask) -> Result<()> {
        passed.clone_from(rows.mask);
        let parts = match *filter {
            Filter::All(ref parts) | Filter::Any(ref parts) => parts,
            Filter::Leaf(test) => {
                let column = self.scan.tests[test].test.column.column;
                let (tester, is_only_reader) =
                    (&mut self.testers[test], self.scan.columns[column].readers == 1);
                return self.group.cursors[column].visit(rows, is_only_reader, |page, dictionary| {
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
