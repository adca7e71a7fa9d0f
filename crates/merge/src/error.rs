//! The few forms of error that only a merge needs. The caller knows the table and the file, and adds them.

use std::fmt::Display;

use pagehop_base::{Error, ErrorKind};

/// An error of the kind `Unsupported` whose cause is a whole sentence, where [`Error::unsupported`] takes a name.
pub(crate) fn refusal(cause: impl Display) -> Error {
    Error::new(ErrorKind::Unsupported, cause)
}

/// Puts the name of a column before the cause.
pub(crate) fn within_column(error: Error, name: &str) -> Error {
    error.within(format_args!("column `{name}`"))
}

/// A failure that is kept, to be returned again by later calls. [`Error`] itself cannot be cloned.
#[derive(Clone, Debug)]
pub(crate) struct SavedError {
    kind: ErrorKind,
    message: String,
}

impl SavedError {
    pub(crate) fn new(error: &Error) -> Self {
        Self { kind: error.kind(), message: error.to_string() }
    }

    pub(crate) fn to_error(&self) -> Error {
        Error::new(self.kind, &self.message)
    }
}
