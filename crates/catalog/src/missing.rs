//! The error for a name that a catalog does not have.

use std::error::Error as _;
use std::{fmt, io};

use pagehop_base::Error;

/// What a catalog does not have. Such an error has the [`io_kind`](Error::io_kind) `NotFound`, as a lost file has.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Missing {
    /// The database with this name.
    Database(String),
    /// The table, branch or system table with this name, which is `database.table`.
    Table(String),
}

impl Missing {
    /// What is missing, if that is why a call to a catalog has failed.
    pub fn of(error: &Error) -> Option<&Self> {
        error.source()?.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref()
    }

    pub(crate) fn database(name: &str) -> Error {
        Self::Database(name.to_owned()).into_error()
    }

    pub(crate) fn table(database: &str, name: &str) -> Error {
        Self::Table(format!("{database}.{name}")).into_error()
    }

    fn into_error(self) -> Error {
        io::Error::new(io::ErrorKind::NotFound, self).into()
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Database(name) => write!(f, "there is no database {name:?}"),
            Self::Table(name) => write!(f, "there is no table {name:?}"),
        }
    }
}

impl std::error::Error for Missing {}
