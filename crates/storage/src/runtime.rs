//! Where requests run: apart from decoding, so that a busy caller never starves a connection.

use std::io;
use std::sync::{Mutex, PoisonError};

use futures::channel::oneshot;
use tokio::runtime::{Builder, Handle};
use tokio::task::AbortHandle;
use tracing::Instrument;

const MAX_THREADS: usize = 8;

/// The process's I/O runtime, started on first use.
pub(crate) fn shared() -> io::Result<Handle> {
    static RUNTIME: Mutex<Option<(u32, Handle)>> = Mutex::new(None);
    let mut runtime = RUNTIME.lock().unwrap_or_else(PoisonError::into_inner);
    // Threads do not survive a fork, so a child starts its own.
    if let Some((_, handle)) = runtime.as_ref().filter(|(process, _)| *process == std::process::id()) {
        return Ok(handle.clone());
    }
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    let started =
        Builder::new_multi_thread().worker_threads(threads).thread_name("pagehop-io").enable_all().build()?;
    let handle = Box::leak(Box::new(started)).handle();
    Ok(runtime.insert((std::process::id(), handle.clone())).1.clone())
}

struct AbortOnDrop(AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Starts `work` now. Any executor may wait for the result, and dropping it stops the work.
pub(crate) fn spawn<T: Send + 'static, F: Future<Output = io::Result<T>> + Send + 'static>(
    runtime: &Handle,
    work: F,
) -> impl Future<Output = io::Result<T>> + Send + use<T, F> {
    // Not the task's own handle: tokio's budget would stall a caller that blocks on it within another task.
    let (sender, receiver) = oneshot::channel();
    let task = runtime.spawn(async move { drop(sender.send(work.await)) }.in_current_span());
    let guard = AbortOnDrop(task.abort_handle());
    async move {
        let _guard = guard;
        let lost = |_| Err(io::Error::other("the request panicked, or its runtime was shut down"));
        receiver.await.unwrap_or_else(lost)
    }
}
