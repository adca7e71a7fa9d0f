//! Adding to an error what only the table knows.

use std::fmt::Display;
use std::io;

use pagehop_base::{Error, Result};

/// Says why a file that a snapshot lists is most likely gone.
pub(crate) fn or_expired(error: Error) -> Error {
    match error.io_kind() {
        Some(io::ErrorKind::NotFound) => error.noting("the snapshot has expired, or the table is damaged"),
        _ => error,
    }
}

/// Whether the error says that there is no such file. Escapes can make a name too long for a disk to have it.
pub(crate) fn is_missing(error: &Error) -> bool {
    matches!(error.io_kind(), Some(io::ErrorKind::NotFound | io::ErrorKind::InvalidFilename))
}

/// [`Error::in_file`] for results.
pub(crate) trait ErrorLocation<T> {
    /// Names this file or folder in the error, unless it names another already.
    fn at(self, location: &impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> ErrorLocation<T> for Result<T, E> {
    fn at(self, location: &impl Display) -> Result<T> {
        self.map_err(|error| error.into().in_file(&location.to_string()))
    }
}
