//! pagehop's errors as Python and the Arrow C interface take them.

use std::io;

use arrow_schema::ArrowError;
use pagehop::{Error, ErrorKind};
use pyo3::exceptions::{PyLookupError, PyNotImplementedError, PyOSError, PyOverflowError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(
    pagehop,
    CorruptDataError,
    PyOSError,
    "A file or table breaks its format or contradicts itself."
);

// Not an `OSError`, which callers retry.
pyo3::create_exception!(
    pagehop,
    SnapshotExpiredError,
    PyLookupError,
    "Changes need a snapshot that the table no longer has."
);

pub(crate) trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for pagehop::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| {
            let message = message(&error);
            match error.kind() {
                ErrorKind::InvalidArgument => PyValueError::new_err(message),
                ErrorKind::Corrupt => CorruptDataError::new_err(message),
                ErrorKind::Unsupported => PyNotImplementedError::new_err(message),
                ErrorKind::Limit => PyOverflowError::new_err(message),
                ErrorKind::Expired => SnapshotExpiredError::new_err(message),
                // PyO3 picks the subclass of `OSError`.
                _ => io::Error::new(error.io_kind().unwrap_or(io::ErrorKind::Other), message).into(),
            }
        })
    }
}

fn message(error: &Error) -> String {
    error.message_naming_int96_unit(Some("the argument int96_unit"))
}

/// The variant decides the error number, from which a consumer picks its exception.
pub(crate) fn for_c_stream(error: &Error) -> ArrowError {
    // The message becomes a C string, and arrow aborts the process if it cannot.
    let message = message(error).replace('\0', "\\0");
    match error.kind() {
        ErrorKind::Io | ErrorKind::Corrupt => ArrowError::IoError(message, io::ErrorKind::Other.into()),
        ErrorKind::Unsupported => ArrowError::NotYetImplemented(message),
        _ => ArrowError::ExternalError(message.into()),
    }
}
