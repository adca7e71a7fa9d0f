//! Polling a stream that computes, without holding up the threads that drive I/O.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker, ready};

use futures::stream::BoxStream;
use futures::task::AtomicWaker;
use futures::{FutureExt, Stream, StreamExt};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

/// Makes each poll on tokio's blocking pool, or on the spot outside a runtime. While the stream is
/// pending it occupies no thread.
pub(crate) struct Offloaded<T> {
    idle: Option<BoxStream<'static, T>>,
    polling: Option<JoinHandle<Polled<T>>>,
    alarm: Arc<Alarm>,
    /// Whether to poll on the spot even within a runtime.
    pub(crate) is_inline: bool,
}

type Polled<T> = (BoxStream<'static, T>, Poll<Option<T>>);

/// Remembers a wake-up that comes while the poll is still under way.
#[derive(Default)]
struct Alarm {
    has_rung: AtomicBool,
    sleeper: AtomicWaker,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.has_rung.store(true, Ordering::SeqCst);
        self.sleeper.wake();
    }
}

impl<T> Offloaded<T> {
    pub(crate) fn new(stream: BoxStream<'static, T>) -> Self {
        Self {
            idle: Some(stream),
            polling: None,
            is_inline: false,
            alarm: Arc::new(Alarm { has_rung: true.into(), ..Alarm::default() }),
        }
    }
}

impl<T: Send + 'static> Stream for Offloaded<T> {
    type Item = T;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        self.alarm.sleeper.register(context.waker());
        loop {
            if let Some(polling) = &mut self.polling {
                let polled = ready!(polling.poll_unpin(context));
                self.polling = None;
                // A poll that was lost must not pass for the end of the rows.
                let (stream, progress) = polled.unwrap_or_else(|lost| match lost.try_into_panic() {
                    Ok(panic) => std::panic::resume_unwind(panic),
                    Err(lost) => panic!("the runtime was shut down during a scan: {lost}"),
                });
                self.idle = Some(stream);
                if progress.is_ready() {
                    self.alarm.has_rung.store(true, Ordering::SeqCst);
                    return progress;
                }
            }
            let Some(runtime) = (!self.is_inline).then(Handle::try_current).and_then(Result::ok) else {
                return self
                    .idle
                    .as_mut()
                    .map_or(Poll::Ready(None), |stream| stream.poll_next_unpin(context));
            };
            if !self.alarm.has_rung.swap(false, Ordering::SeqCst) {
                return Poll::Pending;
            }
            let Some(mut stream) = self.idle.take() else { return Poll::Ready(None) };
            let waker = Waker::from(self.alarm.clone());
            self.polling = Some(runtime.spawn_blocking(move || {
                let progress = stream.poll_next_unpin(&mut Context::from_waker(&waker));
                (stream, progress)
            }));
        }
    }
}
