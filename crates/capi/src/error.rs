//! Errors, on their way to C and back from its callbacks.

use std::any::Any;
use std::ffi::{CString, c_char};
use std::io;

use pagehop::{Error, ErrorKind};

use crate::arguments::PagehopText;
use crate::call;

/// One of `PAGEHOP_OK` and `PAGEHOP_ERROR_*`. Later releases may add more.
pub type PagehopErrorKind = u32;

/// No error.
pub const PAGEHOP_OK: PagehopErrorKind = 0;
/// The call is wrong: a NULL, an unknown column or a wrong key, say.
pub const PAGEHOP_ERROR_INVALID_ARGUMENT: PagehopErrorKind = 1;
/// The storage has failed.
pub const PAGEHOP_ERROR_IO: PagehopErrorKind = 2;
/// A file or table is not there.
pub const PAGEHOP_ERROR_NOT_FOUND: PagehopErrorKind = 3;
/// A file or split breaks its format.
pub const PAGEHOP_ERROR_CORRUPT: PagehopErrorKind = 4;
/// pagehop does not implement what is needed. An engine can fall back on another reader.
pub const PAGEHOP_ERROR_UNSUPPORTED: PagehopErrorKind = 5;
/// A stated limit is exceeded, or the memory pool is full.
pub const PAGEHOP_ERROR_LIMIT: PagehopErrorKind = 6;
/// The scan was cancelled.
pub const PAGEHOP_ERROR_CANCELLED: PagehopErrorKind = 7;
/// A bug in pagehop, which has panicked.
pub const PAGEHOP_ERROR_INTERNAL: PagehopErrorKind = 8;

/// A failure: its kind, and a message that names its place.
#[derive(Clone, Debug)]
pub struct PagehopError {
    pub(crate) kind: PagehopErrorKind,
    pub(crate) message: CString,
}

impl PagehopError {
    fn new(kind: PagehopErrorKind, message: &str) -> Self {
        Self { kind, message: c_message(message) }
    }

    pub(crate) fn of_panic(panic: &(dyn Any + Send)) -> Self {
        let cause = match panic.downcast_ref::<String>() {
            Some(formatted) => formatted,
            None => panic.downcast_ref::<&str>().copied().unwrap_or("no reason is given"),
        };
        Self::new(PAGEHOP_ERROR_INTERNAL, &format!("pagehop has panicked: {cause}"))
    }

    /// The failure of a callback that reads.
    pub(crate) fn to_io(&self) -> io::Error {
        let kind = match self.kind {
            PAGEHOP_ERROR_NOT_FOUND => io::ErrorKind::NotFound,
            PAGEHOP_ERROR_UNSUPPORTED => io::ErrorKind::Unsupported,
            _ => io::ErrorKind::Other,
        };
        io::Error::new(kind, self.message.to_string_lossy())
    }

    /// The failure of a filter's callback.
    pub(crate) fn to_error(&self) -> Error {
        let kind = match self.kind {
            PAGEHOP_ERROR_IO | PAGEHOP_ERROR_NOT_FOUND => ErrorKind::Io,
            PAGEHOP_ERROR_CORRUPT => ErrorKind::Corrupt,
            PAGEHOP_ERROR_UNSUPPORTED => ErrorKind::Unsupported,
            PAGEHOP_ERROR_LIMIT => ErrorKind::Limit,
            PAGEHOP_ERROR_CANCELLED => ErrorKind::Cancelled,
            _ => ErrorKind::InvalidArgument,
        };
        Error::new(kind, self.message.to_string_lossy())
    }
}

impl From<Error> for PagehopError {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::InvalidArgument => PAGEHOP_ERROR_INVALID_ARGUMENT,
            ErrorKind::Io if error.io_kind() == Some(io::ErrorKind::NotFound) => PAGEHOP_ERROR_NOT_FOUND,
            ErrorKind::Io => PAGEHOP_ERROR_IO,
            // The snapshot is no longer there, and trying again will not help.
            ErrorKind::Expired => PAGEHOP_ERROR_NOT_FOUND,
            ErrorKind::Corrupt => PAGEHOP_ERROR_CORRUPT,
            ErrorKind::Unsupported => PAGEHOP_ERROR_UNSUPPORTED,
            ErrorKind::Limit => PAGEHOP_ERROR_LIMIT,
            ErrorKind::Cancelled => PAGEHOP_ERROR_CANCELLED,
            _ => PAGEHOP_ERROR_INTERNAL,
        };
        Self::new(kind, &error.message_naming_int96_unit(Some("pagehop_options_set_int96_digits")))
    }
}

/// A message may quote a file's names, which can hold zero bytes.
pub(crate) fn c_message(message: &str) -> CString {
    CString::new(message.replace('\0', "\\0")).unwrap_or_default()
}

/// What a callback that reads has returned.
pub(crate) fn io_outcome(returned: Option<Box<PagehopError>>) -> io::Result<()> {
    match returned {
        Some(error) => Err(error.to_io()),
        None => Ok(()),
    }
}

/// Makes an error for a callback to return. With a wrong argument, it makes an error about that.
///
/// Ownership: the result is the caller's until a callback returns it. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_error_new(kind: PagehopErrorKind, message: PagehopText) -> Box<PagehopError> {
    let made = call::catch(|| {
        if !(PAGEHOP_ERROR_INVALID_ARGUMENT..=PAGEHOP_ERROR_INTERNAL).contains(&kind) {
            return Err(Error::invalid(format!("{kind} is no kind of error")));
        }
        Ok(PagehopError::new(kind, message.read("an error's message")?))
    });
    match made {
        Ok(error) | Err(error) => Box::new(error),
    }
}

/// The error's kind, or `PAGEHOP_OK` for NULL.
///
/// Ownership: borrows. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_error_kind(error: Option<&PagehopError>) -> PagehopErrorKind {
    error.map_or(PAGEHOP_OK, |error| error.kind)
}

/// The error's message in UTF-8, or "" for NULL.
///
/// Ownership: the text lasts until the error is freed. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_error_message(error: Option<&PagehopError>) -> *const c_char {
    match error {
        Some(error) => error.message.as_ptr(),
        None => c"".as_ptr(),
    }
}

/// Ownership: frees `error`. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_error_free(error: Option<Box<PagehopError>>) {
    call::free(error);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expired_snapshot_is_not_taken_for_a_bug() {
        let error = PagehopError::from(Error::new(ErrorKind::Expired, "snapshot 1 has expired"));
        assert_eq!(error.kind, PAGEHOP_ERROR_NOT_FOUND);
    }

    #[test]
    fn a_zero_byte_does_not_cut_a_message_short() {
        let error = PagehopError::from(Error::corrupt("no column a\0b here"));
        assert_eq!(error.message, c"no column a\\0b here");
    }
}
