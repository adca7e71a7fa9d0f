//! How a command fails: one line on standard error, and an exit status.

use std::error::Error as _;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use arrow_schema::ArrowError;
use pagehop::ErrorKind;
use parquet::errors::ParquetError;

use crate::text::printable;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a command stopped early, which decides its exit status.
#[derive(Debug)]
pub(crate) enum Failure {
    /// The data is damaged or expired, or the storage failed. The status is 1.
    Data(String),
    /// The data needs what is not supported. The status is 1.
    Unsupported(String),
    /// A value cannot be printed, since it is damaged. The status is 1.
    BadValue(String),
    /// The arguments are wrong. The status is 2.
    WrongCall(String),
    /// The reader of our output closed it, as `head` does. The status is 0.
    ClosedPipe,
}

impl Failure {
    /// A failure to use the file at `path`.
    pub(crate) fn at(path: &Path, cause: impl Display) -> Self {
        Self::Data(format!("{}: {cause}", path.display()))
    }

    fn cannot_write(cause: impl Display) -> Self {
        Self::Data(format!("cannot write the output: {cause}"))
    }

    /// The same, with `note` after its message.
    pub(crate) fn noting(self, note: &str) -> Self {
        match self {
            Self::Data(message) | Self::BadValue(message) => Self::Data(format!("{message}; {note}")),
            Self::Unsupported(message) => Self::Unsupported(format!("{message}; {note}")),
            Self::WrongCall(message) => Self::WrongCall(format!("{message}; {note}")),
            Self::ClosedPipe => Self::ClosedPipe,
        }
    }

    /// The same, with the place of any bad value. `row` counts the rows written before it.
    pub(crate) fn in_row(self, row: usize) -> Self {
        match self {
            Self::BadValue(_) => self.noting(&format!("it is in row {row} of the result, counted from 0")),
            other => other,
        }
    }

    /// Prints the message, and returns the exit status.
    pub(crate) fn report(self) -> ExitCode {
        match self {
            Self::ClosedPipe => ExitCode::SUCCESS,
            Self::Data(message) | Self::Unsupported(message) | Self::BadValue(message) => {
                inform(&message);
                ExitCode::from(1)
            }
            Self::WrongCall(message) => {
                inform(&message);
                ExitCode::from(2)
            }
        }
    }
}

/// Prints a line about something that does not stop the command.
pub(crate) fn warn(message: &str) {
    inform(&format!("warning: {message}"));
}

/// Prints a line on standard error, in one write, so that a log never has half of it.
pub(crate) fn inform(message: &str) {
    let line = format!("pagehop: {}\n", printable(message));
    // If standard error is closed, the exit status still tells of any failure.
    let _ = io::stderr().write_all(line.as_bytes());
}

impl From<pagehop::Error> for Failure {
    fn from(error: pagehop::Error) -> Self {
        let message = error.message_naming_int96_unit(Some("--int96-unit"));
        match error.kind() {
            ErrorKind::InvalidArgument => Self::WrongCall(message),
            ErrorKind::Unsupported => Self::Unsupported(message),
            _ => Self::Data(message),
        }
    }
}

// The library has its own error type, so the three types below can only come from writing.

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::cannot_write(error),
        }
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, error) => error.into(),
            ArrowError::ExternalError(error) if error.is::<pagehop::Error>() => {
                Self::BadValue(error.to_string())
            }
            other => Self::cannot_write(other),
        }
    }
}

impl From<ParquetError> for Failure {
    fn from(error: ParquetError) -> Self {
        let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
        match cause.map(io::Error::kind) {
            Some(io::ErrorKind::BrokenPipe) => Self::ClosedPipe,
            _ => Self::cannot_write(error),
        }
    }
}
