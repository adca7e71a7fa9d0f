//! Windows decoded on several threads and handed out in order.
//!
//! On a local file the caller's thread is one of them: when the next batch is not ready, it decodes another
//! rather than sleep. It never waits for a store, since the batch that ends the scan might be ready meanwhile.
//! Nobody starts a window while the queue is full, so few are ever ahead of the caller.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};

use arrow_array::RecordBatch;
use futures::task::AtomicWaker;
use pagehop_base::Result;
use pagehop_reader::Scan;
use pollster::block_on;

use crate::Threads;
use crate::driver::Driver;
use crate::windows::{Lane, Windows};

/// Windows that may wait beyond one for each thread, so that a slow one does not stall the rest.
const SPARE_WINDOWS: usize = 2;

/// A batch, or `None` at the end of its window.
type Message = Result<Option<RecordBatch>>;

pub(crate) struct Workers {
    shared: Arc<Shared>,
    caller: Option<Worker>,
    threads: Threads,
}

struct Shared {
    scan: Arc<Scan>,
    /// A window is planned and queued under this lock, which keeps them in order.
    planning: futures::lock::Mutex<Windows>,
    queue: Mutex<Queue>,
    has_room: Condvar,
    has_news: AtomicWaker,
}

#[derive(Default)]
struct Queue {
    /// The messages of each window that has been started and not wholly handed out.
    windows: VecDeque<VecDeque<Message>>,
    /// How many windows came before those.
    handed_out: usize,
    has_every_window: bool,
    /// Set when the scan is dropped or a thread panics.
    is_stopped: bool,
}

struct Worker {
    lane: Lane,
    /// The number of the window in hand.
    window: Option<usize>,
}

impl Workers {
    pub(crate) fn spawn(
        scan: &Arc<Scan>,
        windows: Windows,
        driver: &Driver,
        span: &tracing::Span,
    ) -> Result<Self> {
        let (queue, has_room, has_news) = Default::default();
        let shared =
            Arc::new(Shared { scan: scan.clone(), planning: windows.into(), queue, has_room, has_news });
        let worker = || Worker { lane: Lane::new(scan, driver.sibling()), window: None };
        let caller = (!driver.object.is_remote()).then(worker);
        let mut workers = Self { shared, caller, threads: Threads::default() };
        for _ in usize::from(workers.caller.is_some())..scan.threads() {
            workers.threads.spawn(span.clone(), worker().run(workers.shared.clone()))?;
        }
        Ok(workers)
    }

    /// Also pending at the end of each window, so that a scan which finds no row for long can be dropped.
    pub(crate) fn poll_batch(&mut self, context: &mut Context) -> Poll<Message> {
        self.shared.has_news.register(context.waker());
        let mut queue = self.shared.queue();
        while !(queue.is_stopped || queue.has_every_window && queue.windows.is_empty()) {
            match queue.windows.front_mut().and_then(VecDeque::pop_front) {
                Some(Ok(None)) => {
                    queue.windows.pop_front();
                    queue.handed_out += 1;
                    self.shared.has_room.notify_one();
                    context.waker().wake_by_ref();
                    return Poll::Pending;
                }
                Some(message) => return Poll::Ready(message),
                None => {
                    let caller = self.caller.as_mut().filter(|caller| caller.has_work(&queue, &self.shared));
                    let Some(caller) = caller else { return Poll::Pending };
                    drop(queue);
                    block_on(caller.step(&self.shared));
                    queue = self.shared.queue();
                }
            }
        }
        drop(queue);
        self.shared.stop();
        self.threads.finish();
        Poll::Ready(Ok(None))
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.shared.stop();
    }
}

impl Shared {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stop(&self) {
        self.queue().is_stopped = true;
        self.has_room.notify_all();
        self.has_news.wake();
    }
}

struct StopOnPanic<'a>(&'a Shared);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.stop();
        }
    }
}

impl Worker {
    async fn run(mut self, shared: Arc<Shared>) {
        let shared = &*shared;
        let _guard = StopOnPanic(shared);
        loop {
            let must_wait = |queue: &mut Queue| !queue.is_stopped && !self.has_work(queue, shared);
            if shared.has_room.wait_while(shared.queue(), must_wait).map_or(true, |queue| queue.is_stopped) {
                return;
            }
            self.step(shared).await;
        }
    }

    fn has_work(&self, queue: &Queue, shared: &Shared) -> bool {
        self.window.is_some()
            || !queue.has_every_window && queue.windows.len() < shared.scan.threads() + SPARE_WINDOWS
    }

    /// Decodes one batch, of a new window if there is none in hand.
    async fn step(&mut self, shared: &Shared) {
        let started = if self.window.is_none() { self.start_window(shared).await } else { Ok(()) };
        let Some(window) = self.window else { return shared.has_news.wake() };
        let message = match started {
            Ok(()) => self.lane.next_batch(shared.scan.limit()).await,
            Err(error) => Err(error),
        };
        self.window = self.window.filter(|_| matches!(message, Ok(Some(_))));
        let mut queue = shared.queue();
        queue.has_every_window |= message.is_err();
        let place = window - queue.handed_out;
        queue.windows[place].push_back(message);
        if place == 0 {
            shared.has_news.wake();
        }
    }

    async fn start_window(&mut self, shared: &Shared) -> Result<()> {
        let mut planning = shared.planning.lock().await;
        let window = planning.next().await.transpose();
        let mut queue = shared.queue();
        let Some(window) = window else {
            queue.has_every_window = true;
            return Ok(());
        };
        self.window = Some(queue.handed_out + queue.windows.len());
        queue.windows.push_back(VecDeque::new());
        drop((queue, planning));
        self.lane.start(window?)
    }
}
