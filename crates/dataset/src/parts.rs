//! Spreading the parts of a scan over its threads.

use std::sync::Arc;
use std::vec;

use arrow_array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::Result;

use crate::{Executor, Order, Packable, Rows, ScanContext, TaskSource, Worker, pack};

/// Each thread gets about this many splits, so that they end together.
const SPLITS_PER_THREAD: u64 = 4;
/// Smaller shares of a file spend too much of their time on its dictionaries.
const MIN_SHARE_BYTES: u64 = 32 << 20;
/// About how many times as large rows are when decoded as when stored.
const LIKELY_EXPANSION: u64 = 8;

/// Reads some parts one after another, within the context's budget.
type ReadSplit<P> = Arc<dyn Fn(Vec<P>, ScanContext) -> Rows + Send + Sync>;

/// The rows of `parts`, read on the context's threads in splits of at most about `split_size`.
///
/// With one thread or a limit, `read` gets all the parts at once, and so the order is the same every time.
pub fn read_parts<P: Packable + Send + 'static>(
    parts: Vec<P>,
    context: ScanContext,
    order: Order,
    split_size: u64,
    read: impl Fn(Vec<P>, ScanContext) -> Rows + Send + Sync + 'static,
) -> Rows {
    if context.budget.threads == 1 || context.limit.is_some() {
        return read(parts, context);
    }
    let read: ReadSplit<P> = Arc::new(read);
    let size = even_split_size(&parts, context.budget.threads).min(split_size);
    match order {
        Order::AsReady => read_splits(pack(parts, size), context, order, read),
        Order::ByTask => read_in_order(parts, size, context, read),
    }
}

fn even_split_size(parts: &[impl Packable], threads: usize) -> u64 {
    let total = parts.iter().map(Packable::stored_bytes).fold(0, u64::saturating_add);
    let largest = parts.iter().map(Packable::stored_bytes).max().unwrap_or(0);
    let even = total / (threads as u64).saturating_mul(SPLITS_PER_THREAD);
    // Many small files are worth several splits, however few bytes they have.
    even.max(largest.min(MIN_SHARE_BYTES))
}

/// A thread that is ahead has to keep its rows until their turn, so only splits that fit the queue run side by
/// side. A larger file is read alone, with all threads on its windows.
fn read_in_order<P: Packable + Send + 'static>(
    parts: Vec<P>,
    size: u64,
    context: ScanContext,
    read: ReadSplit<P>,
) -> Rows {
    let fitting = context.budget.queue_bytes() / LIKELY_EXPANSION / context.budget.threads as u64;
    let mut stretches: Vec<(bool, Vec<P>)> = Vec::new();
    for part in parts {
        let is_large = part.stored_bytes() > fitting;
        match stretches.last_mut() {
            Some((are_large, stretch)) if *are_large == is_large => stretch.push(part),
            _ => stretches.push((is_large, vec![part])),
        }
    }
    let read_stretch = move |(are_large, parts)| {
        if are_large {
            return read(parts, context.clone());
        }
        read_splits(pack(parts, size.min(fitting)), context.clone(), Order::ByTask, read.clone())
    };
    stream::iter(stretches).flat_map(read_stretch).boxed()
}

fn read_splits<P: Send + 'static>(
    splits: Vec<Vec<P>>,
    context: ScanContext,
    order: Order,
    read: ReadSplit<P>,
) -> Rows {
    // A merge needs two files open.
    let workers = context.budget.threads.min(splits.len()).min(context.budget.open_files / 2);
    if workers <= 1 {
        return read(splits.into_iter().flatten().collect(), context);
    }
    let new_worker = || SplitWorker {
        read: read.clone(),
        context: context.divided(workers),
        rows: stream::empty().boxed(),
    };
    let mut budget = context.budget;
    budget.threads = workers;
    match Executor::start(Splits(splits.into_iter()), new_worker, &budget, order, false) {
        Ok(mut executor) => {
            stream::poll_fn(move |context| executor.poll_batch(context).map(Result::transpose)).boxed()
        }
        Err(error) => stream::iter([Err(error)]).boxed(),
    }
}

struct Splits<P>(vec::IntoIter<Vec<P>>);

impl<P: Send + 'static> TaskSource for Splits<P> {
    type Task = Vec<P>;

    async fn next_task(&mut self) -> Result<Option<Vec<P>>> {
        Ok(self.0.next())
    }
}

struct SplitWorker<P> {
    read: ReadSplit<P>,
    context: ScanContext,
    rows: Rows,
}

impl<P: 'static> Worker for SplitWorker<P> {
    type Task = Vec<P>;

    fn start(&mut self, split: Vec<P>) -> Result<()> {
        self.rows = (self.read)(split, self.context.clone());
        Ok(())
    }

    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.rows.try_next().await
    }
}

/// The rows of each stream in turn. The first batches of up to `together` of them are worked on at once,
/// which overlaps their round trips to a store.
pub fn overlapped(streams: impl Iterator<Item = Rows> + Send + 'static, together: usize) -> Rows {
    let begun = stream::iter(streams.map(StreamExt::into_future)).buffered(together.max(1));
    let resume = |(first, rest): (Option<Result<RecordBatch>>, Rows)| match first {
        Some(first) => stream::iter([first]).chain(rest).boxed(),
        None => stream::empty().boxed(),
    };
    begun.flat_map(resume).boxed()
}
