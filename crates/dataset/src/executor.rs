//! The one executor: tasks that each give some batches, run on several threads.
//!
//! A task is a window of rows for a single file, and a split for many. Each is in one of three states:
//!
//! ```text
//!  in the source ──a worker takes it──► running ──its last batch is made──► done ──all are handed out──► gone
//! ```
//!
//! Running and done tasks are in the queue, in the source's order, each with the batches that the consumer
//! has not yet taken. Workers pause while the queue has too many tasks or too many decoded bytes. The task
//! that the consumer waits for may always make one more batch, so the scan never stalls.
//!
//! The consumer's thread may be one of the workers: when its next batch is not ready, it then decodes
//! another rather than sleep. That is only for local files. While it waited for a store, the batch that
//! ends the scan might be ready and go unnoticed. With an engine's threads it is always so, since none of those
//! may be free.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};

use arrow_array::RecordBatch;
use futures::future::{Either, select};
use futures::task::AtomicWaker;
use futures::{StreamExt, stream};
use pagehop_base::{Budget, Charge, Result};

use crate::threads::Threads;
use crate::{Host, Rows};

/// Tasks that may be in the queue beyond one for each thread, so that a slow one does not stall the rest.
const SPARE_TASKS: usize = 2;
/// Where order does not matter, a longer queue would only push batches out of the processor's cache.
const MAX_UNORDERED_BATCHES_PER_TASK: usize = 4;

/// Where tasks come from. One worker at a time asks it.
pub trait TaskSource: Send + 'static {
    /// What a worker is given.
    type Task: Send;

    /// The next task, or `None` after the last.
    fn next_task(&mut self) -> impl Future<Output = Result<Option<Self::Task>>> + Send;
}

/// What one thread keeps from task to task. It gets its tasks in the source's order.
pub trait Worker: Send + 'static {
    /// What it works on.
    type Task;

    /// Moves on to `task`.
    fn start(&mut self, task: Self::Task) -> Result<()>;

    /// The task's next batch, or `None` at its end.
    fn next_batch(&mut self) -> impl Future<Output = Result<Option<RecordBatch>>> + Send;

    /// How much memory the batch that it has just made adds to the queue.
    fn weigh(&mut self, batch: &RecordBatch) -> u64 {
        batch.get_array_memory_size() as u64
    }
}

/// In which order batches are handed out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// In the order of their tasks.
    ByTask,
    /// As they are ready.
    AsReady,
}

/// Hands out the batches of a source's tasks. Dropping it stops and joins its threads.
pub struct Executor<S, W> {
    shared: Arc<Shared<S>>,
    /// The worker that the consumer's thread runs, if it runs one.
    consumer: Option<Runner<W>>,
    threads: Threads,
    host: Host,
}

struct Shared<S> {
    /// A task is taken and queued under this lock, which keeps the queue in order.
    source: futures::lock::Mutex<S>,
    queue: Mutex<Queue>,
    /// Wakes workers that have paused.
    has_room: Condvar,
    /// Wakes the consumer.
    has_news: AtomicWaker,
}

struct Queue {
    order: Order,
    max_tasks: usize,
    max_bytes: u64,
    tasks: VecDeque<QueuedTask>,
    /// The decoded bytes of all the tasks' batches.
    bytes: u64,
    next_id: u64,
    /// Set at the source's end and at the first error.
    takes_no_tasks: bool,
    /// Set when the scan is dropped or a thread panics.
    is_stopped: bool,
}

struct QueuedTask {
    id: u64,
    outputs: VecDeque<Output>,
}

/// What one step of a worker gives.
struct Output {
    /// `None` at the end of the task.
    batch: Result<Option<RecordBatch>>,
    bytes: u64,
    _charge: Charge,
}

/// A worker, and the id of the task that it has in hand.
struct Runner<W> {
    worker: W,
    task: Option<u64>,
}

impl<S: TaskSource, W: Worker<Task = S::Task>> Executor<S, W> {
    /// Starts as many workers as the budget has threads. With `consumer_works`, one of them runs when it is polled.
    pub fn start(
        source: S,
        mut new_worker: impl FnMut() -> W,
        budget: &Budget,
        host: &Host,
        order: Order,
        consumer_works: bool,
    ) -> Result<Self> {
        let consumer_works = consumer_works || host.spawn.is_some();
        let queue = Queue {
            order,
            max_tasks: budget.threads + SPARE_TASKS,
            max_bytes: budget.queue_bytes(),
            tasks: VecDeque::new(),
            bytes: 0,
            next_id: 0,
            takes_no_tasks: false,
            is_stopped: false,
        };
        let shared = Shared {
            source: source.into(),
            queue: queue.into(),
            has_room: Condvar::new(),
            has_news: AtomicWaker::new(),
        };
        let mut new_runner = || Runner { worker: new_worker(), task: None };
        let mut executor = Self {
            shared: Arc::new(shared),
            consumer: if consumer_works { Some(new_runner()) } else { None },
            threads: Threads::default(),
            host: host.clone(),
        };
        let other_threads = if consumer_works { budget.threads.saturating_sub(1) } else { budget.threads };
        for _ in 0..other_threads {
            executor.threads.spawn(host, new_runner().run(executor.shared.clone()))?;
        }
        Ok(executor)
    }

    /// Its batches as a stream.
    pub fn into_rows(mut self) -> Rows {
        stream::poll_fn(move |context| self.poll_batch(context).map(Result::transpose)).boxed()
    }

    /// The next batch, or `None` at the end. It must not be polled again after an error.
    ///
    /// It is also pending at the end of each task, so that a scan which finds no row for long can be dropped.
    pub fn poll_batch(&mut self, context: &mut Context) -> Poll<Result<Option<RecordBatch>>> {
        self.shared.has_news.register(context.waker());
        let mut queue = self.shared.queue();
        while !queue.has_ended() {
            let could_pause_workers = queue.bytes > queue.max_bytes || queue.order == Order::AsReady;
            if let Some(batch) = queue.pop() {
                let is_end_of_task = matches!(batch, Ok(None));
                if is_end_of_task || could_pause_workers {
                    self.shared.has_room.notify_all();
                }
                if is_end_of_task {
                    context.waker().wake_by_ref();
                    return Poll::Pending;
                }
                return Poll::Ready(batch);
            }
            match &mut self.consumer {
                Some(runner) if queue.has_work_for(runner.task) => {
                    drop(queue);
                    let step = pin!(runner.step(&self.shared));
                    if let Either::Right((error, _)) = pollster::block_on(select(step, self.host.cancelled()))
                    {
                        return Poll::Ready(Err(error));
                    }
                    queue = self.shared.queue();
                }
                _ => return Poll::Pending,
            }
        }
        drop(queue);
        self.shared.stop();
        self.threads.finish();
        Poll::Ready(Ok(None))
    }
}

impl<S, W> Drop for Executor<S, W> {
    fn drop(&mut self) {
        self.shared.stop();
    }
}

impl<S> Shared<S> {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Blocks until the worker with this task may take a step. False if the scan has stopped instead.
    fn wait_for_work(&self, task: Option<u64>) -> bool {
        let must_pause = |queue: &mut Queue| !queue.is_stopped && !queue.has_work_for(task);
        self.has_room.wait_while(self.queue(), must_pause).is_ok_and(|queue| !queue.is_stopped)
    }

    fn stop(&self) {
        self.queue().is_stopped = true;
        self.has_room.notify_all();
        self.has_news.wake();
    }
}

impl Queue {
    fn has_ended(&self) -> bool {
        self.is_stopped || (self.takes_no_tasks && self.tasks.is_empty())
    }

    fn position_of(&self, task: u64) -> usize {
        self.tasks.binary_search_by_key(&task, |queued| queued.id).expect("a running task is in the queue")
    }

    /// Whether the consumer would take a batch of the task at this position now.
    fn is_awaited(&self, position: usize) -> bool {
        position == 0 || self.order == Order::AsReady
    }

    /// Whether a worker may make another batch of its task or, if it has none, take a new one.
    fn has_work_for(&self, task: Option<u64>) -> bool {
        let has_room = self.bytes <= self.max_bytes;
        let Some(task) = task else {
            return has_room && !self.takes_no_tasks && self.tasks.len() < self.max_tasks;
        };
        let position = self.position_of(task);
        let waiting_batches = self.tasks[position].outputs.len();
        if waiting_batches == 0 && self.is_awaited(position) {
            return true;
        }
        has_room && (self.order == Order::ByTask || waiting_batches < MAX_UNORDERED_BATCHES_PER_TASK)
    }

    fn add_task(&mut self) -> u64 {
        let id = self.next_id;
        self.next_id += 1;
        self.tasks.push_back(QueuedTask { id, outputs: VecDeque::new() });
        id
    }

    /// True if the consumer may be waiting for it.
    fn push(&mut self, task: u64, output: Output) -> bool {
        self.bytes += output.bytes;
        self.takes_no_tasks |= output.batch.is_err();
        let position = self.position_of(task);
        self.tasks[position].outputs.push_back(output);
        self.is_awaited(position)
    }

    /// The next output for the consumer, if one is ready. A task leaves the queue with its last.
    fn pop(&mut self) -> Option<Result<Option<RecordBatch>>> {
        let position = match self.order {
            Order::ByTask => 0,
            Order::AsReady => {
                (0..self.tasks.len()).max_by_key(|&position| self.tasks[position].outputs.len())?
            }
        };
        let output = self.tasks.get_mut(position)?.outputs.pop_front()?;
        self.bytes -= output.bytes;
        if matches!(output.batch, Ok(None)) {
            self.tasks.remove(position);
        }
        Some(output.batch)
    }
}

/// Lets the consumer know that a thread has panicked, which it would otherwise wait for forever.
struct StopOnPanic<'a, S>(&'a Shared<S>);

impl<S> Drop for StopOnPanic<'_, S> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.stop();
        }
    }
}

impl<W: Worker> Runner<W> {
    async fn run<S: TaskSource<Task = W::Task>>(mut self, shared: Arc<Shared<S>>) {
        let _guard = StopOnPanic(&shared);
        while shared.wait_for_work(self.task) {
            self.step(&shared).await;
        }
    }

    /// Makes one batch, of a new task if there is none in hand.
    async fn step<S: TaskSource<Task = W::Task>>(&mut self, shared: &Shared<S>) {
        let started = if self.task.is_none() { self.take_task(shared).await } else { Ok(()) };
        let Some(task) = self.task else {
            // The source has ended, which may be all that the consumer still waits for.
            shared.has_news.wake();
            return;
        };
        let batch = match started {
            Ok(()) => self.worker.next_batch().await,
            Err(error) => Err(error),
        };
        let bytes = match &batch {
            Ok(Some(batch)) => self.worker.weigh(batch),
            _ => {
                self.task = None;
                0
            }
        };
        let output = Output { batch, bytes, _charge: Charge::new(bytes) };
        let is_awaited = shared.queue().push(task, output);
        if is_awaited {
            shared.has_news.wake();
        }
    }

    /// An error of the source takes a task's place, so that it comes after the batches before it.
    async fn take_task<S: TaskSource<Task = W::Task>>(&mut self, shared: &Shared<S>) -> Result<()> {
        let mut source = shared.source.lock().await;
        let Some(task) = source.next_task().await.transpose() else {
            shared.queue().takes_no_tasks = true;
            return Ok(());
        };
        self.task = Some(shared.queue().add_task());
        drop(source);
        self.worker.start(task?)
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;
    use std::ops::Range;
    use std::sync::atomic::{AtomicU64, Ordering};

    use arrow_array::cast::AsArray;
    use arrow_array::types::UInt64Type;
    use arrow_array::{ArrayRef, UInt64Array};
    use pagehop_base::Error;

    use super::*;

    const BATCHES_PER_TASK: u64 = 50;
    const BATCH_BYTES: u64 = 8000;

    struct Tasks(Range<u64>);

    impl TaskSource for Tasks {
        type Task = u64;

        async fn next_task(&mut self) -> Result<Option<u64>> {
            Ok(self.0.next())
        }
    }

    /// Numbers the batches of all tasks in order, and fills each with its number.
    struct Numbering {
        numbers: Range<u64>,
        fails_at: Option<u64>,
        made: Arc<AtomicU64>,
    }

    impl Worker for Numbering {
        type Task = u64;

        fn start(&mut self, task: u64) -> Result<()> {
            self.numbers = task * BATCHES_PER_TASK..(task + 1) * BATCHES_PER_TASK;
            Ok(())
        }

        async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
            let Some(number) = self.numbers.next() else { return Ok(None) };
            if self.fails_at == Some(number) {
                return Err(Error::corrupt("as planned"));
            }
            self.made.fetch_add(1, Ordering::SeqCst);
            let values: ArrayRef = Arc::new(UInt64Array::from_value(number, BATCH_BYTES as usize / 8));
            Ok(Some(RecordBatch::try_from_iter([("number", values)]).unwrap()))
        }
    }

    /// The batches' numbers up to the end or an error, and the most that were ever made and not yet taken.
    fn run(order: Order, consumer_works: bool, fails_at: Option<u64>) -> (Vec<u64>, u64) {
        let mut budget = Budget::default().with_memory(4 * 5 * BATCH_BYTES);
        budget.threads = 3;
        let made = Arc::new(AtomicU64::new(0));
        let new_worker = || Numbering { numbers: 0..0, fails_at, made: made.clone() };
        let mut executor =
            Executor::start(Tasks(0..20), new_worker, &budget, &Host::default(), order, consumer_works)
                .unwrap();
        let mut numbers = Vec::new();
        let mut most_ahead = 0;
        while let Ok(Some(batch)) = pollster::block_on(poll_fn(|context| executor.poll_batch(context))) {
            numbers.push(batch.column(0).as_primitive::<UInt64Type>().value(0));
            most_ahead = most_ahead.max(made.load(Ordering::SeqCst) - numbers.len() as u64);
        }
        (numbers, most_ahead)
    }

    #[test]
    fn every_batch_comes_once_and_few_wait_in_the_queue() {
        for (order, consumer_works) in
            [(Order::ByTask, true), (Order::ByTask, false), (Order::AsReady, false)]
        {
            let (mut numbers, most_ahead) = run(order, consumer_works, None);
            if order == Order::AsReady {
                numbers.sort_unstable();
            }
            assert_eq!(numbers, Vec::from_iter(0..20 * BATCHES_PER_TASK));
            // Five fit in the queue, and each worker may have one in hand and one that was awaited.
            assert!(most_ahead <= 5 + 2 * 3, "{order:?}: {most_ahead} batches ahead");
        }
    }

    #[test]
    fn an_error_comes_after_the_batches_before_it() {
        let (numbers, _) = run(Order::ByTask, false, Some(321));
        assert_eq!(numbers, Vec::from_iter(0..321));
    }
}
