//! Gathering the values of merged records in key order, and folding them.

use std::sync::Arc;

use arrow_array::BooleanArray;
use arrow_select::filter::filter_record_batch;
use futures::{Stream, stream};
use pagehop_base::{Error, Result};
use pagehop_merge::{Folded, Record};

use super::keys::{KeyMerge, SequenceNumbers};
use super::picks::Picks;
use super::values::Values;
use super::{MAX_STEP_RECORDS, Runs, STEP_GROWTH, first_step_records, with_open_files};
use crate::read::Reading;
use crate::read::shapes::FileShape;

/// Each step opens every run's file anew, so shorter ones would cost more time than they save memory.
const MIN_STEP_RECORDS: usize = 4096;

/// Each key's result, in key order.
pub(crate) struct Ordered {
    reading: Reading,
    keys: KeyMerge,
    values: Values,
    keeps_retractions: bool,
    /// How many records the next step takes, and the most that any may.
    step_records: usize,
    max_step_records: usize,
    /// The step's records, and how many of them are done.
    records: Vec<Record>,
    done: usize,
    result_count: u64,
}

impl Ordered {
    pub(crate) async fn start(reading: Reading, runs: Runs, numbers: SequenceNumbers) -> Result<Self> {
        // Keys and values are read side by side.
        let half = with_open_files(&reading, reading.context.budget.open_files / 2);
        let runs = Arc::new(runs);
        let values = Values::new(&half, &runs)?;
        let record_bytes = reading.context.budget.merge_step_bytes() - values.buffered_bytes();
        let max_step_records =
            (record_bytes as usize / size_of::<Record>()).clamp(MIN_STEP_RECORDS, MAX_STEP_RECORDS);
        Ok(Self {
            keys: KeyMerge::start(&half, runs, numbers).await?,
            values,
            keeps_retractions: true,
            step_records: first_step_records(&reading).min(max_step_records),
            max_step_records,
            records: Vec::new(),
            done: 0,
            result_count: 0,
            reading,
        })
    }

    pub(crate) fn without_retractions(self) -> Self {
        Self { keeps_retractions: false, ..self }
    }

    /// The columns of the results.
    pub(super) fn shape(&self) -> &Arc<FileShape> {
        self.values.shape()
    }

    pub(crate) fn into_stream(self) -> impl Stream<Item = Result<Folded>> + Send {
        let next = async |mut merge: Self| {
            let folded = merge.next().await?;
            Ok(folded.map(|folded| (folded, merge)))
        };
        stream::try_unfold(self, next)
    }

    async fn next(&mut self) -> Result<Option<Folded>> {
        while self.done == self.records.len() {
            if !self.start_step().await? {
                self.keys.count_losers(self.result_count);
                return Ok(None);
            }
        }
        let left = &self.records[self.done..];
        let values = self.values.gather(left).await?;
        self.done += values.num_rows();
        let mut folded = self.reading.bound.merge_rules()?.fold(&values, &left[..values.num_rows()])?;
        if !self.keeps_retractions {
            folded = only_adds(folded)?;
        }
        self.result_count += folded.kinds.len() as u64;
        Ok(Some(folded))
    }

    /// Merges the next keys, and sets every run's values to the records that come of it. False at the end.
    async fn start_step(&mut self) -> Result<bool> {
        self.values.end_step();
        self.records.clear();
        self.done = 0;
        let has_records = self.keys.merge(&mut self.records, self.step_records).await?;
        self.step_records = self.max_step_records.min(self.step_records * STEP_GROWTH);
        if !self.keeps_retractions && self.reading.bound.merge_rules()?.picks_whole_records() {
            self.records.retain(|record| record.kind.is_add());
        }
        let mut picks = Picks::new(self.keys.runs());
        picks.add(self.records.iter().copied());
        self.values.start_step(picks);
        Ok(has_records)
    }
}

fn only_adds(mut folded: Folded) -> Result<Folded> {
    let is_add = BooleanArray::from_iter(folded.kinds.iter().map(|kind| Some(kind.is_add())));
    let mut keeps = is_add.values().iter();
    folded.sequence_numbers.retain(|_| keeps.next() == Some(true));
    folded.kinds.retain(|kind| kind.is_add());
    folded.values = filter_record_batch(&folded.values, &is_add).map_err(Error::from_arrow)?;
    Ok(folded)
}
