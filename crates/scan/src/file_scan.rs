//! One scan of one file. It decodes as it is polled.

use std::future::poll_fn;
use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use pagehop_base::{Result, SharedMetrics, yield_once};
use pagehop_dataset::{Executor, FileBatches, Host, Order, Rows, TaskSource, Worker};
use pagehop_reader::Scan;
use tracing::Instrument;

use crate::driver::Driver;
use crate::jobs::Jobs;
use crate::worker::WindowWorker;

pub(crate) struct FileScan {
    file: Arc<str>,
    scan: Arc<Scan>,
    rows_left: u64,
    /// `None` once the scan has ended.
    work: Option<Work>,
    span: tracing::Span,
}

enum Work {
    /// All on the thread that polls.
    Inline {
        jobs: Jobs,
        worker: Box<WindowWorker>,
    },
    Parallel(Box<Executor<Jobs, WindowWorker>>),
}

impl FileScan {
    pub(crate) fn start(scan: Arc<Scan>, driver: Driver, host: &Host) -> Result<Self> {
        let file = driver.object.name().clone();
        let span = tracing::debug_span!("scan", file = &*file);
        let jobs = Jobs::new(&scan, driver.sibling());
        let work = if scan.threads() == 1 {
            Work::Inline { jobs, worker: Box::new(WindowWorker::new(&scan, driver)) }
        } else {
            let new_worker = || WindowWorker::new(&scan, driver.sibling());
            let consumer_works = !driver.object.is_remote();
            let executor = span.in_scope(|| {
                Executor::start(jobs, new_worker, scan.budget(), host, Order::ByTask, consumer_works)
            });
            Work::Parallel(Box::new(executor.map_err(|error| error.in_file(&file))?))
        };
        Ok(Self { file, rows_left: scan.limit(), scan, work: Some(work), span })
    }

    pub(crate) fn into_stream(self) -> Rows {
        let next = async |mut scan: Self| {
            let batch = scan.next().await?;
            Ok(batch.map(|batch| (batch, scan)))
        };
        stream::try_unfold(self, next).boxed()
    }

    /// The next batch, or `None` at the end and after an error.
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let next = match &mut self.work {
            Some(work) if self.rows_left > 0 => {
                work.next_batch(self.rows_left).instrument(self.span.clone()).await
            }
            _ => Ok(None),
        };
        let Ok(Some(mut batch)) = next else {
            self.end();
            return next.map_err(|error| error.in_file(&self.file));
        };
        // Threads do not know how many rows the others have found.
        if batch.num_rows() as u64 > self.rows_left {
            batch = batch.slice(0, self.rows_left as usize);
        }
        self.rows_left -= batch.num_rows() as u64;
        self.scan.metrics().with(|metrics| metrics.rows += batch.num_rows() as u64);
        if self.rows_left == 0 {
            self.end();
        }
        Ok(Some(batch))
    }

    fn end(&mut self) {
        if let Some(work) = self.work.take() {
            // Row groups add their skips to the metrics as the last reader lets go of them.
            drop(work);
            self.scan.finish();
        }
    }
}

impl FileBatches for FileScan {
    fn next_batch(&mut self) -> BoxFuture<'_, Result<Option<RecordBatch>>> {
        self.next().boxed()
    }

    fn prefetch(&mut self) -> bool {
        match &mut self.work {
            Some(Work::Inline { jobs, .. }) => jobs.prefetch(),
            _ => true,
        }
    }

    fn finish(&mut self) -> SharedMetrics {
        self.end();
        self.scan.metrics().clone()
    }
}

impl Drop for FileScan {
    fn drop(&mut self) {
        self.end();
    }
}

impl Work {
    async fn next_batch(&mut self, limit: u64) -> Result<Option<RecordBatch>> {
        let (jobs, worker) = match self {
            Self::Inline { jobs, worker } => (jobs, worker),
            Self::Parallel(executor) => return poll_fn(|context| executor.poll_batch(context)).await,
        };
        worker.limit = limit;
        loop {
            if let Some(batch) = worker.next_batch().await? {
                return Ok(Some(batch));
            }
            let Some(job) = jobs.next_task().await? else { return Ok(None) };
            worker.start(job)?;
            yield_once().await;
        }
    }
}
