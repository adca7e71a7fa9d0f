//! A process-wide store of idle memory blocks.
//!
//! Fresh memory costs a page fault and a zeroing for every 4 KiB, which is more than decoding into
//! it. A block enters the pool only when nothing else refers to it.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

/// What Arrow recommends, and the size of a cache line.
const ALIGNMENT: usize = 64;
/// Smaller requests all get this size, so that they share one class.
const MIN_BLOCK: usize = 256;
/// Larger blocks are rare and go back to the allocator.
const MAX_POOLED_BLOCK: usize = 8 << 20;
/// The most memory that the pool keeps from the allocator while no scan uses it.
const MAX_IDLE_BYTES: usize = 64 << 20;
/// Four sizes per doubling, so that rounding up wastes less than a quarter.
const CLASSES: usize = class_of(MAX_POOLED_BLOCK) + 1;
/// Far longer than a running thread holds the lock.
const LOCK_ATTEMPTS: usize = 256;

/// So many of the smallest blocks stay with each thread. A lookup takes one or two for each of its columns.
const MAX_THREAD_BLOCKS: usize = 256;

thread_local! {
    /// Idle blocks of [`MIN_BLOCK`] bytes, for which the lock would cost more than their use.
    static THREAD_BLOCKS: RefCell<Vec<Arc<Block>>> = const { RefCell::new(Vec::new()) };
}

/// Aligned, initialised bytes whose contents mean nothing until written.
pub(crate) struct Block {
    memory: Box<[u8]>,
    start: usize,
}

impl Block {
    fn new(len: usize) -> Self {
        let memory = vec![0; len + ALIGNMENT].into_boxed_slice();
        Self { start: memory.as_ptr().addr().wrapping_neg() % ALIGNMENT, memory }
    }

    fn len(&self) -> usize {
        self.memory.len() - ALIGNMENT
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.memory[self.start..]
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.memory[self.start..]
    }
}

struct Pool {
    idle: [Vec<Arc<Block>>; CLASSES],
    idle_bytes: usize,
}

/// `None` if the lock stays taken, as it does for good in a process that was forked while a thread held it.
/// The allocator then serves instead.
fn pool() -> Option<MutexGuard<'static, Pool>> {
    static POOL: Mutex<Pool> = Mutex::new(Pool { idle: [const { Vec::new() }; CLASSES], idle_bytes: 0 });
    for _ in 0..LOCK_ATTEMPTS {
        match POOL.try_lock() {
            Ok(pool) => return Some(pool),
            Err(TryLockError::Poisoned(poisoned)) => return Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => std::hint::spin_loop(),
        }
    }
    None
}

const fn round_up(len: usize) -> usize {
    let len = if len < MIN_BLOCK { MIN_BLOCK } else { len };
    len.next_multiple_of(1 << (len.ilog2() - 2))
}

const fn class_of(rounded_len: usize) -> usize {
    let doublings = rounded_len.ilog2();
    (doublings - MIN_BLOCK.ilog2()) as usize * 4 + (rounded_len >> (doublings - 2)) % 4
}

/// A block of at least `len` bytes that nothing else refers to.
pub(crate) fn take(len: usize) -> Arc<Block> {
    if len > MAX_POOLED_BLOCK {
        return Arc::new(Block::new(len));
    }
    let len = round_up(len);
    let idle = if len == MIN_BLOCK {
        THREAD_BLOCKS.try_with(|blocks| blocks.borrow_mut().pop()).unwrap_or(None)
    } else {
        pool().and_then(|mut pool| pool.pop(class_of(len)))
    };
    idle.unwrap_or_else(|| Arc::new(Block::new(len)))
}

/// Keeps `block` for reuse if this was the last reference to it.
pub(crate) fn give_back(block: Arc<Block>) {
    let len = block.len();
    // No weak references are ever made, so with one owner there can be no other.
    if Arc::strong_count(&block) > 1 || len > MAX_POOLED_BLOCK {
        return;
    }
    if len == MIN_BLOCK {
        keep_on_thread(block);
        return;
    }
    let Some(mut pool) = pool() else { return };
    while pool.idle_bytes + len > MAX_IDLE_BYTES {
        let fullest = pool.fullest_class();
        pool.pop(fullest);
    }
    pool.idle_bytes += len;
    pool.idle[class_of(len)].push(block);
}

fn keep_on_thread(block: Arc<Block>) {
    // A thread that is ending has no list any more, and frees the block.
    let _ = THREAD_BLOCKS.try_with(|blocks| {
        let mut blocks = blocks.borrow_mut();
        if blocks.len() < MAX_THREAD_BLOCKS {
            blocks.push(block);
        }
    });
}

impl Pool {
    /// The block returned last, which is the likeliest to be in cache.
    fn pop(&mut self, class: usize) -> Option<Arc<Block>> {
        let block = self.idle[class].pop()?;
        self.idle_bytes -= block.len();
        Some(block)
    }

    /// The size class whose idle blocks take the most memory.
    fn fullest_class(&self) -> usize {
        let idle_bytes = |&class: &usize| {
            let blocks = &self.idle[class];
            blocks.first().map_or(0, |block| block.len() * blocks.len())
        };
        (0..CLASSES).max_by_key(idle_bytes).unwrap_or_default()
    }
}
