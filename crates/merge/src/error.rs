//! Why a merge failed.

use std::fmt;

use arrow_schema::ArrowError;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed merge. The caller knows the table and the file, and adds them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The class of the failure.
    pub kind: ErrorKind,
    /// What went wrong, in words for the user.
    pub cause: String,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The options or the records break the rules of the format.
    Corrupt,
    /// The table asks for something that this crate, or its own merge engine, cannot do.
    Unsupported,
    /// An aggregate has no value in its column's type.
    Overflow,
}

impl Error {
    pub(crate) fn corrupt(cause: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Corrupt, cause: cause.into() }
    }

    pub(crate) fn unsupported(cause: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Unsupported, cause: cause.into() }
    }

    pub(crate) fn overflow(cause: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Overflow, cause: cause.into() }
    }

    pub(crate) fn in_column(self, name: &str) -> Self {
        Self { kind: self.kind, cause: format!("column `{name}`: {}", self.cause) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Error {}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::NotYetImplemented(cause) => Self::unsupported(cause),
            ArrowError::OffsetOverflowError(_) => Self::overflow(error.to_string()),
            _ => Self::corrupt(error.to_string()),
        }
    }
}
