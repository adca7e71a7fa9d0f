//! Gathering the values of merged records in key order.
//!
//! The keys are merged a step at a time, and each step is a range of keys whose values are read by themselves. With
//! threads, whichever is free merges the next step's keys and then gathers its values, while the others gather theirs.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Error, Result};
use pagehop_dataset::{
    BatchSizer, Executor, LIKELY_EXPANSION, MIN_ROWS_FOR_THREADS, Order, Rows, TaskSource, Worker,
};
use pagehop_merge::Record;

use super::keys::{KeyMerge, SequenceNumbers, Versions};
use super::picks::Picks;
use super::values::Values;
use super::{MAX_STEP_RECORDS, STEP_GROWTH, first_step_records, wanted_rows, with_open_files};
use crate::plan::Runs;
use crate::read::Reading;
use crate::read::shapes::FileShape;

/// Each step opens every run's file anew, so shorter ones would cost more time than they save memory.
const MIN_STEP_RECORDS: usize = 4096;
/// For the same reason, there are no more threads than can each have a step of this many decoded bytes.
const MIN_THREAD_STEP_BYTES: u64 = 16 << 20;
/// Nor of this many for each run, which is about a page of each column of a table as wide as TPC-H's lineitem.
const MIN_THREAD_STEP_BYTES_PER_RUN: u64 = 6 << 20;
/// The last steps are up to this many times shorter, so that the threads end together.
const LAST_STEP_SHORTENING: u64 = 4;

/// A merge whose values come in key order.
pub(crate) struct Ordered {
    reading: Reading,
    runs: Arc<Runs>,
    numbers: SequenceNumbers,
    versions: Versions,
    /// Whether a record that wins its key and retracts it is of no interest.
    skips_retractions: bool,
    /// One for each thread.
    values: Vec<Values>,
}

/// Makes the batches to hand out from some whole keys' records, and a row of values for each.
pub(crate) trait Finish:
    Fn(RecordBatch, &[Record]) -> Result<Vec<RecordBatch>> + Send + Sync + 'static
{
}

impl<F: Fn(RecordBatch, &[Record]) -> Result<Vec<RecordBatch>> + Send + Sync + 'static> Finish for F {}

impl Ordered {
    pub(crate) fn new(
        reading: &Reading,
        runs: Runs,
        numbers: SequenceNumbers,
        versions: Versions,
    ) -> Result<Self> {
        // Keys and values are read side by side.
        let reading = with_open_files(reading, reading.context.budget.open_files / 2);
        let threads = thread_count(&reading, &runs);
        let each = reading.within(reading.context.divided(threads));
        let values = (0..threads).map(|_| Values::new(&each, &runs)).collect::<Result<_>>()?;
        Ok(Self { reading, runs: Arc::new(runs), numbers, versions, skips_retractions: false, values })
    }

    /// The same merge, which need not read the values of a key that has no live row.
    pub(crate) fn skipping_retractions(self) -> Self {
        let picks_whole_records =
            self.reading.bound.rules.as_ref().is_some_and(|rules| rules.picks_whole_records());
        Self { skips_retractions: picks_whole_records && self.versions == Versions::Chosen, ..self }
    }

    /// The columns of the values.
    pub(crate) fn shape(&self) -> &Arc<FileShape> {
        self.values[0].shape()
    }

    pub(crate) fn rows(self, finish: impl Finish) -> Rows {
        stream::once(self.start(Arc::new(finish))).try_flatten().boxed()
    }

    async fn start(self, finish: Arc<dyn Finish>) -> Result<Rows> {
        let Self { reading, runs, numbers, versions, skips_retractions, values } = self;
        let budget = reading.context.budget;
        let threads = values.len();
        let max_step_records = (values[0].spare_bytes() as usize / size_of::<Record>())
            .clamp(MIN_STEP_RECORDS, MAX_STEP_RECORDS);
        // All but the first step in hand may have to wait.
        let waiting_steps = threads as u64 - 1;
        let waiting_bytes = budget.queue_bytes().max(waiting_steps * min_thread_step_bytes(&runs));
        let bytes_per_record = Arc::new(AtomicU64::new(likely_bytes_per_record(&runs)));
        let steps = Steps {
            keys: KeyMerge::start(&reading, runs.clone(), numbers, versions).await?,
            skips_retractions,
            step_records: first_step_records(&reading).min(max_step_records),
            max_step_records,
            max_step_bytes: waiting_bytes.checked_div(waiting_steps),
            bytes_per_record: bytes_per_record.clone(),
            threads,
            record_count: 0,
            key_count: 0,
        };
        let new_gatherer = |values| Gatherer {
            runs: runs.clone(),
            values,
            finish: finish.clone(),
            bytes_per_record: bytes_per_record.clone(),
            records: Vec::new(),
            done: 0,
            ready: VecDeque::new(),
            sizer: BatchSizer::default(),
            step_bytes: 0,
        };
        let mut gatherers: Vec<_> = values.into_iter().map(new_gatherer).collect();
        if threads == 1 {
            return Ok(in_turn(steps, gatherers.remove(0)));
        }

        // The executor queues batches of up to a quarter of its budget's memory.
        let mut budget = budget.with_memory(4 * waiting_bytes);
        budget.threads = threads;
        let next_gatherer = || gatherers.pop().expect("there is one for each thread");
        let executor =
            Executor::start(steps, next_gatherer, &budget, &reading.context.host, Order::ByTask, false)?;
        Ok(executor.into_rows())
    }
}

fn thread_count(reading: &Reading, runs: &Runs) -> usize {
    if reading.context.limit.is_some() {
        return 1;
    }
    let budget = &reading.context.budget;
    let by_rows = wanted_rows(runs) / MIN_ROWS_FOR_THREADS;
    // Steps for threads are short, so the memory of a long one is free for their batches too.
    let by_memory = 1 + budget.memory() / 2 / min_thread_step_bytes(runs);
    (by_rows.min(by_memory).min(budget.threads as u64) as usize).min(budget.open_files).max(1)
}

fn min_thread_step_bytes(runs: &Runs) -> u64 {
    MIN_THREAD_STEP_BYTES.max(MIN_THREAD_STEP_BYTES_PER_RUN * runs.len() as u64)
}

fn likely_bytes_per_record(runs: &Runs) -> u64 {
    let files = runs.iter().flatten();
    let bytes_per_row = files.map(|file| file.size / file.rows.max(1)).min().unwrap_or(0);
    bytes_per_row.saturating_mul(LIKELY_EXPANSION).max(1)
}

fn in_turn(steps: Steps, gatherer: Gatherer) -> Rows {
    let next = async |(mut steps, mut gatherer): (Steps, Gatherer)| loop {
        if let Some(batch) = gatherer.next_batch().await? {
            return Ok(Some((batch, (steps, gatherer))));
        }
        match steps.next_task().await? {
            Some(records) => gatherer.start(records)?,
            None => return Ok::<_, Error>(None),
        }
    };
    stream::try_unfold((steps, gatherer), next).boxed()
}

/// Gives the records of one range of keys after another.
struct Steps {
    keys: KeyMerge,
    skips_retractions: bool,
    /// How many records the next step takes, and the most that any may.
    step_records: usize,
    max_step_records: usize,
    /// With threads, a step's batches must all fit the memory, since they may have to wait for the steps before.
    max_step_bytes: Option<u64>,
    /// Of those batches, as last measured.
    bytes_per_record: Arc<AtomicU64>,
    threads: usize,
    /// Of the steps so far.
    record_count: u64,
    key_count: u64,
}

impl Steps {
    /// The most records for a step on one of several threads, each of which may wait with `max_bytes`.
    fn records_for_thread(&self, max_bytes: u64) -> u64 {
        let fitting = max_bytes / self.bytes_per_record.load(Relaxed);
        let rows_read = self.keys.rows_read();
        let mut left = wanted_rows(self.keys.runs()).saturating_sub(rows_read) as f64;
        if self.record_count > 0 {
            left *= self.record_count as f64 / rows_read as f64;
        }
        (left as u64 / self.threads as u64).clamp(fitting / LAST_STEP_SHORTENING, fitting)
    }
}

impl TaskSource for Steps {
    type Task = Vec<Record>;

    async fn next_task(&mut self) -> Result<Option<Vec<Record>>> {
        let mut enough = self.step_records;
        if let Some(bytes) = self.max_step_bytes {
            enough = enough.min((self.records_for_thread(bytes) as usize).max(MIN_STEP_RECORDS));
        }
        self.step_records = self.max_step_records.min(self.step_records * STEP_GROWTH);

        // The last key may go past the number, with a record from each run.
        let runs = self.keys.runs();
        let mut records = Vec::with_capacity(enough.min(wanted_rows(runs) as usize) + runs.len());
        if !self.keys.merge(&mut records, enough).await? {
            self.keys.count_losers(self.key_count);
            return Ok(None);
        }
        self.record_count += records.len() as u64;
        if self.skips_retractions {
            records.retain(|record| record.kind.is_add());
        }
        self.key_count += records.iter().filter(|record| record.starts_key).count() as u64;
        Ok(Some(records))
    }
}

/// Reads the values of one step after another.
struct Gatherer {
    runs: Arc<Runs>,
    values: Values,
    finish: Arc<dyn Finish>,
    bytes_per_record: Arc<AtomicU64>,
    /// The step's records, and how many of them are done.
    records: Vec<Record>,
    done: usize,
    ready: VecDeque<RecordBatch>,
    sizer: BatchSizer,
    /// What the step's batches have weighed so far.
    step_bytes: u64,
}

impl Worker for Gatherer {
    type Task = Vec<Record>;

    fn start(&mut self, records: Vec<Record>) -> Result<()> {
        let mut picks = Picks::new(&self.runs);
        picks.add(records.iter().copied());
        self.values.start_step(picks);
        self.records = records;
        self.step_bytes = 0;
        self.done = 0;
        Ok(())
    }

    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.ready.is_empty() {
            let left = &self.records[self.done..];
            if left.is_empty() {
                self.values.end_step();
                self.records = Vec::new();
                self.done = 0;
                return Ok(None);
            }
            let values = self.values.gather(left).await?;
            let count = values.num_rows();
            self.ready = (self.finish)(values, &left[..count])?.into();
            self.done += count;
        }
        Ok(self.ready.pop_front())
    }

    fn weigh(&mut self, batch: &RecordBatch) -> u64 {
        let bytes = self.sizer.added_bytes(batch);
        self.step_bytes += bytes;
        self.bytes_per_record.store(self.step_bytes / self.done as u64 + size_of::<Record>() as u64, Relaxed);
        bytes
    }
}
