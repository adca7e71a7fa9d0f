//! The engine's handler of warnings.

use std::ffi::{c_char, c_void};

use super::{PagehopStorageOptions, change};
use crate::arguments::required;
use crate::context::{Callbacks, Context, PagehopRelease};
use crate::error::{PagehopError, c_message};
use crate::growable::Growable;

/// Receives warnings: of an unknown setting, say, or of a lost file that a table's options pass over.
#[repr(C)]
pub struct PagehopWarningHandler {
    size: usize,
    context: *mut c_void,
    release: PagehopRelease,
    warn: Option<unsafe extern "C" fn(context: *mut c_void, message: *const c_char)>,
}

// SAFETY: it begins with its size, and the other fields are pointers that may be null.
unsafe impl Growable for PagehopWarningHandler {
    const NAME: &str = "PagehopWarningHandler";
}

impl Callbacks for PagehopWarningHandler {
    fn context(&self) -> (*mut c_void, PagehopRelease) {
        (self.context, self.release)
    }
}

/// Sends the storage's warnings to `handler`. Without one they are dropped.
///
/// Ownership: takes the handler's context. Threads: exclusive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_storage_options_set_warning_handler(
    options: Option<&mut PagehopStorageOptions>,
    handler: *const PagehopWarningHandler,
) -> Option<Box<PagehopError>> {
    change(options, |settings| {
        // SAFETY: the header's rule for structs.
        let (handler, context) = unsafe { Context::adopt(handler) }?;
        let warn = required(handler.warn, "the handler's `warn`")?;
        Ok(settings.on_warning(move |message| {
            let message = c_message(message);
            // SAFETY: the engine gave this function for this context, and the message outlasts the call.
            unsafe { warn(context.pointer(), message.as_ptr()) }
        }))
    })
}
