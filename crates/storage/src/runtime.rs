//! Where requests run: apart from decoding, so that a busy caller never starves a connection.

use std::io;
use std::sync::{Mutex, PoisonError};

use futures::channel::oneshot;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinSet;
use tracing::Instrument;

/// These threads only move bytes, so a large machine keeps its other cores for decoding.
const MAX_THREADS: usize = 8;

struct SharedRuntime {
    /// The process that started it. Threads do not survive a fork, so a child starts its own.
    process: u32,
    /// The runtime and not just its handle, or a leak checker in the engine would report it as lost.
    runtime: &'static Runtime,
}

/// The process's I/O runtime, started on first use.
pub(crate) fn shared() -> io::Result<Handle> {
    static RUNTIME: Mutex<Option<SharedRuntime>> = Mutex::new(None);
    let mut current = RUNTIME.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    if let Some(shared) = &*current
        && shared.process == process
    {
        return Ok(shared.runtime.handle().clone());
    }
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    let runtime =
        Builder::new_multi_thread().worker_threads(threads).thread_name("pagehop-io").enable_all().build()?;
    // It is never dropped, since in a forked child that would wait for threads that are not there.
    let runtime: &'static Runtime = Box::leak(Box::new(runtime));
    *current = Some(SharedRuntime { process, runtime });
    Ok(runtime.handle().clone())
}

/// Starts `work` now. Any executor may wait for the result, and dropping it stops the work.
pub(crate) fn spawn<T: Send + 'static, F: Future<Output = io::Result<T>> + Send + 'static>(
    runtime: &Handle,
    work: F,
) -> impl Future<Output = io::Result<T>> + Send + use<T, F> {
    // The result comes through a channel and not the task's own handle. That handle obeys tokio's
    // cooperative budget, which would stall a caller that blocks on it within another task.
    let (sender, receiver) = oneshot::channel();
    let work_and_send = async move {
        // Sending fails only if nobody waits any more.
        let _ = sender.send(work.await);
    };
    // A set aborts its tasks when it is dropped.
    let mut task = JoinSet::new();
    task.spawn_on(work_and_send.in_current_span(), runtime);
    async move {
        let _task = task;
        match receiver.await {
            Ok(outcome) => outcome,
            Err(_) => Err(io::Error::other("the request panicked, or its runtime was shut down")),
        }
    }
}
