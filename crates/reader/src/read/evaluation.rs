//! Evaluating one stage of a filter on some rows.

use std::task::{Poll, ready};

use pagehop_base::{Fetched, Result};
use pagehop_decode::{Dictionary, Scratch, Tester, WantedRows};
use pagehop_predicate::Filter;
use pagehop_row_ranges::Mask;

use super::callback::CallbackRun;
use super::chunk::AfterVisit;
use super::filter::PreparedFilter;
use super::group::GroupReader;
use super::loader::DictionaryIs;
use super::pages::Load;
use crate::binding::Binding;
use crate::plan::GroupPlan;

/// A longer dictionary costs more to test than the rows that it might rule out.
const MAX_TESTED_ENTRIES_PER_ROW: u64 = 4;

/// What evaluating a stage works with.
pub(super) struct Evaluation<'a> {
    binding: &'a Binding,
    testers: &'a mut [Tester],
    callbacks: &'a mut [Option<CallbackRun>],
    group: &'a mut GroupReader,
    scratch: &'a mut Scratch,
}

/// Whether testing all of a dictionary's entries is likely to cost less than testing the row group's rows.
pub(super) fn is_worth_testing(dictionary: &Dictionary, plan: &GroupPlan) -> bool {
    dictionary.entry_count() as u64 / MAX_TESTED_ENTRIES_PER_ROW <= plan.selection.ranges().row_count()
}

impl<'a> Evaluation<'a> {
    pub(super) fn new(
        filter: &'a mut PreparedFilter,
        group: &'a mut GroupReader,
        scratch: &'a mut Scratch,
    ) -> Self {
        let PreparedFilter { binding, testers, callbacks } = filter;
        Self { binding, testers, callbacks, group, scratch }
    }

    /// Loads the stage's pages, and leaves in `passed` those of `load.rows` that pass it.
    pub(super) fn run_stage(
        &mut self,
        number: usize,
        load: Load,
        passed: &mut Mask,
        fetched: &mut Fetched,
    ) -> Poll<Result<()>> {
        let binding = self.binding;
        let stage = &binding.stages[number];
        if ready!(self.misses_dictionary(number, fetched))? {
            passed.clear();
            passed.push_repeated(false, load.rows.mask.len());
            return Poll::Ready(Ok(()));
        }
        // All are polled, so that every missing range is noted before anyone waits.
        let mut is_waiting = false;
        for &column in &stage.columns {
            // A later reader of the column may want the rows that are certain here.
            let rows = if binding.columns[column].readers > 1 { load.window } else { load.rows };
            let progress = self.group.cursors[column].load(Load { rows, ..load }, fetched, self.scratch)?;
            is_waiting |= progress.is_pending();
        }
        if is_waiting {
            return Poll::Pending;
        }
        fetched.release_all();
        let Some(callback) = &stage.callback else {
            return Poll::Ready(self.run(&stage.filter, load.rows, passed));
        };
        let run = match &mut self.callbacks[number] {
            Some(run) => run,
            unrun => unrun.insert(CallbackRun::new(binding, stage, callback, self.group)?),
        };
        Poll::Ready(run.run(binding, stage, load.rows, self.group, passed, self.scratch))
    }

    /// Whether the dictionary alone shows that no row of the chunk passes a stage.
    fn misses_dictionary(&mut self, number: usize, fetched: &mut Fetched) -> Poll<Result<bool>> {
        let stage = &self.binding.stages[number];
        let GroupReader { plan, cursors, .. } = &mut *self.group;
        let [column] = stage.columns[..] else { return Poll::Ready(Ok(false)) };
        if !self.binding.use_indexes || !plan.chunks[column].layout.is_all_coded() {
            return Poll::Ready(Ok(false));
        }
        let Filter::Leaf(test) = stage.filter else {
            let callback = self.callbacks[number].as_ref();
            return Poll::Ready(Ok(callback.is_some_and(CallbackRun::rejects_coded_pages)));
        };
        if !self.binding.tests[test].matcher.reads_values() {
            return Poll::Ready(Ok(false));
        }
        let cursor = &mut cursors[column];
        ready!(cursor.load_dictionary(DictionaryIs::Optional, fetched, self.scratch))?;
        let Some(dictionary) = cursor.dictionary().filter(|dictionary| is_worth_testing(dictionary, plan))
        else {
            return Poll::Ready(Ok(false));
        };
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
            Filter::Rows(_) => unreachable!("a callback is a stage of its own"),
        }
    }

    pub(super) fn run_test(&mut self, test: usize, rows: WantedRows, passed: &mut Mask) -> Result<()> {
        let column = self.binding.tests[test].column();
        let cursor = &mut self.group.cursors[column];
        let tester = &mut self.testers[test];
        if let Some(dictionary) = cursor.dictionary() {
            tester.set_dictionary(dictionary)?;
        }
        let after = AfterVisit::for_filter(&self.binding.columns[column]);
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
