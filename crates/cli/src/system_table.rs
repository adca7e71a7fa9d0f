//! Paimon's system tables, which are named by a suffix: `TABLE$audit_log`.

use std::io;
use std::path::Path;

use pagehop::{ChangeLayout, DatasetOptions, Readable, Revision, Storage};

#[derive(Clone, Copy)]
pub(crate) enum SystemTable {
    AuditLog,
    Binlog,
}

impl SystemTable {
    /// The table's location and the system table, if `location` reads like the name of one.
    pub(crate) fn parse(location: &str) -> Option<(&str, Self)> {
        let (table, suffix) = location.rsplit_once('$')?;
        let system_table = match suffix {
            "audit_log" => Self::AuditLog,
            "binlog" => Self::Binlog,
            _ => return None,
        };
        (!table.is_empty()).then_some((table, system_table))
    }

    /// The same, unless a file or folder has that very name.
    pub(crate) fn find<'a>(storage: &Storage, location: &'a str) -> Option<(&'a str, Self)> {
        Self::parse(location).filter(|_| is_absent(storage, location))
    }

    pub(crate) fn layout(self) -> ChangeLayout {
        match self {
            Self::AuditLog => ChangeLayout::AuditLog,
            Self::Binlog => ChangeLayout::Binlog,
        }
    }
}

/// Any other failure to open it is met again, and reported, when it is opened under its whole name.
fn is_absent(storage: &Storage, location: &str) -> bool {
    if Path::new(location).symlink_metadata().is_ok() {
        return false;
    }
    let opened = Readable::open_in(storage, [location], &Revision::latest(), &DatasetOptions::new()).wait();
    opened.is_err_and(|error| error.io_kind() == Some(io::ErrorKind::NotFound))
}
