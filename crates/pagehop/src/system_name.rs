//! The names of a table's system tables, as in `TABLE$files`.

use pagehop_paimon::{open_system_table, open_table};
use pagehop_storage::Files;

use crate::{Error, Location, Readable, Result, Revision, SystemTableKind, Table};

#[derive(Clone, Copy)]
pub(crate) enum SystemName {
    Metadata(SystemTableKind),
    /// One that shows the table's rows in another way.
    Rows(fn(&Table) -> Result<Readable>),
}

const OF_ROWS: &[(&str, SystemName)] = &[
    ("ro", SystemName::Rows(|table| table.read_optimized().map(Readable::Table))),
    ("row_tracking", SystemName::Rows(|table| table.row_tracking().map(Readable::Table))),
    ("audit_log", SystemName::Rows(|table| Ok(Readable::Changes(table.audit_log())))),
    ("binlog", SystemName::Rows(|table| Ok(Readable::Changes(table.binlog())))),
];

impl SystemName {
    /// What comes before and after the `$`, if the last name in `location` has one.
    pub(crate) fn split(location: &str) -> Option<(&str, &str)> {
        location.rsplit_once('$').filter(|(table, name)| !table.is_empty() && !name.contains(['/', '\\']))
    }

    pub(crate) fn parse(name: &str) -> Result<Self> {
        if let Some((_, found)) = Self::all().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            return Ok(found);
        }
        let known: Vec<_> = Self::all().map(|(known, _)| format!("${known}")).collect();
        Err(Error::invalid(format!("there is no system table ${name}; there are {}", known.join(", "))))
    }

    fn all() -> impl Iterator<Item = (&'static str, Self)> {
        let of_metadata = SystemTableKind::ALL.iter().map(|&kind| (kind.name(), Self::Metadata(kind)));
        of_metadata.chain(OF_ROWS.iter().copied())
    }

    pub(crate) fn of(self, table: &Table) -> Result<Readable> {
        match self {
            Self::Metadata(kind) => table.system_table(kind).map(Readable::System),
            Self::Rows(of_table) => of_table(table),
        }
    }

    /// Opens the system table `name` of the table at `table`.
    pub(crate) async fn open(
        files: &Files,
        table: &Location,
        revision: &Revision,
        name: &str,
    ) -> Result<Readable> {
        match Self::parse(name) {
            Ok(Self::Metadata(kind)) => {
                open_system_table(files, table, revision, kind).await.map(Readable::System)
            }
            Ok(Self::Rows(of_table)) => of_table(&open_table(files.clone(), table, revision).await?),
            Err(unknown) => {
                // Unless there is such a table, the `$` is part of a missing file's name.
                open_system_table(files, table, revision, SystemTableKind::Options).await?;
                Err(unknown.in_file(&table.to_string()))
            }
        }
    }
}
