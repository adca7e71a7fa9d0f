//! Polling a stream that computes, without holding up the threads that drive I/O.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker, ready};

use futures::stream::BoxStream;
use futures::task::AtomicWaker;
use futures::{FutureExt, Stream, StreamExt};
use pagehop_base::Result;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

/// Makes each poll on tokio's blocking pool, or on the spot outside a runtime. While the stream is
/// pending it occupies no thread.
pub(crate) struct Offloaded<T> {
    /// The stream, unless the blocking pool has it.
    idle: Option<BoxStream<'static, Result<T>>>,
    /// The poll that is under way on the blocking pool.
    polling: Option<JoinHandle<Polled<T>>>,
    wake_flag: Arc<WakeFlag>,
    /// Whether to poll on the spot even within a runtime.
    pub(crate) is_inline: bool,
}

type Polled<T> = (BoxStream<'static, Result<T>>, Poll<Option<Result<T>>>);

/// Remembers a wake-up that comes while the poll is still under way.
#[derive(Default)]
struct WakeFlag {
    is_woken: AtomicBool,
    consumer: AtomicWaker,
}

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Ordering::SeqCst);
        self.consumer.wake();
    }
}

impl<T> Offloaded<T> {
    pub(crate) fn new(stream: BoxStream<'static, Result<T>>) -> Self {
        Self {
            idle: Some(stream),
            polling: None,
            is_inline: false,
            wake_flag: Arc::new(WakeFlag { is_woken: true.into(), ..WakeFlag::default() }),
        }
    }
}

impl<T: Send + 'static> Stream for Offloaded<T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        self.wake_flag.consumer.register(context.waker());
        loop {
            if let Some(polling) = &mut self.polling {
                let polled = ready!(polling.poll_unpin(context));
                self.polling = None;
                let (stream, progress) = match polled {
                    Ok(polled) => polled,
                    Err(lost) if lost.is_panic() => std::panic::resume_unwind(lost.into_panic()),
                    // The runtime has dropped the stream. Without an error, that would look like the end of the rows.
                    Err(_) => {
                        self.wake_flag.is_woken.store(true, Ordering::SeqCst);
                        let error = io::Error::other("the tokio runtime was shut down during the read");
                        return Poll::Ready(Some(Err(error.into())));
                    }
                };
                self.idle = Some(stream);
                if progress.is_ready() {
                    self.wake_flag.is_woken.store(true, Ordering::SeqCst);
                    return progress;
                }
            }
            let runtime = if self.is_inline { None } else { Handle::try_current().ok() };
            let Some(runtime) = runtime else {
                return match &mut self.idle {
                    Some(stream) => stream.poll_next_unpin(context),
                    None => Poll::Ready(None),
                };
            };
            if !self.wake_flag.is_woken.swap(false, Ordering::SeqCst) {
                return Poll::Pending;
            }
            let Some(mut stream) = self.idle.take() else { return Poll::Ready(None) };
            let waker = Waker::from(self.wake_flag.clone());
            self.polling = Some(runtime.spawn_blocking(move || {
                let progress = stream.poll_next_unpin(&mut Context::from_waker(&waker));
                (stream, progress)
            }));
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::stream;
    use pagehop_base::ErrorKind;
    use tokio::runtime::Builder;

    use super::*;

    #[test]
    fn a_runtime_that_shuts_down_ends_the_stream_with_an_error() {
        let runtime = Builder::new_current_thread().build().unwrap();
        let handle = runtime.handle().clone();
        let _entered = handle.enter();
        let mut numbers = Offloaded::new(stream::iter([Ok(1), Ok(2)]).boxed());
        assert_eq!(pollster::block_on(numbers.next()).unwrap().unwrap(), 1);

        runtime.shutdown_background();
        let error = pollster::block_on(numbers.next()).unwrap().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Io);
        assert!(error.to_string().contains("shut down"), "{error}");
        assert!(pollster::block_on(numbers.next()).is_none());
    }
}
