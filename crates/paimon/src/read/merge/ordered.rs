//! Gathering the values of merged records in key order, and folding them.

use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use arrow_select::interleave::interleave;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use pagehop_base::{Result, Strings};
use pagehop_merge::{Folded, Record};
use pagehop_paimon_format::Field;
use pagehop_reader::Query;

use super::keys::{KeyMerge, SequenceNumbers};
use super::picks::Picks;
use super::{MAX_STEP_RECORDS, Runs, can_stay_open, first_step, rules_of};
use crate::error::{Place, corrupt};
use crate::query::batch_of;
use crate::read::sequence::in_sequence;
use crate::read::{Ask, Reading, Rows};

const MIN_STEP: usize = 4096;

/// Each key's result, in key order.
pub(crate) struct Ordered {
    reading: Reading,
    keys: KeyMerge,
    fields: Vec<Field>,
    keeps_retractions: bool,
    /// Whether each run's file stays open through a step. If not, its values are read whole at the step's start.
    stays_open: bool,
    /// How many records the next step takes.
    step_len: usize,
    /// The step's records, how many of them are done, and each run's values for the rest.
    records: Vec<Record>,
    done: usize,
    values: Vec<RunValues>,
}

struct RunValues {
    rows: Rows,
    /// What is left of the batch last read.
    rest: Option<RecordBatch>,
}

impl Ordered {
    pub(crate) async fn start(
        reading: Reading,
        runs: Runs,
        fields: Vec<Field>,
        numbers: SequenceNumbers,
    ) -> Result<Self> {
        let stays_open = can_stay_open(&runs, fields.len(), &reading);
        // How wide the rows are once decoded shows only in the first step.
        let step_len =
            first_step(&reading).min(if stays_open { step_len_for(0, &reading) } else { MIN_STEP });
        let keys = KeyMerge::start(&reading, Arc::new(runs), numbers).await?;
        let (records, done, values) = Default::default();
        Ok(Self {
            reading,
            keys,
            fields,
            keeps_retractions: true,
            stays_open,
            step_len,
            records,
            done,
            values,
        })
    }

    pub(crate) fn without_retractions(self) -> Self {
        Self { keeps_retractions: false, ..self }
    }

    pub(crate) fn into_stream(self) -> impl Stream<Item = Result<Folded>> + Send {
        stream::try_unfold(self, async |mut this| Ok(this.next().await?.map(|folded| (folded, this))))
    }

    async fn next(&mut self) -> Result<Option<Folded>> {
        while self.done == self.records.len() {
            if !self.start_step().await? {
                return Ok(None);
            }
        }
        let left = &self.records[self.done..];
        // Folding leaves a row for each key, so it is keys that a batch is counted in.
        let starts = left.iter().enumerate().filter(|(_, record)| record.starts_key);
        let records =
            &left[..starts.map(|(at, _)| at).nth(self.reading.bound.query.batch_size).unwrap_or(left.len())];
        self.done += records.len();
        let values = gather(records, &mut self.values).await?;
        let folded = rules_of(&self.reading)?.fold(&values, records).lift()?;
        Ok(Some(if self.keeps_retractions { folded } else { only_adds(folded)? }))
    }

    async fn start_step(&mut self) -> Result<bool> {
        self.values.clear();
        self.records.clear();
        let (has_records, mut picks) =
            (self.keys.merge(&mut self.records, self.step_len).await?, Picks::new(self.keys.runs()));
        let (merged, mut bytes) = (self.records.len().max(1), 0);
        self.done = 0;
        if !self.keeps_retractions && rules_of(&self.reading)?.picks_whole_records() {
            self.records.retain(|record| record.kind.is_add());
        }
        picks.add(self.records.iter().copied());

        let open_runs = if self.stays_open { self.keys.runs().len() as u64 } else { 1 };
        let query = Query {
            // Views would keep a closed file's pages alive.
            strings: if self.stays_open { Strings::View } else { Strings::Utf8 },
            threads: 1,
            sharers: self.reading.sharers * open_runs * 2,
            ..self.reading.file_query()
        };
        for run in picks.into_runs() {
            let asks = run.iter().map(|pick| {
                Ok(pick.narrow(Ask::records(pick.file.clone(), self.fields.clone(), query.clone())?))
            });
            let mut rows = in_sequence(self.reading.clone(), asks.collect::<Result<_>>()?);
            if !self.stays_open {
                let batches: Vec<_> = rows.try_collect().await?;
                bytes += batches.iter().map(RecordBatch::get_array_memory_size).sum::<usize>();
                rows = stream::iter(batches).map(Ok).boxed();
            }
            self.values.push(RunValues { rows, rest: None });
        }
        self.step_len = step_len_for(bytes / merged, &self.reading).min(self.step_len * 8);
        Ok(has_records)
    }
}

/// How many records fit in a step that holds so many bytes of values for each.
fn step_len_for(value_len: usize, reading: &Reading) -> usize {
    let fitting = reading.memory() / 3 / (size_of::<Record>() + value_len) as u64;
    fitting.clamp(MIN_STEP as u64, MAX_STEP_RECORDS as u64) as usize
}

/// One row of values for each record.
async fn gather(records: &[Record], runs: &mut [RunValues]) -> Result<RecordBatch> {
    let mut counts = vec![0; runs.len()];
    records.iter().for_each(|record| counts[record.run as usize] += 1);
    // The pieces of all runs, and for each run its current piece and its next row there.
    let (mut pieces, mut places) = (Vec::new(), Vec::with_capacity(runs.len()));
    for (run, count) in runs.iter_mut().zip(counts) {
        places.push((pieces.len(), 0));
        run.take(count, &mut pieces).await?;
    }
    if let [only] = &pieces[..] {
        return Ok(only.clone());
    }
    let next_of = |record: &Record| {
        let (piece, row) = places[record.run as usize];
        places[record.run as usize] =
            if row + 1 == pieces[piece].num_rows() { (piece + 1, 0) } else { (piece, row + 1) };
        (piece, row)
    };
    let order: Vec<_> = records.iter().map(next_of).collect();
    let column = |column: usize| {
        interleave(&pieces.iter().map(|piece| &**piece.column(column)).collect::<Vec<_>>(), &order).lift()
    };
    batch_of(
        pieces[0].schema_ref(),
        (0..pieces[0].num_columns()).map(column).collect::<Result<_>>()?,
        records.len(),
    )
}

impl RunValues {
    /// Adds the next `count` rows to `pieces`, none of them empty.
    async fn take(&mut self, mut count: usize, pieces: &mut Vec<RecordBatch>) -> Result<()> {
        while count > 0 {
            let batch = match self.rest.take() {
                Some(batch) => batch,
                None => {
                    self.rows.try_next().await?.ok_or_else(|| corrupt("a file has fewer values than keys"))?
                }
            };
            let len = count.min(batch.num_rows());
            pieces.extend((len > 0).then(|| batch.slice(0, len)));
            self.rest = (len < batch.num_rows()).then(|| batch.slice(len, batch.num_rows() - len));
            count -= len;
        }
        Ok(())
    }
}

fn only_adds(Folded { values, mut kinds, mut sequence_numbers }: Folded) -> Result<Folded> {
    let is_add = BooleanArray::from_iter(kinds.iter().map(|kind| Some(kind.is_add())));
    let mut keeps = is_add.values().iter();
    sequence_numbers.retain(|_| keeps.next() == Some(true));
    kinds.retain(|kind| kind.is_add());
    Ok(Folded { values: filter_record_batch(&values, &is_add).lift()?, kinds, sequence_numbers })
}
