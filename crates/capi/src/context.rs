//! The state that an engine hands over with its callbacks.

use std::ffi::c_void;

use pagehop::Result;

use crate::growable::{self, Growable};

/// Frees a context. It is called once, on any thread, after the last call of the callbacks beside it.
pub type PagehopRelease = Option<unsafe extern "C" fn(context: *mut c_void)>;

/// A struct of callbacks, which has a context.
pub(crate) trait Callbacks: Growable {
    fn context(&self) -> (*mut c_void, PagehopRelease);
}

/// Releases the engine's context when it is dropped.
pub(crate) struct Context {
    pointer: *mut c_void,
    release: PagehopRelease,
}

// SAFETY: the header requires a context to bear calls from any threads, several at once.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}

impl Context {
    /// Reads a struct of callbacks and takes over its context. Call it before anything else that can fail, since
    /// the context is ours to release even then.
    ///
    /// # Safety
    ///
    /// As for [`growable::read`].
    pub(crate) unsafe fn adopt<T: Callbacks>(given: *const T) -> Result<(T, Self)> {
        // SAFETY: the caller's promise is passed on.
        let (pointer, release) = unsafe { growable::read_known(given) }?.context();
        let context = Self { pointer, release };
        // SAFETY: likewise.
        let callbacks = unsafe { growable::read(given) }?;
        Ok((callbacks, context))
    }

    pub(crate) fn pointer(&self) -> *mut c_void {
        self.pointer
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: the engine gave this function for this pointer, and each callback borrows `self` while it runs.
            unsafe { release(self.pointer) };
        }
    }
}
