//! Merge-on-read: the keys of all runs are merged first, and only then are values read.
//!
//! Where one record wins whole, the merge amounts to a selection of rows for each file, and the plain
//! reader does the rest with full pushdown. Otherwise the records are gathered in key order and folded.
//! Both go a step at a time, so that memory follows the budget and not the rows.

mod keys;
mod ordered;
mod output;
mod picks;
mod values;

use std::sync::Arc;

use arrow_array::BooleanArray;
use arrow_select::filter::filter_record_batch;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Budget, Charge, Error, Result, SkipReason};
use pagehop_dataset::{LIKELY_EXPANSION, Rows, read_files};
use pagehop_merge::Folded;
use pagehop_storage::Location;

pub(super) use self::keys::KeyLayout;
use self::keys::KeyMerge;
pub(crate) use self::keys::{SequenceNumbers, are_ordered_by_file};
pub(crate) use self::ordered::Ordered;
pub(crate) use self::output::FoldedOutput;
use self::picks::Picks;
use super::{Purpose, Reading};
use crate::data_file::StoredFile;
use crate::error::ErrorLocation;

/// The files of each sorted run.
pub(crate) type Runs = Vec<Vec<Arc<StoredFile>>>;

/// Records come from the merger in portions that stay in the processor's cache.
const PORTION_RECORDS: usize = 4096;
/// A longer step saves nothing, and delays the first batch.
const MAX_STEP_RECORDS: usize = 16 << 20;
/// Under a limit, each step has this many times the records of the one before.
const STEP_GROWTH: usize = 8;
/// What reading a column keeps in memory: a dictionary, a page, and those of a window as they are stored.
const OPEN_COLUMN_BYTES: u64 = 1 << 20;

pub(super) fn merged_rows(reading: Reading, runs: Runs) -> Rows {
    let folder = folder_of(&runs);
    let start = async move {
        // The arrays of a step are Arrow's own, which nothing else counts against a memory pool.
        let stored_bytes = runs.iter().flatten().map(|file| file.size).fold(0, u64::saturating_add);
        let likely_bytes = stored_bytes.saturating_mul(LIKELY_EXPANSION);
        let charge = Charge::new(likely_bytes.min(reading.context.budget.merge_step_bytes()));
        let rows = if reading.bound.merge_rules()?.picks_whole_records() {
            winners(reading, runs).await?
        } else {
            folded(reading, runs).await?
        };
        Ok::<_, pagehop_base::Error>(charged(rows, charge))
    };
    stream::once(start).try_flatten().map(move |batch| batch.at(&folder)).boxed()
}

pub(crate) fn folder_of(runs: &Runs) -> Location {
    runs.iter().flatten().next().map_or("", |file| &file.bucket.folder).into()
}

/// Whether `budget` has the files and the memory to keep `columns` of every run open.
fn can_stay_open(runs: &Runs, columns: usize, table_columns: usize, budget: &Budget) -> bool {
    let mut bytes = 0;
    for run in runs {
        let largest_file = run.iter().map(|file| file.size).max().unwrap_or(0);
        let stored_column_bytes = largest_file / table_columns.max(columns).max(1) as u64;
        // A small file is all its own dictionary and page, a few times as large as it is stored.
        bytes += stored_column_bytes.saturating_mul(4).min(OPEN_COLUMN_BYTES) * columns as u64;
    }
    runs.len() <= budget.open_files && bytes <= budget.memory() / 2
}

/// Each run's share of `bytes`. Longer runs are used up faster, and get more.
fn shares_by_rows(runs: &Runs, bytes: u64) -> Vec<u64> {
    let rows_of = |run: &Vec<Arc<StoredFile>>| run.iter().map(|file| u128::from(file.rows)).sum::<u128>();
    let all_rows = runs.iter().map(rows_of).sum::<u128>().max(1);
    runs.iter().map(|run| (u128::from(bytes) * rows_of(run) / all_rows) as u64).collect()
}

/// The same reading with only this many of its open files.
fn with_open_files(reading: &Reading, count: usize) -> Reading {
    let mut context = reading.context.clone();
    context.budget.open_files = count.max(1);
    reading.within(context)
}

/// `rows`, which keep `charge` until they end or are dropped.
fn charged(rows: Rows, charge: Charge) -> Rows {
    let release = stream::once(async move { drop(charge) }).filter_map(async |()| None);
    rows.chain(release).boxed()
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
        keys: KeyMerge::start(&key_reading, Arc::new(runs), SequenceNumbers::InOrder).await?,
        values: with_open_files(&reading, value_files),
        step_records: first_step_records(&reading),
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
            && self.keys.merge(&mut records, PORTION_RECORDS.min(self.step_records)).await?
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

async fn folded(reading: Reading, runs: Runs) -> Result<Rows> {
    let bound = reading.bound.clone();
    FoldedOutput::check(&bound)?;
    let metrics = reading.context.metrics.clone();
    let results = Ordered::start(reading, runs, SequenceNumbers::InOrder).await?.without_retractions();
    let shape = results.shape().clone();
    let output = FoldedOutput::new(bound, shape.clone());

    let finish = move |Folded { mut values, .. }: Folded| {
        if let Some(filter) = &shape.after_folding {
            let passes = BooleanArray::new(filter.evaluate(&values)?, None);
            let dropped = passes.false_count() as u64;
            metrics.with(|metrics| metrics.rows_skipped.add(SkipReason::Filter, dropped));
            values = filter_record_batch(&values, &passes).map_err(Error::from_arrow)?;
        }
        output.returned(&values)
    };
    Ok(results.into_stream().map(move |folded| finish(folded?)).boxed())
}
