//! Reading files one after another, with the next ones opened and fetched meanwhile.
//!
//! Each file goes from *waiting* to *opening* to *open*, and only the first of the open ones is decoded.
//! The others request their pages, in their order, as far as the scan's memory allows.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use arrow_array::RecordBatch;
use futures::future::{BoxFuture, MaybeDone};
use futures::{FutureExt, StreamExt, stream};
use pagehop_base::Result;
use pagehop_storage::Location;

use crate::{Rows, ScanContext, ShapedBatches};

/// Opening a remote file takes up to three round trips, in which this many small ones may be decoded.
const MAX_FILES_AHEAD: usize = 16;
/// A file with fewer rows gets no threads of its own, since starting them would take longer than they save.
pub const MIN_ROWS_FOR_THREADS: u64 = 200_000;

/// Some rows of one file, and the way to read them.
pub trait FileTask: Send + 'static {
    /// Where the file is.
    fn location(&self) -> Location;

    /// About how many stored rows it covers, which decides whether it gets threads.
    fn stored_rows(&self) -> u64;

    /// How far the scan's progress moves on when it has been read, in stored rows.
    fn progress(&self) -> u64 {
        self.stored_rows()
    }

    /// Opens the file, [shapes](crate::Shaper::shape) it and starts its scan.
    fn start(self, context: ScanContext) -> impl Future<Output = Result<ShapedBatches>> + Send;
}

/// The rows of `tasks`, in their order.
pub fn read_files<T: FileTask>(tasks: Vec<T>, context: ScanContext) -> Rows {
    let sequence = Sequence { context, waiting: tasks.into(), started: VecDeque::new(), files_done: 0 };
    let next = async |mut sequence: Sequence<T>| {
        let batch = sequence.next_batch().await?;
        Ok(batch.map(|batch| (batch, sequence)))
    };
    stream::try_unfold(sequence, next).boxed()
}

struct Sequence<T> {
    context: ScanContext,
    waiting: VecDeque<T>,
    /// The file being read, then the next ones.
    started: VecDeque<StartedFile>,
    files_done: usize,
}

struct StartedFile {
    batches: MaybeDone<BoxFuture<'static, Result<ShapedBatches>>>,
    progress: u64,
}

impl<T: FileTask> Sequence<T> {
    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            self.start_files();
            poll_fn(|context| self.poll_opening(context)).await;
            let Some(first) = self.started.front_mut() else { return Ok(None) };
            let Some(Ok(batches)) = Pin::new(&mut first.batches).output_mut() else {
                let failed = Pin::new(&mut first.batches).take_output().and_then(Result::err);
                return Err(failed.expect("the first file has either opened or failed"));
            };
            if let Some(batch) = batches.next_batch().await? {
                return Ok(Some(batch));
            }
            self.context.metrics.with(|metrics| metrics.rows_passed += first.progress);
            self.started.pop_front();
            self.files_done += 1;
        }
    }

    fn start_files(&mut self) {
        while let Some(next) = self.waiting.front()
            && (self.started.is_empty() || self.started.len() <= self.files_ahead(next))
            && let Some(task) = self.waiting.pop_front()
        {
            let mut context = self.context.clone();
            if !self.has_threads(&task) {
                context = context.on_one_thread();
            }
            let progress = task.progress();
            self.started
                .push_back(StartedFile { batches: MaybeDone::Future(task.start(context).boxed()), progress });
        }
    }

    /// Moves every opening on. Ready once the first file is open or has failed, or if there is none.
    fn poll_opening(&mut self, context: &mut Context) -> Poll<()> {
        // Memory goes to the files in their order.
        let mut may_prefetch = true;
        for file in &mut self.started {
            let has_opened = file.batches.poll_unpin(context).is_ready();
            if has_opened && may_prefetch {
                may_prefetch = match Pin::new(&mut file.batches).output_mut() {
                    Some(Ok(batches)) => batches.prefetch(),
                    _ => false,
                };
            }
        }
        match self.started.front() {
            Some(StartedFile { batches: MaybeDone::Future(_), .. }) => Poll::Pending,
            _ => Poll::Ready(()),
        }
    }

    fn has_threads(&self, task: &T) -> bool {
        self.context.budget.threads > 1 && task.stored_rows() >= MIN_ROWS_FOR_THREADS
    }

    /// How many files may have been started before `next`, besides the one being read.
    fn files_ahead(&self, next: &T) -> usize {
        // A local file opens at once, and one with threads of its own would start to decode at once.
        if self.has_threads(next) || self.context.files.is_local(&next.location()) {
            return 0;
        }
        let most = MAX_FILES_AHEAD.min(self.context.budget.open_files - 1);
        // Under a limit the scan may end with any file, so it looks only as far ahead as it has come.
        if self.context.limit.is_some() { most.min(self.files_done) } else { most }
    }
}
