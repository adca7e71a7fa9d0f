//! Merge-on-read: the keys of all runs are merged first, and only then are values read.
//!
//! Where one record wins whole, the merge amounts to a selection of rows for each file, and the plain
//! reader does the rest with full pushdown. Otherwise the records are gathered in key order and folded.
//! Both go a step at a time, so that memory follows the budget and not the rows.

mod keys;
mod ordered;
mod output;
mod picks;
mod probe;
mod values;

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use arrow_array::BooleanArray;
use arrow_select::filter::filter_record_batch;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Budget, Charge, Error, Result, SharedMetrics, SkipReason};
use pagehop_dataset::{LIKELY_EXPANSION, Rows, read_files};
use pagehop_storage::Location;

pub(super) use self::keys::KeyLayout;
use self::keys::KeyMerge;
pub(crate) use self::keys::{SequenceNumbers, Versions, are_ordered_by_file};
pub(crate) use self::ordered::Ordered;
pub(crate) use self::output::FoldedOutput;
use self::picks::Picks;
pub(crate) use self::probe::{Marks, file_of};
use super::{Purpose, Reading};
use crate::data_file::StoredFile;
use crate::error::ErrorLocation;
use crate::plan::{Merge, Runs};

/// Records come from the merger in portions that stay in the processor's cache.
const PORTION_RECORDS: usize = 4096;
/// A longer step saves nothing, and delays the first batch.
const MAX_STEP_RECORDS: usize = 16 << 20;
/// Under a limit, each step has this many times the records of the one before.
const STEP_GROWTH: usize = 8;
/// What reading a column keeps in memory: a dictionary, a page, and those of a window as they are stored.
const OPEN_COLUMN_BYTES: u64 = 1 << 20;
/// How many times its stored size a file that is smaller than that takes while it is open.
const SMALL_FILE_EXPANSION: u64 = 3;
/// `_SEQUENCE_NUMBER` and `_VALUE_KIND`.
const SYSTEM_COLUMNS: usize = 2;

impl Reading {
    /// The rows that `read` makes of the runs of `merge`, once those are narrowed to its range.
    ///
    /// They move the scan's progress on as they come, and their errors name the bucket.
    pub(crate) fn merging<F: Future<Output = Result<Rows>> + Send>(
        self,
        merge: Merge,
        read: impl FnOnce(Self, Runs) -> F + Send + 'static,
    ) -> Rows {
        let folder = Location::from(merge.files().next().map_or("", |file| &file.bucket.folder));
        let start = async move {
            let is_piece = merge.range.is_some();
            let runs = self.runs_in_range(merge).await?;
            let covered_rows = |file: &Arc<StoredFile>| if is_piece { file.wanted_rows() } else { file.rows };
            let progress = Progress {
                metrics: self.context.metrics.clone(),
                rows_left: runs.iter().flatten().map(covered_rows).fold(0, u64::saturating_add),
            };
            // The arrays of a step are Arrow's own, which nothing else counts against a memory pool.
            let stored_bytes =
                runs.iter().flatten().map(|file| file.wanted_bytes()).fold(0, u64::saturating_add);
            let likely_bytes = stored_bytes.saturating_mul(LIKELY_EXPANSION);
            let charge = Charge::new(likely_bytes.min(self.context.budget.merge_step_bytes()));
            Ok::<_, Error>(progress.of(read(self, runs).await?, charge))
        };
        stream::once(start).try_flatten().map(move |batch| batch.at(&folder)).boxed()
    }
}

/// A scan's rows of `merge`.
pub(super) fn merged_rows(reading: Reading, merge: Merge) -> Rows {
    reading.merging(merge, async |reading, runs| {
        if reading.bound.merge_rules()?.picks_whole_records() {
            winners(reading, runs).await
        } else {
            folded(&reading, runs)
        }
    })
}

/// The stored rows of a merge that the metrics do not yet count as passed.
struct Progress {
    metrics: SharedMetrics,
    rows_left: u64,
}

impl Progress {
    /// `rows`, of which each stands for one stored row until the end. They keep `charge` as long as they last.
    fn of(mut self, mut rows: Rows, charge: Charge) -> Rows {
        let mut charge = Some(charge);
        let next = move |context: &mut Context| {
            let next = ready!(rows.poll_next_unpin(context));
            let passed = match &next {
                Some(Ok(batch)) => self.rows_left.min(batch.num_rows() as u64),
                Some(Err(_)) => 0,
                None => {
                    drop(charge.take());
                    self.rows_left
                }
            };
            self.rows_left -= passed;
            self.metrics.with(|metrics| metrics.rows_passed += passed);
            Poll::Ready(next)
        };
        stream::poll_fn(next).boxed()
    }
}

pub(crate) fn wanted_rows(runs: &[Vec<Arc<StoredFile>>]) -> u64 {
    runs.iter().flatten().map(|file| file.wanted_rows()).fold(0, u64::saturating_add)
}

/// About how much memory it takes to keep this many columns of `run` open.
fn open_bytes(run: &[Arc<StoredFile>], columns: usize, reading: &Reading) -> u64 {
    let schema = &reading.bound.schema;
    let key_copies = if schema.options().thin_mode { 0 } else { schema.key_fields().len() };
    let stored_columns = schema.fields.len() + key_copies + SYSTEM_COLUMNS;
    let largest_file = run.iter().map(|file| file.size).max().unwrap_or(0);
    let stored_column_bytes = largest_file / stored_columns as u64;
    // A small file is all its own dictionary and page, a few times as large as it is stored.
    stored_column_bytes.saturating_mul(SMALL_FILE_EXPANSION).min(OPEN_COLUMN_BYTES) * columns as u64
}

/// How much the open files of a pass may take, before they are closed between reads.
fn max_open_bytes(budget: &Budget) -> u64 {
    budget.memory() / 4 * 3
}

/// Each run's share of `bytes`. Longer runs are used up faster, and get more.
fn shares_by_rows(runs: &Runs, bytes: u64) -> Vec<u64> {
    let rows: Vec<_> = runs.chunks(1).map(|run| u128::from(wanted_rows(run))).collect();
    let all_rows = rows.iter().sum::<u128>().max(1);
    rows.iter().map(|rows| (u128::from(bytes) * rows / all_rows) as u64).collect()
}

/// The same reading with only this many of its open files.
fn with_open_files(reading: &Reading, count: usize) -> Reading {
    let mut context = reading.context.clone();
    context.budget.open_files = count.max(1);
    reading.within(context)
}

/// Under a limit, steps start small and grow.
fn first_step_records(reading: &Reading) -> usize {
    reading.context.limit.unwrap_or(u64::MAX).clamp(1, MAX_STEP_RECORDS as u64) as usize
}

/// A merge in which one record of each key wins whole.
struct Winners {
    keys: KeyMerge,
    /// For the winners' files, which are read one after another.
    values: Reading,
    step_records: usize,
    winner_count: u64,
}

async fn winners(reading: Reading, runs: Runs) -> Result<Rows> {
    let open_files = reading.context.budget.open_files;
    let value_files = open_files.div_ceil(4);
    let key_reading = with_open_files(&reading, open_files - value_files);
    let merge = Winners {
        keys: KeyMerge::start(&key_reading, Arc::new(runs), SequenceNumbers::InOrder, Versions::Chosen)
            .await?,
        values: with_open_files(&reading, value_files),
        // A step gives its rows file by file, so their order depends on where the steps end.
        step_records: if reading.is_ordered { PORTION_RECORDS } else { first_step_records(&reading) },
        winner_count: 0,
    };
    let next = async |mut merge: Winners| {
        let rows = merge.next_step().await?;
        Ok::<_, Error>(rows.map(|rows| (rows, merge)))
    };
    Ok(stream::try_unfold(merge, next).try_flatten().boxed())
}

impl Winners {
    /// The rows that win among the next keys, file by file.
    async fn next_step(&mut self) -> Result<Option<Rows>> {
        let max_bytes = self.values.context.budget.merge_step_bytes() / 3;
        let mut picks = Picks::new(self.keys.runs());
        let mut records = Vec::new();
        let mut merged = 0;
        while merged < self.step_records
            && picks.bytes() <= max_bytes
            && self.keys.merge(&mut records, PORTION_RECORDS.min(self.step_records - merged)).await?
        {
            merged += records.len();
            picks.add(records.drain(..).filter(|record| record.kind.is_add()));
        }
        if merged == 0 {
            self.keys.count_losers(self.winner_count);
            return Ok(None);
        }
        self.step_records = MAX_STEP_RECORDS.min(self.step_records * STEP_GROWTH);

        let shape = self.values.shapes.get(Purpose::Winners)?;
        let mut tasks = Vec::new();
        for pick in picks.into_runs().flatten() {
            self.winner_count += pick.row_count();
            tasks.push(pick.task(&shape, 0, self.values.shapes.limit()));
        }
        Ok(Some(read_files(tasks, self.values.context.clone())))
    }
}

fn folded(reading: &Reading, runs: Runs) -> Result<Rows> {
    FoldedOutput::check(&reading.bound)?;
    let rules = reading.bound.merge_rules()?.clone();
    let metrics = reading.context.metrics.clone();
    let ordered = Ordered::new(reading, runs, SequenceNumbers::InOrder, Versions::Chosen)?;
    let output = FoldedOutput::new(reading.bound.clone(), ordered.shape().clone());

    Ok(ordered.rows(move |values, records| {
        let folded = rules.fold(&values, records)?;
        let key_count = folded.kinds.len();
        let mut values = folded.without_retractions()?.values;
        let live_count = values.num_rows();
        if let Some(passes) = output.passing(&values)? {
            values =
                filter_record_batch(&values, &BooleanArray::new(passes, None)).map_err(Error::from_arrow)?;
        }
        metrics.with(|metrics| {
            metrics.rows_skipped.add(SkipReason::Merge, (key_count - live_count) as u64);
            metrics.rows_skipped.add(SkipReason::Filter, (live_count - values.num_rows()) as u64);
        });
        Ok(vec![output.returned(&values)?])
    }))
}
