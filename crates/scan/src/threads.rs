use std::io;
use std::thread::{self, JoinHandle};

use futures::future::{AbortHandle, Abortable};

/// A scan's own threads, which never outlive it.
#[derive(Default)]
pub struct Threads(Vec<(JoinHandle<()>, AbortHandle)>);

impl Threads {
    /// Runs `work` on a new thread, within `span`.
    pub fn spawn(
        &mut self,
        span: tracing::Span,
        work: impl Future<Output = ()> + Send + 'static,
    ) -> io::Result<()> {
        let (interrupt, interruption) = AbortHandle::new_pair();
        let run = move || _ = span.in_scope(|| pollster::block_on(Abortable::new(work, interruption)));
        self.0.push((thread::Builder::new().name("pagehop".to_owned()).spawn(run)?, interrupt));
        Ok(())
    }

    /// Ends each thread at its next wait. A thread's panic is raised again, lest it pass for the end of its rows.
    pub fn finish(&mut self) {
        self.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }

    fn join(&mut self) -> thread::Result<()> {
        self.0.iter().for_each(|(_, interrupt)| interrupt.abort());
        let outcomes: Vec<_> = self.0.drain(..).map(|(thread, _)| thread.join()).collect();
        outcomes.into_iter().collect()
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // Whoever drops a scan wants no more of it, not even a panic.
        drop(self.join());
    }
}
