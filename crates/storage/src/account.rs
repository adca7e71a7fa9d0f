use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// What one scan has sent and received, and the memory that its requests hold.
#[derive(Debug, Default)]
pub struct Account {
    bytes: AtomicU64,
    requests: AtomicU64,
    retries: AtomicU64,
    held: AtomicU64,
    most_held: AtomicU64,
}

/// An [`Account`] at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    /// Bytes received, in failed attempts too.
    pub bytes: u64,
    /// Reads and other calls made, each attempt counted.
    pub requests: u64,
    /// Those of them that repeated a failed one.
    pub retries: u64,
    /// The most bytes that were requested and not yet let go of.
    pub most_held: u64,
}

impl Account {
    /// The counts so far.
    pub fn traffic(&self) -> Traffic {
        let [bytes, requests, retries, most_held] =
            [&self.bytes, &self.requests, &self.retries, &self.most_held].map(|count| count.load(Relaxed));
        Traffic { bytes, requests, retries, most_held }
    }

    /// A new account that takes over what this one has counted.
    pub fn hand_over(&self) -> Self {
        let [bytes, requests, retries] =
            [&self.bytes, &self.requests, &self.retries].map(|count| count.swap(0, Relaxed).into());
        Self { bytes, requests, retries, ..Self::default() }
    }

    /// The bytes of the requests that are alive.
    pub fn held(&self) -> u64 {
        self.held.load(Relaxed)
    }

    pub(crate) fn count_request(&self, is_retry: bool) {
        self.requests.fetch_add(1, Relaxed);
        self.retries.fetch_add(is_retry.into(), Relaxed);
    }

    pub(crate) fn count_bytes(&self, len: usize) {
        self.bytes.fetch_add(len as u64, Relaxed);
    }

    pub(crate) fn hold(&self, len: u64) {
        self.most_held.fetch_max(self.held.fetch_add(len, Relaxed) + len, Relaxed);
    }

    pub(crate) fn release(&self, len: u64) {
        self.held.fetch_sub(len, Relaxed);
    }
}
