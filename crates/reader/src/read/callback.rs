//! Running a row filter: its columns are decoded for the rows that are left, a batch at a time.

use std::time::{Duration, Instant};

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, DictionaryArray, RecordBatch, new_null_array};
use arrow_schema::DataType;
use pagehop_base::{Error, Result};
use pagehop_decode::{Collector, Scratch, WantedRows, expand};
use pagehop_row_ranges::Mask;

use super::chunk::{AfterVisit, ChunkCursor};
use super::decoded::DecodedArrays;
use super::evaluation::is_worth_testing;
use super::group::{GroupReader, collector};
use super::sizing::BatchSizer;
use crate::binding::{Binding, Callback, Stage};
use crate::plan::GroupPlan;
use crate::schema::LeafBatch;

/// One reader's state for one callback in one row group.
pub(super) struct CallbackRun {
    /// For each of the stage's columns.
    collectors: Vec<Collector>,
    sizer: BatchSizer,
    /// Whether the one column comes as codes, for which the callback is asked about the dictionary.
    uses_dictionary: bool,
    /// Whether each entry of the dictionary passes, once the callback has been asked.
    entry_verdicts: Option<Vec<bool>>,
    null_verdict: Option<bool>,
    /// How long the callback has taken since this was last taken.
    elapsed: Duration,
}

impl CallbackRun {
    /// The stage's first pages are loaded, and with them any dictionary.
    pub(super) fn new(
        binding: &Binding,
        stage: &Stage,
        callback: &Callback,
        group: &GroupReader,
    ) -> Result<Self> {
        let uses_dictionary = callback.filter.runs_on_dictionary()
            && callback.is_nested == [false]
            && !has_other_keys(callback.schema.field(0).data_type())
            && has_short_dictionary(&group.cursors[stage.columns[0]], &group.plan);
        let mut collectors = Vec::with_capacity(stage.columns.len());
        for (&column, &is_nested) in stage.columns.iter().zip(&callback.is_nested) {
            let collector = collector(binding, &binding.columns[column].stored, is_nested)?;
            collectors.push(if uses_dictionary { collector.with_keys() } else { collector });
        }
        Ok(Self {
            collectors,
            sizer: BatchSizer::new(&group.plan.scan, stage.columns.iter().copied()),
            uses_dictionary,
            entry_verdicts: None,
            null_verdict: None,
            elapsed: Duration::ZERO,
        })
    }

    /// Whether the dictionary has shown that no row of a chunk of nothing but codes can pass.
    pub(super) fn rejects_coded_pages(&self) -> bool {
        self.null_verdict == Some(false)
            && self.entry_verdicts.as_ref().is_some_and(|passes| !passes.contains(&true))
    }

    /// The time that the callback has taken since the last call.
    pub(super) fn take_elapsed(&mut self) -> Duration {
        std::mem::take(&mut self.elapsed)
    }

    /// Leaves in `passed` those of the loaded `rows` that pass.
    pub(super) fn run(
        &mut self,
        binding: &Binding,
        stage: &Stage,
        rows: WantedRows,
        group: &mut GroupReader,
        passed: &mut Mask,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let callback = stage.callback.as_ref().expect("the stage is a callback");
        let cpu = binding.cpu;
        let mut decoded =
            DecodedArrays::new(&group.plan.scan, self.returned_leaves(binding, stage, callback));
        let mut part = Mask::default();
        let mut verdicts = Mask::default();
        let mut verdicts_by_row = Mask::default();
        let mut next_bit = 0;
        passed.clone_from(rows.mask);
        while let Some(start) = rows.mask.first_in(next_bit..rows.mask.len()) {
            let first = rows.first + start as u64;
            let end_of = |count: usize| {
                cpu.nth_from(rows.mask, start, count - 1).map_or(rows.mask.len(), |last| last + 1)
            };
            part.copy_from(rows.mask, start..end_of(group.plan.batch_rows));
            let candidates = WantedRows { first, mask: &part };
            let count = self.sizer.take_fitting(candidates, cpu.count(&part), &mut group.cursors, scratch)?;
            next_bit = end_of(count);
            part.copy_from(rows.mask, start..next_bit);

            let batch_rows = WantedRows { first, mask: &part };
            let leaves = self.decode(binding, stage, batch_rows, count, &mut group.cursors, scratch)?;
            if self.uses_dictionary
                && let Some(codes) = leaves[0].0.as_dictionary_opt()
            {
                self.test_codes(callback, codes, &mut verdicts)?;
            } else {
                self.test_values(callback, &leaves, &mut verdicts)?;
            }
            let passed_count = cpu.count(&verdicts);
            if passed_count < count {
                expand(cpu, &verdicts, &part, &mut verdicts_by_row);
                passed.retain_at(start, &verdicts_by_row);
            }
            decoded.offer(batch_rows, leaves, passed_count);
        }
        group.decoded.add(decoded);
        Ok(())
    }

    /// For each of the stage's columns, itself if its arrays are just what the scan's own batches need.
    fn returned_leaves(&self, binding: &Binding, stage: &Stage, callback: &Callback) -> Vec<Option<usize>> {
        let mut returned = Vec::with_capacity(stage.columns.len());
        for (&column, &is_nested) in stage.columns.iter().zip(&callback.is_nested) {
            let is_alike = column < binding.output_columns && !is_nested && !self.uses_dictionary;
            returned.push(is_alike.then_some(column));
        }
        returned
    }

    fn decode(
        &mut self,
        binding: &Binding,
        stage: &Stage,
        rows: WantedRows,
        count: usize,
        cursors: &mut [ChunkCursor],
        scratch: &mut Scratch,
    ) -> Result<Vec<LeafBatch>> {
        let mut leaves = Vec::with_capacity(stage.columns.len());
        for (&column, collector) in stage.columns.iter().zip(&mut self.collectors) {
            let after = AfterVisit::for_filter(&binding.columns[column]);
            leaves.push(cursors[column].collect(collector, rows, count, after, scratch)?);
        }
        Ok(leaves)
    }

    /// Replaces `verdicts` with one bit for each row of `leaves`.
    fn test_values(&mut self, callback: &Callback, leaves: &[LeafBatch], verdicts: &mut Mask) -> Result<()> {
        let mut columns = Vec::with_capacity(callback.outputs.len());
        for output in &callback.outputs {
            columns.push(output.assemble(leaves)?);
        }
        let batch = RecordBatch::try_new(callback.schema.clone(), columns).map_err(Error::corrupt)?;
        let started = Instant::now();
        let answers = callback.filter.call(&batch)?;
        self.elapsed += started.elapsed();
        let passes = match answers.nulls() {
            Some(nulls) => answers.values() & nulls.inner(),
            None => answers.values().clone(),
        };
        verdicts.set_words(passes.bit_chunks().iter_padded().take(passes.len().div_ceil(64)), passes.len());
        Ok(())
    }

    /// The same for the rows of coded pages.
    fn test_codes(
        &mut self,
        callback: &Callback,
        codes: &DictionaryArray<Int32Type>,
        verdicts: &mut Mask,
    ) -> Result<()> {
        if self.entry_verdicts.is_none() {
            self.entry_verdicts = Some(self.test_entries(callback, codes.values().clone())?);
            self.null_verdict = Some(self.test_null(callback, codes.values().data_type())?);
        }
        let passes = self.entry_verdicts.as_deref().unwrap_or_default();
        verdicts.overwrite(codes.len(), |words| {
            for (word, codes) in words.iter_mut().zip(codes.keys().values().chunks(64)) {
                *word = 0;
                for (bit, &code) in codes.iter().enumerate() {
                    // The slot of a null may hold any code.
                    *word |= u64::from(passes.get(code as usize) == Some(&true)) << bit;
                }
            }
        });
        if let Some(nulls) = codes.nulls() {
            let for_null = if self.null_verdict == Some(true) { u64::MAX } else { 0 };
            verdicts.edit(|words| {
                for (word, is_valid) in words.iter_mut().zip(nulls.inner().bit_chunks().iter_padded()) {
                    *word = *word & is_valid | for_null & !is_valid;
                }
            });
        }
        Ok(())
    }

    fn test_entries(&mut self, callback: &Callback, entries: ArrayRef) -> Result<Vec<bool>> {
        let mut verdicts = Mask::default();
        self.test_values(callback, &[(entries, None)], &mut verdicts)?;
        Ok((0..verdicts.len()).map(|entry| verdicts.get(entry)).collect())
    }

    fn test_null(&mut self, callback: &Callback, data_type: &DataType) -> Result<bool> {
        if !callback.schema.field(0).is_nullable() {
            return Ok(false);
        }
        Ok(self.test_entries(callback, new_null_array(data_type, 1))?[0])
    }
}

/// Whether it is a dictionary with keys other than `Int32`, which may be too narrow for the chunk's dictionary.
fn has_other_keys(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Dictionary(keys, _) if **keys != DataType::Int32)
}

fn has_short_dictionary(cursor: &ChunkCursor, plan: &GroupPlan) -> bool {
    cursor.dictionary().is_some_and(|dictionary| is_worth_testing(dictionary, plan))
}
