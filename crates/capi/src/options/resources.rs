//! The options that limit what a scan uses, and the engine's memory pool.

use std::ffi::c_void;
use std::sync::Arc;

use pagehop::MemoryPool;

use super::{PagehopOptions, change};
use crate::arguments::required;
use crate::context::{Callbacks, Context, PagehopRelease};
use crate::error::PagehopError;
use crate::growable::Growable;

/// An engine's account of memory.
#[repr(C)]
pub struct PagehopMemoryPool {
    size: usize,
    context: *mut c_void,
    release: PagehopRelease,
    /// Sets `bytes` more aside, or returns false, which ends the scan with `PAGEHOP_ERROR_LIMIT`.
    try_grow: Option<unsafe extern "C" fn(context: *mut c_void, bytes: u64) -> bool>,
    /// Takes `bytes` back.
    shrink: Option<unsafe extern "C" fn(context: *mut c_void, bytes: u64)>,
}

// SAFETY: it begins with its size, and the other fields are pointers that may be null.
unsafe impl Growable for PagehopMemoryPool {
    const NAME: &str = "PagehopMemoryPool";
}

impl Callbacks for PagehopMemoryPool {
    fn context(&self) -> (*mut c_void, PagehopRelease) {
        (self.context, self.release)
    }
}

struct EnginePool {
    context: Context,
    try_grow: unsafe extern "C" fn(*mut c_void, u64) -> bool,
    shrink: unsafe extern "C" fn(*mut c_void, u64),
}

impl MemoryPool for EnginePool {
    fn try_grow(&self, bytes: u64) -> bool {
        // SAFETY: the engine gave this function for this context, which is not yet released.
        unsafe { (self.try_grow)(self.context.pointer(), bytes) }
    }

    fn shrink(&self, bytes: u64) {
        // SAFETY: as for `try_grow`.
        unsafe { (self.shrink)(self.context.pointer(), bytes) }
    }
}

/// The most rows in a batch; 8,192 by default.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_set_batch_size(
    options: Option<&mut PagehopOptions>,
    rows: usize,
) -> Option<Box<PagehopError>> {
    change(options, |scan| Ok(scan.batch_size(rows)))
}

/// How many threads decode. With one, the default, that is the thread that calls `get_next`.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_set_threads(
    options: Option<&mut PagehopOptions>,
    threads: usize,
) -> Option<Box<PagehopError>> {
    change(options, |scan| Ok(scan.threads(threads)))
}

/// The memory for bytes fetched ahead and rows not yet handed out; 256 MiB by default.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_set_memory(
    options: Option<&mut PagehopOptions>,
    bytes: u64,
) -> Option<Box<PagehopError>> {
    change(options, |scan| Ok(scan.memory(bytes)))
}

/// The most data files of a table that a scan has open at once; 256 by default.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_set_open_files(
    options: Option<&mut PagehopOptions>,
    count: usize,
) -> Option<Box<PagehopError>> {
    change(options, |scan| Ok(scan.open_files(count)))
}

/// Counts the memory that each scan holds against `pool`. A scan gives it all back when it ends.
///
/// Ownership: takes the pool's context. Threads: exclusive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_options_set_memory_pool(
    options: Option<&mut PagehopOptions>,
    pool: *const PagehopMemoryPool,
) -> Option<Box<PagehopError>> {
    change(options, |scan| {
        // SAFETY: the header's rule for structs.
        let (pool, context) = unsafe { Context::adopt(pool) }?;
        let try_grow = required(pool.try_grow, "the pool's `try_grow`")?;
        let shrink = required(pool.shrink, "the pool's `shrink`")?;
        Ok(scan.memory_pool(Arc::new(EnginePool { context, try_grow, shrink })))
    })
}
