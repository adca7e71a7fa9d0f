//! One file that the engine has opened itself.

use std::ffi::c_void;
use std::io;

use pagehop::{Result, Source};

use crate::arguments::required;
use crate::context::{Callbacks, Context, PagehopRelease};
use crate::error::{PagehopError, io_outcome};
use crate::growable::Growable;

/// A file's bytes, which must not change. They are read at the last moment, by the threads that decode them.
#[repr(C)]
pub struct PagehopSource {
    size: usize,
    context: *mut c_void,
    release: PagehopRelease,
    /// Fills all of `buffer` with the bytes from `offset` on, or fails.
    read: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            offset: u64,
            buffer: *mut u8,
            length: usize,
        ) -> Option<Box<PagehopError>>,
    >,
    /// How many bytes the file has.
    file_length: u64,
}

// SAFETY: it begins with its size, and the other fields are words that may be zero.
unsafe impl Growable for PagehopSource {
    const NAME: &str = "PagehopSource";
}

impl Callbacks for PagehopSource {
    fn context(&self) -> (*mut c_void, PagehopRelease) {
        (self.context, self.release)
    }
}

pub(crate) struct EngineSource {
    context: Context,
    read: unsafe extern "C" fn(*mut c_void, u64, *mut u8, usize) -> Option<Box<PagehopError>>,
    file_length: u64,
}

impl EngineSource {
    /// # Safety
    ///
    /// As for [`Context::adopt`].
    pub(crate) unsafe fn adopt(given: *const PagehopSource) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        let (source, context) = unsafe { Context::adopt(given) }?;
        let read = required(source.read, "the source's `read`")?;
        Ok(Self { context, read, file_length: source.file_length })
    }
}

impl Source for EngineSource {
    fn size(&self) -> io::Result<u64> {
        Ok(self.file_length)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        // SAFETY: the engine gave this function for this context, and the buffer has that length.
        io_outcome(unsafe { (self.read)(self.context.pointer(), offset, buffer.as_mut_ptr(), buffer.len()) })
    }
}
