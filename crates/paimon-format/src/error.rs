use std::fmt::Display;

use arrow_schema::ArrowError;

/// The result of decoding.
pub type Result<T> = std::result::Result<T, Error>;

/// Why some bytes could not be read. The caller knows which file they came from.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    /// Whether the bytes or this reader fall short.
    pub kind: ErrorKind,
    /// What is wrong, and where in the bytes.
    pub cause: String,
}

/// The two reasons for an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The bytes break the format's rules.
    Corrupt,
    /// The bytes use a feature that is not implemented.
    Unsupported,
}

impl Error {
    #[cold]
    pub(crate) fn corrupt(cause: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Corrupt, cause: cause.into() }
    }

    #[cold]
    pub(crate) fn unsupported(feature: impl Display) -> Self {
        Self { kind: ErrorKind::Unsupported, cause: format!("{feature} is not supported") }
    }

    /// Puts an enclosing place before the cause.
    #[cold]
    pub(crate) fn within(self, place: impl Display) -> Self {
        Self { cause: format!("{place}: {}", self.cause), ..self }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::corrupt(error.to_string())
    }
}
