//! Running a scan: windows are planned ahead of a store, and decoded on the polling thread or on several.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::future::BoxFuture;
use futures::stream::{BoxStream, Fuse};
use futures::{FutureExt, StreamExt};
use pagehop_base::{Budget, Result, SharedMetrics, yield_once};
use pagehop_dataset::{BatchSizer, Executor, FileBatches, Order, ScanContext, TaskSource, Worker};
use pagehop_row_ranges::RowSelection;
use pagehop_storage::Account;

use crate::{Contents, Scan, Window, WindowReader};

/// More than this many windows ahead would hide no more of a store's latency.
const MAX_WINDOWS_AHEAD: usize = 16;

pub(crate) struct Driver<C: Contents> {
    scan: Arc<Scan<C>>,
    /// `None` once the scan has ended.
    work: Option<Work<C>>,
}

enum Work<C: Contents> {
    Inline { windows: Windows<C::Window>, worker: WindowWorker<C> },
    Parallel(Executor<Windows<C::Window>, WindowWorker<C>>),
}

impl<C: Contents> Driver<C> {
    pub(crate) fn start(
        scan: Arc<Scan<C>>,
        rows: RowSelection,
        limit: Option<u64>,
        context: &ScanContext,
    ) -> Result<Self> {
        let is_remote = scan.bytes.object.is_remote();
        let windows = Windows {
            unplanned: C::windows(scan.clone(), rows, limit.unwrap_or(u64::MAX)).fuse(),
            planned: VecDeque::new(),
            // Under a limit on filtered rows, the scan may end with any window.
            looks_ahead: is_remote && (context.limit.is_none() || limit.is_some()),
            budget: context.budget,
            account: context.files.account().clone(),
        };
        let new_worker = || WindowWorker {
            scan: scan.clone(),
            reader: None,
            unstarted: None,
            sizer: BatchSizer::default(),
        };
        let work = if context.budget.threads == 1 {
            Work::Inline { windows, worker: new_worker() }
        } else {
            let ScanContext { budget, host, .. } = context;
            Work::Parallel(Executor::start(windows, new_worker, budget, host, Order::ByTask, !is_remote)?)
        };
        Ok(Self { scan, work: Some(work) })
    }

    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let (windows, worker) = match &mut self.work {
            Some(Work::Inline { windows, worker }) => (windows, worker),
            Some(Work::Parallel(executor)) => return poll_fn(|context| executor.poll_batch(context)).await,
            None => return Ok(None),
        };
        loop {
            if let Some(batch) = worker.next_batch().await? {
                return Ok(Some(batch));
            }
            let Some(window) = windows.next_task().await? else { return Ok(None) };
            worker.start(window)?;
            yield_once().await;
        }
    }
}

impl<C: Contents> FileBatches for Driver<C> {
    fn next_batch(&mut self) -> BoxFuture<'_, Result<Option<RecordBatch>>> {
        let next = async {
            self.prefetch();
            let next = self.next().await;
            match &next {
                Ok(Some(batch)) => self.scan.metrics.with(|metrics| metrics.rows += batch.num_rows() as u64),
                _ => self.work = None,
            }
            next.map_err(|error| error.in_file(self.scan.bytes.object.name()))
        };
        next.boxed()
    }

    fn prefetch(&mut self) -> bool {
        match &mut self.work {
            Some(Work::Inline { windows, .. }) => windows.plan_ahead(),
            _ => true,
        }
    }

    fn finish(&mut self) -> SharedMetrics {
        self.work = None;
        self.scan.metrics.clone()
    }
}

/// A scan's windows. Planning one requests its bytes.
struct Windows<W> {
    unplanned: Fuse<BoxStream<'static, Result<W>>>,
    planned: VecDeque<Result<W>>,
    looks_ahead: bool,
    budget: Budget,
    account: Arc<Account>,
}

impl<W: Window> Windows<W> {
    /// Plans what there is memory for, without waiting. False if memory is lacking.
    fn plan_ahead(&mut self) -> bool {
        while self.looks_ahead && !self.unplanned.is_done() {
            let planned_len: u64 = self.planned.iter().flatten().map(Window::stored_len).sum();
            if self.planned.len() >= MAX_WINDOWS_AHEAD
                || planned_len >= self.budget.prefetch_round_bytes()
                || self.account.held() >= self.budget.prefetch_bytes()
            {
                return false;
            }
            // While this file waits for its metadata, the next ones may as well ask for theirs.
            let Some(Some(window)) = self.unplanned.next().now_or_never() else { break };
            self.planned.push_back(window);
        }
        true
    }
}

impl<W: Window> TaskSource for Windows<W> {
    type Task = W;

    async fn next_task(&mut self) -> Result<Option<W>> {
        let window = match self.planned.pop_front() {
            Some(window) => Some(window),
            None => self.unplanned.next().await,
        };
        self.plan_ahead();
        window.transpose()
    }
}

struct WindowWorker<C: Contents> {
    scan: Arc<Scan<C>>,
    /// `None` before the first window.
    reader: Option<C::Reader>,
    unstarted: Option<C::Window>,
    sizer: BatchSizer,
}

impl<C: Contents> Worker for WindowWorker<C> {
    type Task = C::Window;

    fn start(&mut self, window: C::Window) -> Result<()> {
        if self.reader.is_none() {
            self.reader = Some(C::Reader::new(self.scan.clone())?);
        }
        self.unstarted = Some(window);
        Ok(())
    }

    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(reader) = &mut self.reader else { return Ok(None) };
        if let Some(window) = self.unstarted.take() {
            reader.start(window).await?;
        }
        loop {
            match reader.next_batch()? {
                Some(batch) if batch.num_rows() == 0 => {}
                batch => return Ok(batch),
            }
        }
    }

    fn weigh(&mut self, batch: &RecordBatch) -> u64 {
        self.sizer.added_bytes(batch)
    }
}
