//! Reading the values of a step's records, and gathering them in key order, as many at a time as fit a batch.
//!
//! If the runs are few enough, each keeps its file open through the step. Otherwise each gets a share of the memory.
//! A run for which that is too little to stay open reads as many rows as fit, closes the file, and opens it again at
//! the first record that finds none left.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{BinaryViewType, ByteViewType, StringViewType};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_select::interleave::interleave;
use futures::TryStreamExt;
use pagehop_base::{Error, Result, Strings};
use pagehop_dataset::{FileTask, Rows, ScanContext, batch_of, decoded_bytes, read_files};
use pagehop_decode::interleave_views;
use pagehop_merge::Record;

use super::picks::{Pick, Picks};
use super::{max_open_bytes, open_bytes, shares_by_rows, wanted_rows};
use crate::plan::Runs;
use crate::read::shapes::FileShape;
use crate::read::{Purpose, Reading};

/// How many rows a run reads before it has measured any, if it closes its file again.
const FIRST_READ_ROWS: u64 = 1024;
/// Shorter batches of an open run would take more time for their upkeep than they save by staying in the cache.
const MIN_OPEN_BATCH_ROWS: usize = 1024;
/// However little memory there is, a file is not opened for less than this.
const MIN_READ_BYTES: u64 = 16 << 10;

pub(super) struct Values {
    /// Of the gathered values, and of the runs that stay open.
    shape: Arc<FileShape>,
    /// Of those that do not. Views would keep a closed file's pages alive.
    closing_shape: Arc<FileShape>,
    /// Folding leaves a row for each key, so it is keys that a batch is counted in.
    max_keys: usize,
    max_bytes: u64,
    spare_bytes: u64,
    runs: Vec<RunValues>,
}

struct RunValues {
    context: ScanContext,
    /// If it does not stay open: how many bytes it decodes before closing its file again.
    closes_after: Option<u64>,
    /// The step's rows, while the run stays open.
    open: Option<Rows>,
    /// The step's files, if it does not.
    picks: Vec<Pick>,
    /// Rows that have been read and not yet gathered.
    ready: VecDeque<Piece>,
    /// As last measured.
    bytes_per_row: Option<u64>,
}

/// Some rows of one run, of which at least one is yet to be gathered.
struct Piece {
    batch: Arc<RecordBatch>,
    first_row: usize,
    bytes_per_row: u64,
}

/// A batch that is being gathered.
struct Gathering {
    pieces: Vec<Piece>,
    /// For each run, where its next row is.
    cursors: Vec<Cursor>,
    /// The piece and row of each record so far.
    order: Vec<(usize, usize)>,
    keys_left: usize,
    bytes_left: u64,
}

#[derive(Clone, Copy, Default)]
struct Cursor {
    piece: usize,
    row: usize,
    end: usize,
    bytes_per_row: u64,
}

impl Values {
    pub(super) fn new(reading: &Reading, runs: &Runs) -> Result<Self> {
        let budget = &reading.context.budget;
        let open_shape = reading.shapes.get(Purpose::Values { strings: Strings::View })?;
        let closing_shape = reading.shapes.get(Purpose::Values { strings: Strings::Utf8 })?;
        let open_bytes: Vec<_> =
            runs.iter().map(|run| open_bytes(run, open_shape.columns.len(), reading)).collect();

        let mut closes_after = vec![None; runs.len()];
        let all_open_bytes = open_bytes.iter().sum();
        let mut spare_bytes = budget.merge_step_bytes().min(budget.memory().saturating_sub(all_open_bytes));
        if runs.len() > budget.open_files || all_open_bytes > max_open_bytes(budget) {
            spare_bytes = budget.merge_step_bytes() / 4;
            let held_bytes = budget.merge_step_bytes() - spare_bytes;
            let mut spare_files = budget.open_files - 1;
            for (run, share) in shares_by_rows(runs, held_bytes).into_iter().enumerate() {
                if open_bytes[run] <= share && spare_files > 0 {
                    spare_files -= 1;
                } else {
                    closes_after[run] = Some(share);
                }
            }
        }

        let has_open_run = closes_after.contains(&None);
        let all_rows = wanted_rows(runs);
        let mut run_values = Vec::with_capacity(runs.len());
        for (run, closes_after) in runs.chunks(1).zip(closes_after) {
            // A run with a tenth of the records is used up ten times as slowly, so its batches can be that much shorter.
            let slowness = (all_rows / wanted_rows(run).max(1)).max(1) as usize;
            // Open runs share the memory with the keys' readers, which are open too.
            let readers = slowness.min(runs.len()) * if has_open_run { 2 } else { 1 };
            let mut context = reading.context.divided(readers).on_one_thread();
            context.budget.open_files = budget.divided(runs.len()).open_files;
            if closes_after.is_none() {
                context.budget.batch_rows = (budget.batch_rows / slowness).max(MIN_OPEN_BATCH_ROWS);
            }
            run_values.push(RunValues {
                context,
                closes_after,
                open: None,
                picks: Vec::new(),
                ready: VecDeque::new(),
                bytes_per_row: None,
            });
        }
        Ok(Self {
            shape: if has_open_run { open_shape } else { closing_shape.clone() },
            closing_shape,
            max_keys: budget.batch_rows,
            max_bytes: budget.batch_bytes(),
            spare_bytes,
            runs: run_values,
        })
    }

    pub(super) fn shape(&self) -> &Arc<FileShape> {
        &self.shape
    }

    /// The memory that is left for a step's records, beside open files and rows that are read before their turn.
    pub(super) fn spare_bytes(&self) -> u64 {
        self.spare_bytes
    }

    pub(super) fn start_step(&mut self, picks: Picks) {
        for (run, picks) in self.runs.iter_mut().zip(picks.into_runs()) {
            if run.closes_after.is_some() {
                run.picks = picks;
            } else {
                let tasks = picks.iter().map(|pick| pick.task(&self.shape, 0, None)).collect();
                run.open = Some(read_files(tasks, run.context.clone()));
            }
        }
    }

    /// Closes the step's files.
    pub(super) fn end_step(&mut self) {
        for run in &mut self.runs {
            debug_assert!(run.ready.is_empty(), "only picked rows are read, and each has a record");
            run.open = None;
            run.picks.clear();
        }
    }

    /// One row of values for each of the first few of the step's remaining `records`, which end with a whole key.
    pub(super) async fn gather(&mut self, records: &[Record]) -> Result<RecordBatch> {
        let mut gathering = Gathering {
            pieces: Vec::new(),
            cursors: vec![Cursor::default(); self.runs.len()],
            order: Vec::with_capacity(records.len().min(self.max_keys)),
            keys_left: self.max_keys,
            bytes_left: self.max_bytes,
        };
        while let Some(record) = gathering.advance(records) {
            let piece = self.next_piece(record).await?;
            gathering.add_piece(record.run as usize, piece);
        }
        for (run, cursor) in self.runs.iter_mut().zip(&gathering.cursors) {
            if cursor.row < cursor.end {
                let batch = gathering.pieces[cursor.piece].batch.clone();
                run.ready.push_front(Piece {
                    batch,
                    first_row: cursor.row,
                    bytes_per_row: cursor.bytes_per_row,
                });
            }
        }
        gathering.finish()
    }

    /// The rows of a run that begin with `record`'s.
    async fn next_piece(&mut self, record: Record) -> Result<Piece> {
        let run = &mut self.runs[record.run as usize];
        if run.ready.is_empty() {
            match run.closes_after {
                Some(bytes) => run.read_and_close(record, bytes, &self.closing_shape, &self.shape).await?,
                None => run.read_on().await?,
            }
        }
        run.ready.pop_front().ok_or_else(|| Error::corrupt("a file has fewer values than keys"))
    }
}

impl RunValues {
    async fn read_on(&mut self) -> Result<()> {
        while self.ready.is_empty()
            && let Some(rows) = &mut self.open
            && let Some(batch) = rows.try_next().await?
        {
            self.make_ready(batch);
        }
        Ok(())
    }

    /// Reads about `max_bytes` of the picked rows, from `record`'s on.
    async fn read_and_close(
        &mut self,
        record: Record,
        max_bytes: u64,
        shape: &Arc<FileShape>,
        gathered_shape: &FileShape,
    ) -> Result<()> {
        let max_bytes = max_bytes.max(MIN_READ_BYTES);
        let (pick, first_row) = Pick::of_record(&self.picks, record);
        // The limit keeps the reader from fetching pages that would be dropped with the file.
        let likely_rows = self.bytes_per_row.map_or(FIRST_READ_ROWS, |bytes| max_bytes / bytes + 1);
        let mut batches = pick.task(shape, first_row, Some(likely_rows)).start(self.context.clone()).await?;
        let mut bytes = 0;
        while bytes <= max_bytes
            && let Some(batch) = batches.next_batch().await?
        {
            bytes += self.make_ready(gathered_shape.conform(batch)?);
        }
        Ok(())
    }

    /// Gives the batch's bytes.
    fn make_ready(&mut self, batch: RecordBatch) -> u64 {
        if batch.num_rows() == 0 {
            return 0;
        }
        let bytes = decoded_bytes(&batch);
        let bytes_per_row = bytes.div_ceil(batch.num_rows() as u64).max(1);
        self.bytes_per_row = Some(bytes_per_row);
        self.ready.push_back(Piece { batch: Arc::new(batch), first_row: 0, bytes_per_row });
        bytes
    }
}

impl Gathering {
    /// Takes records until the batch is full or they end. If one's run has no row at hand, it stops and gives that record.
    fn advance(&mut self, records: &[Record]) -> Option<Record> {
        for record in &records[self.order.len()..] {
            if record.starts_key && (self.keys_left == 0 || self.bytes_left == 0) {
                return None;
            }
            let cursor = &mut self.cursors[record.run as usize];
            if cursor.row == cursor.end {
                return Some(*record);
            }
            self.order.push((cursor.piece, cursor.row));
            cursor.row += 1;
            self.keys_left -= usize::from(record.starts_key);
            self.bytes_left = self.bytes_left.saturating_sub(cursor.bytes_per_row);
        }
        None
    }

    fn add_piece(&mut self, run: usize, piece: Piece) {
        let end = piece.batch.num_rows();
        self.cursors[run] = Cursor {
            piece: self.pieces.len(),
            row: piece.first_row,
            end,
            bytes_per_row: piece.bytes_per_row,
        };
        self.pieces.push(piece);
    }

    fn finish(self) -> Result<RecordBatch> {
        let Piece { batch: first, first_row, .. } = &self.pieces[0];
        if self.pieces.len() == 1 {
            return Ok(first.slice(*first_row, self.order.len()));
        }
        let mut columns = Vec::with_capacity(first.num_columns());
        for column in 0..first.num_columns() {
            let arrays: Vec<&dyn Array> =
                self.pieces.iter().map(|piece| piece.batch.column(column).as_ref()).collect();
            columns.push(gathered(&arrays, &self.order)?);
        }
        batch_of(first.schema_ref(), columns, self.order.len())
    }
}

fn gathered(arrays: &[&dyn Array], order: &[(usize, usize)]) -> Result<ArrayRef> {
    fn of_views<T: ByteViewType>(arrays: &[&dyn Array], order: &[(usize, usize)]) -> Option<ArrayRef> {
        let arrays: Option<Vec<_>> = arrays.iter().map(|array| array.as_byte_view_opt::<T>()).collect();
        Some(Arc::new(interleave_views(&arrays?, order)?))
    }
    match of_views::<StringViewType>(arrays, order).or_else(|| of_views::<BinaryViewType>(arrays, order)) {
        Some(views) => Ok(views),
        None => interleave(arrays, order).map_err(Error::from_arrow),
    }
}
