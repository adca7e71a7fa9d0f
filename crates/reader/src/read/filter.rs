//! Running a filter on a window, cheapest and most selective stage first.
//!
//! A stage is one part of the filter's top-level `AND`. Each sees only the rows that those before it left.

use std::sync::Arc;
use std::task::{Poll, ready};

use pagehop_base::{Error, Fetched, Result};
use pagehop_decode::{Scratch, Tester, WantedRows};
use pagehop_row_ranges::{GroupRow, Mask, RowRanges};

use super::callback::CallbackRun;
use super::evaluation::Evaluation;
use super::group::GroupReader;
use super::pages::Load;
use crate::binding::Binding;
use crate::plan::GroupPlan;

/// What testing a row costs beyond its bytes, in bytes.
const ROW_COST: f64 = 0.5;
/// About how many bytes are decompressed and tested in a nanosecond, which relates a callback's time to them.
/// This and the next are not tuned: they only order stages whose costs differ severalfold.
const BYTES_PER_NANOSECOND: f64 = 1.0;
/// Until a callback has been timed, it is taken to be slow enough to run after tests of numbers.
const UNTIMED_NANOSECONDS_PER_ROW: f64 = 10.0;
/// The weight of the latest window in what is known of a stage.
const RECENCY: f64 = 0.3;

/// One reader's progress through the filter's stages, and what it has learnt about them.
pub(super) struct FilterRun {
    /// The scan's own filter, and then any tightened one.
    filters: Vec<PreparedFilter>,
    /// In the order in which to run them.
    stages: Vec<StageRecord>,
    stages_done: usize,
    /// The rows that the current stage has to look at, if statistics settle some others.
    uncertain: Mask,
    /// The rows that the current stage has looked at and let pass.
    passed: Mask,
}

/// The positions in [`FilterRun::filters`].
const OWN: usize = 0;
const TIGHTENED: usize = 1;

/// What a reader keeps for a binding's filter within one row group.
pub(super) struct PreparedFilter {
    pub(super) binding: Arc<Binding>,
    /// For each of its tests.
    pub(super) testers: Vec<Tester>,
    /// For each of its stages that is a callback and has been run.
    pub(super) callbacks: Vec<Option<CallbackRun>>,
}

impl PreparedFilter {
    fn new(binding: Arc<Binding>) -> Self {
        let testers =
            binding.tests.iter().map(|test| Tester::new(binding.cpu, test.matcher.clone())).collect();
        let callbacks = binding.stages.iter().map(|_| None).collect();
        Self { binding, testers, callbacks }
    }
}

/// How a stage has fared. Only a callback is timed, so that other scans' reads are repeatable.
#[derive(Clone, Copy)]
struct StageRecord {
    filter: usize,
    stage: usize,
    bytes_per_row: f64,
    /// `None` until a callback has run.
    nanoseconds_per_row: Option<f64>,
    dropped_share: f64,
}

impl StageRecord {
    fn untried(filter: usize, stage: usize, binding: &Binding) -> Self {
        let is_callback = binding.stages[stage].callback.is_some();
        let nanoseconds_per_row = if is_callback { None } else { Some(0.0) };
        Self { filter, stage, bytes_per_row: 0.0, nanoseconds_per_row, dropped_share: 0.5 }
    }

    fn dropped_per_cost(&self) -> f64 {
        let nanoseconds = self.nanoseconds_per_row.unwrap_or(UNTIMED_NANOSECONDS_PER_ROW);
        self.dropped_share / (ROW_COST + self.bytes_per_row + nanoseconds * BYTES_PER_NANOSECOND)
    }

    fn note_time(&mut self, nanoseconds_per_row: f64) {
        let known = self.nanoseconds_per_row.get_or_insert(nanoseconds_per_row);
        *known += RECENCY * (nanoseconds_per_row - *known);
    }
}

impl FilterRun {
    pub(super) fn new(binding: &Binding) -> Self {
        Self {
            filters: Vec::new(),
            stages: (0..binding.stages.len())
                .map(|stage| StageRecord::untried(OWN, stage, binding))
                .collect(),
            stages_done: 0,
            uncertain: Mask::default(),
            passed: Mask::default(),
        }
    }

    pub(super) fn start_group(&mut self, plan: &GroupPlan) {
        if self.filters.is_empty() {
            self.filters.push(PreparedFilter::new(plan.scan.binding.clone()));
        } else {
            for filter in &mut self.filters {
                *filter = PreparedFilter::new(filter.binding.clone());
            }
        }
        self.weigh_stages(plan);
    }

    /// Runs the stages of `binding` from now on, in place of those of an earlier tightened filter.
    pub(super) fn tighten(&mut self, binding: Arc<Binding>, plan: &GroupPlan) {
        if self.filters.get(TIGHTENED).is_some_and(|known| Arc::ptr_eq(&known.binding, &binding)) {
            return;
        }
        // A bound that has moved is likely to fare as it did, so stages keep their records by position.
        self.stages.retain(|record| record.filter == OWN || record.stage < binding.stages.len());
        let known_count = self.stages.iter().filter(|record| record.filter == TIGHTENED).count();
        for stage in known_count..binding.stages.len() {
            self.stages.push(StageRecord::untried(TIGHTENED, stage, &binding));
        }
        self.filters.truncate(TIGHTENED);
        self.filters.push(PreparedFilter::new(binding));
        self.weigh_stages(plan);
    }

    fn weigh_stages(&mut self, plan: &GroupPlan) {
        let row_count = plan.selection.group_row_count();
        for record in &mut self.stages {
            let columns = &self.filters[record.filter].binding.stages[record.stage].columns;
            let bytes: f64 =
                columns.iter().map(|&column| plan.chunks[column].layout.uncompressed_len as f64).sum();
            record.bytes_per_row = bytes / row_count as f64;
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
        let record = &mut self.stages[self.stages_done];
        let filter = &mut self.filters[record.filter];
        let cpu = filter.binding.cpu;
        let count_before = cpu.count(wanted);

        let window = WantedRows { first, mask: wanted };
        let mut rows = window;
        let has_certain_rows =
            record.filter == OWN && group.plan.certain.by_stage[record.stage].overlaps(window.span());
        if has_certain_rows {
            write_uncertain(window, &group.plan.certain.by_stage[record.stage], &mut self.uncertain);
            rows.mask = &self.uncertain;
        }
        if rows.mask.any() {
            let mut evaluation = Evaluation::new(filter, group, scratch);
            ready!(evaluation.run_stage(record.stage, Load { rows, window }, &mut self.passed, fetched))?;
            if has_certain_rows {
                self.passed.combine(&self.uncertain, |passed, uncertain| passed | !uncertain);
                wanted.combine(&self.passed, |wanted, passed| wanted & passed);
            } else {
                std::mem::swap(wanted, &mut self.passed);
            }
        }

        let dropped = count_before - cpu.count(wanted);
        record.dropped_share += RECENCY * (dropped as f64 / count_before as f64 - record.dropped_share);
        if let Some(callback) = &mut filter.callbacks[record.stage] {
            record.note_time(callback.take_elapsed().as_nanos() as f64 / count_before as f64);
        }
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
        if group.plan.certain.to_check.is_empty() {
            return Ok(());
        }
        let plan = group.plan.clone();
        for (test, certain) in &plan.certain.to_check {
            if !certain.overlaps(rows.span()) {
                continue;
            }
            Evaluation::new(&mut self.filters[OWN], group, scratch).run_test(
                *test,
                rows,
                &mut self.passed,
            )?;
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
                return Err(group.cursors[plan.scan.binding.tests[*test].column()].in_column(error));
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
