//! Counting a scan's requests and bytes.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use pagehop_base::CacheAccount;

/// What one scan has sent and received, and the memory that its requests hold.
#[derive(Debug, Default)]
pub struct Account {
    bytes: AtomicU64,
    requests: AtomicU64,
    retries: AtomicU64,
    held: AtomicU64,
    most_held: AtomicU64,
    cache: Arc<CacheAccount>,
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
    /// For work that is going to ask for the same pages again, so that the cache keeps them at once.
    pub fn expecting_repeats() -> Self {
        Self {
            bytes: AtomicU64::new(0),
            requests: AtomicU64::new(0),
            retries: AtomicU64::new(0),
            held: AtomicU64::new(0),
            most_held: AtomicU64::new(0),
            cache: Arc::new(CacheAccount::expecting_repeats()),
        }
    }

    /// The scan's use of the cache.
    pub fn cache(&self) -> &Arc<CacheAccount> {
        &self.cache
    }

    /// The counts so far.
    pub fn traffic(&self) -> Traffic {
        Traffic {
            bytes: self.bytes.load(Relaxed),
            requests: self.requests.load(Relaxed),
            retries: self.retries.load(Relaxed),
            most_held: self.most_held.load(Relaxed),
        }
    }

    /// A new account that takes over what this one has counted.
    pub fn hand_over(&self) -> Self {
        let successor = Self::default();
        successor.take_over(self);
        successor
    }

    /// Moves what `other` has counted to this account.
    pub fn take_over(&self, other: &Self) {
        self.bytes.fetch_add(other.bytes.swap(0, Relaxed), Relaxed);
        self.requests.fetch_add(other.requests.swap(0, Relaxed), Relaxed);
        self.retries.fetch_add(other.retries.swap(0, Relaxed), Relaxed);
    }

    /// The bytes of the requests that are alive.
    pub fn held(&self) -> u64 {
        self.held.load(Relaxed)
    }

    pub(crate) fn count_request(&self, is_retry: bool) {
        self.requests.fetch_add(1, Relaxed);
        if is_retry {
            self.retries.fetch_add(1, Relaxed);
        }
    }

    pub(crate) fn count_bytes(&self, len: usize) {
        self.bytes.fetch_add(len as u64, Relaxed);
    }

    pub(crate) fn hold(&self, len: u64) {
        let held_before = self.held.fetch_add(len, Relaxed);
        self.most_held.fetch_max(held_before + len, Relaxed);
    }

    pub(crate) fn release(&self, len: u64) {
        let held_before = self.held.fetch_sub(len, Relaxed);
        debug_assert!(held_before >= len, "only what was held is released");
    }
}
