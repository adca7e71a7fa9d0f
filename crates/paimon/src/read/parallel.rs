//! Reading splits on several threads. Batches come as they are ready.

use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatch;
use futures::channel::mpsc;
use futures::{SinkExt, StreamExt, stream};
use pagehop_base::Result;
use pagehop_scan::Threads;

use super::{Reading, Rows};
use crate::plan::Part;

/// Batches that may wait for the consumer, for each thread.
const QUEUED_BATCHES: usize = 4;

pub(crate) fn in_parallel(reading: Reading, splits: Vec<Vec<Part>>) -> Result<Rows> {
    let count = reading.threads.min(splits.len());
    if count <= 1 {
        return Ok(reading.rows(splits.concat()));
    }
    let reading = Reading { threads: reading.threads / count, sharers: count as u64, ..reading };
    let (queue, mut threads) = (Arc::new(Mutex::new(splits.into_iter())), Threads::default());
    let (sender, receiver) = mpsc::channel::<Result<RecordBatch>>(QUEUED_BATCHES * count);
    for _ in 0..count {
        let (reading, queue, mut sender) = (reading.clone(), queue.clone(), sender.clone());
        let splits = std::iter::from_fn(move || queue.lock().unwrap_or_else(PoisonError::into_inner).next());
        let work = async move {
            let mut batches = stream::iter(splits).flat_map(|parts| reading.clone().rows(parts));
            while let Some(batch) = batches.next().await
                && let is_last = batch.is_err()
                && sender.feed(batch).await.is_ok()
                && !is_last
            {}
        };
        threads.spawn(tracing::Span::current(), work)?;
    }
    // The receiver goes first when this is dropped, which ends the threads at their next batch.
    let end = stream::poll_fn(move |_| {
        threads.finish();
        None.into()
    });
    Ok(receiver.chain(end).boxed())
}
