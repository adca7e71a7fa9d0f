//! Reading files one after another, with the next ones opened and fetched meanwhile.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::vec;

use arrow_array::RecordBatch;
use futures::future::{BoxFuture, MaybeDone};
use futures::{FutureExt, StreamExt, stream};
use pagehop_base::Result;

use super::file::FileRows;
use super::{Ask, Reading, Rows};

/// Opening a remote file takes up to three round trips, in which this many small ones may be decoded.
const FILES_AHEAD: usize = 16;
/// Fewer rows are decoded before a thread has started.
const MIN_ROWS_FOR_THREADS: u64 = 200_000;

struct Sequence {
    reading: Reading,
    waiting: vec::IntoIter<Ask>,
    /// The file being read, then the next ones, each with the progress that its end makes.
    open: VecDeque<(MaybeDone<BoxFuture<'static, Result<FileRows>>>, u64)>,
    files_done: usize,
}

pub(super) fn in_sequence(reading: Reading, asks: Vec<Ask>) -> Rows {
    let sequence = Sequence { reading, waiting: asks.into_iter(), open: VecDeque::new(), files_done: 0 };
    stream::try_unfold(sequence, async |mut sequence| {
        Ok(sequence.next().await?.map(|batch| (batch, sequence)))
    })
    .boxed()
}

impl Sequence {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            poll_fn(|context| self.open_ahead(context)).await;
            let Some((first, progress)) = self.open.front_mut() else { return Ok(None) };
            let Some(Ok(rows)) = Pin::new(&mut *first).output_mut() else {
                return Pin::new(first).take_output().transpose().map(|_| None);
            };
            if let Some(batch) = rows.next().await? {
                return Ok(Some(batch));
            }
            self.reading.meter.metrics.with(|metrics| metrics.rows_passed += *progress);
            self.open.pop_front();
            self.files_done += 1;
        }
    }

    /// Moves every opening on. Ready once the first has ended, or if there is none.
    fn open_ahead(&mut self, context: &mut Context) -> Poll<()> {
        while let Some(next) = self.waiting.as_slice().first()
            && (self.open.is_empty() || self.open.len() <= self.files_ahead(next))
            && let Some(mut ask) = self.waiting.next()
        {
            let rows = ask.share.map_or(0..ask.file.rows, |share| share.of_amount(ask.file.rows));
            let (reading, progress) =
                (self.reading.clone(), if ask.is_progress { rows.end - rows.start } else { 0 });
            ask.query.threads =
                if rows.end - rows.start < MIN_ROWS_FOR_THREADS { 1 } else { ask.query.threads };
            let opening = async move { ask.open(&reading).await?.scan(&reading) };
            self.open.push_back((MaybeDone::Future(opening.boxed()), progress));
        }
        // Memory goes to the files in their order.
        let mut has_memory = true;
        for (file, _) in &mut self.open {
            let _ = file.poll_unpin(context);
            has_memory = has_memory
                && Pin::new(file).output_mut().is_none_or(|rows| rows.as_mut().is_ok_and(FileRows::prefetch));
        }
        if matches!(self.open.front(), Some((MaybeDone::Future(_), _))) {
            Poll::Pending
        } else {
            Poll::Ready(())
        }
    }

    fn files_ahead(&self, next: &Ask) -> usize {
        // A file with threads of its own would start to decode at once.
        let has_threads = next.query.threads > 1 && next.file.rows >= MIN_ROWS_FOR_THREADS;
        // Under a limit the scan may end with any file, so it looks only as far ahead as it has come.
        let earned = self.reading.bound.query.limit.map_or(FILES_AHEAD, |_| self.files_done.min(FILES_AHEAD));
        if has_threads || self.reading.files.is_local(&next.file.location()) { 0 } else { earned }
    }
}
