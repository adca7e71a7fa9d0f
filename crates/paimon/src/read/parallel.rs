//! Reading splits on several threads. Batches come as they are ready.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use arrow_array::RecordBatch;
use futures::channel::mpsc;
use futures::future::{AbortHandle, Abortable};
use futures::{SinkExt, StreamExt, stream};
use pagehop_reader::Result;

use super::{Reading, Rows};
use crate::plan::Part;

/// Batches that may wait for the consumer, for each thread.
const QUEUED_BATCHES: usize = 4;

#[derive(Default)]
struct Threads(Vec<(JoinHandle<()>, AbortHandle)>);

pub(crate) fn in_parallel(reading: Reading, splits: Vec<Vec<Part>>) -> Result<Rows> {
    let count = reading.threads.min(splits.len());
    if count <= 1 {
        return Ok(reading.rows(splits.concat()));
    }
    let reading = Reading { threads: reading.threads / count, sharers: count as u64, ..reading };
    let (queue, mut threads) = (Arc::new(Mutex::new(splits.into_iter())), Threads::default());
    let (sender, receiver) = mpsc::channel::<Result<RecordBatch>>(QUEUED_BATCHES * count);
    for _ in 0..count {
        let (reading, queue, mut sender, span) =
            (reading.clone(), queue.clone(), sender.clone(), tracing::Span::current());
        let splits = std::iter::from_fn(move || queue.lock().unwrap_or_else(PoisonError::into_inner).next());
        let (stop, stopped) = AbortHandle::new_pair();
        let work = async move {
            let mut batches = stream::iter(splits).flat_map(|parts| reading.clone().rows(parts));
            while let Some(batch) = batches.next().await
                && let is_last = batch.is_err()
                && sender.feed(batch).await.is_ok()
                && !is_last
            {}
        };
        let run = move || _ = span.in_scope(|| pollster::block_on(Abortable::new(work, stopped)));
        threads.0.push((thread::Builder::new().name("pagehop".to_owned()).spawn(run)?, stop));
    }
    // The receiver goes first when this is dropped, which ends the threads at their next batch.
    let end = stream::poll_fn(move |_| {
        // A thread's panic must not pass for the end of its rows.
        threads.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        None.into()
    });
    Ok(receiver.chain(end).boxed())
}

impl Threads {
    fn join(&mut self) -> thread::Result<()> {
        self.0.iter().for_each(|(_, stop)| stop.abort());
        let outcomes: Vec<_> = self.0.drain(..).map(|(thread, _)| thread.join()).collect();
        outcomes.into_iter().collect()
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // Whoever drops a scan wants no more of it, not even a panic.
        drop(self.join());
    }
}
