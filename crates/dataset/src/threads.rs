//! The threads of an executor.

use std::io;
use std::thread::{self, JoinHandle};

use futures::future::{AbortHandle, Abortable};

/// A scan's own threads, which never outlive it.
#[derive(Default)]
pub(crate) struct Threads(Vec<(JoinHandle<()>, AbortHandle)>);

impl Threads {
    /// Runs `work` on a new thread, within the current span.
    pub(crate) fn spawn(&mut self, work: impl Future<Output = ()> + Send + 'static) -> io::Result<()> {
        let (abort, registration) = AbortHandle::new_pair();
        let span = tracing::Span::current();
        let run = move || {
            let _entered = span.enter();
            // Being aborted is the usual way for the work to end.
            pollster::block_on(Abortable::new(work, registration)).ok();
        };
        let thread = thread::Builder::new().name("pagehop".to_owned()).spawn(run)?;
        self.0.push((thread, abort));
        Ok(())
    }

    /// Ends each thread at its next wait. A thread's panic is raised again, or it would look like the end of the rows.
    pub(crate) fn finish(&mut self) {
        if let Err(panic) = self.join() {
            std::panic::resume_unwind(panic);
        }
    }

    /// Joins all threads, and gives the first panic.
    fn join(&mut self) -> thread::Result<()> {
        for (_, abort) in &self.0 {
            abort.abort();
        }
        let mut outcome = Ok(());
        for (thread, _) in self.0.drain(..) {
            let joined = thread.join();
            outcome = outcome.and(joined);
        }
        outcome
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // Whoever drops a scan wants no more of it, not even a panic.
        drop(self.join());
    }
}
