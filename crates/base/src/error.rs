use std::{fmt, io};

use arrow_schema::ArrowError;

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
    /// The file exceeds a stated limit, or a value exceeds the type asked for, or the memory pool is full.
    Limit,
    /// The caller has cancelled the scan.
    Cancelled,
    /// The changes that were asked for need a snapshot that the table no longer has.
    Expired,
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
    /// Whether a coarser INT96 unit would avoid it. Each front end has its own name for that setting.
    needs_int96_unit: bool,
    is_cut_short: bool,
}

impl Error {
    /// An error with no place yet.
    #[cold]
    pub fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self::with_cause(kind, cause.to_string())
    }

    /// Not generic, so that the many callers of [`new`](Self::new) share it.
    fn with_cause(kind: ErrorKind, cause: String) -> Self {
        Self(Box::new(Details {
            kind,
            cause,
            file: None,
            row_group: None,
            column: None,
            page: None,
            source: None,
            needs_int96_unit: false,
            is_cut_short: false,
        }))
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

    /// Names the column, unless one is named already.
    pub fn in_column(mut self, path: &str) -> Self {
        self.0.column.get_or_insert_with(|| path.to_owned());
        self
    }
}

/// For pagehop's own crates. These are no part of the public API.
#[doc(hidden)]
impl Error {
    /// The bytes break their format or contradict the metadata.
    #[cold]
    pub fn corrupt(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Corrupt, cause)
    }

    /// The call is wrong.
    #[cold]
    pub fn invalid(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidArgument, cause)
    }

    /// Refuses a feature by its name.
    #[cold]
    pub fn unsupported(feature: impl fmt::Display) -> Self {
        Self::with_cause(ErrorKind::Unsupported, format!("{feature} is not supported"))
    }

    /// The bytes may be sound, but exceed a stated limit or the type asked for.
    #[cold]
    pub fn limit(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Limit, cause)
    }

    /// The failure of an Arrow kernel on data that was read. `From` is ruled out by the public `TryFrom`.
    #[cold]
    pub fn from_arrow(error: ArrowError) -> Self {
        match Self::try_from(error) {
            Ok(own) => own,
            Err(ArrowError::NotYetImplemented(cause)) => Self::with_cause(ErrorKind::Unsupported, cause),
            Err(error @ ArrowError::OffsetOverflowError(_)) => Self::limit(error),
            Err(error) => Self::corrupt(error),
        }
    }

    /// Names the row group.
    pub fn in_row_group(mut self, index: usize) -> Self {
        self.0.row_group = Some(index);
        self
    }

    /// Names the data page.
    pub fn in_page(mut self, ordinal: usize) -> Self {
        self.0.page = Some(ordinal);
        self
    }

    /// Puts a place that has no field of its own, such as a record of a manifest, before the cause.
    pub fn within(mut self, place: impl fmt::Display) -> Self {
        self.0.cause = format!("{place}: {}", self.0.cause);
        self
    }

    /// A damaged file, unless the caller has more of the bytes that were being decoded.
    pub fn cut_short(cause: &str) -> Self {
        let mut error = Self::corrupt(cause);
        error.0.is_cut_short = true;
        error
    }

    /// Whether it was made by [`cut_short`](Self::cut_short).
    pub fn is_cut_short(&self) -> bool {
        self.0.is_cut_short
    }

    /// Says whether a coarser INT96 unit would avoid this error. If so, its message ends by naming that setting.
    pub fn advising_int96_unit(mut self, would_help: bool) -> Self {
        self.0.needs_int96_unit = would_help;
        self
    }

    /// The message for a front end whose name for the INT96 unit is `setting`, or that has no such setting.
    pub fn message_naming_int96_unit(&self, setting: Option<&str>) -> String {
        let message = self.place_and_cause();
        match setting {
            Some(setting) if self.0.needs_int96_unit => {
                format!("{message}; choose a coarser INT96 unit with {setting}")
            }
            _ => message,
        }
    }

    /// The same error, for a front end that hands it on whole and whose name for the INT96 unit is `setting`.
    pub fn naming_int96_unit(self, setting: &str) -> Self {
        if !self.0.needs_int96_unit {
            return self;
        }
        self.advising_int96_unit(false).noting(&format!("choose a coarser INT96 unit with {setting}"))
    }

    fn place_and_cause(&self) -> String {
        let Details { cause, file, row_group, column, page, .. } = &*self.0;
        let mut place = Vec::new();
        if let Some(name) = file {
            place.push(name.clone());
        }
        if let Some(index) = row_group {
            place.push(format!("row group {index}"));
        }
        if let Some(path) = column {
            place.push(format!("column {path:?}"));
        }
        if let Some(ordinal) = page {
            place.push(format!("page {ordinal}"));
        }
        let place = place.join(", ");
        if place.is_empty() { cause.clone() } else { format!("{place}: {cause}") }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message_naming_int96_unit(Some("ScanOptions::int96_unit")))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_ref().map(|source| source as _)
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
