//! What a thread is given to do.

use futures::channel::oneshot;
use pagehop_reader::Window;

use crate::prefetch::Prefetched;

/// A window, and what has been requested for it.
pub(crate) struct RequestedWindow {
    pub(crate) window: Window,
    pub(crate) prefetched: Prefetched,
}

pub(crate) enum Job {
    /// Make the window's batches, running the filter first unless that has been done.
    Decode(RequestedWindow),
    /// Run only the filter, and send back what is left of the window, so that its other columns can be requested.
    Filter(RequestedWindow, oneshot::Sender<Option<RequestedWindow>>),
}
