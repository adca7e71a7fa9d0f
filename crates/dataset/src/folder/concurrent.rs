//! Doing one small read for each of many files or folders, several at a time.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Budget, Error, Result};

/// Starting a thread costs about as much as a few local reads, so each has to get at least this many.
const MIN_JOBS_PER_THREAD: usize = 8;

/// How many jobs run at once.
#[derive(Clone, Copy, Debug)]
pub(super) enum Concurrency {
    /// Local reads block, so they need threads.
    Threads(usize),
    /// Requests to a store only wait, so one task keeps many in flight.
    Requests(usize),
}

/// Does the job with this number.
type Job<'a> = dyn Fn(usize) -> BoxFuture<'a, Result<()>> + Sync + 'a;

impl Concurrency {
    pub(super) fn new(is_local: bool, budget: &Budget) -> Self {
        if is_local {
            Self::Threads(budget.threads.min(budget.open_files))
        } else {
            // The storage limits the connections.
            Self::Requests(budget.open_files)
        }
    }

    /// Runs the jobs `0..count`. If several fail, the error is that of the first.
    pub(super) async fn run<'a>(self, count: usize, job: &Job<'a>) -> Result<()> {
        let in_flight = match self {
            Self::Requests(requests) => requests.max(1),
            Self::Threads(threads) => match threads.min(count / MIN_JOBS_PER_THREAD) {
                0 | 1 => 1,
                threads => return run_on_threads(threads, count, job),
            },
        };
        stream::iter(0..count).map(job).buffered(in_flight).try_collect().await
    }
}

struct Failure {
    job: usize,
    error: Error,
}

fn run_on_threads(threads: usize, count: usize, job: &Job<'_>) -> Result<()> {
    let next = AtomicUsize::new(0);
    let work = || loop {
        let index = next.fetch_add(1, Ordering::Relaxed);
        if index >= count {
            return None;
        }
        if let Err(error) = pollster::block_on(job(index)) {
            // All earlier jobs have been taken, and later ones are of no use.
            next.store(count, Ordering::Relaxed);
            return Some(Failure { job: index, error });
        }
    };
    let outcomes = thread::scope(|scope| {
        let mut workers = Vec::new();
        for _ in 1..threads {
            // If the system has no thread to spare, the others do its share.
            if let Ok(worker) = thread::Builder::new().name("pagehop".to_owned()).spawn_scoped(scope, work) {
                workers.push(worker);
            }
        }
        let mut outcomes = vec![work()];
        for worker in workers {
            outcomes.push(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        outcomes
    });
    match outcomes.into_iter().flatten().min_by_key(|failure| failure.job) {
        Some(failure) => Err(failure.error),
        None => Ok(()),
    }
}
