//! Reading the keys of each run, and merging them into records.
//!
//! If the runs are few enough, each keeps its file open. Otherwise each reads as many keys as fit its share of
//! the memory, closes the file, and opens it again at the next row when those are used up.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Int64Array, RecordBatch};
use arrow_schema::DataType;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Budget, Error, Result, SkipReason, Strings};
use pagehop_dataset::{FileTask, ScanContext, ShapedBatches};
use pagehop_merge::{KeyBatch, Merger, Record, Rules, Step};
use pagehop_paimon_format::TableSchema;
use pagehop_row_ranges::{Deletes, FileRow, RowSelection};

use super::picks::POSITION_BITS;
use super::{open_bytes, shares_by_rows};
use crate::data_file::StoredFile;
use crate::plan::Runs;
use crate::read::shapes::FileShape;
use crate::read::{DataFileTask, WantedRows, deleted_rows};
use crate::read::{Purpose, Reading};

/// How many runs fetch their first keys at once.
const MAX_RUNS_STARTED_TOGETHER: usize = 16;
/// A run that is about to close its file reads batches of at most this many rows, so as to stop in time.
const CLOSING_BATCH_ROWS: usize = 1024;
/// The merger goes to and fro between a batch of each run, so all of those should stay in the processor's cache.
const BATCH_ROWS_OF_ALL_RUNS: usize = 1 << 16;
/// A row number, a kind, and a byte of key.
const MIN_ROW_BYTES: u64 = 10;

/// What the sequence numbers of a merge's records have to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SequenceNumbers {
    Exact,
    /// Any that order each key's records as the true ones do.
    InOrder,
    /// Each file's first one will do for all its records.
    ByFile,
}

/// Which records of a key a merge gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Versions {
    /// Those that the engine needs.
    Chosen,
    Every,
}

impl SequenceNumbers {
    /// They compress badly, and so are the dearest column of most merges that read them.
    pub(crate) fn must_be_read(self, reading: &Reading, runs: &Runs) -> bool {
        match self {
            Self::Exact => true,
            Self::InOrder => !reading.bound.query.use_indexes || !are_ordered_by_file(runs),
            Self::ByFile => false,
        }
    }
}

pub(super) struct KeyMerge {
    plan: KeyPlan,
    merger: Merger,
    cursors: Vec<Cursor>,
}

/// What is read of every run.
struct KeyPlan {
    runs: Arc<Runs>,
    shape: Arc<FileShape>,
    /// For one run.
    context: ScanContext,
    layout: KeyLayout,
}

/// Where the parts of a record are in the batches of [`Purpose::Keys`].
#[derive(Clone, Copy)]
pub(in crate::read) struct KeyLayout {
    key_columns: usize,
    sequence_columns: usize,
}

impl KeyLayout {
    pub(in crate::read) fn of(schema: &TableSchema, rules: &Rules) -> Self {
        Self { key_columns: schema.key_fields().len(), sequence_columns: rules.sequence_fields().len() }
    }

    /// The types of the key's columns, and those of the sequence fields.
    pub(in crate::read) fn types(self, shape: &FileShape) -> (Vec<DataType>, Vec<DataType>) {
        let mut types = shape.arrow().fields().iter().map(|field| field.data_type().clone());
        let of_key = types.by_ref().take(self.key_columns).collect();
        (of_key, types.take(self.sequence_columns).collect())
    }

    /// The records in a batch of `file`, named by their positions in it.
    pub(in crate::read) fn records(self, batch: &RecordBatch, file: &StoredFile) -> KeyBatch {
        let (keys, rest) = batch.columns().split_at(self.key_columns);
        let (sequence_fields, [sequence_numbers @ .., kinds, positions]) =
            rest.split_at(self.sequence_columns)
        else {
            unreachable!("the kinds and the row numbers were asked for");
        };
        let sequence_numbers = match sequence_numbers.first() {
            Some(numbers) => numbers.as_primitive().clone(),
            None => Int64Array::from_value(*file.sequence_numbers.start(), batch.num_rows()),
        };
        KeyBatch {
            keys: keys.to_vec(),
            sequence_fields: sequence_fields.to_vec(),
            sequence_numbers,
            kinds: kinds.as_primitive().clone(),
            rows: positions.as_primitive().clone(),
            level: file.level,
        }
    }
}

/// How far one run has been read.
#[derive(Default)]
struct Cursor {
    run: usize,
    /// If there are too many runs to stay open: how many bytes to decode before closing the file again.
    closes_after: Option<u64>,
    /// The file's position in the run.
    file: usize,
    next_row: u64,
    /// The file's deletion vector, once it is loaded.
    deleted: Option<Deletes>,
    open: Option<ShapedBatches>,
    /// Each batch with its file's position in the run.
    ready: VecDeque<(KeyBatch, usize)>,
    rows_read: u64,
}

impl KeyMerge {
    pub(super) async fn start(
        reading: &Reading,
        runs: Arc<Runs>,
        numbers: SequenceNumbers,
        versions: Versions,
    ) -> Result<Self> {
        if runs.iter().flatten().any(|file| file.rows >= 1 << (POSITION_BITS - 1)) {
            return Err(Error::unsupported("merging a file of more than two billion rows"));
        }
        let bound = &reading.bound;
        let budget = &reading.context.budget;
        let rules = bound.merge_rules()?;
        let layout = KeyLayout::of(&bound.schema, rules);
        let has_sequence_numbers = numbers.must_be_read(reading, &runs);
        let columns = layout.key_columns + layout.sequence_columns + usize::from(has_sequence_numbers) + 1;

        let held_bytes: u64 = runs.iter().map(|run| open_bytes(run, columns, reading)).sum();
        let stays_open = runs.len() <= budget.open_files && held_bytes <= budget.memory() / 2;
        // Views would keep a closed file's pages alive.
        let strings = if stays_open { Strings::View } else { Strings::Utf8 };
        let shape = reading.shapes.get(Purpose::Keys { strings, has_sequence_numbers })?;
        let (key_types, sequence_types) = layout.types(&shape);
        let mut merger = Merger::new(rules, &key_types, &sequence_types, runs.len())?;
        if versions == Versions::Every {
            merger = merger.with_every_version();
        }

        let mut context = reading.context.divided(runs.len()).on_one_thread();
        let open_batch_rows = (BATCH_ROWS_OF_ALL_RUNS / runs.len().max(1))
            .clamp(CLOSING_BATCH_ROWS, Budget::default().batch_rows);
        context.budget.batch_rows = if stays_open { open_batch_rows } else { CLOSING_BATCH_ROWS };
        // The merger copies each batch once more.
        let shares = shares_by_rows(&runs, budget.merge_step_bytes() / 2);
        let plan = KeyPlan { runs, shape, context, layout };

        let mut starts = Vec::with_capacity(shares.len());
        for (run, share) in shares.into_iter().enumerate() {
            let closes_after = (!stays_open).then_some(share.max(MIN_ROW_BYTES * CLOSING_BATCH_ROWS as u64));
            starts.push(Cursor { run, closes_after, ..Cursor::default() }.filled(&plan));
        }
        let together = MAX_RUNS_STARTED_TOGETHER.min(budget.open_files);
        let mut cursors: Vec<Cursor> = stream::iter(starts).buffered(together).try_collect().await?;
        for cursor in &mut cursors {
            cursor.supply(&mut merger, &plan)?;
        }
        Ok(Self { plan, merger, cursors })
    }

    pub(super) fn runs(&self) -> &Arc<Runs> {
        &self.plan.runs
    }

    /// Appends whole keys' records until `records` has `enough`, or all. False if there was none to add.
    pub(super) async fn merge(&mut self, records: &mut Vec<Record>, enough: usize) -> Result<bool> {
        let before = records.len();
        while let Step::Needs(run) = self.merger.merge(records, enough)? {
            self.cursors[run].fill(&self.plan).await?;
            self.cursors[run].supply(&mut self.merger, &self.plan)?;
        }
        Ok(records.len() > before)
    }

    /// Whether the first `runs` have no records left.
    pub(super) fn has_passed(&self, runs: usize) -> bool {
        (0..runs).all(|run| self.merger.has_ended(run))
    }

    /// How many records it has read from all runs.
    pub(super) fn rows_read(&self) -> u64 {
        self.cursors.iter().map(|cursor| cursor.rows_read).sum()
    }

    /// At the merge's end: counts as skipped all the records that it has read beyond its `results`.
    pub(super) fn count_losers(&self, results: u64) {
        let rows_read = self.rows_read();
        debug_assert!(results <= rows_read, "each result takes at least one record");
        self.plan
            .context
            .metrics
            .with(|metrics| metrics.rows_skipped.add(SkipReason::Merge, rows_read - results));
    }
}

/// Whether files of different runs never share a span of sequence numbers, as is usual when one writer made them.
/// Each file's first number can then stand in for those of all its records.
pub(crate) fn are_ordered_by_file(runs: &Runs) -> bool {
    let mut files = Vec::new();
    for (run, run_files) in runs.iter().enumerate() {
        files.extend(run_files.iter().map(|file| (file, run)));
    }
    files.sort_by_key(|(file, _)| *file.sequence_numbers.start());
    // The highest number so far, and the run that has it.
    let mut highest = None;
    for (file, run) in files {
        let first = *file.sequence_numbers.start();
        let last = *file.sequence_numbers.end();
        let overlaps_other_run = highest.is_some_and(|(number, its_run)| number >= first && its_run != run);
        // A span too short for the file's records was not filled in with care.
        let is_plausible = first <= last && last.abs_diff(first) >= file.rows.saturating_sub(1);
        if overlaps_other_run || !is_plausible {
            return false;
        }
        highest = highest.max(Some((last, run)));
    }
    true
}

impl Cursor {
    fn supply(&mut self, merger: &mut Merger, plan: &KeyPlan) -> Result<()> {
        match self.ready.pop_front() {
            Some((batch, file)) => {
                let supplied = merger.supply(self.run, Some(batch));
                supplied.map_err(|error| error.in_file(&plan.runs[self.run][file].location().to_string()))
            }
            None => merger.supply(self.run, None),
        }
    }

    async fn filled(mut self, plan: &KeyPlan) -> Result<Self> {
        self.fill(plan).await?;
        Ok(self)
    }

    /// Makes a batch ready, unless the run has ended.
    async fn fill(&mut self, plan: &KeyPlan) -> Result<()> {
        while self.ready.is_empty()
            && let Some(file) = plan.runs[self.run].get(self.file)
        {
            let mut batches = match self.open.take() {
                Some(batches) => batches,
                None => self.open_at_next_row(file, plan).await?,
            };
            let enough_bytes = self.closes_after.unwrap_or(1);
            let mut bytes = 0;
            while bytes < enough_bytes
                && let Some(batch) = batches.next_batch().await?
            {
                // A scan that stops at its limit has thus made enough bytes, and is not taken for the file's end.
                bytes += (batch.get_array_memory_size() as u64).max(MIN_ROW_BYTES * batch.num_rows() as u64);
                self.make_ready(&batch, file, plan);
            }
            let has_file_ended = bytes < enough_bytes;
            if has_file_ended {
                self.file += 1;
                self.next_row = 0;
                self.deleted = None;
            } else if self.closes_after.is_none() {
                self.open = Some(batches);
            }
        }
        Ok(())
    }

    async fn open_at_next_row(&mut self, file: &Arc<StoredFile>, plan: &KeyPlan) -> Result<ShapedBatches> {
        if self.deleted.is_none() {
            let deleted = deleted_rows(file, &plan.context.files).await?;
            if self.closes_after.is_some() {
                let count = deleted.range_cardinality(file.span());
                plan.context.metrics.with(|metrics| metrics.rows_skipped.add(SkipReason::Deletes, count));
            }
            self.deleted = Some(Arc::unwrap_or_clone(deleted).into());
        }
        let mut selection = RowSelection::default();
        selection.keep((FileRow(self.next_row)..FileRow(file.rows)).into(), SkipReason::Ranges);
        selection.exclude(self.deleted.clone().unwrap_or_default(), SkipReason::Deletes);
        // A file that is opened again and again would count the same rows each time.
        let uncounted: &[_] = match self.closes_after {
            Some(_) => &[SkipReason::Ranges, SkipReason::Deletes, SkipReason::Limit],
            // The rows outside a piece are those of other pieces.
            None if file.subset.is_some() => &[SkipReason::Ranges],
            None => &[],
        };
        let task = DataFileTask {
            file: file.clone(),
            shape: plan.shape.clone(),
            rows: WantedRows::OfPass { selection, uncounted },
            // No row takes less, and a near limit keeps the reader from loading many pages at once.
            limit: self.closes_after.map(|bytes| bytes / MIN_ROW_BYTES + 1),
        };
        task.start(plan.context.clone()).await
    }

    fn make_ready(&mut self, batch: &RecordBatch, file: &StoredFile, plan: &KeyPlan) {
        let mut keys = plan.layout.records(batch, file);
        let Some(&last_position) = keys.rows.values().last() else { return };
        self.next_row = last_position as u64 + 1;
        self.rows_read += batch.num_rows() as u64;

        let file_bits = (self.file as i64) << POSITION_BITS;
        if file_bits != 0 {
            keys.rows = keys.rows.unary(|position| file_bits + position);
        }
        self.ready.push_back((keys, self.file));
    }
}
