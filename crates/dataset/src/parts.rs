//! Spreading the parts of a scan over its threads.

use std::sync::Arc;
use std::vec;

use arrow_array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::Result;

use crate::sequence::MIN_ROWS_FOR_THREADS;
use crate::{Executor, Order, Packable, Rows, ScanContext, TaskSource, Worker, pack};

/// Each thread gets about this many splits, so that they end together.
pub const SPLITS_PER_THREAD: u64 = 4;
/// Smaller shares of a file spend too much of their time on its dictionaries.
const MIN_SHARE_BYTES: u64 = 32 << 20;
/// About how many times as large rows are when decoded as when stored.
pub const LIKELY_EXPANSION: u64 = 8;

/// Reads some parts one after another, within the context's budget.
type ReadSplit<P> = Arc<dyn Fn(Vec<P>, ScanContext) -> Rows + Send + Sync>;

/// The rows of `parts`, read on the context's threads in splits of at most about `split_size`.
///
/// With one thread, with a limit or in reverse, `read` gets all the parts at once, and so the order is the same every time.
pub fn read_parts<P: Packable + Send + 'static>(
    mut parts: Vec<P>,
    context: ScanContext,
    order: Order,
    split_size: u64,
    read: impl Fn(Vec<P>, ScanContext) -> Rows + Send + Sync + 'static,
) -> Rows {
    if context.steering.is_reversed {
        parts.reverse();
    }
    if context.budget.threads == 1 || context.limit.is_some() || context.steering.is_reversed {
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

/// Parts that follow each other and are read in the same way.
struct Series<P> {
    are_large: bool,
    parts: Vec<P>,
}

/// A thread that is ahead has to keep its rows until their turn, so splits that run side by side are cut to fit
/// the queue. A file that has work for all threads is instead read alone, which decodes its dictionaries once.
fn read_in_order<P: Packable + Send + 'static>(
    parts: Vec<P>,
    size: u64,
    context: ScanContext,
    read: ReadSplit<P>,
) -> Rows {
    let threads = context.budget.threads as u64;
    let fitting_bytes = context.budget.queue_bytes() / LIKELY_EXPANSION / threads;
    let min_large_rows = threads.saturating_mul(MIN_ROWS_FOR_THREADS);
    let mut all_series: Vec<Series<P>> = Vec::new();
    for part in parts {
        let is_large = part.stored_bytes() > fitting_bytes
            && part.divisible_rows().is_some_and(|rows| rows >= min_large_rows);
        match all_series.last_mut() {
            Some(series) if series.are_large == is_large => series.parts.push(part),
            _ => all_series.push(Series { are_large: is_large, parts: vec![part] }),
        }
    }
    let read_series = move |series: Series<P>| {
        if series.are_large {
            return read(series.parts, context.clone());
        }
        read_splits(pack(series.parts, size.min(fitting_bytes)), context.clone(), Order::ByTask, read.clone())
    };
    stream::iter(all_series).flat_map(read_series).boxed()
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
    match Executor::start(Splits(splits.into_iter()), new_worker, &budget, &context.host, order, false) {
        Ok(executor) => executor.into_rows(),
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

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use pagehop_base::Budget;
    use pagehop_storage::{Files, Storage};

    use super::*;
    use crate::Share;

    /// A file of 5 MB with so many rows, or a share of one.
    struct File(u64, Option<Share>);

    impl Packable for File {
        fn stored_bytes(&self) -> u64 {
            self.1.unwrap_or(Share::new(0, 1)).len_of(5 << 20)
        }

        fn divisible_rows(&self) -> Option<u64> {
            Some(self.0)
        }

        fn share(&self, share: Share) -> Self {
            Self(self.0, Some(share))
        }
    }

    /// The threads in the budget of each split, when four read ten files of so many rows in order.
    fn threads_of_splits(rows: u64) -> Vec<usize> {
        let mut budget = Budget::default();
        budget.threads = 4;
        let context = ScanContext::new(Files::new(&Storage::default(), Arc::default()), budget, None);
        let seen = Arc::new(Mutex::new(Vec::new()));
        let record = seen.clone();
        let read = move |_, context: ScanContext| {
            record.lock().unwrap().push(context.budget.threads);
            stream::empty().boxed()
        };
        let files = (0..10).map(|_| File(rows, None)).collect();
        pollster::block_on(read_parts(files, context, Order::ByTask, u64::MAX, read).count());
        seen.lock().unwrap().clone()
    }

    #[test]
    fn files_are_read_side_by_side_unless_each_has_work_for_all_threads() {
        let side_by_side = threads_of_splits(50_000);
        assert!(
            side_by_side.len() >= 10 && side_by_side.iter().all(|&threads| threads == 1),
            "{side_by_side:?}"
        );
        assert_eq!(threads_of_splits(5_000_000), [4]);
    }
}
