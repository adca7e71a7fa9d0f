use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use arrow_schema::ArrowError;
use pagehop::ErrorKind;

use crate::text::printable;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a command stopped early, which decides its exit status.
#[derive(Debug)]
pub(crate) enum Failure {
    /// The data or the storage is at fault, or unsupported.
    Data(String),
    WrongCall(String),
    /// Whoever read our output has had enough.
    ClosedPipe,
}

impl Failure {
    /// A failure to use the file at `path`.
    pub(crate) fn at(path: &std::path::Path, cause: impl Display) -> Self {
        Self::Data(format!("{}: {cause}", path.display()))
    }

    pub(crate) fn report(self) -> ExitCode {
        let (status, message) = match self {
            Self::ClosedPipe => return ExitCode::SUCCESS,
            Self::Data(message) => (1, message),
            Self::WrongCall(message) => (2, message),
        };
        // With standard error closed too, the status is all that is left to give.
        let _ = writeln!(io::stderr(), "pagehop: {}", printable(&message));
        ExitCode::from(status)
    }
}

impl From<pagehop::Error> for Failure {
    fn from(error: pagehop::Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidArgument => Self::WrongCall(error.to_string()),
            _ => Self::Data(error.to_string()),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Data(format!("cannot write the output: {error}")),
        }
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, error) => error.into(),
            other => Self::Data(format!("cannot write the output: {other}")),
        }
    }
}

impl From<parquet::errors::ParquetError> for Failure {
    fn from(error: parquet::errors::ParquetError) -> Self {
        let cause = std::error::Error::source(&error).and_then(|cause| cause.downcast_ref::<io::Error>());
        match cause.map(io::Error::kind) {
            Some(io::ErrorKind::BrokenPipe) => Self::ClosedPipe,
            _ => Self::Data(format!("cannot write the output: {error}")),
        }
    }
}
