//! The threads of an executor: its own, or the engine's.

use std::any::Any;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use futures::future::{AbortHandle, Abortable};

use crate::Host;

/// The work that a scan has on other threads, none of which outlives it.
#[derive(Default)]
pub(crate) struct Threads(Vec<Spawned>);

struct Spawned {
    job: Arc<Mutex<Job>>,
    abort: AbortHandle,
    /// `None` if the engine runs the job.
    thread: Option<JoinHandle<()>>,
}

/// It is locked while it runs, so that whoever locks it has waited for its end.
struct Job {
    /// `None` once it has been run or withdrawn.
    work: Option<Box<dyn FnOnce() + Send>>,
    panic: Option<Box<dyn Any + Send>>,
}

fn lock(job: &Mutex<Job>) -> MutexGuard<'_, Job> {
    job.lock().unwrap_or_else(PoisonError::into_inner)
}

fn run(job: &Mutex<Job>) {
    let mut job = lock(job);
    if let Some(work) = job.work.take() {
        job.panic = panic::catch_unwind(AssertUnwindSafe(work)).err();
    }
}

impl Threads {
    /// Runs `work` on another thread, within the current span.
    pub(crate) fn spawn(
        &mut self,
        host: &Host,
        work: impl Future<Output = ()> + Send + 'static,
    ) -> io::Result<()> {
        let (abort, registration) = AbortHandle::new_pair();
        let span = tracing::Span::current();
        let scan_host = host.clone();
        let work = move || {
            let _entered = span.enter();
            // Being aborted is the usual way for the work to end.
            scan_host.scope(|| pollster::block_on(Abortable::new(work, registration))).ok();
        };
        let job = Arc::new(Mutex::new(Job { work: Some(Box::new(work)), panic: None }));
        let started = job.clone();
        let thread = match &host.spawn {
            Some(spawn) => {
                let caller = thread::current().id();
                // A pool that is full may have its caller run the job, which would then wait for itself.
                spawn(Box::new(move || {
                    if thread::current().id() != caller {
                        run(&started);
                    }
                }));
                None
            }
            None => Some(thread::Builder::new().name("pagehop".to_owned()).spawn(move || run(&started))?),
        };
        self.0.push(Spawned { job, abort, thread });
        Ok(())
    }

    /// Ends each thread at its next wait. A thread's panic is raised again, or it would look like the end of the rows.
    pub(crate) fn finish(&mut self) {
        if let Some(panic) = self.join() {
            panic::resume_unwind(panic);
        }
    }

    /// Waits for the jobs that are running, withdraws those that have not begun, and gives the first panic.
    fn join(&mut self) -> Option<Box<dyn Any + Send>> {
        for spawned in &self.0 {
            spawned.abort.abort();
        }
        let mut first_panic = None;
        for spawned in self.0.drain(..) {
            if let Some(thread) = spawned.thread {
                // The job has caught any panic.
                thread.join().ok();
            }
            let mut job = lock(&spawned.job);
            job.work = None;
            first_panic = first_panic.or(job.panic.take());
        }
        first_panic
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // Whoever drops a scan wants no more of it, not even a panic.
        drop(self.join());
    }
}
