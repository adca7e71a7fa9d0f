//! Windows decoded on several threads and handed out in order.
//!
//! The caller's thread is one of them: when the next batch is not ready, it decodes another rather
//! than sleep. Nobody starts a window while the queue is full, so few are ever ahead of the caller.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use arrow_array::RecordBatch;
use pagehop_reader::{Scan, WindowReader};

use super::batches::Planning;
use super::driver::Driver;
use crate::Result;

/// Windows that may wait beyond one for each thread, so that a slow one does not stall the rest.
const SPARE_WINDOWS: usize = 2;

/// A batch, or `None` at the end of its window.
type Message = Result<Option<RecordBatch>>;

pub(super) struct Workers {
    shared: Arc<Shared>,
    caller: Worker,
    threads: Vec<JoinHandle<()>>,
}

struct Shared {
    scan: Arc<Scan>,
    /// A window is planned and queued under this lock, which keeps them in order.
    planning: Mutex<Planning>,
    queue: Mutex<Queue>,
    has_room: Condvar,
    has_news: Condvar,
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
    reader: WindowReader,
    driver: Driver,
    /// The number of the window in hand.
    window: Option<usize>,
}

impl Workers {
    pub(super) fn spawn(
        scan: &Arc<Scan>,
        planning: Planning,
        driver: impl Fn() -> Driver,
        span: &tracing::Span,
    ) -> Result<Self> {
        let (queue, has_room, has_news) = Default::default();
        let shared = Arc::new(Shared {
            scan: scan.clone(),
            planning: Mutex::new(planning),
            queue,
            has_room,
            has_news,
        });
        let worker = || Worker { reader: WindowReader::new(scan.clone()), driver: driver(), window: None };
        let mut workers = Self { shared, caller: worker(), threads: Vec::new() };
        for _ in 1..scan.threads() {
            let (worker, shared, span) = (worker(), workers.shared.clone(), span.clone());
            let thread = thread::Builder::new().name("pagehop".to_owned());
            workers.threads.push(thread.spawn(move || span.in_scope(|| worker.run(&shared)))?);
        }
        Ok(workers)
    }

    pub(super) fn next_batch(&mut self) -> Message {
        let mut queue = self.shared.queue();
        while !(queue.is_stopped || queue.has_every_window && queue.windows.is_empty()) {
            match queue.windows.front_mut().and_then(VecDeque::pop_front) {
                Some(Ok(None)) => {
                    queue.windows.pop_front();
                    queue.handed_out += 1;
                    self.shared.has_room.notify_one();
                }
                Some(message) => return message,
                None if self.caller.has_work(&queue, &self.shared) => {
                    drop(queue);
                    self.caller.step(&self.shared);
                    queue = self.shared.queue();
                }
                None => queue = self.shared.has_news.wait(queue).unwrap_or_else(PoisonError::into_inner),
            }
        }
        drop(queue);
        // A worker's panic must not pass for the end of the rows.
        self.join().map_or_else(|panic| std::panic::resume_unwind(panic), |()| Ok(None))
    }

    fn join(&mut self) -> thread::Result<()> {
        self.shared.stop();
        let outcomes: Vec<_> = self.threads.drain(..).map(JoinHandle::join).collect();
        outcomes.into_iter().collect()
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        // Whoever drops a scan wants no more of it, not even a panic.
        drop(self.join());
    }
}

impl Shared {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stop(&self) {
        self.queue().is_stopped = true;
        self.has_room.notify_all();
        self.has_news.notify_all();
    }
}

struct StopOnPanic<'a>(&'a Shared);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.stop();
        }
    }
}

impl Worker {
    fn run(mut self, shared: &Shared) {
        let _guard = StopOnPanic(shared);
        loop {
            let must_wait = |queue: &mut Queue| !queue.is_stopped && !self.has_work(queue, shared);
            if shared.has_room.wait_while(shared.queue(), must_wait).map_or(true, |queue| queue.is_stopped) {
                return;
            }
            self.step(shared);
        }
    }

    fn has_work(&self, queue: &Queue, shared: &Shared) -> bool {
        self.window.is_some()
            || !queue.has_every_window && queue.windows.len() < shared.scan.threads() + SPARE_WINDOWS
    }

    /// Decodes one batch, of a new window if there is none in hand.
    fn step(&mut self, shared: &Shared) {
        let started = if self.window.is_none() { self.start_window(shared) } else { Ok(()) };
        let Some(window) = self.window else { return shared.has_news.notify_one() };
        let message = started
            .and_then(|()| self.driver.run(|fetched| self.reader.next_batch(shared.scan.limit(), fetched)));
        self.window = self.window.filter(|_| matches!(message, Ok(Some(_))));
        let mut queue = shared.queue();
        queue.has_every_window |= message.is_err();
        let place = window - queue.handed_out;
        queue.windows[place].push_back(message);
        if place == 0 {
            shared.has_news.notify_one();
        }
    }

    fn start_window(&mut self, shared: &Shared) -> Result<()> {
        let Ok(mut planning) = shared.planning.lock() else {
            shared.stop();
            return Ok(());
        };
        let window = planning.next_window().transpose();
        let mut queue = shared.queue();
        let Some(window) = window else {
            queue.has_every_window = true;
            return Ok(());
        };
        self.window = Some(queue.handed_out + queue.windows.len());
        queue.windows.push_back(VecDeque::new());
        drop((queue, planning));
        self.reader.start(window?)
    }
}
