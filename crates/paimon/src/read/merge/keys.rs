//! Reading the keys of each run, and merging them into records.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Int64Array, RecordBatch};
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Result, Strings};
use pagehop_merge::{KeyBatch, Merger, Record, Step};
use pagehop_paimon_format::Field;
use pagehop_reader::Query;
use pagehop_row_ranges::FileRow;
use roaring::RoaringTreemap;

use super::picks::POSITION_BITS;
use super::{Runs, can_stay_open, rules_of};
use crate::data_file::StoredFile;
use crate::error::{Place, corrupt, unsupported};
use crate::query::{arrow_field, system_fields};
use crate::read::file::{FileRows, deleted_rows};
use crate::read::{Ask, Reading};

/// How many runs fetch their first keys at once.
const RUNS_STARTED_TOGETHER: usize = 16;
/// A run that is about to close its file reads batches of at most this many rows, so as to stop in time.
const CLOSING_BATCH_ROWS: usize = 1024;
/// A row number, a kind, and a byte of key.
const MIN_ROW_BYTES: u64 = 10;

/// What the sequence numbers of a merge's records have to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SequenceNumbers {
    Exact,
    /// Any that order each key's records as the true ones do.
    InOrder,
}

pub(super) struct KeyMerge {
    plan: KeyPlan,
    merger: Merger,
    cursors: Vec<Cursor>,
}

/// What is read of every run.
struct KeyPlan {
    reading: Reading,
    runs: Arc<Runs>,
    /// The key, the sequence fields, the sequence number unless each file's first stands in for it, and the kind.
    columns: Vec<Field>,
    key_len: usize,
    ordering_len: usize,
    query: Query,
}

/// One run's place.
#[derive(Default)]
struct Cursor {
    run: usize,
    /// If there are too many runs to stay open: how many bytes to decode before closing the file again.
    chunk: Option<u64>,
    file: usize,
    next_row: u64,
    deleted: Option<RoaringTreemap>,
    open: Option<FileRows>,
    ready: VecDeque<(KeyBatch, usize)>,
}

impl KeyMerge {
    pub(super) async fn start(reading: &Reading, runs: Arc<Runs>, numbers: SequenceNumbers) -> Result<Self> {
        if runs.iter().flatten().any(|file| file.rows >= 1 << (POSITION_BITS - 1)) {
            return Err(unsupported("merging a file of more than two billion rows"));
        }
        let (schema, rules) = (&reading.bound.schema, rules_of(reading)?);
        let missing = |name| corrupt(format!("\"sequence.field\" names {name:?}, which is no column"));
        let ordering =
            rules.sequence_fields().iter().map(|name| schema.field(name).ok_or_else(|| missing(name)));
        let (keys, ordering) = (schema.key_fields(), ordering.collect::<Result<Vec<_>>>()?);
        // Sequence numbers compress badly, and so are the dearest column of most merges.
        let stands_in = numbers == SequenceNumbers::InOrder
            && reading.bound.query.use_indexes
            && are_ordered_by_file(&runs);
        let system = system_fields().into_iter().skip(stands_in.into());
        let columns: Vec<_> = keys.iter().chain(&ordering).copied().cloned().chain(system).collect();

        let stays_open = can_stay_open(&runs, columns.len(), reading);
        let query = Query {
            // Views would keep the closed file's pages alive.
            strings: if stays_open { Strings::View } else { Strings::Utf8 },
            row_numbers: Some(String::new()),
            threads: 1,
            batch_size: if stays_open { Query::default().batch_size } else { CLOSING_BATCH_ROWS },
            sharers: reading.sharers * runs.len().clamp(1, RUNS_STARTED_TOGETHER) as u64,
            ..reading.file_query()
        };
        let types = |fields: &[&Field]| {
            fields
                .iter()
                .map(|field| Ok(arrow_field(field, query.strings)?.data_type().clone()))
                .collect::<Result<Vec<_>>>()
        };
        let mut merger = Merger::new(rules, &types(&keys)?, &types(&ordering)?, runs.len()).lift()?;
        let plan = KeyPlan {
            reading: reading.clone(),
            runs,
            columns,
            key_len: keys.len(),
            ordering_len: ordering.len(),
            query,
        };

        let starts: Vec<_> = (0..plan.runs.len())
            .map(|run| {
                Cursor { run, chunk: (!stays_open).then(|| plan.chunk(run)), ..Cursor::default() }
                    .filled(&plan)
            })
            .collect();
        let mut cursors: Vec<Cursor> =
            stream::iter(starts).buffered(RUNS_STARTED_TOGETHER).try_collect().await?;
        cursors.iter_mut().try_for_each(|cursor| cursor.supply(&mut merger, &plan))?;
        Ok(Self { plan, merger, cursors })
    }

    pub(super) fn runs(&self) -> &Arc<Runs> {
        &self.plan.runs
    }

    /// Appends whole keys' records until `records` has `enough`, or all. False if there was none to add.
    pub(super) async fn merge(&mut self, records: &mut Vec<Record>, enough: usize) -> Result<bool> {
        let before = records.len();
        while let Step::Needs(run) = self.merger.merge(records, enough).lift()? {
            self.cursors[run].fill(&self.plan).await?;
            self.cursors[run].supply(&mut self.merger, &self.plan)?;
        }
        Ok(records.len() > before)
    }
}

impl KeyPlan {
    /// A run's share of the memory for keys. Longer runs are used up faster, and get more.
    fn chunk(&self, run: usize) -> u64 {
        let rows = |run: &Vec<Arc<StoredFile>>| run.iter().map(|file| u128::from(file.rows)).sum::<u128>();
        // The merger copies each batch once more.
        let room = self.reading.memory() / 6;
        let share =
            u128::from(room) * rows(&self.runs[run]) / self.runs.iter().map(rows).sum::<u128>().max(1);
        (share as u64).max(MIN_ROW_BYTES * CLOSING_BATCH_ROWS as u64)
    }
}

/// Whether files of different runs never share a span of sequence numbers, as is usual when one writer made them.
fn are_ordered_by_file(runs: &Runs) -> bool {
    let spans = runs.iter().enumerate().flat_map(|(run, files)| files.iter().map(move |file| (file, run)));
    let mut spans: Vec<_> = spans.collect();
    spans.sort_by_key(|(file, _)| *file.sequence_numbers.start());
    let mut reach = None;
    spans.into_iter().all(|(file, run)| {
        let (first, last) = (*file.sequence_numbers.start(), *file.sequence_numbers.end());
        let is_apart = reach.is_none_or(|(end, its_run)| end < first || its_run == run);
        reach = reach.max(Some((last, run)));
        // A span too short for the file's records was not filled in with care.
        is_apart && first <= last && last.abs_diff(first) >= file.rows.saturating_sub(1)
    })
}

impl Cursor {
    fn supply(&mut self, merger: &mut Merger, plan: &KeyPlan) -> Result<()> {
        match self.ready.pop_front() {
            Some((batch, file)) => merger
                .supply(self.run, Some(batch))
                .lift()
                .map_err(|error| error.in_file(&plan.runs[self.run][file].location().to_string())),
            None => merger.supply(self.run, None).lift(),
        }
    }

    async fn filled(mut self, plan: &KeyPlan) -> Result<Self> {
        self.fill(plan).await.map(|()| self)
    }

    /// Makes a batch ready, unless the run has ended.
    async fn fill(&mut self, plan: &KeyPlan) -> Result<()> {
        while self.ready.is_empty()
            && let Some(file) = plan.runs[self.run].get(self.file)
        {
            let mut rows = match self.open.take() {
                Some(rows) => rows,
                None => self.reopen(file, plan).await?,
            };
            let (mut bytes, enough) = (0, self.chunk.unwrap_or(1));
            while bytes < enough {
                let Some(batch) = rows.next().await? else { break };
                bytes += batch.get_array_memory_size() as u64;
                self.take(&batch, file, plan);
            }
            if bytes < enough {
                (self.file, self.next_row, self.deleted) = (self.file + 1, 0, None);
            } else if self.chunk.is_none() {
                self.open = Some(rows);
            }
        }
        Ok(())
    }

    async fn reopen(&mut self, file: &Arc<StoredFile>, plan: &KeyPlan) -> Result<FileRows> {
        if self.deleted.is_none() {
            self.deleted = Some(deleted_rows(file, &plan.reading.files).await?);
        }
        let query = Query {
            rows: Some((FileRow(self.next_row)..FileRow(file.rows)).into()),
            // No row takes less, and a near limit keeps the reader from loading many pages at once.
            limit: self.chunk.map(|bytes| bytes / MIN_ROW_BYTES + 1),
            ..plan.query.clone()
        };
        let (conditions, hidden) = (plan.reading.bound.conditions_by_key().0, self.deleted.clone());
        let ask = Ask { conditions, hidden, ..Ask::records(file.clone(), plan.columns.clone(), query)? };
        ask.open(&plan.reading).await?.scan(&plan.reading)
    }

    fn take(&mut self, batch: &RecordBatch, file: &StoredFile, plan: &KeyPlan) {
        let (keys, rest) = batch.columns().split_at(plan.key_len);
        let (ordering, [numbers @ .., kinds, positions]) = rest.split_at(plan.ordering_len) else {
            unreachable!("the kinds and the row numbers were asked for");
        };
        let stand_in = || Int64Array::from_value(*file.sequence_numbers.start(), batch.num_rows());
        let (positions, first_row) =
            (positions.as_primitive::<Int64Type>(), (self.file as i64) << POSITION_BITS);
        let Some(&last) = positions.values().last() else { return };
        self.next_row = last as u64 + 1;
        let keys = KeyBatch {
            keys: keys.to_vec(),
            sequence_fields: ordering.to_vec(),
            sequence_numbers: numbers.first().map_or_else(stand_in, |numbers| numbers.as_primitive().clone()),
            kinds: kinds.as_primitive().clone(),
            rows: if first_row == 0 {
                positions.clone()
            } else {
                positions.unary(|position| first_row + position)
            },
            level: file.level,
        };
        self.ready.push_back((keys, self.file));
    }
}
