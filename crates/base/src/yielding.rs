//! Giving control back to whoever polls a scan.

use std::future::poll_fn;
use std::task::Poll;

/// Is pending once, so that a scan which finds no row for a long time can be cancelled between windows.
pub async fn yield_once() {
    let mut has_yielded = false;
    let yielding = poll_fn(|context| {
        if has_yielded {
            return Poll::Ready(());
        }
        has_yielded = true;
        context.waker().wake_by_ref();
        Poll::Pending
    });
    yielding.await;
}
