//! One scan's use of the cache: what it has found there, and how much it may still add.
//!
//! Keeping a page costs fresh memory, which is about as expensive as decompressing it. So a scan adds only a small
//! share of the cache from data that nobody has read before, and more only from data that is evidently read again.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// A scan that is larger than the cache then spends a few hundredths of its time on filling it.
const FIRST_READ_DIVISOR: u64 = 16;
/// So that no scan evicts its own pages, or all of another's.
const REPEATED_READ_DIVISOR: u64 = 2;
/// So that one page does not displace very many.
const LARGEST_PAGE_DIVISOR: u64 = 8;

/// Counts one scan's pages and dictionaries.
#[derive(Debug)]
pub struct CacheAccount {
    id: u64,
    expects_repeats: bool,
    hits: AtomicU64,
    misses: AtomicU64,
    admitted_bytes: AtomicU64,
}

impl Default for CacheAccount {
    fn default() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            expects_repeats: false,
            hits: AtomicU64::new(0),
            misses: AtomicU64::new(0),
            admitted_bytes: AtomicU64::new(0),
        }
    }
}

impl CacheAccount {
    /// For work that is going to ask for the same pages again, such as a lookup join.
    pub fn expecting_repeats() -> Self {
        Self { expects_repeats: true, ..Self::default() }
    }

    /// Whether it was made by [`expecting_repeats`](Self::expecting_repeats).
    pub fn expects_repeats(&self) -> bool {
        self.expects_repeats
    }

    /// What tells this scan from all others.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Whether `len` more bytes may go into a cache of `capacity`. If so, they are counted.
    pub fn admits(&self, len: usize, is_repeated: bool, capacity: u64) -> bool {
        let len = len as u64;
        if len > capacity / LARGEST_PAGE_DIVISOR {
            return false;
        }
        let divisor = if is_repeated { REPEATED_READ_DIVISOR } else { FIRST_READ_DIVISOR };
        let allowance = capacity / divisor;
        let add = |admitted: u64| {
            let total = admitted + len;
            if total <= allowance { Some(total) } else { None }
        };
        self.admitted_bytes.fetch_update(Relaxed, Relaxed, add).is_ok()
    }

    /// Counts pages that came from the cache.
    pub fn count_hits(&self, count: u64) {
        self.hits.fetch_add(count, Relaxed);
    }

    /// Counts a page that had to be read from its file.
    pub fn count_miss(&self) {
        self.misses.fetch_add(1, Relaxed);
    }

    /// The hits so far.
    pub fn hits(&self) -> u64 {
        self.hits.load(Relaxed)
    }

    /// The misses so far.
    pub fn misses(&self) -> u64 {
        self.misses.load(Relaxed)
    }
}
