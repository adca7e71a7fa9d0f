//! Ending a scan from another thread.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::Shared;
use pagehop_base::{Error, ErrorKind};

/// Cancels the scans whose [options](crate::ScanOptions::cancel_token) have it or a clone of it.
///
/// A scan then stops its work and its requests, and gives an error of the kind [`ErrorKind::Cancelled`]. One that
/// waits for a store does so at once, and one that decodes after its window.
#[derive(Clone)]
pub struct CancelToken {
    /// Dropping the sender is the signal.
    sender: Arc<Mutex<Option<oneshot::Sender<()>>>>,
    receiver: Shared<oneshot::Receiver<()>>,
}

impl CancelToken {
    /// A token that has not been cancelled.
    pub fn new() -> Self {
        let (sender, receiver) = oneshot::channel();
        Self { sender: Arc::new(Mutex::new(Some(sender))), receiver: receiver.shared() }
    }

    /// Cancels the scans that are running, and all later ones. It does not wait for them.
    pub fn cancel(&self) {
        let sender = self.sender.lock().unwrap_or_else(PoisonError::into_inner).take();
        drop(sender);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    fn is_cancelled(&self) -> bool {
        self.sender.lock().unwrap_or_else(PoisonError::into_inner).is_none()
    }

    /// Waits for the cancellation, and gives its error.
    pub(crate) async fn cancelled(self) -> Error {
        // The sender lives as long as `self` does, so only `cancel` ends this wait.
        self.receiver.clone().await.ok();
        Error::new(ErrorKind::Cancelled, "the scan was cancelled")
    }
}

impl Default for CancelToken {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelToken").field("is_cancelled", &self.is_cancelled()).finish()
    }
}
