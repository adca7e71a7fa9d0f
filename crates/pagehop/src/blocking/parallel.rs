//! Windows decoded on several threads and handed out in order.
//!
//! Each window has a channel for its batches. A worker queues that channel's receiving end before
//! it starts on the window, and the queue is bounded, so few windows are ever ahead of the consumer.

use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use arrow_array::RecordBatch;
use pagehop_reader::{Scan, Window, WindowReader};

use super::batches::Planning;
use super::driver::Driver;
use crate::Result;

/// A batch, or `None` at the end of its window.
type Message = Result<Option<RecordBatch>>;

pub(super) struct Workers {
    /// The windows to come and the one being handed out. Dropping them tells the threads to stop.
    queue: Option<(Receiver<Receiver<Message>>, Option<Receiver<Message>>)>,
    threads: Vec<JoinHandle<()>>,
}

/// Windows are planned and queued under one lock, which keeps them in order.
struct Dispatch {
    planning: Planning,
    queue: SyncSender<Receiver<Message>>,
}

impl Workers {
    pub(super) fn spawn(
        scan: &Arc<Scan>,
        planning: Planning,
        driver: impl Fn() -> Driver,
        span: &tracing::Span,
    ) -> Result<Self> {
        let (queue, windows) = mpsc::sync_channel(scan.threads());
        let dispatch = Arc::new(Mutex::new(Dispatch { planning, queue }));
        let mut workers = Self { queue: Some((windows, None)), threads: Vec::new() };
        for _ in 0..scan.threads() {
            let (scan, dispatch, driver, span) = (scan.clone(), dispatch.clone(), driver(), span.clone());
            let thread = thread::Builder::new().name("pagehop".to_owned());
            workers.threads.push(thread.spawn(move || span.in_scope(|| work(&scan, &dispatch, driver)))?);
        }
        Ok(workers)
    }

    pub(super) fn next_batch(&mut self) -> Message {
        while let Some((windows, current)) = &mut self.queue {
            let Some(window) = current.take().or_else(|| windows.recv().ok()) else { break };
            match window.recv() {
                Ok(Ok(None)) => {}
                Ok(message) => {
                    *current = Some(window);
                    return message;
                }
                Err(_) => break,
            }
        }
        // A worker's panic must not pass for the end of the rows.
        self.stop().map_or_else(|panic| std::panic::resume_unwind(panic), |()| Ok(None))
    }

    fn stop(&mut self) -> thread::Result<()> {
        self.queue = None;
        self.threads.drain(..).map(JoinHandle::join).fold(Ok(()), Result::and)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        // Whoever drops a scan wants no more of it, not even a panic.
        drop(self.stop());
    }
}

fn work(scan: &Arc<Scan>, dispatch: &Mutex<Dispatch>, mut driver: Driver) {
    let mut reader = WindowReader::new(scan.clone());
    while let Some((window, batches)) = dispatch.lock().ok().and_then(|mut dispatch| dispatch.next()) {
        let mut message = window
            .and_then(|window| reader.start(window))
            .and_then(|()| next(&mut reader, &mut driver, scan));
        while let Ok(Some(_)) = message {
            if batches.send(message).is_err() {
                return;
            }
            message = next(&mut reader, &mut driver, scan);
        }
        let has_failed = message.is_err();
        if batches.send(message).is_err() || has_failed {
            return;
        }
    }
}

fn next(reader: &mut WindowReader, driver: &mut Driver, scan: &Scan) -> Message {
    driver.run(|fetched| reader.next_batch(scan.limit(), fetched))
}

impl Dispatch {
    fn next(&mut self) -> Option<(Result<Window>, Sender<Message>)> {
        let window = self.planning.next_window().transpose()?;
        let (sender, receiver) = mpsc::channel();
        self.queue.send(receiver).ok().map(|()| (window, sender))
    }
}
