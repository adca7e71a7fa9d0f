//! Counting what a scan holds against an engine's memory pool.
//!
//! While a thread works for a scan, that scan's [`Ledger`] is the thread's current one. Whoever takes much memory
//! makes a [`Charge`], and keeps it for as long as the memory. A charge never fails: a refusal is noted, and ends
//! the scan before its next batch or window.

use std::cell::RefCell;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

/// The pool is asked for multiples of this, so that few charges reach it.
const STEP: u64 = 256 << 10;

/// An engine's account of memory. It is called from any of a scan's threads.
pub trait MemoryPool: Send + Sync {
    /// Sets `bytes` more aside for the scan. False if there are not so many.
    fn try_grow(&self, bytes: u64) -> bool;

    /// Takes `bytes` back.
    fn shrink(&self, bytes: u64);
}

thread_local! {
    static CURRENT: RefCell<Option<Ledger>> = const { RefCell::new(None) };
}

/// What one scan has charged to a pool. Clones share it.
#[derive(Clone)]
pub struct Ledger(Arc<Mutex<Balance>>);

struct Balance {
    /// `None` once the scan has ended.
    pool: Option<Arc<dyn MemoryPool>>,
    held: u64,
    reserved: u64,
    /// What was held when the pool first refused.
    refused_at: Option<u64>,
}

impl Ledger {
    /// The ledger of a scan that holds nothing yet.
    pub fn new(pool: Arc<dyn MemoryPool>) -> Self {
        Self(Arc::new(Mutex::new(Balance { pool: Some(pool), held: 0, reserved: 0, refused_at: None })))
    }

    /// Runs `work` with `ledger` as the thread's current one.
    pub fn scope<T>(ledger: Option<&Self>, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Ledger>);

        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }

        let _restore = Restore(CURRENT.replace(ledger.cloned()));
        work()
    }

    /// Fails if the pool has refused a charge.
    pub fn check(&self) -> Result<()> {
        match self.balance().refused_at {
            Some(held) => {
                Err(Error::limit(format!("the memory pool has no room for the scan's {held} bytes")))
            }
            None => Ok(()),
        }
    }

    /// Gives everything back. What is still held then, such as a cached footer, is no longer the scan's.
    pub fn close(&self) {
        let mut balance = self.balance();
        if let Some(pool) = balance.pool.take()
            && balance.reserved > 0
        {
            pool.shrink(balance.reserved);
        }
    }

    fn balance(&self) -> MutexGuard<'_, Balance> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Balance {
    fn hold(&mut self, bytes: u64) {
        self.held += bytes;
        let Some(pool) = &self.pool else { return };
        if self.held <= self.reserved || self.refused_at.is_some() {
            return;
        }
        let more = (self.held - self.reserved).next_multiple_of(STEP);
        if pool.try_grow(more) {
            self.reserved += more;
        } else {
            self.refused_at = Some(self.held);
        }
    }

    fn release(&mut self, bytes: u64) {
        self.held -= bytes;
        // A step to spare keeps a page that comes and goes from reaching the pool each time.
        let kept = self.held.next_multiple_of(STEP) + STEP;
        if let Some(pool) = &self.pool
            && self.reserved > kept
        {
            pool.shrink(self.reserved - kept);
            self.reserved = kept;
        }
    }
}

impl fmt::Debug for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ledger").field("held", &self.balance().held).finish_non_exhaustive()
    }
}

/// Some bytes that count against a ledger until the last clone is dropped.
#[derive(Clone, Debug, Default)]
pub struct Charge {
    _entry: Option<Arc<Entry>>,
}

#[derive(Debug)]
struct Entry {
    ledger: Ledger,
    bytes: u64,
}

impl Charge {
    /// Charges the thread's current ledger, if it has one.
    pub fn new(bytes: u64) -> Self {
        let Ok(Some(ledger)) = CURRENT.try_with(|current| current.borrow().clone()) else {
            return Self::default();
        };
        ledger.balance().hold(bytes);
        Self { _entry: Some(Arc::new(Entry { ledger, bytes })) }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.ledger.balance().release(self.bytes);
    }
}
