use std::{fmt, io};

use arrow_schema::ArrowError;
use pagehop_page_reader::{Fault, FaultKind};
use pagehop_predicate::PredicateError;

/// The result of anything that reads.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Who or what is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The call: an unknown column, say, or a literal of the wrong kind.
    InvalidArgument,
    /// The storage.
    Io,
    /// The file breaks the format or contradicts itself.
    Corrupt,
    /// The file uses a feature that pagehop does not implement.
    Unsupported,
    /// The file exceeds a stated limit, or a value exceeds the type asked for.
    Limit,
}

/// A failure, with its cause and as much of its place as is known. It prints as one line.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    cause: String,
    file: Option<String>,
    row_group: Option<usize>,
    column: Option<String>,
    page: Option<usize>,
    source: Option<io::Error>,
}

impl Error {
    /// An error with no place yet.
    #[cold]
    pub fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        let (file, row_group, column, page, source) = Default::default();
        Self(Box::new(Details { kind, cause: cause.to_string(), file, row_group, column, page, source }))
    }

    pub(crate) fn corrupt(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Corrupt, cause)
    }

    pub(crate) fn invalid(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidArgument, cause)
    }

    /// Who or what is at fault.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name of the file.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The row group, counted from 0.
    pub fn row_group(&self) -> Option<usize> {
        self.0.row_group
    }

    /// The column's path.
    pub fn column(&self) -> Option<&str> {
        self.0.column.as_deref()
    }

    /// The data page within its column chunk, counted from 0.
    pub fn page(&self) -> Option<usize> {
        self.0.page
    }

    /// The kind of the I/O error behind this one.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.0.source.as_ref().map(io::Error::kind)
    }

    /// Names the file, unless one is named already.
    pub fn in_file(mut self, name: &str) -> Self {
        self.0.file.get_or_insert_with(|| name.to_owned());
        self
    }

    /// Adds to the cause.
    pub fn noting(mut self, note: &str) -> Self {
        self.0.cause = format!("{}; {note}", self.0.cause);
        self
    }

    pub(crate) fn in_row_group(mut self, index: usize) -> Self {
        self.0.row_group = Some(index);
        self
    }

    /// Names the column, unless one is named already.
    pub fn in_column(mut self, path: &str) -> Self {
        self.0.column.get_or_insert_with(|| path.to_owned());
        self
    }

    pub(crate) fn in_page(fault: Fault, ordinal: usize) -> Self {
        let mut error = Self::from(fault);
        error.0.page = Some(ordinal);
        error
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { cause, file, row_group, column, page, .. } = &*self.0;
        let place = [
            file.clone(),
            row_group.map(|index| format!("row group {index}")),
            column.as_ref().map(|path| format!("column {path:?}")),
            page.map(|ordinal| format!("page {ordinal}")),
        ];
        match place.into_iter().flatten().collect::<Vec<_>>().join(", ").as_str() {
            "" => f.write_str(cause),
            place => write!(f, "{place}: {cause}"),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_ref().map(|source| source as _)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let kind = match fault.kind {
            FaultKind::Corrupt => ErrorKind::Corrupt,
            FaultKind::Unsupported => ErrorKind::Unsupported,
            FaultKind::Limit => ErrorKind::Limit,
        };
        Self::new(kind, fault)
    }
}

impl From<PredicateError> for Error {
    fn from(error: PredicateError) -> Self {
        Self::invalid(error)
    }
}

impl From<io::Error> for Error {
    fn from(source: io::Error) -> Self {
        let kind =
            if source.kind() == io::ErrorKind::Unsupported { ErrorKind::Unsupported } else { ErrorKind::Io };
        let mut error = Self::new(kind, &source);
        error.0.source = Some(source);
        error
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}

/// Recovers the error that a reader wrapped for the `RecordBatchReader` trait.
impl TryFrom<ArrowError> for Error {
    type Error = ArrowError;

    fn try_from(error: ArrowError) -> Result<Self, ArrowError> {
        match error {
            ArrowError::ExternalError(inner) => {
                inner.downcast().map(|own| *own).map_err(ArrowError::ExternalError)
            }
            other => Err(other),
        }
    }
}
