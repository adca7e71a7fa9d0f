//! The engine's keys for encrypted files.

use std::ffi::{c_char, c_void};
use std::{io, ptr};

use pagehop::{KeyRequest, Keys};

use super::PagehopStorageOptions;
use crate::arguments::{PagehopBytes, check_flags, required};
use crate::call;
use crate::context::{Callbacks, Context, PagehopRelease};
use crate::error::{PagehopError, c_message, io_outcome};
use crate::growable::Growable;

/// The room that a retriever has for a key.
pub const PAGEHOP_MAX_KEY_LENGTH: usize = 32;

/// Refuses whatever someone without keys could have forged, such as a file that is not encrypted.
pub const PAGEHOP_KEYS_REQUIRE_AUTHENTICATION: u64 = 1;

/// Writes a key of 16, 24 or 32 bytes to `key`, and sets `*key_length`, which stays 0 if it has no such key.
/// `column` is a leaf's path with dots, or NULL for the footer. `metadata` is what the writer stored to name the key.
pub type PagehopRetrieveKey = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        file: *const c_char,
        column: *const c_char,
        metadata: PagehopBytes,
        key: *mut u8,
        key_length: *mut usize,
    ) -> Option<Box<PagehopError>>,
>;

/// The keys of files under Parquet's modular encryption.
#[repr(C)]
pub struct PagehopKeys {
    size: usize,
    context: *mut c_void,
    release: PagehopRelease,
    retrieve: PagehopRetrieveKey,
    /// Any of `PAGEHOP_KEYS_*`.
    flags: u64,
    /// If it is not empty, the AAD prefix that every encrypted file must have.
    aad_prefix: PagehopBytes,
}

// SAFETY: it begins with its size, and the other fields are words that may be zero.
unsafe impl Growable for PagehopKeys {
    const NAME: &str = "PagehopKeys";
}

impl Callbacks for PagehopKeys {
    fn context(&self) -> (*mut c_void, PagehopRelease) {
        (self.context, self.release)
    }
}

/// Gives the keys for all that is read through the storage. Its cache holds what they decrypt, so callers with
/// different rights need a storage each.
///
/// Ownership: takes the keys' context. Threads: exclusive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_storage_options_set_keys(
    options: Option<&mut PagehopStorageOptions>,
    keys: *const PagehopKeys,
) -> Option<Box<PagehopError>> {
    call::run(|| {
        // SAFETY: the header's rule for structs.
        let (given, context) = unsafe { Context::adopt(keys) }?;
        check_flags(given.flags, PAGEHOP_KEYS_REQUIRE_AUTHENTICATION)?;
        let retriever = Retriever { context, retrieve: required(given.retrieve, "the keys' `retrieve`")? };
        let mut keys = Keys::new().retriever(move |request| retriever.key_for(request));
        let aad_prefix = given.aad_prefix.read("the AAD prefix")?;
        if !aad_prefix.is_empty() {
            keys = keys.aad_prefix(aad_prefix);
        }
        if given.flags & PAGEHOP_KEYS_REQUIRE_AUTHENTICATION != 0 {
            keys = keys.require_authentication();
        }
        required(options, "`options`")?.keys = keys;
        Ok(())
    })
}

struct Retriever {
    context: Context,
    retrieve: unsafe extern "C" fn(
        *mut c_void,
        *const c_char,
        *const c_char,
        PagehopBytes,
        *mut u8,
        *mut usize,
    ) -> Option<Box<PagehopError>>,
}

impl Retriever {
    fn key_for(&self, request: &KeyRequest) -> io::Result<Option<Vec<u8>>> {
        let file = c_message(request.file);
        let column = request.column.map(c_message);
        let column = column.as_ref().map_or(ptr::null(), |column| column.as_ptr());
        let metadata = PagehopBytes::lend(request.metadata);
        // The key is written where it stays, so that no copy of it is left behind.
        let mut key = vec![0; PAGEHOP_MAX_KEY_LENGTH];
        let mut length = 0;
        // SAFETY: the engine gave this function for this context, and all the arguments outlast the call.
        let returned = unsafe {
            (self.retrieve)(
                self.context.pointer(),
                file.as_ptr(),
                column,
                metadata,
                key.as_mut_ptr(),
                &mut length,
            )
        };
        io_outcome(returned)?;
        if length == 0 {
            return Ok(None);
        }
        if length > PAGEHOP_MAX_KEY_LENGTH {
            return Err(io::Error::other(format!("a key cannot have {length} bytes")));
        }
        key.truncate(length);
        Ok(Some(key))
    }
}
