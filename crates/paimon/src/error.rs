//! Turning the errors of the layers below into ours.

use std::fmt::Display;
use std::io;

use arrow_schema::ArrowError;
use pagehop_base::{Error, ErrorKind, Result};

pub(crate) fn invalid(cause: impl Display) -> Error {
    Error::new(ErrorKind::InvalidArgument, cause)
}

pub(crate) fn corrupt(cause: impl Display) -> Error {
    Error::new(ErrorKind::Corrupt, cause)
}

pub(crate) fn unsupported(what: impl Display) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{what} is not supported"))
}

/// Says why a file that a snapshot lists is most likely gone.
pub(crate) fn or_expired(error: Error) -> Error {
    match error.io_kind() {
        Some(io::ErrorKind::NotFound) => error.noting("the snapshot has expired, or the table is damaged"),
        _ => error,
    }
}

/// An error of another crate.
pub(crate) trait Cause {
    fn into_error(self) -> Error;
}

impl Cause for Error {
    fn into_error(self) -> Error {
        self
    }
}

impl Cause for io::Error {
    fn into_error(self) -> Error {
        self.into()
    }
}

impl Cause for ArrowError {
    fn into_error(self) -> Error {
        corrupt(self)
    }
}

pub(crate) trait Place<T> {
    /// As our error, with no place yet.
    fn lift(self) -> Result<T>;

    /// As our error, in this file or folder unless it names another.
    fn at(self, place: &impl Display) -> Result<T>;
}

impl<T, E: Cause> Place<T> for Result<T, E> {
    fn lift(self) -> Result<T> {
        self.map_err(Cause::into_error)
    }

    fn at(self, place: &impl Display) -> Result<T> {
        self.map_err(|error| error.into_error().in_file(&place.to_string()))
    }
}
